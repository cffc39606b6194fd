#pragma once

#include <string>
#include <vector>

#include "device/backend.hpp"
#include "lower/fusion.hpp"
#include "runtime/stopwatch.hpp"

namespace frit::runtime {

/// The kernels that one plan compiles. The process remembers a few traits of each whether or not it is being
/// profiled, so that a profile which starts after warming up can still say why a kernel is compiled again.
class CompileLog {
 public:
  explicit CompileLog(const device::Backend& backend);

  /// `fusion` must outlive the log.
  void add(const lower::Fusion& fusion, std::string variant) {
    kernels_.emplace_back(&fusion, std::move(variant));
  }
  /// Called once all are compiled.
  void finish() const;

 private:
  const device::Backend& backend_;
  Stopwatch stopwatch_;
  std::int64_t compiled_before_;
  std::vector<std::pair<const lower::Fusion*, std::string>> kernels_;
};

}  // namespace frit::runtime
