#pragma once

#include "kernel/ir.hpp"

/// Passes that take out of a GPU kernel the integer types that its language lacks. They may drop and
/// reorder parameters, so a launch finds each argument by its kind and index.
namespace frit::kernel {

/// Makes each 64-bit integer two u32, of which the low one comes first in memory. A scalar or size parameter
/// becomes a vector of both.
///
/// The only i64 left are those that the IR demands, and 32 bits hold them: `task_index`, which is at once
/// converted, and indices and counts, each a constant or converted from an i32. So an array may have 2^31
/// words, and the range of a loop must be less than that.
Kernel emulate_wide_integers(const Kernel& kernel);

/// Keeps each 8- and 16-bit integer in an i32 or a u32, and packs their arrays in u32 words. A store of less
/// than a word is two atomics, so that it leaves its neighbours to other threads.
///
/// A scalar parameter becomes a u32. A buffer must start at a word, as it does after `shader::bind_arrays`.
Kernel emulate_small_integers(const Kernel& kernel);

}  // namespace frit::kernel
