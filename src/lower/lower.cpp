#include "lower/lower.hpp"

#include "lower/cpu/nests.hpp"
#include "lower/custom/custom.hpp"
#include "lower/gpu/nests.hpp"

namespace frit::lower {

Lowering lower(const Fusion& fusion, const device::Target& target, int threads) {
  if (custom::is_custom(fusion.form)) return custom::lower(fusion, target, threads);
  if (target.family == device::Target::Family::gpu) return gpu::lower(fusion, target);
  return cpu::lower(fusion, target, threads);
}

}  // namespace frit::lower
