// CUDA's built-ins for a kernel that is compiled for the host. The stand-in for NVRTC puts this before the
// source, and cuts out the source's blocks of `namespace ptx`, whose functions are modelled here instead.
//
// To model another instruction, define its `ptx::` function here or in a file that this one includes. One
// that a warp runs together starts with `stand_in::exchange(mine)`, which gives each thread the operands of
// all 32. State of one thread goes in an array by `threadIdx.x`: threads are fibers, and one block runs at a
// time.

#pragma once

#include "machine.hpp"

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__
#define __align__(bytes)
#define __launch_bounds__(...)
#define threadIdx (stand_in::Index{stand_in::machine->thread})
#define blockIdx (stand_in::Index{stand_in::machine->block})

#define fmaf __builtin_fmaf
#define fabsf __builtin_fabsf
#define sqrtf __builtin_sqrtf
#define floorf __builtin_floorf
#define ceilf __builtin_ceilf
#define truncf __builtin_truncf
#define rintf __builtin_rintf
#define fma __builtin_fma
#define fabs __builtin_fabs
#define sqrt __builtin_sqrt
#define floor __builtin_floor
#define ceil __builtin_ceil
#define trunc __builtin_trunc
#define rint __builtin_rint
#define __float_as_uint(a) __builtin_bit_cast(unsigned, float(a))
#define __uint_as_float(a) __builtin_bit_cast(float, unsigned(a))
#define __double_as_longlong(a) __builtin_bit_cast(long long, double(a))
#define __longlong_as_double(a) __builtin_bit_cast(double, (long long)(a))

alignas(1024) unsigned char shared_memory[stand_in::most_shared_bytes + 1024];

namespace stand_in {

struct Index {
  unsigned x;
};

static Machine* machine;

inline int lane() { return machine->thread % warp_size; }

/// A value from each thread of the warp.
template <class T>
struct Exchanged {
  const Parcel* parcels;
  const T& operator[](int lane) const { return *reinterpret_cast<const T*>(parcels[lane].bytes); }
};

template <class T>
Exchanged<T> exchange(const T& mine) {
  static_assert(sizeof(T) <= sizeof(Parcel));
  return {machine->exchange(&mine, sizeof(T))};
}

template <auto Kernel>
struct Launcher;

template <class... Parameters, void (*Kernel)(Parameters...)>
struct Launcher<Kernel> {
  static constexpr int parameter_bytes[] = {sizeof(Parameters)..., 0};

  template <int... Places>
  static void call(void** arguments) {
    Kernel(*static_cast<Parameters*>(arguments[Places])...);
  }

  static void run(Machine* running, void** arguments) {
    machine = running;
    call<__integer_pack(int(sizeof...(Parameters)))...>(arguments);
  }
};

}  // namespace stand_in

inline void __syncthreads() { stand_in::machine->barrier(); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  if (mask != 0xFFFFFFFF) stand_in::machine->fail("only whole warps are modelled");
  return stand_in::exchange(value)[lane & (stand_in::warp_size - 1)];
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  return __shfl_sync(mask, value, stand_in::lane() ^ lanes);
}

// One thread runs at a time, so nothing comes between the read and the write.
template <class T>
T atomicExch(T* place, T value) {
  const T before = *place;
  *place = value;
  return before;
}
template <class T>
T atomicAdd(T* place, T value) {
  return atomicExch(place, T(unsigned(*place) + unsigned(value)));
}
template <class T>
T atomicMin(T* place, T value) {
  return atomicExch(place, value < *place ? value : *place);
}
template <class T>
T atomicMax(T* place, T value) {
  return atomicExch(place, value > *place ? value : *place);
}
template <class T>
T atomicAnd(T* place, T value) {
  return atomicExch(place, *place & value);
}
template <class T>
T atomicOr(T* place, T value) {
  return atomicExch(place, *place | value);
}
template <class T>
T atomicXor(T* place, T value) {
  return atomicExch(place, *place ^ value);
}

// A conversion gives one NaN for all.
namespace ptx {

inline float from_f16(unsigned short a) {
  return (a & 0x7FFF) > 0x7C00 ? __uint_as_float(0x7FFFFFFF) : float(__builtin_bit_cast(_Float16, a));
}

inline unsigned short to_f16(float a) {
  return a != a ? 0x7FFF : __builtin_bit_cast(unsigned short, _Float16(a));
}

inline unsigned short to_bf16(float a) {
  const unsigned bits = __float_as_uint(a);
  return a != a ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline unsigned to_f16_pair(float low, float high) { return to_f16(low) | unsigned(to_f16(high)) << 16; }
inline unsigned to_bf16_pair(float low, float high) { return to_bf16(low) | unsigned(to_bf16(high)) << 16; }

}  // namespace ptx

#include "matrix.cuh"
