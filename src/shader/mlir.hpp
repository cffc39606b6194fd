#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernel/ir.hpp"

/// A launched kernel is the function `(arguments: ptr, task: i64, scratch: ptr)`, with one 64-bit word in
/// `arguments` for each of its parameters. A routine takes its parameters, then `task` and `scratch`.
namespace frit::shader {

/// `kernels` and the routines that they call, as one MLIR module that `mlir-opt` accepts.
std::string print_mlir(std::span<const kernel::Kernel> kernels);

/// A module that defines `kernel` alone, as `symbol`. It declares `kernel.routines` as `routine_symbols`.
std::string print_mlir_unit(const kernel::Kernel& kernel, std::string_view symbol,
                            std::span<const std::string> routine_symbols);

}  // namespace frit::shader
