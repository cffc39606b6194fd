#pragma once

#include <span>
#include <string>

#include "kernel/ir.hpp"

namespace frit::shader {

/// `kernels` and the routines that they call, as one MLIR module that `mlir-opt` accepts.
std::string print_mlir(std::span<const kernel::Kernel> kernels);

}  // namespace frit::shader
