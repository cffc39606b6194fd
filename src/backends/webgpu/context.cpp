#include "backends/webgpu/context.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

namespace frit::webgpu {
namespace {

using detail::fail;

struct Report {
  bool is_out_of_memory;
  std::string message;
};

/// The first error since this thread's last check.
thread_local std::optional<Report> reported;

void on_error(const WGPUDevice* /*device*/, WGPUErrorType type, WGPUStringView message, void* context,
              void* /*second*/) {
  // Version 27 reports both of these as errors of validation.
  const auto says = [&](std::string_view words) {
    return view(message).find(words) != std::string_view::npos;
  };
  if (says("device is lost")) static_cast<Context*>(context)->lose(view(message));
  const bool is_out_of_memory = type == WGPUErrorType_OutOfMemory || says("Not enough memory left");
  if (!reported) reported = {is_out_of_memory, std::string(view(message))};
}

void on_loss(const WGPUDevice* /*device*/, WGPUDeviceLostReason /*reason*/, WGPUStringView message,
             void* context, void* /*second*/) {
  static_cast<Context*>(context)->lose(view(message));
}

void on_device(WGPURequestDeviceStatus /*status*/, WGPUDevice device, WGPUStringView message, void* result,
               void* failure) {
  *static_cast<WGPUDevice*>(result) = device;
  *static_cast<std::string*>(failure) = view(message);
}

std::string_view name_of(WGPUBackendType api) {
  switch (api) {
    case WGPUBackendType_Vulkan: return "Vulkan";
    case WGPUBackendType_Metal: return "Metal";
    case WGPUBackendType_D3D12: return "Direct3D 12";
    default: return "another API";
  }
}

WGPUInstance make_instance() {
  // OpenGL is left out: its devices lack limits that kernels need, and looking for them opens a display.
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  // Outside a desktop session, Mesa's layer that puts the display's GPU first prints errors.
  constexpr const char* layer_switch = "NODEVICE_SELECT";
  const bool turns_off = std::getenv("XDG_RUNTIME_DIR") == nullptr && std::getenv(layer_switch) == nullptr &&
                         std::getenv("MESA_VK_DEVICE_SELECT") == nullptr;
  if (turns_off) setenv(layer_switch, "1", 0);
  WGPUInstance instance = wgpu().CreateInstance(&descriptor);
  if (turns_off) unsetenv(layer_switch);
  if (instance == nullptr) fail(ErrorKind::device, "wgpu cannot start");
  return instance;
}

Adapter describe(WGPUAdapter handle) {
  WGPUAdapterInfo info{};
  WGPULimits limits{};
  if (wgpu().AdapterGetInfo(handle, &info) != WGPUStatus_Success ||
      wgpu().AdapterGetLimits(handle, &limits) != WGPUStatus_Success) {
    fail(ErrorKind::device, "wgpu cannot describe an adapter");
  }
  Adapter adapter{
      .handle = handle,
      .description = detail::text(view(info.device), ", ", view(info.description), ", through wgpu on ",
                                  name_of(info.backendType),
                                  info.adapterType == WGPUAdapterType_CPU ? ", runs on the CPU" : ""),
      .type = info.adapterType,
      .is_lavapipe = view(info.device).starts_with("llvmpipe"),
      .has_timestamps = wgpu().AdapterHasFeature(handle, WGPUFeatureName_TimestampQuery) != 0,
      .limits = limits};
  wgpu().AdapterInfoFreeMembers(info);
  return adapter;
}

}  // namespace

std::vector<Adapter> find_adapters() {
  static WGPUInstance instance = make_instance();  // Like its adapters, it lasts until the process ends.
  std::vector<WGPUAdapter> handles(wgpu().InstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (handles.empty())
    fail(ErrorKind::device, "wgpu found no Vulkan, Metal or Direct3D 12 driver with a device");
  wgpu().InstanceEnumerateAdapters(instance, nullptr, handles.data());
  std::vector<Adapter> adapters(handles.size());
  std::ranges::transform(handles, adapters.begin(), describe);
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    return std::pair(adapter.type == WGPUAdapterType_CPU, adapter.type);
  });
  return adapters;
}

Context::Context(const Adapter& adapter, std::string name) : adapter_(adapter), name_(std::move(name)) {
  check_usable();
  const WGPUFeatureName timestamps = WGPUFeatureName_TimestampQuery;
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = adapter.has_timestamps ? 1U : 0U,
      .requiredFeatures = &timestamps,
      .requiredLimits = &adapter.limits,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback = on_loss,
                                 .userdata1 = this},
      .uncapturedErrorCallbackInfo = {.callback = on_error, .userdata1 = this}};
  std::string failure;
  // wgpu calls back before it returns.
  wgpu().AdapterRequestDevice(adapter.handle, &descriptor,
                              {.mode = WGPUCallbackMode_AllowSpontaneous,
                               .callback = on_device,
                               .userdata1 = static_cast<void*>(&device_),
                               .userdata2 = &failure});
  if (device_ == nullptr) fail(ErrorKind::device, name_, ": cannot open the device: ", failure);
}

void Context::check(std::string_view doing) const {
  const std::optional<Report> report = std::exchange(reported, std::nullopt);
  check_usable();
  if (!report) return;
  if (report->is_out_of_memory) fail(ErrorKind::memory, "out of memory on ", name_, ": cannot ", doing);
  fail(ErrorKind::device, name_, ": cannot ", doing, ": ", report->message);
}

void Context::check_usable() const {
  if (is_forked())
    fail(ErrorKind::device, name_, ": a forked process cannot use a device that its parent opened");
  if (is_lost_.load(std::memory_order_acquire))
    fail(ErrorKind::device, name_, ": the device is lost: ", loss_);
}

void Context::lose(std::string_view reason) {
  std::call_once(losing_, [&] { loss_ = reason; });
  is_lost_.store(true, std::memory_order_release);
}

Handle<WGPUBuffer> Context::try_buffer(std::uint64_t bytes, WGPUBufferUsage usage) const {
  check_usable();
  const WGPUBufferDescriptor descriptor{
      .usage = usage, .size = bytes, .mappedAtCreation = (usage & WGPUBufferUsage_MapWrite) != 0 ? 1U : 0U};
  Handle<WGPUBuffer> buffer(wgpu().DeviceCreateBuffer(device_, &descriptor));
  if (reported && reported->is_out_of_memory) {
    reported.reset();
    buffer.reset();
  }
  check("allocate memory");
  return buffer;
}

Handle<WGPUBuffer> Context::buffer(std::uint64_t bytes, WGPUBufferUsage usage) const {
  Handle<WGPUBuffer> result = try_buffer(bytes, usage);
  if (!result) fail(ErrorKind::memory, "out of memory on ", name_, ": cannot allocate ", bytes, " bytes");
  return result;
}

}  // namespace frit::webgpu
