#include "graph/program.hpp"

#include <algorithm>

namespace frit::graph {
namespace {

bool is_inlined(const Instruction& instruction) {
  const Primitive primitive = instruction.operation.primitive;
  return primitive == Primitive::call || primitive == Primitive::bundle;
}

// Appends the instructions of `source` to `flat`, and gives each one's new position. A callee's `arguments`
// stand for its inputs. Calls nest only as deeply as the compiled functions that made them.
std::vector<int> append(const Program& source, const Instruction* arguments, Program& flat) {
  std::vector<int> positions(source.instructions.size());
  std::vector<std::vector<int>> results;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Instruction instruction = source.instructions[i];
    for (int& input : instruction.inputs) input = positions[input];
    const Primitive primitive = instruction.operation.primitive;
    if (primitive == Primitive::call) {
      const std::vector<int> inner = append(*instruction.callee, &instruction, flat);
      positions[i] = static_cast<int>(results.size());
      results.emplace_back();
      for (const ProgramOutput& output : instruction.callee->outputs) {
        results.back().push_back(inner[output.instruction]);
      }
    } else if (primitive == Primitive::bundle) {
      positions[i] = static_cast<int>(results.size());
      results.emplace_back(instruction.inputs.begin(), instruction.inputs.end());
    } else if (primitive == Primitive::result &&
               is_inlined(source.instructions[source.instructions[i].inputs[0]])) {
      positions[i] = results[instruction.inputs[0]][instruction.operation.attributes[0]];
    } else if (primitive == Primitive::input && arguments != nullptr) {
      positions[i] = arguments->inputs[instruction.binding];
    } else {
      if (primitive == Primitive::scalar && arguments != nullptr) {
        flat.fixed_scalars.push_back(source.fixed_scalars[instruction.binding]);
        instruction.binding = flat.scalar_count++;
      }
      positions[i] = static_cast<int>(flat.instructions.size());
      flat.instructions.push_back(std::move(instruction));
    }
  }
  return positions;
}

}  // namespace

Program inline_calls(Program program) {
  if (std::ranges::none_of(program.instructions,
                           [](const Instruction& i) { return i.operation.primitive == Primitive::result; })) {
    return program;
  }
  Program flat{{}, program.inputs, program.scalar_count, program.fixed_scalars, program.outputs};
  const std::vector<int> positions = append(program, nullptr, flat);
  for (ProgramOutput& output : flat.outputs) output.instruction = positions[output.instruction];
  return flat;
}

}  // namespace frit::graph
