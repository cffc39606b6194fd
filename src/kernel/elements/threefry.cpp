#include <array>

#include "kernel/elements/operations.hpp"

namespace frit::kernel {

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
Value threefry(Value key, Value counter) {
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t key_parity = 0x1BD1'1BDA;
  constexpr int rounds = 20;
  constexpr int rounds_per_key = 4;

  const Value key_low = convert(key, uint32);
  const Value key_high = convert(key >> 32, uint32);
  const std::array keys = {key_low, key_high, key_low ^ key_high ^ key_parity};
  Value low = convert(counter, uint32) + key_low;
  Value high = convert(counter >> 32, uint32) + key_high;
  for (int done = 1; done <= rounds; ++done) {
    const int rotation = rotations[(done - 1) % rotations.size()];
    low = low + high;
    high = (high << rotation | high >> (32 - rotation)) ^ low;
    if (done % rounds_per_key == 0) {
      const int injection = done / rounds_per_key;
      low = low + keys[injection % keys.size()];
      high = high + (keys[(injection + 1) % keys.size()] + injection);
    }
  }
  return convert(low, uint64) | convert(high, uint64) << 32;
}

}  // namespace frit::kernel
