#include "graph/collective.hpp"

namespace frit::graph {

const detail::Collective* collective_of(const Instruction& instruction) {
  return dynamic_cast<const CollectiveRule*>(instruction.rule.get());
}

detail::Channel* channel_of(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    if (const detail::Collective* collective = collective_of(instruction)) return collective->channel;
    // A call that communicates is replayed into the program around it, so only loops hide collectives.
    if (instruction.operation.primitive != Primitive::loop) continue;
    if (detail::Channel* channel = channel_of(*instruction.callee)) return channel;
  }
  return nullptr;
}

}  // namespace frit::graph
