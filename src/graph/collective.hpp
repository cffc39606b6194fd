#pragma once

#include "frit/detail/collective.hpp"
#include "graph/program.hpp"

namespace frit::graph {

/// The rule of a `custom` node that is a collective. The node has one output. Its first input is what the
/// rank gives, and its last is what the output starts as.
struct CollectiveRule final : Rule, detail::Collective {
  explicit CollectiveRule(Collective collective) : Collective(std::move(collective)) {}
};

/// The collective that `instruction` is, or null.
const detail::Collective* collective_of(const Instruction& instruction);

/// The channel of some collective in `program` or its callees, or null if it has none. Such a program has
/// effects: all its collectives run, in the order of their instructions, whatever its outputs need.
detail::Channel* channel_of(const Program& program);

}  // namespace frit::graph
