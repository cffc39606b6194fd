#pragma once

#include <map>
#include <mutex>

#include "backends/vulkan/adapter.hpp"

namespace frit::vulkan {

/// One variant of a kernel, ready to dispatch. Its one descriptor set is the arguments and then the buffers.
struct Pipeline {
  static VkDescriptorType descriptor_type(std::uint32_t binding) {
    return binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  }

  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

/// A launch with all that it needs.
struct Dispatch : device::BoundLaunch {
  std::shared_ptr<const Pipeline> pipeline;
};

/// A kernel and its pipelines. The usual variant is compiled at once, and others when a launch needs them.
class Code final : public device::CompiledKernel {
 public:
  Code(const Adapter& adapter, VkDevice device, const kernel::Kernel& kernel);

  /// Fills `dispatch`, whose memory it reuses.
  void bind(const device::Launch& launch, const device::Bindings& bindings, Dispatch& dispatch) const;

 private:
  std::shared_ptr<const Pipeline> compile(const shader::Variant& variant, std::size_t buffers) const;

  const Adapter& adapter_;
  VkDevice device_;
  kernel::Kernel kernel_;
  device::Binder binder_;
  std::shared_ptr<const Pipeline> usual_;
  mutable std::mutex mutex_;
  mutable std::map<shader::Variant, std::shared_ptr<const Pipeline>> others_;
};

}  // namespace frit::vulkan
