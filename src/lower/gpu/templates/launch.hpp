#pragma once

#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "lower/gpu/nests.hpp"
#include "lower/indexing.hpp"
#include "lower/strided.hpp"

/// Matmul and attention on a GPU.
namespace frit::lower::gpu::templates {

using kernel::Builder;
using kernel::Operand;
using kernel::Variable;

/// How a kernel hands results to the epilogue.
struct Epilogue {
  int lanes;  ///< Columns at a time. It divides their number.
  Addressing addressing;
};

/// Gathers one launch's own sizes, and the variant that names its kernel.
class LaunchPlan {
 public:
  LaunchPlan(const Fusion& fusion, std::string name) : fusion_(fusion), launch_{std::move(name)} {}

  /// Makes `value` an argument, and gives its number among the sizes.
  int size(std::int64_t value);
  /// The same for an array's offset, strides and extents.
  Access array(const Strided& array);
  /// The widest way to run the epilogue, up to `most_lanes`.
  Epilogue epilogue(int most_lanes);
  /// Records choices that the kernel's code depends on.
  template <class... Choices>
  void note(const Choices&... choices) {
    ((launch_.variant += detail::text(' ', choices)), ...);
  }

  /// Appends the launch, whose kernel is `Emitter(form, target, variant).emit()`.
  template <class Emitter, class Variant>
  void add_to(Lowering& lowering, const Target& target, const Variant& variant, std::int64_t tasks) {
    launch_.emit = [&target, variant](const Form& form) { return Emitter(form, target, variant).emit(); };
    launch_.tasks = tasks;
    lowering.launches.push_back(std::move(launch_));
  }

 private:
  const Fusion& fusion_;
  KernelLaunch launch_;
};

}  // namespace frit::lower::gpu::templates
