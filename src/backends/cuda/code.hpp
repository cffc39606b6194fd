#pragma once

#include <memory>
#include <string>

#include "backends/cuda/driver.hpp"
#include "device/kernel_backend.hpp"

namespace frit::cuda {

/// One kernel, loaded on one GPU.
class Code final : public device::CompiledKernel {
 public:
  Code(const Context& context, const kernel::Kernel& kernel, const std::string& cubin);

  /// A launch of `tasks` workgroups, without its arguments. It must not be made if they pass 2^31 - 1.
  KernelCall call(std::int64_t tasks) const;

 private:
  struct Unload {
    const Context* context;
    void operator()(Module module) const;
  };

  std::unique_ptr<OpaqueModule, Unload> module_;
  KernelCall call_;
};

}  // namespace frit::cuda
