#pragma once

#include <cstdint>

namespace frit::random {

/// All there is to a thread's generator.
struct GeneratorState {
  std::uint64_t seed = 0;
  std::uint64_t keys_given = 0;
};

/// That of the calling thread.
GeneratorState generator_state();
void set_generator_state(GeneratorState state);

}  // namespace frit::random
