#pragma once

#include "shader/c_like.hpp"

namespace frit::shader {

/// CUDA C++ that includes no header. A kernel's tasks are the blocks along x, and its `shared` arrays lie in
/// dynamic shared memory as `kernel::SharedLayout` says. All inline assembly is in blocks of `namespace ptx`.
/// It gives the right results only if it is compiled with --fmad=false.
const Dialect& cuda_dialect();

/// What a kernel's function is called. Its bare name could be one of CUDA's own.
inline std::string cuda_symbol(std::string_view name) { return "frit_" + std::string(name); }

}  // namespace frit::shader
