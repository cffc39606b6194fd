#pragma once

#include "kernel/ir.hpp"

namespace frit::kernel {

/// A kernel of workgroups as one for a processor's cores: the stretch between two barriers becomes a loop
/// over the threads. Each task runs a run of workgroups: the size parameter `first_size` says how many, and
/// the next how many there are in all. `kernel` has no subgroup operation, and no barrier on which threads
/// disagree.
Kernel with_threads_as_loops(const Kernel& kernel, int first_size);

/// The scratch memory that a task of that kernel takes.
std::int64_t thread_loops_scratch_bytes(const Kernel& kernel);

}  // namespace frit::kernel
