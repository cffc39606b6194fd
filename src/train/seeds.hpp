#pragma once

#include <cstdint>

namespace frit::train {

/// SplitMix64. A checkpoint holds only a position and a seed, so what follows from those must never change.
inline std::uint64_t mixed(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t bits = seed + (counter + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// Rank 0 draws what a process would draw alone.
inline std::uint64_t seed_of_rank(std::uint64_t seed, int rank) {
  return rank == 0 ? seed : mixed(seed, rank);
}

}  // namespace frit::train
