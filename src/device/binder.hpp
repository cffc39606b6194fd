#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "device/kernel_backend.hpp"
#include "shader/bindings.hpp"

namespace frit::device {

/// What a device allows a kernel that `shader::bind_arrays` has rewritten.
struct BindingRules {
  std::int64_t window_bytes = 0;  ///< From `window_bytes_within`. It is also `Target::binding_bytes`.
  int max_bindings = 0;
  std::int64_t max_grid = 65535;  ///< Workgroups along x.
  /// Whether a buffer that a launch writes must have no other binding in it, as in WebGPU.
  bool forbids_aliases = false;
};

/// The longest window for a device whose bindings reach `range` bytes.
std::int64_t window_bytes_within(std::uint64_t range);

/// What one binding reaches. Its length is a multiple of 16 and never 0, so it may pass the buffer's `size`:
/// a back end rounds its allocations up likewise.
struct BufferRange {
  Buffer* buffer;
  std::int64_t offset;  ///< A multiple of 256, which every device accepts.
  std::int64_t bytes;
  bool is_written;
};

/// All that one dispatch needs.
struct BoundLaunch {
  shader::Variant variant;
  std::vector<BufferRange> ranges;       ///< By binding.
  std::vector<std::uint64_t> arguments;  ///< The block, of `shader::argument_bytes`.
  std::array<std::uint32_t, 2> grid{};   ///< Workgroups along x and y.
};

/// Binds the launches of one kernel.
class Binder {
 public:
  /// `kernel` is as lowering made it, before `bind_arrays`.
  Binder(const kernel::Kernel& kernel, const BindingRules& rules);

  /// Fills `bound`, whose memory it reuses. Throws if the launch needs more bindings than the device has.
  void bind(const Launch& launch, const Bindings& bindings, BoundLaunch& bound) const;

 private:
  void bind_buffers(const Launch& launch, const Bindings& bindings, BoundLaunch& bound) const;
  void fold_grid(std::int64_t tasks, BoundLaunch& bound) const;

  std::string name_;
  BindingRules rules_;
  std::size_t argument_count_;
  std::vector<int> buffers_;  // The positions of the parameters that are buffers.
  std::vector<int> written_;  // Those of them that the kernel writes.
};

}  // namespace frit::device
