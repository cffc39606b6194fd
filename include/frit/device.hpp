#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "frit/dtype.hpp"

namespace frit {

namespace device {
class Backend;
}

class Device;

namespace detail {
/// The implementation of `device`.
inline device::Backend& backend_of(Device device) noexcept;
}  // namespace detail

/// What a device can do with one element type.
struct DTypeSupport {
  bool store = false;            ///< It can hold and move such elements.
  bool compute = false;          ///< It can compute on them.
  bool matmul_hardware = false;  ///< It has matrix hardware for them.
};

/// The element types that a device uses when none is given.
struct DeviceDefaults {
  DType floating = float32;
  DType integer = int64;
  DType bool_storage = uint8;  ///< How it stores `bool`; true is 1.
  DType quantized = q8_0;
};

/// A place where tensors live and are computed. Copies are cheap and refer to the same device.
class Device {
 public:
  /// The default device: the one given to `set_default_device`, else `FRIT_DEVICE`, else `cpu`.
  Device();
  /// The device with a name such as `cpu`, `reference` or `cuda:1`. Its back end loads on first use.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  /// For frit's own use.
  explicit Device(device::Backend& backend) noexcept : backend_(&backend) {}

  /// The name by which it is found.
  const std::string& name() const noexcept;
  /// The hardware, in words.
  std::string description() const;
  DTypeSupport support(DType dtype) const;
  /// Whether it can compute on `dtype`.
  bool supports(DType dtype) const { return support(dtype).compute; }
  DeviceDefaults defaults() const;

  friend bool operator==(Device a, Device b) noexcept { return a.backend_ == b.backend_; }

 private:
  friend device::Backend& detail::backend_of(Device device) noexcept;

  device::Backend* backend_;
};

inline device::Backend& detail::backend_of(Device device) noexcept { return *device.backend_; }

/// The name of `device`.
inline std::string to_string(Device device) { return device.name(); }
std::ostream& operator<<(std::ostream& stream, Device device);

/// Every device that works on this machine.
std::vector<Device> devices();

/// A back end that offers no device here, and why.
struct MissingBackend {
  std::string name;
  std::string reason;
};
std::vector<MissingBackend> missing_backends();

/// Makes `device` the default for the whole process.
void set_default_device(Device device);

}  // namespace frit
