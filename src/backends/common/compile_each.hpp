#pragma once

#include <functional>

#include "device/kernel_backend.hpp"

namespace frit::device {

/// What `compile` gives for each of `kernels`. It is called on all cores at once. If calls throw, the first
/// kernel's error is thrown once all have ended.
std::vector<std::shared_ptr<const CompiledKernel>> compile_each(
    std::span<const kernel::Kernel> kernels,
    const std::function<std::shared_ptr<const CompiledKernel>(const kernel::Kernel&)>& compile);

}  // namespace frit::device
