#include "device/target.hpp"

#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace frit::device {
namespace {

void detect_vectors([[maybe_unused]] Target& target) {
#if defined(__x86_64__)
  // The built-ins also ask whether the operating system saves the wide registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) target.vector_bytes = 32;
  target.features.byte_dot = __builtin_cpu_supports("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    // Intel's recent cores have the instruction too, but take longer over it than over two multiply-adds.
    target.features.bf16_dot = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  target.features.f16_conversion = __builtin_cpu_supports("avx") && (ecx & bit_F16C) != 0;
#elif defined(__aarch64__)
  target.vector_registers = 32;
  target.features.f16_conversion = true;
#endif
}

void detect_caches([[maybe_unused]] Target& target) {
#if defined(_SC_LEVEL1_DCACHE_SIZE)
  if (const long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#elif defined(__APPLE__)
  const auto number = [](const char* name) {
    std::int64_t value = 0;  // Some have 32 bits, which fill the low half.
    std::size_t size = sizeof(value);
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
  };
  // Level 0 is the fastest cores, several of which share a second-level cache.
  if (const auto bytes = number("hw.perflevel0.l1dcachesize"); bytes > 0) target.l1_bytes = bytes;
  const auto sharers = number("hw.perflevel0.cpusperl2");
  if (const auto bytes = number("hw.perflevel0.l2cachesize"); bytes > 0 && sharers > 0)
    target.l2_bytes = bytes / sharers;
#endif
}

}  // namespace

const Target& host_target() {
  static const Target host = [] {
    Target target;
    detect_vectors(target);
    detect_caches(target);
    return target;
  }();
  return host;
}

Target cuda_target(int compute_capability, int multiprocessors, std::int64_t shared_bytes) {
  return {.family = Target::Family::gpu,
          .features = {.f16_conversion = true, .bf16_conversion = compute_capability >= 80},
          .vector_bytes = kernel::widest_access,
          .subgroup_size = 32,
          .multiprocessors = multiprocessors,
          .shared_bytes = shared_bytes,
          .compute_capability = compute_capability};
}

}  // namespace frit::device
