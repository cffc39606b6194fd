#pragma once

#include <cstddef>

#include "device/kernel_backend.hpp"
#include "graph/program.hpp"

/// Estimates of the bytes that cached things keep alive, by which their caches are bounded.
namespace frit::runtime {

/// With the programs that it calls and its users' kernels.
std::size_t footprint(const graph::Program& program);
/// With what a back end prepares for it, but not its kernels, which lists share.
std::size_t footprint(const device::CommandList& list);
/// Once it is compiled and loaded, without the routines that kernels share.
std::size_t footprint(const kernel::Kernel& kernel);

}  // namespace frit::runtime
