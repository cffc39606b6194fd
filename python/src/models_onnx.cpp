#include "frit/onnx.hpp"
#include "models.hpp"

namespace frit::python {
namespace {

template <class Leaf>
std::map<std::string, Leaf> read_by_name(const Argument& argument) {
  if (!PyDict_Check(argument.object.ptr())) argument.reject("a dict of tensors by name");
  std::map<std::string, Leaf> tensors;
  for (const auto [name, tensor] : nb::borrow<nb::dict>(argument.object))
    tensors.emplace(get<std::string_view>(argument.with(name)), get<Tensor>(argument.with(tensor)));
  return tensors;
}

nb::list ports_to_python(const std::vector<onnx::Port>& ports) {
  nb::list list;
  for (const onnx::Port& port : ports) {
    list.append(nb::make_tuple(to_python(port.name), port.dtype ? to_python(*port.dtype) : nb::none(),
                               port.shape ? to_python(*port.shape) : nb::none()));
  }
  return list;
}

/// The graph and the parameters apart, since Python's trees hold the latter.
nb::object taken_apart(onnx::Model model) {
  nb::dict parameters;
  for (const auto& [name, tensor] : std::exchange(model.parameters, {}))
    parameters[to_python(name)] = to_python(tensor);
  return nb::make_tuple(nb::cast(std::move(model)), parameters);
}

}  // namespace

void bind_onnx(nb::module_ module) {
  define_record(
      module, "Port", "name: str, dtype: DType | None, shape: tuple[int, ...] | None",
      "An input or output. What the model does not declare is None, and a dynamic axis has size -1.");
  define_record(module, "SupportedOperator", "name: str, since: int, attributes: list[str], limits: str",
                "An operator, its earliest opset, its attributes, and what of it is refused.");
  nb::class_<onnx::Model> graph(module, "Graph", nb::is_final(), "An ONNX model without its parameters.");
  graph.def_prop_ro("inputs", [](const onnx::Model& self) { return ports_to_python(self.inputs()); });
  graph.def_prop_ro("outputs", [](const onnx::Model& self) { return ports_to_python(self.outputs()); });
  graph.def("__deepcopy__", [](nb::handle self, nb::handle) { return nb::borrow(self); });
  define(module, "load(path, device=None)", "The graph and the parameters of an ONNX file.",
         [](const Argument& path, MaybeDevice device) {
           return taken_apart(without_gil(onnx::load, read_path(path), device));
         });
  define(
      module, "parse(content, device=None)", "The same from its bytes.",
      [](const Argument& content, MaybeDevice device) {
        if (!PyBytes_Check(content.object.ptr())) content.reject("bytes");
        const auto bytes = nb::borrow<nb::bytes>(content.object);
        return taken_apart(without_gil(onnx::parse, std::string_view(bytes.c_str(), bytes.size()), device));
      });
  define(module, "run(graph, parameters, inputs)", "The outputs of a graph.",
         [](const Argument& self, const Argument& parameters, const Argument& inputs) {
           onnx::Model model = instance<onnx::Model>(self);
           model.parameters = read_by_name<Parameter>(parameters);
           return without_gil(model, read_by_name<Tensor>(inputs));
         });
  module.def("supported_operators", [] {
    nb::list list;
    for (const onnx::SupportedOperator& entry : onnx::supported_operators())
      list.append(nb::make_tuple(to_python(entry.name), entry.since, to_python(entry.attributes),
                                 to_python(entry.limits)));
    return list;
  });
}

}  // namespace frit::python
