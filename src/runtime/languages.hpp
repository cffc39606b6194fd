#pragma once

#include <span>
#include <string>
#include <string_view>

#include "device/target.hpp"
#include "kernel/ir.hpp"

namespace frit::runtime {

/// A language that `explain` prints kernels in.
struct Language {
  std::string_view name;
  /// The back end that runs it, if there is one. Its devices' kernels are lowered for their own targets.
  std::string_view backend;
  /// The kernels as one file that compiles.
  std::string (*print)(std::span<const kernel::Kernel> kernels);
  /// What other devices' kernels are lowered for. If null, each device's own target serves.
  device::Target (*usual_target)();
};

/// Throws an `Error` that lists the names if none is `name`.
const Language& find_language(std::string_view name);

}  // namespace frit::runtime
