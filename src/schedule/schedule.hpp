#pragma once

#include <cstdint>
#include <vector>

#include "device/target.hpp"
#include "graph/program.hpp"
#include "lower/fusion.hpp"

namespace frit::schedule {

struct FusionLimits {
  bool fuse = true;
  int max_buffers = 64;
  /// If above 0, `max_buffers` is a device's hard limit on bindings, of which each reaches this many bytes.
  std::int64_t binding_bytes = 0;

  static FusionLimits of(const device::Target& target, bool fuse);
};

/// A fusion, and what its buffers and scalars are.
struct Stage {
  /// Stands in `buffers` for the index reports, until memory is planned.
  static constexpr int reports = -1;

  lower::Fusion fusion;
  std::vector<int> buffers;  ///< Slots; or entries of the tape, until memory is planned.
  std::vector<int> scalars;  ///< Bindings.
  /// If it is no kernel but a collective, that instruction's position. Its accesses are the node's inputs.
  int collective = -1;
  bool waits = false;  ///< Whether it waits for the collective, which an earlier stage has started.
};

/// Where an output is once every stage has run.
struct Placement {
  int slot = -1;  ///< None for an optional output that is not stored.
  graph::Layout layout;
};

/// A program as fusions that run in order over slots. A slot is one whole buffer, which values use in turn.
/// The first slots are the program's inputs.
struct Schedule {
  std::vector<Stage> stages;
  std::vector<std::int64_t> slot_bytes;
  int report_slot = -1;  ///< It holds an `IndexReport` for each `check_index`, and starts as zeros.
  std::vector<Placement> outputs;
};

/// Schedules a program that has no calls.
Schedule make_schedule(const graph::Program& program, const FusionLimits& limits);

}  // namespace frit::schedule
