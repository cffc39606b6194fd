#pragma once

#include <map>
#include <mutex>

#include "backends/webgpu/queue.hpp"
#include "device/binder.hpp"

namespace frit::webgpu {

/// One kernel on one device. It keeps a pipeline for each variant that its launches have needed, and their
/// bind groups.
class Code final : public device::CompiledKernel {
 public:
  /// `arguments` is the buffer from which the queue gives kernels their arguments.
  Code(const Context& context, WGPUBuffer arguments, const device::BindingRules& rules,
       kernel::Kernel kernel);

  Dispatch bind(const device::Launch& launch, const device::Bindings& bindings) const;

 private:
  struct Pipeline {
    Handle<WGPUBindGroupLayout> layout;
    Handle<WGPUComputePipeline> handle;
    /// By each range's block and length.
    std::map<std::vector<std::uint64_t>, std::shared_ptr<WGPUBindGroupImpl>> groups;
  };

  Pipeline compile(const shader::Variant& variant, std::size_t bindings) const;
  std::shared_ptr<WGPUBindGroupImpl> find_group(Pipeline& pipeline,
                                                std::span<const device::BufferRange> ranges) const;

  const Context& context_;
  WGPUBuffer arguments_;
  kernel::Kernel kernel_;
  device::Binder binder_;
  mutable std::mutex mutex_;
  mutable std::map<shader::Variant, Pipeline> pipelines_;
};

}  // namespace frit::webgpu
