#pragma once

#include "kernel/ir.hpp"

namespace frit::kernel {

/// `kernel` with `subgroup_xor` and `subgroup_read` passing their values through shared memory, in subgroups
/// of `subgroup_size` threads: a power of two that divides the workgroup's size. Each becomes two barriers,
/// so every thread of the workgroup must reach it. A kernel that has neither comes back as it is.
Kernel emulate_subgroups(const Kernel& kernel, int subgroup_size);

/// The type in which every target's shared memory can hold a register of `dtype`.
DType shared_type(DType dtype);

}  // namespace frit::kernel
