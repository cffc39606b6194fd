#pragma once

#include <mutex>

#include "backends/opencl/context.hpp"
#include "device/kernel_backend.hpp"

namespace frit::opencl {

/// One kernel, built for one device. `shader::opencl_dialect` says how it takes its arguments.
class Code final : public device::CompiledKernel {
 public:
  Code(const Context& context, const kernel::Kernel& kernel);

  /// The bytes of the buffer that each launch needs for its arguments. 0 unless there are very many.
  std::size_t argument_buffer_bytes() const { return argument_buffer_bytes_; }

  /// Queues `launch`. `argument_buffer` holds its `words_of`, if it needs one. `event` may be null.
  void enqueue(const device::Launch& launch, const device::Bindings& bindings, cl_mem argument_buffer,
               cl_event* event) const;

 private:
  const Context& context_;
  Owned<cl_kernel> kernel_;
  std::size_t workgroup_size_;
  std::size_t argument_buffer_bytes_;
  mutable std::mutex mutex_;  // A kernel's arguments are part of its state.
};

/// The struct of a launch's scalars, sizes and offsets.
using Words = detail::SmallVector<std::uint64_t, 64>;
Words words_of(const device::Launch& launch, const device::Bindings& bindings);

}  // namespace frit::opencl
