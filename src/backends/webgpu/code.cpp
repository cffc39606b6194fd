#include "backends/webgpu/code.hpp"

#include <algorithm>

#include "backends/webgpu/memory.hpp"
#include "shader/wgsl.hpp"

namespace frit::webgpu {
namespace {

// For one pipeline. The pool hands a loop the same blocks each time round, so few are usually needed.
constexpr std::size_t most_groups = 512;

/// The entries for `bindings` arrays, of which `kernel` may have dropped some.
std::vector<WGPUBindGroupLayoutEntry> layout_entries(const kernel::Kernel& kernel, std::size_t bindings,
                                                     std::size_t argument_bytes) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (std::uint32_t binding = 0; binding <= bindings; ++binding) {
    entries.push_back({.binding = binding,
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = WGPUBufferBindingType_ReadOnlyStorage}});
  }
  entries[0].buffer = {
      .type = WGPUBufferBindingType_Uniform, .hasDynamicOffset = 1, .minBindingSize = argument_bytes};
  const std::vector<shader::ArrayUse> uses = shader::find_array_uses(kernel);
  for (std::size_t id = 0; id < uses.size(); ++id) {
    const kernel::Instruction& it = kernel.instructions[id];
    if (it.opcode != kernel::Opcode::parameter || !uses[id].is_written) continue;
    entries[kernel.parameters[it.immediate].index + 1].buffer.type = WGPUBufferBindingType_Storage;
  }
  return entries;
}

}  // namespace

Code::Code(const Context& context, WGPUBuffer arguments, const device::BindingRules& rules,
           kernel::Kernel kernel)
    : context_(context), arguments_(arguments), kernel_(std::move(kernel)), binder_(kernel_, rules) {
  const auto buffers =
      std::ranges::count(kernel_.parameters, kernel::ParameterKind::buffer, &kernel::Parameter::kind);
  // With more than that it can run only as a variant in which parameters share bindings.
  if (buffers <= rules.max_bindings) pipelines_.emplace(shader::Variant(), compile({}, buffers));
}

Code::Pipeline Code::compile(const shader::Variant& variant, std::size_t bindings) const {
  context_.check_usable();
  const std::string doing = "compile kernel " + kernel_.name;
  WGPUDevice device = context_.device();
  const Adapter& adapter = context_.adapter();
  const bool divides_exactly = adapter.is_lavapipe && adapter.type == WGPUAdapterType_CPU;
  const kernel::Kernel lowered = shader::lower_for_wgsl(kernel_, variant, divides_exactly);
  const std::string text = shader::print(shader::wgsl_dialect(), {&lowered, 1});
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL},
                                    .code = {text.data(), text.size()}};
  const WGPUShaderModuleDescriptor module_descriptor{.nextInChain = &source.chain};
  const Handle<WGPUShaderModule> module(wgpu().DeviceCreateShaderModule(device, &module_descriptor));
  context_.check(doing);

  Pipeline pipeline;
  const auto entries = layout_entries(lowered, bindings, shader::argument_bytes(kernel_));
  const WGPUBindGroupLayoutDescriptor group_descriptor{.entryCount = entries.size(),
                                                       .entries = entries.data()};
  pipeline.layout.reset(wgpu().DeviceCreateBindGroupLayout(device, &group_descriptor));
  WGPUBindGroupLayout group = pipeline.layout.get();
  const WGPUPipelineLayoutDescriptor layout_descriptor{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const Handle<WGPUPipelineLayout> layout(wgpu().DeviceCreatePipelineLayout(device, &layout_descriptor));
  context_.check(doing);

  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = {nullptr, WGPU_STRLEN}}};
  pipeline.handle.reset(wgpu().DeviceCreateComputePipeline(device, &descriptor));
  context_.check(doing);
  return pipeline;
}

Dispatch Code::bind(const device::Launch& launch, const device::Bindings& bindings) const {
  device::BoundLaunch bound;
  binder_.bind(launch, bindings, bound);
  const std::lock_guard lock(mutex_);
  auto found = pipelines_.find(bound.variant);
  if (found == pipelines_.end()) {
    found = pipelines_.emplace(bound.variant, compile(bound.variant, bound.ranges.size())).first;
  }
  Pipeline& pipeline = found->second;
  return {pipeline.handle.get(), find_group(pipeline, bound.ranges), std::move(bound.arguments), bound.grid};
}

std::shared_ptr<WGPUBindGroupImpl> Code::find_group(Pipeline& pipeline,
                                                    std::span<const device::BufferRange> ranges) const {
  std::vector<std::uint64_t> key;
  key.reserve(2 * ranges.size());
  for (const device::BufferRange& range : ranges) {
    key.insert(key.end(), {block_of(*range.buffer).serial, static_cast<std::uint64_t>(range.bytes)});
  }
  if (const auto found = pipeline.groups.find(key); found != pipeline.groups.end()) return found->second;

  std::vector<WGPUBindGroupEntry> entries = {
      {.binding = 0, .buffer = arguments_, .size = shader::argument_bytes(kernel_)}};
  for (const device::BufferRange& range : ranges) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .buffer = block_of(*range.buffer).buffer.get(),
                       .offset = static_cast<std::uint64_t>(range.offset),
                       .size = static_cast<std::uint64_t>(range.bytes)});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  Handle<WGPUBindGroup> group(wgpu().DeviceCreateBindGroup(context_.device(), &descriptor));
  context_.check("bind a kernel's buffers");
  if (pipeline.groups.size() >= most_groups) pipeline.groups.clear();
  return pipeline.groups[std::move(key)] = std::move(group);
}

}  // namespace frit::webgpu
