#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernel/ir.hpp"

namespace frit::shader {

/// The MLIR function `symbol` for `kernel`, after the globals that hold its tables.
std::string mlir_function(const kernel::Kernel& kernel, std::string_view symbol,
                          std::span<const std::string> routine_symbols);

/// The types that `routine` takes, in parentheses.
std::string mlir_signature(const kernel::Kernel& routine);

}  // namespace frit::shader
