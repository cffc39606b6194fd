#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "backends/webgpu/library.hpp"

namespace frit::webgpu {

/// A GPU, as wgpu describes it before it is opened.
struct Adapter {
  WGPUAdapter handle;
  std::string description;
  WGPUAdapterType type;
  bool is_lavapipe;
  bool has_timestamps;
  WGPULimits limits;
};

/// Discrete GPUs first, and drivers that run on the processor last.
std::vector<Adapter> find_adapters();

/// An open device with all of its adapter's limits. It lives until the process ends.
///
/// wgpu reports most errors by a callback on the calling thread, and `check` throws them. But it panics at
/// invalid work, so every object is checked as it is made.
class Context {
 public:
  Context(const Adapter& adapter, std::string name);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Throws if one of this thread's calls has failed since its last check. `doing` follows "cannot".
  void check(std::string_view doing) const;
  /// Throws if the device is lost.
  void check_usable() const;
  /// Makes every later use an error.
  void lose(std::string_view reason);

  /// None if there is no room for it. One that the host may write starts mapped.
  Handle<WGPUBuffer> try_buffer(std::uint64_t bytes, WGPUBufferUsage usage) const;
  Handle<WGPUBuffer> buffer(std::uint64_t bytes, WGPUBufferUsage usage) const;

  const Adapter& adapter() const { return adapter_; }
  WGPUDevice device() const { return device_; }

 private:
  const Adapter& adapter_;
  std::string name_;
  WGPUDevice device_ = nullptr;
  std::once_flag losing_;
  std::string loss_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace frit::webgpu
