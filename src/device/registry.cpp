// Finds devices by name, and loads their back ends.

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <ostream>

#include "device/backend.hpp"
#include "frit/detail/message.hpp"
#include "frit/detail/modules.hpp"

namespace frit {
namespace {

using detail::fail;
using detail::text;

constexpr auto backend_names =
    std::to_array<std::string_view>({"cpu", "reference", "vulkan", "webgpu", "opencl", "cuda", "mlx"});

struct Library {
  std::once_flag opened;
  std::vector<std::unique_ptr<device::Backend>> devices;
  std::string failure;  // Why there are none.
};

std::atomic<device::Backend*> default_backend;

std::vector<std::unique_ptr<device::Backend>> load_devices(std::string_view name) {
  void* entry = detail::module_symbol(text("backend_", name), "frit_open_backend");
  std::vector<std::unique_ptr<device::Backend>> devices;
  reinterpret_cast<decltype(&frit_open_backend)>(entry)(devices);
  if (devices.empty()) fail(ErrorKind::device, "it found no device");
  return devices;
}

const Library& open_library(std::string_view name) {
  // Never destroyed: tensors in static storage may outlive any destructor here.
  static auto& libraries = *new std::array<Library, backend_names.size()>;
  Library& library = libraries[std::ranges::find(backend_names, name) - backend_names.begin()];
  std::call_once(library.opened, [&] {
    try {
      library.devices = load_devices(name);
    } catch (const std::exception& error) {
      library.failure = error.what();
    }
  });
  return library;
}

[[noreturn]] void reject_name(std::string_view name) {
  std::string valid;
  for (const std::string_view known : backend_names) valid += text(known, ", ");
  fail(ErrorKind::value, "cannot parse '", name, "' as a device; the names are ", valid,
       "each with an optional :N");
}

device::Backend& find_backend(std::string_view name) {
  const std::size_t colon = name.find(':');
  const std::string_view family = name.substr(0, colon);
  if (std::ranges::find(backend_names, family) == backend_names.end()) reject_name(name);
  std::size_t number = 0;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, number);
    if (error != std::errc() || stop != end) reject_name(name);
  }

  const Library& library = open_library(family);
  if (library.devices.empty())
    fail(ErrorKind::device, "device '", name, "' is not available: ", library.failure);
  if (number >= library.devices.size()) {
    fail(ErrorKind::device, "device '", name, "' is not available: the last is ", family, ':',
         library.devices.size() - 1);
  }
  return *library.devices[number];
}

[[gnu::cold, gnu::noinline]] device::Backend* choose_default_backend() {
  const char* name = std::getenv("FRIT_DEVICE");
  const bool is_set = name != nullptr && *name != '\0';
  device::Backend* chosen = nullptr;
  try {
    chosen = &find_backend(is_set ? name : "cpu");
  } catch (const Error& error) {
    fail(error.kind(), is_set ? "FRIT_DEVICE: " : "", error.what());
  }
  device::Backend* earlier = nullptr;
  return default_backend.compare_exchange_strong(earlier, chosen) ? chosen : earlier;
}

}  // namespace

Device::Device() : backend_(default_backend.load(std::memory_order_acquire)) {
  if (backend_ == nullptr) backend_ = choose_default_backend();
}

Device::Device(std::string_view name) : backend_(&find_backend(name)) {}

const std::string& Device::name() const noexcept { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }
DTypeSupport Device::support(DType dtype) const { return backend_->support(dtype); }
DeviceDefaults Device::defaults() const { return backend_->defaults(); }

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << device.name(); }

std::vector<Device> devices() {
  std::vector<Device> result;
  for (const std::string_view name : backend_names) {
    for (const auto& backend : open_library(name).devices) result.emplace_back(*backend);
  }
  return result;
}

std::vector<MissingBackend> missing_backends() {
  std::vector<MissingBackend> result;
  for (const std::string_view name : backend_names) {
    const Library& library = open_library(name);
    if (library.devices.empty()) result.push_back({std::string(name), library.failure});
  }
  return result;
}

void set_default_device(Device device) { default_backend.store(&detail::backend_of(device)); }

}  // namespace frit
