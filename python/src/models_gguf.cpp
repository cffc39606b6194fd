#include "frit/convert.hpp"
#include "frit/gguf.hpp"
#include "frit/ops/creation.hpp"
#include "models.hpp"

namespace frit::python {
namespace {

constexpr int max_depth = 64;

/// With `typed`, numbers are tensors, whose dtypes keep what Python's numbers lose.
struct ToPython {
  bool typed;

  template <class T>
  nb::object operator()(const T& value) const {
    if constexpr (std::is_arithmetic_v<T>) {
      if (typed) return to_python(asarray(HostView{&value, dtype_of<T>}));
    }
    return to_python(value);
  }
  nb::object operator()(const gguf::Array& array) const { return std::visit(*this, array.items); }
  template <class T>
  nb::object operator()(const std::vector<T>& items) const {
    if constexpr (std::is_arithmetic_v<T>) {
      if (typed) {
        using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
        const std::vector<Stored> stored(items.begin(), items.end());
        return to_python(asarray(HostView{stored.data(), dtype_of<T>, {std::ssize(stored)}}));
      }
    }
    nb::list list;
    for (const auto& item : items) list.append((*this)(static_cast<const T&>(item)));
    return list;
  }
};

template <class... Types>
gguf::Value from_tensor(const Argument& argument, const Tensor& tensor, As<std::variant<Types...>>) {
  std::optional<gguf::Value> value;
  const auto attempt = [&]<class T>(As<T>) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (tensor.dtype() != dtype_of<T> || tensor.ndim() > 1) return;
      const HostBuffer host = tensor.to_host();
      const auto* first = reinterpret_cast<const T*>(host.bytes().data());
      if (tensor.ndim() == 0) value.emplace(std::in_place_type<T>, *first);
      if (tensor.ndim() == 1) value.emplace(gguf::Array{std::vector<T>(first, first + tensor.size())});
    }
  };
  (attempt(As<Types>{}), ...);
  if (!value) argument.reject("a tensor with at most one axis, of bool, integers, f32 or f64");
  return *std::move(value);
}

gguf::Value read_value(const Argument& argument, int depth) {
  const nb::handle object = argument.object;
  if (const Tensor* tensor = find_tensor(object)) return from_tensor(argument, *tensor, As<gguf::Value>{});
  if (PyUnicode_Check(object.ptr())) return std::string(get<std::string_view>(argument));
  if (PyBool_Check(object.ptr())) return get<bool>(argument);
  if (PyFloat_Check(object.ptr())) return static_cast<float>(get<double>(argument));
  if (PyLong_Check(object.ptr())) {
    const auto number = get<std::int64_t>(argument);
    if (depth == 0 && std::in_range<std::uint32_t>(number)) return static_cast<std::uint32_t>(number);
    if (std::in_range<std::int32_t>(number)) return static_cast<std::int32_t>(number);
    return number;
  }
  if (!is_list(object) || depth == max_depth)
    argument.reject("a string, a number, a tensor or a list of them");
  std::vector<gguf::Value> values;
  for (const nb::handle item : object) values.push_back(read_value(argument.with(item), depth + 1));
  const auto gather = [&]<class T>(const T&) {
    std::vector<T> items;
    for (const gguf::Value& value : values) {
      if (!std::holds_alternative<T>(value)) argument.reject("a list whose items have one type");
      items.push_back(std::get<T>(value));
    }
    return gguf::Array{std::move(items)};
  };
  return values.empty() ? gather(std::string()) : std::visit(gather, values.front());
}

}  // namespace

void bind_gguf(nb::module_& module) {
  const nb::module_ formats = module.def_submodule("_gguf");
  define(formats, "load_metadata(path, *, typed=False)",
         "The metadata of a GGUF file. With `typed`, numbers come as tensors that keep their types.",
         [](const Argument& path, bool typed) -> nb::object {
           nb::dict metadata;
           for (const auto& [key, value] : without_gil(gguf::load_metadata, read_path(path)))
             metadata[to_python(key)] = std::visit(ToPython{typed}, value);
           return metadata;
         });
  define(formats, "save(path, tree, metadata)",
         "Writes the tensors of a tree, and metadata of any type, as GGUF.",
         [](const Argument& path, const Argument& tree, const Argument& metadata) {
           if (!PyDict_Check(metadata.object.ptr())) metadata.reject("a dict");
           gguf::Metadata values;
           for (const auto [key, value] : nb::borrow<nb::dict>(metadata.object)) {
             const std::string name(get<std::string_view>(metadata.with(key)));
             values[name] = read_value({value, "save", name.c_str()}, 0);
           }
           const detail::NamedTensors tensors = read_named_tensors(tree.object);
           const std::string file = read_path(path);
           without_gil([&] { detail::save_gguf(file, tensors, values); });
         });
  module.def(
      "_convert",
      [](nb::handle input, nb::handle output, nb::handle dtype, nb::handle max_shard_bytes,
         const nb::kwargs& hub_options) {
        const ConvertOptions options{
            get<MaybeDType>({dtype, "convert", "dtype"}),
            get<std::optional<std::int64_t>>({max_shard_bytes, "convert", "max_shard_bytes"}),
            read_hub_options(hub_options, "convert")};
        without_gil(convert, read_path({input, "convert", "input"}), read_path({output, "convert", "output"}),
                    options);
      },
      nb::arg("input"), nb::arg("output"), nb::arg("dtype").none(), nb::arg("max_shard_bytes").none(),
      nb::arg("hub_options"));
}

}  // namespace frit::python
