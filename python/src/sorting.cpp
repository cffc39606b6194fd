#include "frit/ops/sorting.hpp"

#include "module.hpp"

namespace frit::python {
namespace {

nb::handle top_k, unique, unique_with_counts, unique_with_inverse;

/// Every sort is stable, whatever the caller allows.
template <auto function>
Tensor sorted(const Tensor& x, int axis, bool descending, bool /*stable*/) {
  return function(x, axis, descending);
}

}  // namespace

void bind_sorting(nb::module_& module) {
  top_k = define_record(module, "TopK", "values: Tensor, indices: Tensor", "What `topk` gives.");
  unique = define_record(module, "Unique",
                         "values: Tensor, indices: Tensor, inverse_indices: Tensor, counts: Tensor",
                         "What `unique_all` gives.");
  unique_with_counts =
      define_record(module, "UniqueCounts", "values: Tensor, counts: Tensor", "What `unique_counts` gives.");
  unique_with_inverse = define_record(module, "UniqueInverse", "values: Tensor, inverse_indices: Tensor",
                                      "What `unique_inverse` gives.");

  define(module, "sort(x, /, *, axis=-1, descending=False, stable=True)", "The elements in order.",
         sorted<sort>);
  define(module, "argsort(x, /, *, axis=-1, descending=False, stable=True)",
         "The positions that put the elements in order.", sorted<argsort>);
  define(module, "topk(x, /, k, axis=-1, largest=True)",
         "The `k` largest or smallest elements, and their positions.",
         [](const Tensor& x, std::int64_t k, int axis, bool largest) {
           const auto [values, indices] = topk(x, k, axis, largest);
           return top_k(to_python(values), to_python(indices));
         });
  define(module, "searchsorted(x1, x2, /, *, side='left', sorter=None)",
         "Where each of `x2` would go in the ascending vector `x1`.",
         [](const Tensor& ascending, const Operand& values, std::string_view side,
            const MaybeTensor& sorter) { return searchsorted(ascending, values, side, or_empty(sorter)); });
  define(module, "nonzero(x, /)", "The positions of the elements that are not zero: a vector for each axis.",
         [](const Tensor& x) -> nb::object { return nb::tuple(to_python(without_gil(nonzero, x))); });
  define(module, "unique_values(x, /)", "The distinct elements, in ascending order.",
         [](const Tensor& x) { return without_gil(unique_values, x); });
  define(module, "unique_counts(x, /)", "The distinct elements, and how often each occurs.",
         [](const Tensor& x) {
           const auto [values, counts] = without_gil(unique_counts, x);
           return unique_with_counts(to_python(values), to_python(counts));
         });
  define(module, "unique_inverse(x, /)", "The distinct elements, and each element's place among them.",
         [](const Tensor& x) {
           const auto [values, inverse] = without_gil(unique_inverse, x);
           return unique_with_inverse(to_python(values), to_python(inverse));
         });
  define(module, "unique_all(x, /)", "The distinct elements, with first positions, places and counts.",
         [](const Tensor& x) {
           const auto [values, indices, inverse, counts] = without_gil(unique_all, x);
           return unique(to_python(values), to_python(indices), to_python(inverse), to_python(counts));
         });
}

}  // namespace frit::python
