#pragma once

#include <cstdint>
#include <vector>

#include "schedule/tape.hpp"

namespace frit::schedule {

/// What lies upstream of an entry, as far as elementwise operations and views reach.
struct Estimate {
  int cost = 0;   ///< Instructions to compute one element.
  int loads = 0;  ///< Values of its own size that this reads.
  /// If it is computed from a reduction of its own size: how many elements that combines into one.
  std::int64_t reduced = 0;
  /// A heavy entry whose epilogue it could be, or -1.
  int heavy = -1;

  /// Whether computing it again costs less than storing it.
  bool cheap() const { return cost <= 4 && loads <= 1; }
};

/// Whether an element of `entry` needs one element of each input, at most.
bool is_pointwise(const Entry& entry);

/// Instructions for `entry` itself.
int own_cost(const Entry& entry);

std::vector<Estimate> estimate(const Tape& tape);

}  // namespace frit::schedule
