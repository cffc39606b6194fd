#pragma once

#include <cstddef>

namespace frit::device {

/// While it lives, memory that a driver or a library takes from the host counts against `memory_limit`.
class HostReservation {
 public:
  /// Throws an `Error` if the limit leaves less than `bytes`.
  explicit HostReservation(std::size_t bytes);
  HostReservation(const HostReservation&) = delete;
  HostReservation& operator=(const HostReservation&) = delete;
  ~HostReservation();

 private:
  std::size_t bytes_;
};

/// Frees the idle host memory that `memory_limit` now has no room for.
void apply_memory_limit();

}  // namespace frit::device
