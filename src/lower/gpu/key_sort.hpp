#pragma once

#include <functional>

#include "lower/gpu/nest.hpp"

namespace frit::lower::gpu {

/// A stable sort of rows of unsigned keys, as the first launches of a fusion. Workgroups sort runs in shared
/// memory with a bitonic network. Each further launch merges pairs of runs: a key's new place is its place in
/// its own run plus its rank in the other.
struct KeySort {
  DType key;
  std::int64_t rows, length;
  /// For each axis, the units that `key_at` may unflatten by.
  std::vector<std::int64_t> units;
  std::function<Value(Nest& nest, Value row, Value place)> key_at;
};

/// One element at a time, with an index type that has room for rows padded to a power of two.
Vectors sorting_vectors(const Fusion& fusion);

/// The temporaries that hold the sorted keys, and the place in its row that each came from, in the index
/// type.
struct Sorted {
  int keys, places;
};

Sorted add_sort(Lowering& lowering, const Target& target, const Vectors& vectors, const KeySort& sort);

/// How many of `count` sorted keys from `first` on are below `key`, or with `or_equal` not above it. `count`
/// is below 2 to the `bits`, and the key before `first` may be read if it is 0.
Value rank_among(Value keys, Value first, Value count, Value bits, Value key, Value or_equal);

}  // namespace frit::lower::gpu
