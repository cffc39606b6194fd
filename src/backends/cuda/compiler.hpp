#pragma once

#include <string>

namespace frit::cuda {

/// NVRTC, with the disk cache before it. Any number of threads may use it.
class Compiler {
 public:
  /// Loads the newest NVRTC whose code the driver runs. Throws an `Error` if there is
  /// none.
  Compiler();

  /// As "13.0".
  const std::string& version() const { return version_; }

  /// The cubin of `source`.
  std::string compile(const std::string& source, int compute_capability) const;

 private:
  void* library_;
  std::string version_;
};

}  // namespace frit::cuda
