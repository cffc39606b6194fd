#pragma once

#include "shader/c_like.hpp"

/// The operations of kernel/matrix.hpp in CUDA. Each is a call of a function in `namespace ptx`.
namespace frit::shader {

/// The functions that `kernels` call. They follow the dialect's own prelude.
std::string cuda_matrix_prelude(std::span<const kernel::Kernel> kernels);

/// Prints the instruction if it is one of those operations, and says whether it did.
bool print_cuda_matrix_instruction(Printer& printer, kernel::Id id);

}  // namespace frit::shader
