#include "lower/gpu/nests.hpp"

namespace frit::lower::gpu {

Lowering lower(const Fusion& fusion, const Target& target) {
  const Form& form = fusion.form;
  if (form.heavy) {
    switch (form.heavy->primitive) {
      case Primitive::matmul: return lower_matmul(fusion, target);
      case Primitive::attention: return lower_attention(fusion, target);
      default: return lower_sort(fusion, target);
    }
  }
  if (form.reduced_rank == 0) return lower_elementwise(fusion, target);
  if (!form.ordered) return lower_reduction(fusion, target);
  return form.stores[0].mode == Store::Mode::scan ? lower_scan(fusion, target)
                                                  : lower_scatter(fusion, target);
}

}  // namespace frit::lower::gpu
