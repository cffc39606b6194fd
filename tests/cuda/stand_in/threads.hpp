#pragma once

#include <string>

#include "machine.hpp"

namespace stand_in {

struct Grid {
  unsigned blocks, threads, shared_bytes;
};

/// Runs a kernel on the calling thread, with a fiber for each of a block's threads. Warps take turns from one
/// barrier to the next, and the order of blocks and warps changes, so a missing barrier shows as a wrong
/// result. Returns the rule that the kernel broke, or nothing. Only one thread may call it at a time.
std::string run_grid(const KernelEntry& kernel, const Grid& grid, void** arguments);

}  // namespace stand_in
