#pragma once

#include "shader/c_family.hpp"

namespace frit::shader {

/// CUDA C++ that includes no header. A kernel's tasks are the blocks along x, and its `shared` arrays lie in
/// dynamic shared memory as `kernel::SharedLayout` says. All inline assembly is in blocks of `namespace ptx`.
/// It gives the right results only if it is compiled with --fmad=false.
const Dialect& cuda_dialect();

/// The types and the shared memory that the dialect's kernels name.
std::string cuda_declarations();

}  // namespace frit::shader
