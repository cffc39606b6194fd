#pragma once

#include "graph/custom.hpp"
#include "schedule/schedule.hpp"
#include "schedule/tape.hpp"

// On a tape, a `custom` entry is followed at once by a `result` entry for each of its outputs.
namespace frit::schedule {

/// Whether an input of a `custom` entry reaches its kernel as a scalar, and not through memory.
bool is_scalar_parameter(const Tape& tape, int input, graph::Role role);

Stage make_custom_stage(const Tape& tape, int entry);

}  // namespace frit::schedule
