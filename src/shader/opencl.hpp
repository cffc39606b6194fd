#pragma once

#include "shader/c_family.hpp"

namespace frit::shader {

/// OpenCL C 1.2, without subgroups. A kernel's tasks are the workgroups of a one-dimensional range. Its
/// arguments are its buffers, and then one struct with a 64-bit word for each parameter: a scalar, a size, or
/// the byte at which a buffer starts. Division and square roots of f32 are correctly rounded only if it is
/// compiled with -cl-fp32-correctly-rounded-divide-sqrt.
const Dialect& opencl_dialect();

/// With this macro defined, `fma` of f32 may round twice. A device without the instruction emulates it
/// slowly.
inline constexpr std::string_view opencl_lacks_fma = "FRIT_LACKS_FMA";

/// The bytes of arguments that every full-profile device takes.
inline constexpr std::size_t opencl_argument_bytes = 1024;

/// Whether the struct would pass that limit, and so comes in a buffer.
bool opencl_words_are_in_a_buffer(const kernel::Kernel& kernel);

}  // namespace frit::shader
