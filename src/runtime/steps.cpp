#include "runtime/steps.hpp"

#include <algorithm>

#include "device/backend.hpp"
#include "graph/build.hpp"
#include "graph/custom.hpp"
#include "runtime/collectives.hpp"
#include "runtime/evaluate.hpp"

namespace frit::runtime {
namespace {

using graph::Instruction;
using graph::Primitive;
using graph::Value;

Value step_of(const Value& sequence, std::int64_t step) {
  Shape shape = sequence->shape();
  Shape starts = Shape::filled(shape.size(), 0);
  starts[0] = step;
  shape[0] = 1;
  const Value line = graph::slice(sequence, starts, Shape::filled(shape.size(), 1), shape);
  shape.erase(shape.begin());
  return graph::reshape(line, shape);
}

// `stacked` with `value` at `step`, which is bound at run time so that every step has the same plan.
Value with_step(const Value& stacked, const Value& value, std::int64_t step) {
  Shape shape = stacked->shape();
  shape[0] = 1;
  return graph::update(stacked, graph::reshape(value, shape), Shape::filled(shape.size(), 0),
                       Shape::filled(shape.size(), 1), graph::scalar(stacked->device, int64, step), 0);
}

std::vector<Value> run_loop(Device device, const Instruction& loop, std::vector<Value> arguments) {
  const auto [steps, carries, sequences, reverse] = graph::LoopShape::of(loop.operation);
  evaluate(arguments);
  // The carries, then the stacked results, every element of which is written before it is read.
  std::vector<Value> state(std::make_move_iterator(arguments.begin()),
                           std::make_move_iterator(arguments.begin() + carries));
  for (const graph::ProgramOutput& output : std::span(loop.callee->outputs).subspan(carries)) {
    const graph::Operation& one = loop.callee->instructions[output.instruction].operation;
    Shape shape = one.shape;
    shape.insert(shape.begin(), steps);
    auto buffer = detail::backend_of(device).allocate(element_count(shape) * one.dtype.size_in_bytes());
    state.push_back(graph::stored(device, one.dtype, shape, {std::move(buffer), {row_major_strides(shape)}}));
  }
  for (std::int64_t turn = 0; turn < steps; ++turn) {
    const std::int64_t step = reverse ? steps - 1 - turn : turn;
    std::vector<Value> inputs = arguments;
    std::move(state.begin(), state.begin() + carries, inputs.begin());
    for (Value& sequence : std::span(inputs).subspan(carries, sequences)) sequence = step_of(sequence, step);
    std::vector<Value> results = graph::call(device, loop.callee, std::exchange(inputs, {}));
    for (std::size_t i = 0; i < state.size(); ++i) {
      state[i] = std::cmp_less(i, carries) ? std::move(results[i])
                                           : with_step(state[i], std::exchange(results[i], {}), step);
    }
    evaluate(state);
  }
  return state;
}

std::vector<Value> run_custom(Device device, const Instruction& custom, std::span<const Value> operands) {
  const detail::Collective* collective = graph::collective_of(custom);
  if (collective != nullptr && dynamic_cast<device::KernelBackend*>(&detail::backend_of(device)) == nullptr)
    return {run_collective(custom, operands)};
  std::vector<Value> results =
      graph::custom(device, custom.rule, graph::Custom::of(custom.operation), operands);
  if (collective != nullptr) queue_collective(results[0], *collective->channel);
  return results;
}

}  // namespace

std::vector<graph::Storage> run_in_steps(Device device, const graph::Program& program,
                                         std::span<const graph::Storage* const> inputs,
                                         std::span<const std::uint64_t> scalars) {
  const std::size_t count = program.instructions.size();
  std::vector<std::size_t> last_use(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (const int input : program.instructions[i].inputs) last_use[input] = i;
  }
  for (const graph::ProgramOutput& output : program.outputs) {
    if (output.required) last_use[output.instruction] = count;
  }
  std::vector<std::vector<Value>> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Instruction& instruction = program.instructions[i];
    const graph::Operation& operation = instruction.operation;
    std::vector<Value> operands;
    const std::int64_t which = operation.primitive == Primitive::result ? operation.attributes[0] : 0;
    for (const int input : instruction.inputs) operands.push_back(values[input][which]);
    for (const int input : instruction.inputs) {
      if (last_use[input] == i) values[input].clear();
    }
    switch (operation.primitive) {
      case Primitive::input:
        values[i] = {graph::stored(device, operation.dtype, operation.shape, *inputs[instruction.binding])};
        break;
      case Primitive::scalar:
        values[i] = {graph::scalar(device, operation.dtype, scalars[instruction.binding])};
        break;
      case Primitive::loop: values[i] = run_loop(device, instruction, std::move(operands)); break;
      case Primitive::custom: values[i] = run_custom(device, instruction, operands); break;
      case Primitive::result: values[i] = std::move(operands); break;
      default: values[i] = {graph::rebuild(device, operation, operands)};
    }
  }
  std::vector<Value> wanted;
  for (const graph::ProgramOutput& output : program.outputs) {
    if (output.required) wanted.push_back(values[output.instruction][0]);
  }
  values.clear();
  evaluate(wanted);
  std::vector<graph::Storage> outputs;
  auto next = wanted.begin();
  for (const graph::ProgramOutput& output : program.outputs) {
    outputs.push_back(output.required ? (*next++)->storage : graph::Storage{});
  }
  return outputs;
}

graph::Program with_loops_unrolled_once(graph::Program program) {
  const auto add_input = [&](Instruction& instruction) {
    instruction = {{Primitive::input, {}, instruction.operation.dtype, instruction.operation.shape},
                   {},
                   static_cast<int>(program.inputs.size())};
    program.inputs.push_back({row_major_strides(instruction.operation.shape)});
  };
  const auto is_loop = [](const Instruction& instruction) {
    return instruction.operation.primitive == Primitive::loop;
  };
  if (std::ranges::none_of(program.instructions, is_loop)) return program;
  std::vector<std::shared_ptr<const graph::Program>> bodies;
  for (Instruction& instruction : program.instructions) {
    if (is_loop(instruction)) {
      for (const int argument : instruction.inputs) program.outputs.push_back({argument});
      bodies.push_back(instruction.callee);
    }
    const bool is_loop_result =
        instruction.operation.primitive == Primitive::result &&
        program.instructions[instruction.inputs[0]].operation.primitive != Primitive::custom;
    if (is_loop(instruction) || is_loop_result) add_input(instruction);
  }
  for (const auto& body : bodies) {
    Instruction call{{Primitive::call}, {}, -1, body};
    for (Instruction argument : body->instructions) {
      if (argument.operation.primitive != Primitive::input) continue;
      add_input(argument);
      call.inputs.push_back(static_cast<int>(program.instructions.size()));
      program.instructions.push_back(std::move(argument));
    }
    const auto position = static_cast<int>(program.instructions.size());
    program.instructions.push_back(std::move(call));
    for (std::int64_t i = 0; i < std::ssize(body->outputs); ++i) {
      program.outputs.push_back({static_cast<int>(program.instructions.size())});
      program.instructions.push_back({{Primitive::result, {}, {}, {}, {i}}, {position}});
    }
  }
  return with_loops_unrolled_once(graph::inline_calls(std::move(program)));
}

}  // namespace frit::runtime
