#include "transform/kernels/launch.hpp"

#include <algorithm>
#include <cctype>

#include "device/kernel_backend.hpp"
#include "frit/kernel.hpp"
#include "lower/custom/custom.hpp"
#include "ops/support.hpp"
#include "transform/kernels/draft.hpp"
#include "transform/tape.hpp"

namespace frit {
namespace {

using detail::fail;
using graph::Role;
using lower::custom::Script;

void check_grid(std::string_view name, const Shape& grid) {
  constexpr std::int64_t most = lower::custom::most_workgroups;
  ops::check_shape(name, grid);
  if (element_count(grid) > most)
    fail(ErrorKind::value, name, ": a launch has at most ", most, " workgroups, got ", grid);
}

void check_options(const kernels::LaunchOptions& options) {
  const auto is_plain = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '_');
  };
  if (options.name.empty() || !std::ranges::all_of(options.name, is_plain))
    fail(ErrorKind::value, "launch: a kernel's name is made of letters, digits and underscores, got '",
         options.name, "'");
  if (options.threads < 1)
    fail(ErrorKind::value, options.name, ": threads must be at least 1, got ", options.threads);
  if (options.workgroups.empty())
    fail(ErrorKind::value, options.name, ": workgroups must have at least one axis");
  check_grid(options.name, options.workgroups);
}

const device::Target& target_of(std::string_view name, Device device) {
  const auto* backend = dynamic_cast<const device::KernelBackend*>(&detail::backend_of(device));
  if (backend == nullptr)
    fail(ErrorKind::device, name, ": the device ", device, " generates no code, so it cannot run a kernel");
  return backend->target();
}

// A script is checked the first time that a device is asked to run it.
std::shared_ptr<const Script> checked(Script script, Device device) {
  const std::string key = device.name() + ' ' + signature(script);
  if (std::shared_ptr<const Script> known = lower::custom::find_script(key)) return known;
  for (const lower::custom::Action& action : script.actions) {
    if (action.dtype == float64) ops::check_can_compute(script.name, device, action.dtype);
  }
  lower::custom::check(script, target_of(script.name, device), device.name());
  return intern(key, std::move(script));
}

std::shared_ptr<const transform::CustomRule> missing_gradient(const std::string& name) {
  return std::make_shared<const transform::CustomRule>([name](auto, auto, auto) -> transform::Tensors {
    fail(ErrorKind::value, name, ": the kernel has no gradient; give it one with custom_gradient");
  });
}

}  // namespace

transform::Tensors transform::replay_kernel(Device device, const graph::Instruction& launch,
                                            std::span<const Tensor> inputs,
                                            std::optional<std::int64_t> batch) {
  graph::Custom shape = graph::Custom::of(launch.operation);
  if (batch) {
    ++shape.batch_rank;
    shape.grid.insert(shape.grid.begin(), *batch);
    check_grid(static_cast<const Script&>(*launch.rule).name, shape.grid);
  }
  return tensors_of(graph::custom(device, launch.rule, shape, values_of(inputs)));
}

namespace kernels::recorder {

struct Recording::State {
  // What is not a tensor yet waits for the device to be known.
  struct Argument {
    Role role;
    DType dtype;
    std::variant<Tensor, Shape, Scalar> source;

    Tensor tensor(std::string_view name, Device device) const {
      if (const auto* shape = std::get_if<Shape>(&source)) return zeros(*shape, dtype, device);
      if (const auto* number = std::get_if<Scalar>(&source))
        return ops::convert(name, *number, dtype, device);
      return ops::convert(name, std::get<Tensor>(source), dtype, device);
    }
  };

  Handle add(Argument argument, std::size_t rank) {
    if (const auto* tensor = std::get_if<Tensor>(&argument.source)) {
      // A number that was passed to a compiled function is still a number.
      const bool converts =
          argument.role == Role::number && detail::node_of(*tensor)->weak && argument.dtype.is_float();
      if (tensor->dtype() != argument.dtype && !converts)
        draft.fail(ErrorKind::type, "argument ", arguments.size(), " must be ", argument.dtype, ", got ",
                   tensor->dtype());
      if (!device) device = tensor->device();
    }
    const DType dtype = argument.dtype;
    arguments.push_back(std::move(argument));
    return draft.add_memory({Memory::Space::argument, dtype, Shape::filled(rank, 0)});
  }

  Draft draft;
  Shape grid;
  std::optional<Device> device;
  std::vector<Argument> arguments;
};

Recording::Recording(const LaunchOptions& options) : state_(std::make_unique<State>()) {
  check_options(options);
  Script& script = state_->draft.script;
  script.name = options.name;
  script.threads = options.threads;
  script.grid_rank = static_cast<int>(options.workgroups.size());
  script.check_bounds = options.check_bounds;
  state_->grid = options.workgroups;
  state_->device = options.device;
}

Recording::~Recording() = default;

Handle Recording::input(DType dtype, const Tensor& tensor) {
  return state_->add({Role::read, dtype, tensor}, tensor.ndim());
}

Handle Recording::output(DType dtype, const std::variant<Shape, Uninitialized, Tensor>& start) {
  if (const auto* tensor = std::get_if<Tensor>(&start))
    return state_->add({Role::updated, dtype, *tensor}, tensor->ndim());
  const auto* unset = std::get_if<Uninitialized>(&start);
  const Shape& shape = unset != nullptr ? unset->shape : std::get<Shape>(start);
  ops::check_shape(state_->draft.script.name, shape);
  return state_->add({unset != nullptr ? Role::overwritten : Role::updated, dtype, shape}, shape.size());
}

Handle Recording::scalar(DType dtype, const Operand& number) {
  const Draft& draft = state_->draft;
  const std::size_t position = state_->arguments.size();
  if (number.is_tensor()) {
    if (number.tensor().ndim() != 0)
      draft.fail(ErrorKind::value, "argument ", position, " must be one number, got the shape ",
                 number.tensor().shape());
    return load(state_->add({Role::number, dtype, number.tensor()}, 0), {}, 1);
  }
  if (result_type(dtype, number.scalar()) != dtype)
    draft.fail(ErrorKind::type, "argument ", position, " must be ", dtype, ", got ", number.scalar());
  return load(state_->add({Role::number, dtype, number.scalar()}, 0), {}, 1);
}

std::vector<Tensor> Recording::finish() {
  const Device device = state_->device ? *state_->device : Device();
  const std::shared_ptr<const Script> script = checked(std::move(state_->draft.script), device);
  graph::Custom shape{script->identity, script->check_bounds, 0, state_->grid};
  transform::Tensors inputs;
  int buffers = script->check_bounds ? 1 : 0;
  for (const State::Argument& argument : state_->arguments) {
    ops::check_can_store(script->name, device, argument.dtype);
    inputs.push_back(argument.tensor(script->name, device));
    shape.roles.push_back(argument.role);
    if (!std::holds_alternative<Scalar>(argument.source)) ++buffers;
  }
  if (const int most = target_of(script->name, device).max_buffers; buffers > most) {
    fail(ErrorKind::value, script->name, ": its tensors and its bounds check take ", buffers,
         " buffers, which is more than the ", most, " that ", device, " allows");
  }
  transform::Tensors outputs;
  for (graph::Value& output : graph::custom(device, script, shape, transform::values_of(inputs)))
    outputs.push_back(ops::record(std::move(output)));
  return transform::with_rule(outputs, inputs, missing_gradient(script->name));
}

}  // namespace kernels::recorder
}  // namespace frit
