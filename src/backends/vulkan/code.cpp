#include "backends/vulkan/code.hpp"

#include <algorithm>

#include "backends/vulkan/spirv.hpp"
#include "device/disk_cache.hpp"
#include "frit/detail/message.hpp"

namespace frit::vulkan {
namespace {

// A driver need not report a shader that passes its limits, and may crash on it.
void check_limits(const kernel::Kernel& kernel, std::int64_t buffers, const device::Target& target) {
  const auto require = [&](std::int64_t needed, std::int64_t most, std::string_view what) {
    if (needed <= most) return;
    detail::fail(ErrorKind::device, "vulkan: kernel ", kernel.name, " needs ", needed, ' ', what,
                 ", and the device has ", most);
  };
  require(kernel.workgroup_size, target.max_workgroup, "threads in a workgroup");
  require(kernel::SharedLayout(kernel).bytes, target.shared_bytes, "bytes of shared memory");
  require(buffers, target.max_buffers, "bindings");
}

Pipeline create_layouts(VkDevice device, std::size_t buffers) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (std::uint32_t number = 0; number <= buffers; ++number) {
    bindings.push_back({number, Pipeline::descriptor_type(number), 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  Pipeline pipeline;
  pipeline.set_layout = create(device, vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout,
                               {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                .bindingCount = static_cast<std::uint32_t>(bindings.size()),
                                .pBindings = bindings.data()},
                               "load a kernel");
  VkDescriptorSetLayout set_layout = pipeline.set_layout.get();
  pipeline.layout = create(device, vk().CreatePipelineLayout, vk().DestroyPipelineLayout,
                           {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                            .setLayoutCount = 1,
                            .pSetLayouts = &set_layout},
                           "load a kernel");
  return pipeline;
}

device::Digest pipeline_key(const Adapter& adapter, std::span<const std::uint32_t> spirv) {
  const VkPhysicalDeviceProperties& device = adapter.properties;
  std::string key =
      detail::text("pipeline ", device.vendorID, ' ', device.deviceID, ' ', device.driverVersion, ' ');
  key.append(std::begin(device.pipelineCacheUUID), std::end(device.pipelineCacheUUID));
  key.append(reinterpret_cast<const char*>(spirv.data()), spirv.size_bytes());
  return device::digest(key);
}

// Each pipeline has a cache of its own, so that processes share them without merging.
Owned<VkPipeline> create_pipeline(VkDevice device, const VkComputePipelineCreateInfo& info,
                                  const device::Digest& key) {
  const device::DiskCache disk("vulkan");
  std::string data = disk.read(key).value_or("");
  const auto cache = create(device, vk().CreatePipelineCache, vk().DestroyPipelineCache,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                             .initialDataSize = data.size(),
                             .pInitialData = data.data()},
                            "load a kernel");
  VkPipeline handle = nullptr;
  check(vk().CreateComputePipelines(device, cache.get(), 1, &info, nullptr, &handle), "load a kernel");
  Owned<VkPipeline> pipeline(handle, {device, vk().DestroyPipeline});
  std::size_t size = 0;
  if (data.empty() && vk().GetPipelineCacheData(device, cache.get(), &size, nullptr) == VK_SUCCESS &&
      size > sizeof(VkPipelineCacheHeaderVersionOne)) {
    data.resize(size);
    if (vk().GetPipelineCacheData(device, cache.get(), &size, data.data()) == VK_SUCCESS) {
      disk.write(key, {data.data(), size});
    }
  }
  return pipeline;
}

}  // namespace

Code::Code(const Adapter& adapter, VkDevice device, const kernel::Kernel& kernel)
    : adapter_(adapter), device_(device), kernel_(kernel), binder_(kernel, adapter.rules) {
  const auto buffers =
      std::ranges::count(kernel.parameters, kernel::ParameterKind::buffer, &kernel::Parameter::kind);
  check_limits(kernel, buffers, adapter.target);
  usual_ = compile({}, buffers);
}

void Code::bind(const device::Launch& launch, const device::Bindings& bindings, Dispatch& dispatch) const {
  binder_.bind(launch, bindings, dispatch);
  if (dispatch.variant == shader::Variant()) {
    dispatch.pipeline = usual_;
    return;
  }
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Pipeline>& pipeline = others_[dispatch.variant];
  if (!pipeline) pipeline = compile(dispatch.variant, dispatch.ranges.size());
  dispatch.pipeline = pipeline;
}

std::shared_ptr<const Pipeline> Code::compile(const shader::Variant& variant, std::size_t buffers) const {
  const std::vector<std::uint32_t> spirv =
      compile_to_spirv(shader::print_glsl(kernel_, variant, adapter_.glsl), adapter_);
  const auto module = create(device_, vk().CreateShaderModule, vk().DestroyShaderModule,
                             {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                              .codeSize = std::span(spirv).size_bytes(),
                              .pCode = spirv.data()},
                             "load a kernel");
  Pipeline pipeline = create_layouts(device_, buffers);
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main"},
                                   .layout = pipeline.layout.get()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = static_cast<std::uint32_t>(adapter_.target.subgroup_size)};
  if (adapter_.target.subgroup_size > 1 && shader::uses_subgroups(kernel_)) {
    if (adapter_.chooses_subgroup_size) info.stage.pNext = &subgroups;
    if (kernel_.workgroup_size % adapter_.target.subgroup_size == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    }
  }
  pipeline.handle = create_pipeline(device_, info, pipeline_key(adapter_, spirv));
  return std::make_shared<Pipeline>(std::move(pipeline));
}

}  // namespace frit::vulkan
