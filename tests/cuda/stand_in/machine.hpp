#pragma once

/// What a kernel that runs on the host sees of the stand-in. It includes nothing, so kernels compile quickly.
namespace stand_in {

inline constexpr int warp_size = 32;
inline constexpr int most_shared_bytes = 227 << 10;

/// What one thread gives to an exchange.
struct alignas(16) Parcel {
  unsigned char bytes[256];  // NOLINT(modernize-avoid-c-arrays)
};

struct Machine {
  unsigned thread;  ///< The one that is running.
  unsigned block;
  /// Waits for every thread of the block.
  void (*barrier)();
  /// Waits until each thread of the warp has given `size` bytes, and returns them all, by lane. They last
  /// until this thread's next exchange.
  const Parcel* (*exchange)(const void* bytes, int size);
  /// Reports a broken rule, after which the launch fails as it would on a GPU. It does not return.
  void (*fail)(const char* rule);
};

/// What a compiled kernel's library exports as `stand_in_kernel`.
struct KernelEntry {
  void (*run)(Machine* machine, void** arguments);  ///< One thread.
  const char* name;
  int most_threads;
  const int* parameter_bytes;  ///< It ends with 0.
  unsigned char* shared_memory;
};

}  // namespace stand_in
