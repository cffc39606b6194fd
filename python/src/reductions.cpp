#include "frit/ops/reduction.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

template <auto function>
Tensor with_dtype(const Tensor& x, const Axes& axis, MaybeDType dtype, bool keep) {
  return function(x, axis, keep, dtype);
}

template <auto function>
Tensor with_correction(const Tensor& x, const Axes& axis, double correction, bool keep) {
  return function(x, axis, keep, correction);
}

template <auto function>
Tensor running(const Tensor& x, std::optional<int> axis, MaybeDType dtype, bool include_initial) {
  return function(x, axis, {dtype, include_initial});
}

}  // namespace

void bind_reductions(nb::module_& module) {
  define(module, "sum(x, /, *, axis=None, dtype=None, keepdims=False)", "The sum.", with_dtype<sum>);
  define(module, "prod(x, /, *, axis=None, dtype=None, keepdims=False)", "The product.", with_dtype<prod>);
  define(module, "max(x, /, *, axis=None, keepdims=False)", "The largest element, or NaN if any is.", max);
  define(module, "min(x, /, *, axis=None, keepdims=False)", "The smallest element, or NaN if any is.", min);
  define(module, "mean(x, /, *, axis=None, keepdims=False)", "The arithmetic mean.", mean);
  define(module, "var(x, /, *, axis=None, correction=0.0, keepdims=False)", "The variance.",
         with_correction<var>);
  define(module, "std(x, /, *, axis=None, correction=0.0, keepdims=False)", "The standard deviation.",
         with_correction<frit::std>);
  define(module, "logsumexp(x, /, *, axis=None, keepdims=False)", "`log(sum(exp(x)))` without overflow.",
         logsumexp);
  define(module, "all(x, /, *, axis=None, keepdims=False)", "Whether no element is zero.", all);
  define(module, "any(x, /, *, axis=None, keepdims=False)", "Whether any element is not zero.", any);
  define(module, "count_nonzero(x, /, *, axis=None, keepdims=False)", "How many elements are not zero.",
         count_nonzero);
  define(module, "argmax(x, /, *, axis=None, keepdims=False)", "The first position of the largest element.",
         argmax);
  define(module, "argmin(x, /, *, axis=None, keepdims=False)", "The first position of the smallest element.",
         argmin);
  define(module, "cumulative_sum(x, /, *, axis=None, dtype=None, include_initial=False)", "The running sum.",
         running<cumulative_sum>);
  define(module, "cumulative_prod(x, /, *, axis=None, dtype=None, include_initial=False)",
         "The running product.", running<cumulative_prod>);
  define(module, "diff(x, /, *, axis=-1, n=1, prepend=None, append=None)",
         "The differences between neighbours.",
         [](const Tensor& x, int axis, int n, const MaybeTensor& prepend, const MaybeTensor& append) {
           return diff(x, {axis, n, or_empty(prepend), or_empty(append)});
         });
}

}  // namespace frit::python
