#include "transform/replay.hpp"

#include <algorithm>

#include "frit/scan.hpp"
#include "frit/vmap.hpp"
#include "transform/collectives.hpp"
#include "transform/kernels/launch.hpp"
#include "transform/rules/rules.hpp"
#include "transform/tape.hpp"

namespace frit::transform {
namespace {

using graph::Instruction;
using graph::Primitive;
using MappedList = std::vector<Mapped>;

MappedList flagged(std::span<const Tensor> tensors, bool is_mapped) {
  MappedList list;
  for (const Tensor& tensor : tensors) list.push_back({tensor, is_mapped});
  return list;
}

class Replay {
 public:
  Replay(Device device, std::int64_t size) : device_(device), size_(size) {}

  MappedList run(const graph::Program& program, std::span<const Mapped> arguments) const {
    std::vector<MappedList> values;
    values.reserve(program.instructions.size());
    for (const Instruction& instruction : program.instructions) {
      const graph::Operation& operation = instruction.operation;
      MappedList inputs;
      const std::int64_t which = operation.primitive == Primitive::result ? operation.attributes[0] : 0;
      for (const int input : instruction.inputs) inputs.push_back(values[input][which]);
      if (operation.primitive == Primitive::input) {
        values.push_back({arguments[instruction.binding]});
      } else if (operation.primitive == Primitive::scalar) {
        values.push_back(
            {{Tensor(graph::scalar(device_, operation.dtype, program.fixed_scalars[instruction.binding]))}});
      } else {
        values.push_back(apply(instruction, std::move(inputs)));
      }
    }
    MappedList outputs;
    for (const graph::ProgramOutput& output : program.outputs)
      outputs.push_back(values[output.instruction][0]);
    return outputs;
  }

 private:
  MappedList apply(const Instruction& instruction, MappedList inputs) const {
    const graph::Operation& operation = instruction.operation;
    const bool is_mapped = std::ranges::any_of(inputs, &Mapped::is_mapped);
    if (operation.primitive == Primitive::call) return run(*instruction.callee, inputs);
    if (operation.primitive == Primitive::result ||
        (operation.primitive == Primitive::bundle && !instruction.rule))
      return inputs;
    if (const detail::Collective* collective = graph::collective_of(instruction))
      return {replay_collective(*collective, inputs[0])};
    if (operation.primitive == Primitive::loop && is_mapped)
      return flagged(map_loop(instruction, inputs), true);
    if (operation.primitive < Primitive::call && is_mapped)
      return {{map_primitive(operation, inputs, size_), true}};
    Tensors tensors;
    for (const Mapped& input : inputs) tensors.push_back(is_mapped ? input.spread(size_) : input.tensor);
    switch (operation.primitive) {
      case Primitive::bundle: return flagged(keep_rule(instruction, tensors, is_mapped), is_mapped);
      case Primitive::custom:
        return flagged(
            replay_kernel(device_, instruction, tensors, is_mapped ? std::optional(size_) : std::nullopt),
            is_mapped);
      case Primitive::loop:
        return flagged(run_loop(device_, instruction.callee, graph::LoopShape::of(operation), tensors),
                       false);
      default: return {{Tensor(graph::rebuild(device_, operation, values_of(tensors)))}};
    }
  }

  static Tensors keep_rule(const Instruction& bundle, std::span<const Tensor> tensors, bool is_mapped) {
    auto rule = std::static_pointer_cast<const CustomRule>(bundle.rule);
    if (is_mapped) {
      rule = std::make_shared<const CustomRule>([rule](auto inputs, auto outputs, auto cotangents) {
        const Tensors all = joined({inputs, outputs, cotangents});
        const auto each = [&](std::span<const Tensor> one) {
          Tensors pulled = rule->backward(
              one.first(inputs.size()), one.subspan(inputs.size(), outputs.size()), one.last(outputs.size()));
          for (std::size_t i = 0; i < pulled.size(); ++i) {
            if (!pulled[i].defined()) pulled[i] = zeros_like(one[i]);
          }
          return detail::FlatOutputs{pulled};
        };
        return detail::vmap_leaves(all, std::vector<std::optional<int>>(all.size(), 0), each).tensors;
      });
    }
    const auto count = static_cast<std::size_t>(bundle.operation.attributes[0]);
    return with_rule(tensors.first(count), tensors.subspan(count), rule);
  }

  // One loop whose body takes all the positions at once.
  Tensors map_loop(const Instruction& loop, const MappedList& arguments) const {
    const graph::LoopShape shape = graph::LoopShape::of(loop.operation);
    Tensors carries, sequences;
    for (const Mapped& carry : std::span(arguments).first(shape.carries))
      carries.push_back(carry.spread(size_));
    for (const Mapped& sequence : std::span(arguments).subspan(shape.carries, shape.sequences)) {
      sequences.push_back(sequence.is_mapped ? swapaxes(sequence.tensor, 0, 1) : sequence.tensor);
    }
    const auto body = [&](std::span<const Tensor> step) {
      MappedList inputs = arguments;
      for (std::size_t i = 0; i < step.size(); ++i)
        inputs[i] = {step[i], i < carries.size() || inputs[i].is_mapped};
      return replay_mapped(device_, *loop.callee, inputs, size_);
    };
    Tensors results = detail::scan_leaves(body, carries, sequences, {shape.steps, shape.reverse});
    for (Tensor& stacked : std::span(results).subspan(shape.carries)) stacked = swapaxes(stacked, 0, 1);
    return results;
  }

  Device device_;
  std::int64_t size_;
};

}  // namespace

Tensor Mapped::spread(std::int64_t size) const {
  if (is_mapped) return tensor;
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), size);
  return broadcast_to(tensor, shape);
}

Tensors replay(Device device, const graph::Program& program, std::span<const Tensor> arguments) {
  Tensors outputs;
  for (const Mapped& output : Replay(device, 0).run(program, flagged(arguments, false)))
    outputs.push_back(output.tensor);
  detail::run_collectives();
  return outputs;
}

Tensors replay_mapped(Device device, const graph::Program& program, std::span<const Mapped> arguments,
                      std::int64_t size) {
  Tensors outputs;
  for (const Mapped& output : Replay(device, size).run(program, arguments))
    outputs.push_back(output.spread(size));
  detail::run_collectives();
  return outputs;
}

Tensors together(Tensors tensors) {
  const std::vector<Value> values = values_of(tensors);
  const auto is_apart = [&](const Value& value) {
    return value->traced != 0 || is_watched(value) || value->device != values[0]->device ||
           value->dtype().is_quantized();
  };
  return std::ranges::any_of(values, is_apart) ? std::move(tensors)
                                               : tensors_of(graph::bundle(values, values.size()));
}

}  // namespace frit::transform
