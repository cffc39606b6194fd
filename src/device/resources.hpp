#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace frit::device {

/// The tightest limits that a process's control groups and their ancestors set.
struct GroupLimits {
  std::optional<std::int64_t> cores;  ///< The CPU quota, rounded up.
  std::optional<std::int64_t> memory_bytes;
};

/// Reads the limits of cgroup versions 1 and 2, given a list of memberships and where the groups are mounted.
GroupLimits read_group_limits(const std::string& memberships = "/proc/self/cgroup",
                              const std::string& mount = "/sys/fs/cgroup");

/// The cores that affinity and the control groups allow.
int usable_cores();
/// The bytes of physical memory that the control groups allow.
std::int64_t usable_memory();

}  // namespace frit::device
