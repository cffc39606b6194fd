#pragma once

#include <wgpu.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "backends/common/shared_library.hpp"

namespace frit::webgpu {

/// The functions of wgpu-native, under their own names less the prefix.
class Library {
  void* handle_ = open();

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): the name is being declared.
#define FRIT_FUNCTION(name) \
  decltype(&wgpu##name) name = device::Symbol(handle_, "wgpu" #name, "wgpu-native 27")
  // NOLINTEND(bugprone-macro-parentheses)
  FRIT_FUNCTION(AdapterGetInfo);
  FRIT_FUNCTION(AdapterGetLimits);
  FRIT_FUNCTION(AdapterHasFeature);
  FRIT_FUNCTION(AdapterInfoFreeMembers);
  FRIT_FUNCTION(AdapterRequestDevice);
  FRIT_FUNCTION(BindGroupLayoutRelease);
  FRIT_FUNCTION(BindGroupRelease);
  FRIT_FUNCTION(BufferDestroy);
  FRIT_FUNCTION(BufferGetConstMappedRange);
  FRIT_FUNCTION(BufferGetMappedRange);
  FRIT_FUNCTION(BufferMapAsync);
  FRIT_FUNCTION(BufferRelease);
  FRIT_FUNCTION(BufferUnmap);
  FRIT_FUNCTION(CommandBufferRelease);
  FRIT_FUNCTION(CommandEncoderBeginComputePass);
  FRIT_FUNCTION(CommandEncoderCopyBufferToBuffer);
  FRIT_FUNCTION(CommandEncoderFinish);
  FRIT_FUNCTION(CommandEncoderRelease);
  FRIT_FUNCTION(CommandEncoderResolveQuerySet);
  FRIT_FUNCTION(ComputePassEncoderDispatchWorkgroups);
  FRIT_FUNCTION(ComputePassEncoderEnd);
  FRIT_FUNCTION(ComputePassEncoderRelease);
  FRIT_FUNCTION(ComputePassEncoderSetBindGroup);
  FRIT_FUNCTION(ComputePassEncoderSetPipeline);
  FRIT_FUNCTION(ComputePipelineRelease);
  FRIT_FUNCTION(CreateInstance);
  FRIT_FUNCTION(DeviceCreateBindGroup);
  FRIT_FUNCTION(DeviceCreateBindGroupLayout);
  FRIT_FUNCTION(DeviceCreateBuffer);
  FRIT_FUNCTION(DeviceCreateCommandEncoder);
  FRIT_FUNCTION(DeviceCreateComputePipeline);
  FRIT_FUNCTION(DeviceCreatePipelineLayout);
  FRIT_FUNCTION(DeviceCreateQuerySet);
  FRIT_FUNCTION(DeviceCreateShaderModule);
  FRIT_FUNCTION(DeviceGetQueue);
  FRIT_FUNCTION(DevicePoll);
  FRIT_FUNCTION(InstanceEnumerateAdapters);
  FRIT_FUNCTION(PipelineLayoutRelease);
  FRIT_FUNCTION(QuerySetRelease);
  FRIT_FUNCTION(QueueGetTimestampPeriod);
  FRIT_FUNCTION(QueueSubmitForIndex);
  FRIT_FUNCTION(QueueWriteBuffer);
  FRIT_FUNCTION(ShaderModuleRelease);
#undef FRIT_FUNCTION

 private:
  static void* open();
};

/// Opens the library at the first call. Throws an `Error` that says why if it cannot.
const Library& wgpu();

/// Whether this process is a fork of the one that opened the library, and so lacks the driver's threads.
bool is_forked();

struct Release {
  void operator()(WGPUBindGroup object) const { with(wgpu().BindGroupRelease, object); }
  void operator()(WGPUBindGroupLayout object) const { with(wgpu().BindGroupLayoutRelease, object); }
  void operator()(WGPUBuffer object) const { with(wgpu().BufferRelease, object); }
  void operator()(WGPUCommandBuffer object) const { with(wgpu().CommandBufferRelease, object); }
  void operator()(WGPUCommandEncoder object) const { with(wgpu().CommandEncoderRelease, object); }
  void operator()(WGPUComputePassEncoder object) const { with(wgpu().ComputePassEncoderRelease, object); }
  void operator()(WGPUComputePipeline object) const { with(wgpu().ComputePipelineRelease, object); }
  void operator()(WGPUPipelineLayout object) const { with(wgpu().PipelineLayoutRelease, object); }
  void operator()(WGPUQuerySet object) const { with(wgpu().QuerySetRelease, object); }
  void operator()(WGPUShaderModule object) const { with(wgpu().ShaderModuleRelease, object); }

 private:
  static void with(auto release, auto object) {
    if (!is_forked()) release(object);
  }
};

/// Owns one reference to an object such as a `WGPUBuffer`. Recorded work holds its own.
template <class Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

inline std::string_view view(WGPUStringView text) {
  if (text.data == nullptr) return {};
  return text.length == WGPU_STRLEN ? text.data : std::string_view(text.data, text.length);
}

}  // namespace frit::webgpu
