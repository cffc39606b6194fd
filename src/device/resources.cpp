#include "device/resources.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "dtype/sizes.hpp"

namespace frit::device {
namespace {

using Limit = std::optional<std::int64_t>;

/// The number at `position` in a file. A missing file, `max` and -1 all mean that there is no limit.
Limit read_number(const std::string& path, int position = 0) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file && number > 0 ? Limit(number) : std::nullopt;
}

void tighten(Limit& limit, Limit other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

Limit quota_in_cores(Limit quota, Limit period) {
  return quota && period ? Limit(ceil_divide(*quota, *period)) : std::nullopt;
}

/// Reads one group, given as its path below the mount of `controllers`, which is empty for version 2.
void read_group(GroupLimits& limits, const std::string& mount, const std::string& controllers,
                const std::string& group) {
  const auto has = [&](const std::string& name) {
    return (',' + controllers + ',').find(',' + name + ',') != std::string::npos;
  };
  if (controllers.empty()) {
    const std::string folder = mount + group;
    tighten(limits.cores,
            quota_in_cores(read_number(folder + "/cpu.max"), read_number(folder + "/cpu.max", 1)));
    tighten(limits.memory_bytes, read_number(folder + "/memory.max"));
  }
  if (has("cpu")) {
    const std::string prefix = mount + "/cpu" + group + "/cpu.cfs_";
    tighten(limits.cores,
            quota_in_cores(read_number(prefix + "quota_us"), read_number(prefix + "period_us")));
  }
  if (has("memory"))
    tighten(limits.memory_bytes, read_number(mount + "/memory" + group + "/memory.limit_in_bytes"));
}

}  // namespace

GroupLimits read_group_limits(const std::string& memberships, const std::string& mount) {
  GroupLimits limits;
  std::ifstream file(memberships);
  std::string number, controllers, group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    // A container sees its own group at the mount's root, where this walk ends.
    while (group.starts_with('/') && group != "/") {
      read_group(limits, mount, controllers, group);
      group.resize(group.rfind('/'));
    }
    read_group(limits, mount, controllers, "");
  }
  return limits;
}

int usable_cores() {
  Limit cores = sysconf(_SC_NPROCESSORS_ONLN);
#if defined(__linux__)
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  tighten(cores, read_group_limits().cores);
  return std::max(1, static_cast<int>(*cores));
}

std::int64_t usable_memory() {
  Limit bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  tighten(bytes, read_group_limits().memory_bytes);
  return *bytes;
}

}  // namespace frit::device
