#include "lower/gpu/nests.hpp"

#include "frit/detail/message.hpp"

namespace frit::lower::gpu {

// Until the templates are linked in.
[[gnu::weak]] Lowering lower_matmul(const Fusion& /*fusion*/, const Target& /*target*/) {
  detail::fail(ErrorKind::device, "matmul: this build has no template for GPUs");
}
[[gnu::weak]] Lowering lower_attention(const Fusion& /*fusion*/, const Target& /*target*/) {
  detail::fail(ErrorKind::device, "attention: this build has no template for GPUs");
}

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
