#include "backends/common/compile_each.hpp"

#include <exception>

#include "device/resources.hpp"
#include "device/thread_pool.hpp"

namespace frit::device {

std::vector<std::shared_ptr<const CompiledKernel>> compile_each(
    std::span<const kernel::Kernel> kernels,
    const std::function<std::shared_ptr<const CompiledKernel>(const kernel::Kernel&)>& compile) {
  std::vector<std::shared_ptr<const CompiledKernel>> results(kernels.size());
  std::vector<std::exception_ptr> errors(kernels.size());
  parallel_for(std::ssize(kernels), usable_cores(), [&](std::int64_t i, int) {
    try {
      results[i] = compile(kernels[i]);
    } catch (...) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return results;
}

}  // namespace frit::device
