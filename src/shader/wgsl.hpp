#pragma once

#include "shader/bindings.hpp"
#include "shader/c_like.hpp"

namespace frit::shader {

/// `kernel` without the pointers and the types that WGSL lacks. WGSL does not promise correctly rounded
/// quotients and square roots, so they are corrected unless the device `divides_exactly`.
kernel::Kernel lower_for_wgsl(const kernel::Kernel& kernel, const Variant& variant = {},
                              bool divides_exactly = false);

/// Standard WGSL, with no extension, for kernels from `lower_for_wgsl`. All bindings are in group 0: the
/// block of arguments is a uniform buffer at 0, and `bind_arrays`' binding N is a storage buffer at N + 1.
const Dialect& wgsl_dialect();

/// `kernels`, as lowering made them, as one file.
std::string print_wgsl(std::span<const kernel::Kernel> kernels);

}  // namespace frit::shader
