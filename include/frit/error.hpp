#pragma once

#include <stdexcept>
#include <string>

namespace frit {

/// What kind of fault an `Error` reports. Python raises the matching built-in exception.
enum class ErrorKind {
  value,      ///< A shape, size or option that the operation cannot take.
  type,       ///< A dtype that the operation or device cannot take.
  index,      ///< An index or axis out of range.
  overflow,   ///< A host number that does not fit its dtype.
  memory,     ///< Not enough memory.
  not_found,  ///< A missing file or model.
  io,         ///< A file or download that cannot be read or written.
  device,     ///< A device that is missing or has failed.
  internal,   ///< A fault in frit itself.
};

/// The one exception that frit throws. Its message names the operation and the values at fault.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  /// What went wrong.
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace frit
