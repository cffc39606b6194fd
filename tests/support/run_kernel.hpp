#pragma once

#include <cstdint>
#include <vector>

#include "device/host_memory.hpp"
#include "device/kernel_backend.hpp"

namespace frit::testing {

inline device::KernelBackend& cpu_backend() {
  return static_cast<device::KernelBackend&>(detail::backend_of(Device("cpu")));
}

/// A kernel's arguments, by the indices that it gave to its builder.
struct KernelArguments {
  std::vector<const void*> buffers;  ///< Host memory, which the kernel may write.
  std::vector<std::int64_t> sizes;
  std::vector<std::uint64_t> scalars;
  std::int64_t tasks = 1;
  std::int64_t scratch_bytes = 0;
};

/// A kernel that is compiled for `cpu` once, and runs over host memory.
class HostKernel {
 public:
  explicit HostKernel(const kernel::Kernel& kernel)
      : parameters_(kernel.parameters), code_(cpu_backend().compile({&kernel, 1})[0]) {}

  void operator()(const KernelArguments& arguments) const {
    device::Launch launch{code_, {}, arguments.tasks, arguments.scratch_bytes};
    for (const auto& [kind, index, type] : parameters_) {
      launch.arguments.push_back(
          {kind, kind == kernel::ParameterKind::size ? arguments.sizes.at(index) : index});
    }
    std::vector<std::shared_ptr<device::Buffer>> buffers;
    std::vector<device::BoundBuffer> bound;
    for (const void* address : arguments.buffers) {
      buffers.push_back(device::borrow_host(address, 0, nullptr));
      bound.push_back({buffers.back().get(), 0});
    }
    cpu_backend().run({{std::move(launch)}}, {bound, arguments.scalars});
  }

 private:
  std::vector<kernel::Parameter> parameters_;
  std::shared_ptr<const device::CompiledKernel> code_;
};

/// Compiles and runs: `run_kernel(builder.finish(), {.buffers = {x.data(), y.data()}, .sizes = {n}})`.
inline void run_kernel(const kernel::Kernel& kernel, const KernelArguments& arguments) {
  const HostKernel compiled(kernel);
  compiled(arguments);
}

}  // namespace frit::testing
