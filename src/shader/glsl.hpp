#pragma once

#include <span>
#include <string>

#include "shader/bindings.hpp"

namespace frit::shader {

/// What a device has. The rest is emulated.
struct GlslDevice {
  bool wide_integers = true;    ///< 64 bits. f64 needs them too.
  bool small_integers = true;   ///< 8 and 16 bits, in registers and in buffers.
  bool exact_division = false;  ///< Correctly rounded quotients and square roots of f32.
};

/// A compute shader in GLSL 4.60 for Vulkan. Binding 0 is the block of arguments, a uniform buffer, and the
/// bindings of `bind_arrays` follow it.
std::string print_glsl(const kernel::Kernel& kernel, const Variant& variant, GlslDevice device);

/// `kernels` as one file. A shader has one entry point, so the macro KERNEL chooses among them, from 0.
std::string print_glsl(std::span<const kernel::Kernel> kernels);

/// Whether threads of `kernel` pass values within subgroups.
bool uses_subgroups(const kernel::Kernel& kernel);

}  // namespace frit::shader
