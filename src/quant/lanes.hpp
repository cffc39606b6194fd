#pragma once

#include <cstdint>
#include <cstring>

/// Four floats at a time, which every processor that frit runs on has registers for.
namespace frit::quant {

inline constexpr int lane_count = 4;
using Lanes [[gnu::vector_size(16)]] = float;
using IntLanes [[gnu::vector_size(16)]] = std::int32_t;

inline Lanes load_lanes(const float* from) {
  Lanes x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

inline Lanes lesser(Lanes a, Lanes b) { return a < b ? a : b; }
inline Lanes greater(Lanes a, Lanes b) { return a > b ? a : b; }
inline Lanes splat(float x) { return Lanes{x, x, x, x}; }
inline Lanes clamped(Lanes x, float low, float high) { return lesser(greater(x, splat(low)), splat(high)); }
inline IntLanes truncated(Lanes x) { return __builtin_convertvector(x, IntLanes); }
inline float total(Lanes x) { return (x[0] + x[1]) + (x[2] + x[3]); }

/// The nearest whole number from `low` to `high`, which are small, with ties to even.
inline Lanes nearest(Lanes x, float low, float high) {
  constexpr float no_fraction = 0x1.8p23F;
  return (clamped(x, low, high) + no_fraction) - no_fraction;
}

}  // namespace frit::quant
