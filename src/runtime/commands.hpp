#pragma once

#include "device/kernel_backend.hpp"
#include "schedule/schedule.hpp"

namespace frit::runtime {

/// Lowers the stages of `schedule`, to which it adds slots for their temporaries, and compiles the kernels
/// that this process has not seen. It gives a list for the stages before each that is a collective's, and one
/// for the rest.
std::vector<device::CommandList> make_commands(device::KernelBackend& backend, schedule::Schedule& schedule,
                                               int threads);

/// Whether command lists hold so many kernels that have left the kernel cache that some lists should go.
bool has_too_much_code() noexcept;

}  // namespace frit::runtime
