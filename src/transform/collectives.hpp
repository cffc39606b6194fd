#pragma once

#include "graph/collective.hpp"
#include "transform/replay.hpp"

namespace frit::transform {

/// A collective of a traced program, on other inputs.
Mapped replay_collective(const detail::Collective& collective, const Mapped& x);

/// Has the node that `results` belong to, which communicates through `channel`, run in its turn: at this
/// thread's next evaluation, or within the trace that is being made.
void take_turn(std::span<const Value> results, detail::Channel& channel);

}  // namespace frit::transform
