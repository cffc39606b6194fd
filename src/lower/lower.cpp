#include "lower/lower.hpp"

#include "lower/cpu/nests.hpp"

namespace frit::lower {

Lowering lower(const Fusion& fusion, const device::Target& target, int threads) {
  return cpu::lower(fusion, target, threads);
}

}  // namespace frit::lower
