#pragma once

#include <cstdint>
#include <string>

namespace frit {

/// How many threads a CPU kernel may use: `FRIT_THREADS`, else the cores that affinity and cgroup quota
/// allow.
int thread_count();
void set_thread_count(int count);

/// Whether operations are fused. It is on unless `FRIT_FUSION=0`; off, each operation is a kernel.
bool fusion_enabled();
void set_fusion_enabled(bool enabled);

/// Whether a 3x3 convolution may use Winograd's method, which is faster and less exact. It is on unless
/// `FRIT_WINOGRAD=0`.
bool winograd_enabled();
void set_winograd_enabled(bool enabled);

/// The most bytes that tensors in the host's memory may take together: `FRIT_MEMORY_LIMIT`, else what the
/// cgroup or the machine has. A request for more throws, and loses nothing.
std::int64_t memory_limit();
void set_memory_limit(std::int64_t bytes);

/// Where machine code is cached: `FRIT_CACHE_DIR`, else `frit` in the XDG cache. Empty turns the cache off.
std::string cache_dir();
void set_cache_dir(const std::string& path);

}  // namespace frit
