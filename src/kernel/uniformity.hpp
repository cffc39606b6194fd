#pragma once

#include "kernel/ir.hpp"

namespace frit::kernel {

/// The first barrier or subgroup operation that is inside a loop or a branch on which a workgroup's threads
/// may disagree, or -1. Threads that load from one place in shared memory or a buffer are taken to agree.
Id find_divergent_meeting(const Kernel& kernel);

}  // namespace frit::kernel
