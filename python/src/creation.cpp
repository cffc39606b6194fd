#include "frit/ops/creation.hpp"

#include "arrays.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

Scalar read_fill(const Argument& value, MaybeDType dtype) {
  if (const std::optional<Scalar> number = find_number(value, dtype)) return *number;
  value.reject("a number");
}

nb::object asarray_of(const Argument& object, MaybeDType dtype, MaybeDevice device,
                      std::optional<bool> copy) {
  Tensor result = to_tensor(object, dtype, device, copy);
  const bool same_handle = copy == false && find_tensor(object.object) != nullptr;
  return same_handle ? nb::borrow(object.object) : to_python(std::move(result));
}

}  // namespace

void bind_creation(nb::module_& module) {
  define(
      module, "asarray(obj, /, *, dtype=None, device=None, copy=None)",
      "A tensor from numbers, nested sequences, or another library's array. It copies foreign memory, unless "
      "`copy=False`, which borrows it.",
      asarray_of);
  define(module, "zeros(shape, *, dtype=None, device=None)", "0 everywhere.", zeros);
  define(module, "ones(shape, *, dtype=None, device=None)", "1 everywhere.", ones);
  define(module, "empty(shape, *, dtype=None, device=None)", "The same as `zeros`.", empty);
  define(module, "full(shape, fill_value, *, dtype=None, device=None)", "One value everywhere.",
         [](const Shape& shape, const Argument& value, MaybeDType dtype, MaybeDevice device) {
           return full(shape, read_fill(value, dtype), dtype, device);
         });
  define(module, "zeros_like(x, /, *, dtype=None, device=None)", "0 in the shape of `x`.", zeros_like);
  define(module, "ones_like(x, /, *, dtype=None, device=None)", "1 in the shape of `x`.", ones_like);
  define(module, "empty_like(x, /, *, dtype=None, device=None)", "The same as `zeros_like`.", empty_like);
  define(module, "full_like(x, /, fill_value, *, dtype=None, device=None)", "One value in the shape of `x`.",
         [](const Tensor& x, const Argument& value, MaybeDType dtype, MaybeDevice device) {
           return full_like(x, read_fill(value, dtype.value_or(x.dtype())), dtype, device);
         });
  define(
      module, "arange(start, /, stop=None, step=1, *, dtype=None, device=None)",
      "Values `step` apart from `start` up to and without `stop`, or from 0 up to the only bound.",
      [](const Scalar& start, const std::optional<Scalar>& stop, const Scalar& step, MaybeDType dtype,
         MaybeDevice device) { return arange(stop ? start : 0, stop.value_or(start), step, dtype, device); });
  define(module, "linspace(start, stop, /, num, *, dtype=None, device=None, endpoint=True)",
         "`num` evenly spaced values.",
         [](const Scalar& start, const Scalar& stop, std::int64_t count, MaybeDType dtype, MaybeDevice device,
            bool endpoint) { return linspace(start, stop, count, {endpoint, dtype, device}); });
  define(module, "eye(n_rows, n_cols=None, /, *, k=0, dtype=None, device=None)",
         "A matrix with ones on diagonal `k`.",
         [](std::int64_t rows, std::optional<std::int64_t> columns, std::int64_t k, MaybeDType dtype,
            MaybeDevice device) { return eye(rows, {columns, k, dtype, device}); });
  define(module, "meshgrid(*arrays, indexing='xy')", "Coordinate grids from vectors.", meshgrid);
  define(module, "tril(x, /, *, k=0)", "Each matrix with zeros above diagonal `k`.", tril);
  define(module, "triu(x, /, *, k=0)", "Each matrix with zeros below diagonal `k`.", triu);
  define(module, "one_hot(indices, /, classes, *, dtype=None)", "A new last axis that is 1 at each index.",
         one_hot);
}

}  // namespace frit::python
