// Loading a model, checking a call, and keeping what later calls can use again.

#include <algorithm>
#include <atomic>
#include <mutex>

#include "frit/compile.hpp"
#include "frit/detail/in_transform.hpp"
#include "io/file.hpp"
#include "onnx/interpreter.hpp"
#include "onnx/weight_layout.hpp"

namespace frit::onnx {
namespace {

using detail::fail;

/// What holds for as long as a model's parameters stay the same.
struct Prepared {
  Tensors parameters;
  Device device;
  Interpreter after_fixed_steps;
  detail::TraceCache traces = {};
};

using detail::is_in_transform;

std::string names_of(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : ports) names += detail::text(names.empty() ? "'" : ", '", port.name, "'");
  return names.empty() ? "nothing" : names;
}

void check_input(const Port& port, const Tensor& x) {
  if (port.dtype && x.dtype() != *port.dtype)
    fail(ErrorKind::type, "onnx: the input '", port.name, "' must be ", *port.dtype, ", but is ", x.dtype());
  const auto fits = [](std::int64_t declared, std::int64_t size) { return declared < 0 || declared == size; };
  if (port.shape && !std::ranges::equal(*port.shape, x.shape(), fits)) {
    fail(ErrorKind::value, "onnx: the input '", port.name, "' must have the shape ", *port.shape,
         ", where -1 is any size, but has ", x.shape());
  }
}

Tensors in_order(const std::vector<Port>& ports, const std::map<std::string, Tensor>& inputs) {
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::find(ports, name, &Port::name) == ports.end())
      fail(ErrorKind::value, "onnx: the model has no input '", name, "'; it takes ", names_of(ports));
  }
  Tensors ordered;
  for (const Port& port : ports) {
    const auto found = inputs.find(port.name);
    if (found == inputs.end())
      fail(ErrorKind::value, "onnx: the input '", port.name, "' is missing; the model takes ",
           names_of(ports));
    check_input(port, found->second);
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace

/// What the copies of a model share.
class Session {
 public:
  Session(Definition model, std::optional<Device> device) : definition(std::move(model)), device_(device) {}

  Tensors run(const Tensors& parameters, Tensors inputs) {
    const Device device = !parameters.empty() ? parameters[0].device()
                          : device_           ? *device_
                          : inputs.empty()    ? Device()
                                              : inputs[0].device();
    for (Tensor& input : inputs) input = input.to(device);
    if (std::ranges::any_of(parameters, is_in_transform))
      return Interpreter(definition, parameters, device).finish(inputs, false);

    const std::shared_ptr<const Prepared> prepared = prepare(parameters, device);
    const auto interpret = [&](std::span<const Tensor> values, bool is_traced) {
      return Interpreter(prepared->after_fixed_steps).finish(values, is_traced);
    };
    if (!is_untraceable_) {
      try {
        const auto traced = [&](std::span<const Tensor> values) {
          return detail::FlatOutputs{interpret(values, true)};
        };
        return prepared->traces.call({}, inputs, traced).tensors;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Either a step reads data, or the same error comes again below.
      }
    }
    Tensors outputs = interpret(inputs, false);
    is_untraceable_ = true;
    return outputs;
  }

  const Definition definition;

 private:
  std::shared_ptr<const Prepared> prepare(const Tensors& parameters, Device device) {
    const std::lock_guard lock(mutex_);
    if (!prepared_ || prepared_->device != device || !detail::same_handles(prepared_->parameters, parameters))
      prepared_ =
          std::make_shared<const Prepared>(Prepared{parameters, device, {definition, parameters, device}});
    return prepared_;
  }

  std::optional<Device> device_;
  std::atomic<bool> is_untraceable_ = false;
  std::mutex mutex_;
  std::shared_ptr<const Prepared> prepared_;
};

Model::Model(std::shared_ptr<Session> session, std::map<std::string, Parameter> weights)
    : parameters(std::move(weights)), session_(std::move(session)) {
  static std::atomic<std::uint64_t> models_made;
  identity_ = ++models_made;
}

const std::vector<Port>& Model::inputs() const { return session_->definition.graph.input_ports; }
const std::vector<Port>& Model::outputs() const { return session_->definition.graph.output_ports; }

std::vector<Tensor> Model::operator()(const std::map<std::string, Tensor>& inputs) const {
  Tensors weights;
  for (const Stored& stored : session_->definition.parameters) {
    const auto found = parameters.find(stored.name);
    if (found == parameters.end())
      fail(ErrorKind::value, "onnx: the parameter '", stored.name, "' is missing");
    weights.push_back(found->second);
  }
  return session_->run(weights, in_order(this->inputs(), inputs));
}

namespace {

Model import_model(std::string_view content, const std::string& path, std::optional<Device> device) {
  Definition definition = read_model(content, path);
  arrange(definition);
  std::map<std::string, Parameter> parameters;
  const Device place = device ? *device : Device();
  const std::unordered_map<Slot, int> depth_axes = find_depth_axes(definition.graph);
  for (Stored& stored : definition.parameters) {
    const Tensor weight = std::exchange(stored.tensor, {}).to(place);
    const auto axis = depth_axes.find(stored.slot);
    parameters[stored.name] = axis == depth_axes.end() ? weight : laid_out(weight, axis->second);
  }
  return {std::make_shared<Session>(std::move(definition), device), std::move(parameters)};
}

}  // namespace

Model load(const std::string& path, std::optional<Device> device) {
  return import_model(io::MappedFile(path).bytes(), path, device);
}

Model parse(std::string_view content, std::optional<Device> device) {
  return import_model(content, "", device);
}

}  // namespace frit::onnx
