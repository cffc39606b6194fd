#pragma once

#include <string>
#include <vector>

#include "backends/opencl/driver.hpp"
#include "device/target.hpp"

namespace frit::opencl {

/// What a driver says of one of its devices.
struct Hardware {
  explicit Hardware(cl_device_id device);

  cl_device_id id;
  cl_platform_id platform;
  std::string description;
  /// All that tells its compiled code from another device's or driver's.
  std::string identity;
  std::string build_options;
  device::Target target;
  bool has_f64;
  bool divides_exactly;
  /// PoCL keeps what it compiles, and compiles each kernel a second time if it is asked for a binary.
  bool has_own_cache;
  std::size_t memory_bytes;
  std::size_t largest_buffer;
};

/// The devices of all drivers that can run frit's kernels, GPUs first. Throws an `Error` if there are none.
std::vector<Hardware> find_hardware();

}  // namespace frit::opencl
