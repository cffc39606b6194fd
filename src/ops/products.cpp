#include <algorithm>

#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

Shape batch_shape(const Tensor& x) {
  return std::span<const std::int64_t>(x.shape().begin(), x.shape().end() - 2);
}

Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// The product of matrices with one dtype and one batch shape.
Tensor multiply_matrices(const Tensor& a, const Tensor& b, DType dtype) {
  if (a.size() == 0 || b.size() == 0)
    return zeros(with_size(a.shape(), a.ndim() - 1, b.shape(-1)), dtype, a.device());
  if (a.dtype().is_quantized() || b.dtype().is_quantized()) return multiply_quantized(a, b, dtype);
  if (dtype.is_bool()) return multiply_matrices(a, b, a.device().defaults().integer) != 0_lit;
  if (dtype.is_complex()) {
    const auto product = [&](const Tensor& x, const Tensor& y) {
      return multiply_matrices(x, y, dtype.real());
    };
    if (!a.dtype().is_complex()) return astype(product(a, b), dtype);
    return complex(product(real(a), real(b)) - product(imag(a), imag(b)),
                   product(real(a), imag(b)) + product(imag(a), real(b)));
  }
  // The primitive widens within a kind, and floats only as far as their accumulator.
  const bool widens =
      a.dtype().kind() == dtype.kind() && (dtype.is_int() || dtype.accumulator() == a.dtype().accumulator());
  if (!widens) return multiply_matrices(astype(a, dtype), astype(b, dtype), dtype);
  check_can_compute("matmul", a.device(), a.dtype());
  return record(graph::matmul(node_of(a), node_of(b), dtype));
}

/// A quantized factor takes the float type of the other.
DType product_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype().is_quantized()) return float_type(b.dtype(), b.device());
  if (b.dtype().is_quantized()) return float_type(a.dtype(), a.device());
  const Operand first = a;
  const Operand second = b;
  return common_type("matmul", {&first, &second});
}

/// `x` as a matrix, with `axes` as its columns if they come last, else as its rows. The sizes of the other
/// axes are appended to `sizes`.
Tensor as_matrix(const Tensor& x, const Shape& axes, bool axes_last, Shape& sizes) {
  Shape order = axes;
  std::int64_t inner = 1;
  std::int64_t outer = 1;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const bool summed = std::find(axes.begin(), axes.end(), axis) != axes.end();
    (summed ? inner : outer) *= x.shape(axis);
    if (summed) continue;
    order.insert(axes_last ? order.end() - axes.size() : order.end(), axis);
    sizes.push_back(x.shape(axis));
  }
  return reshape(permute(x, order), axes_last ? Shape{outer, inner} : Shape{inner, outer});
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, std::optional<DType> dtype) {
  const auto refuse = [&](const auto&... reason) {
    fail(ErrorKind::value, "matmul: cannot multiply ", a.shape(), " by ", b.shape(), ": ", reason...);
  };
  if (a.ndim() == 0 || b.ndim() == 0) refuse("each needs at least one axis");
  const DType common = product_dtype(a, b);
  if (dtype && !can_cast(common, *dtype))
    fail(ErrorKind::type, "matmul: the dtype ", *dtype, " is narrower than the operands' ", common);
  check_same_device("matmul", a, b);
  const auto factor = [&](const Tensor& x) { return x.dtype().is_quantized() ? x : astype(x, common); };
  Tensor left = factor(a.ndim() == 1 ? expand_dims(a, 0) : a);
  Tensor right = factor(b.ndim() == 1 ? expand_dims(b, 1) : b);
  const std::int64_t rows = left.shape(-2);
  const std::int64_t inner = left.shape(-1);
  const std::int64_t columns = right.shape(-1);
  if (inner != right.shape(-2)) refuse("inner sizes ", inner, " and ", right.shape(-2), " differ");
  if (a.ndim() == 2 && b.ndim() == 2) {
    check_shape("matmul", {rows, columns});
    return multiply_matrices(left, right, dtype.value_or(common));
  }
  for (int axis = -3; axis >= -std::min(left.ndim(), right.ndim()); --axis) {
    if (left.shape(axis) != right.shape(axis) && left.shape(axis) != 1 && right.shape(axis) != 1) {
      refuse("batch sizes ", left.shape(axis), " and ", right.shape(axis), " differ and neither is 1");
    }
  }
  Shape shape = broadcast_shapes("matmul", batch_shape(left), batch_shape(right));
  check_shape("matmul", matrices(shape, rows, columns));
  const bool left_quantized = left.dtype().is_quantized();
  if (left_quantized && !right.dtype().is_quantized()) {
    // As the right factor, it is read once for a whole batch.
    const Tensor product = matmul(right.mT(), left.mT(), dtype).mT();
    return product[{ellipsis, a.ndim() > 1 ? Index(Slice{}) : Index(0),
                    b.ndim() > 1 ? Index(Slice{}) : Index(0)}];
  }
  if (element_count(batch_shape(right)) == 1 && !left_quantized) {
    // One matrix on the right serves the whole batch, whose rows then make one tall matrix.
    left = reshape(left, {element_count(shape) * rows, inner});
    right = reshape(right, {inner, columns});
  } else {
    left = broadcast_to(left, matrices(shape, rows, inner));
    right = broadcast_to(right, matrices(shape, inner, columns));
  }
  if (a.ndim() > 1) shape.push_back(rows);
  if (b.ndim() > 1) shape.push_back(columns);
  return reshape(multiply_matrices(left, right, dtype.value_or(common)), shape);
}

Tensor tensordot(const Tensor& a, const Tensor& b, int axes) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    fail(ErrorKind::value, "tensordot: cannot sum over ", axes, " axes of ", a.shape(), " and ", b.shape());
  }
  std::vector<int> last(axes);
  std::vector<int> first(axes);
  for (int i = 0; i < axes; ++i) {
    last[i] = i - axes;
    first[i] = i;
  }
  return tensordot(a, b, last, first);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes) {
  const Shape left = check_axes("tensordot", a_axes, a.ndim());
  const Shape right = check_axes("tensordot", b_axes, b.ndim());
  if (!std::equal(left.begin(), left.end(), right.begin(), right.end(),
                  [&](std::int64_t i, std::int64_t j) { return a.shape()[i] == b.shape()[j]; })) {
    fail(ErrorKind::value, "tensordot: the axes ", left, " of ", a.shape(), " do not match the axes ", right,
         " of ", b.shape());
  }
  common_type("tensordot", std::vector{a, b});
  Shape shape;
  const Tensor rows = as_matrix(a, left, true, shape);
  const Tensor columns = as_matrix(b, right, false, shape);
  return reshape(matmul(rows, columns), shape);
}

Tensor vecdot(const Tensor& a, const Tensor& b, int axis) {
  const DType dtype = common_type("vecdot", std::vector{a, b});
  const Tensor left = moveaxis(astype(a, dtype), check_axis("vecdot", axis, a.ndim()), -1);
  const Tensor right = moveaxis(astype(b, dtype), check_axis("vecdot", axis, b.ndim()), -1);
  if (left.shape(-1) != right.shape(-1)) {
    fail(ErrorKind::value, "vecdot: ", a.shape(), " and ", b.shape(), " differ in size along axis ", axis);
  }
  const DType wide = dtype.is_float() ? dtype.accumulator() : dtype;
  broadcast_shapes("vecdot", left.shape(), right.shape());
  return astype(sum(astype(conj(left), wide) * right, -1, false, wide), dtype);
}

}  // namespace frit
