#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "device/target.hpp"
#include "kernel/ir.hpp"
#include "lower/fusion.hpp"

namespace frit::lower {

/// One launch of a kernel that may not have been generated yet.
struct KernelLaunch {
  /// With the form's signature, it names the kernel: it holds every choice that `emit` was given.
  std::string variant;
  std::function<kernel::Kernel(const Form&)> emit;
  /// The launch's own sizes, which are numbered on from the fusion's.
  std::vector<std::int64_t> sizes;
  std::int64_t tasks = 1;
  std::int64_t scratch_bytes = 0;
};

struct Lowering {
  std::vector<KernelLaunch> launches;
  /// Bytes of each buffer that passes between the launches. They are numbered on from the form's.
  std::vector<std::int64_t> temporaries;
};

/// Maps `fusion` onto `target`, which must outlive the result. `threads` changes how work is shared out, and
/// never a result.
Lowering lower(const Fusion& fusion, const device::Target& target, int threads);

}  // namespace frit::lower
