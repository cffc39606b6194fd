#include <limits>

#include "frit/grad.hpp"
#include "graph/quantized.hpp"
#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// `op` as the primitives take it for `dtype`.
ScalarOp primitive_op(ScalarOp op, DType dtype) {
  if (!dtype.is_bool()) return op;
  return op == ScalarOp::add || op == ScalarOp::maximum ? ScalarOp::maximum : ScalarOp::minimum;
}

/// `x` in a type that the primitives combine.
Tensor combinable(Name name, const Tensor& x) {
  Tensor result = x.dtype().is_float() ? widened(x) : x;
  check_can_compute(name, x.device(), result.dtype());
  return result;
}

/// `x` in the type of its sums and products.
Tensor summable(Name name, const Tensor& x, std::optional<DType> dtype) {
  if (!dtype && x.dtype().kind() < DTypeKind::floating) {
    const DType integer = x.device().defaults().integer;
    dtype =
        promote(x.dtype(), x.dtype().is_unsigned_int() ? unsigned_type(integer.size_in_bytes()) : integer);
  }
  return convert(name, x, dtype.value_or(x.dtype()), x.device());
}

/// The product along `axis` as a tree of elementwise products, since no primitive multiplies complex values.
Tensor product_by_halves(Tensor x, int axis) {
  while (x.shape(axis) > 1) {
    const std::int64_t half = x.shape(axis) / 2;
    const Tensor pairs = narrow(x, axis, 0, half) * narrow(x, axis, half, half);
    x = concat({pairs, narrow(x, axis, 2 * half, x.shape(axis) % 2)}, axis);
  }
  return x;
}

/// The axes that one call combines.
class Reduction {
 public:
  Reduction(Name name, const Tensor& x, const Axes& axes, bool keepdims)
      : name_(name), axes_(check_axes(name, axes, x.ndim())), kept_(x.shape()) {
    if (x.dtype().is_quantized()) graph::refuse_quantized(name, x.dtype());
    for (const std::int64_t axis : axes_) {
      mask_ |= std::uint32_t{1} << axis;
      count_ *= std::exchange(kept_[axis], 1);
    }
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (keepdims || (mask_ >> axis & 1) == 0) shape_.push_back(kept_[axis]);
    }
  }

  /// How many elements go into each result.
  std::int64_t count() const { return count_; }
  /// The shape that the caller asked for.
  const Shape& shape() const { return shape_; }

  /// `x` combined by `op`, in its dtype.
  Tensor operator()(ScalarOp op, const Tensor& x) const { return combine(op, x, shape_); }
  /// The same with the combined axes kept, so that it broadcasts against `x`.
  Tensor keeping(ScalarOp op, const Tensor& x) const { return combine(op, x, kept_); }

 private:
  Tensor combine(ScalarOp op, const Tensor& x, const Shape& shape) const {
    const DType dtype = x.dtype();
    if (op == ScalarOp::maximum || op == ScalarOp::minimum) {
      check_dtype(name_, !dtype.is_complex(), "real numbers", dtype);
      if (count_ == 0)
        fail(ErrorKind::value, name_, ": there are no elements along the axes ", axes_, " of ", x.shape());
    }
    if (x.size() == 0)
      return op == ScalarOp::multiply ? ones(shape, dtype, x.device()) : zeros(shape, dtype, x.device());
    if (axes_.empty()) return x;
    if (dtype.is_complex() && op == ScalarOp::add)
      return complex(combine(op, real(x), shape), combine(op, imag(x), shape));
    if (dtype.is_complex()) {
      Tensor product = x;
      for (const std::int64_t axis : axes_) product = product_by_halves(product, static_cast<int>(axis));
      return reshape(product, shape);
    }
    return astype(record(graph::reduce(primitive_op(op, dtype), node_of(combinable(name_, x)), mask_, shape)),
                  dtype);
  }

  Name name_;
  Shape axes_, kept_, shape_;
  std::uint32_t mask_ = 0;
  std::int64_t count_ = 1;
};

/// The variance, not yet rounded. It takes two passes: the mean of squares less the squared mean would
/// cancel.
Tensor wide_variance(Name name, const Tensor& x, const Axes& axis, bool keepdims, double correction) {
  const Reduction reduce(name, x, axis, keepdims);
  const Tensor wide = widened(x);
  const Tensor deviation = wide - reduce.keeping(ScalarOp::add, wide) / reduce.count();
  const Tensor squares =
      wide.dtype().is_complex() ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
  const double divisor = static_cast<double>(reduce.count()) - correction;
  return reduce(ScalarOp::add, squares) / (divisor > 0 ? divisor : std::numeric_limits<double>::quiet_NaN());
}

Tensor first_extreme(Name name, ScalarOp op, const Tensor& x, std::optional<int> axis, bool keepdims) {
  if (!axis) {
    const Tensor position = first_extreme(name, op, flatten(x), 0, false);
    return keepdims ? reshape(position, Shape::filled(x.ndim(), 1)) : position;
  }
  const Reduction reduce(name, x, *axis, keepdims);
  const Tensor values = combinable(name, x);
  Tensor matches = values == reduce.keeping(op, values);
  if (values.dtype().is_float()) matches |= isnan(values);
  // Narrow positions fill a vector as well as the values do.
  const DType counter = Scalar(reduce.count()).fits(int32) ? int32 : int64;
  const Tensor positions = along_axis(astype(iota(x.device(), reduce.count()), counter),
                                      check_axis(name, *axis, x.ndim()), x.ndim());
  const Tensor first = reduce(ScalarOp::minimum, where(matches, positions, Literal{iinfo(counter).max}));
  return astype(first, x.device().defaults().integer);
}

Tensor scan(Name name, ScalarOp op, const Tensor& x, int axis) {
  const DType dtype = x.dtype();
  if (x.size() == 0) return x;
  if (!dtype.is_complex())
    return astype(record(graph::scan(primitive_op(op, dtype), node_of(combinable(name, x)), axis)), dtype);
  if (op == ScalarOp::add) return complex(scan(name, op, real(x), axis), scan(name, op, imag(x), axis));
  // Each round doubles the run of factors that every element holds.
  Tensor product = x;
  for (std::int64_t run = 1; run < x.shape(axis); run *= 2) {
    const std::int64_t rest = x.shape(axis) - run;
    product = concat(
        {narrow(product, axis, 0, run), narrow(product, axis, 0, rest) * narrow(product, axis, run, rest)},
        axis);
  }
  return product;
}

Tensor cumulative(Name name, ScalarOp op, const Tensor& x, std::optional<int> axis,
                  const CumulativeOptions& options) {
  if (!axis && x.ndim() > 1)
    fail(ErrorKind::value, name, ": an axis must be given for the shape ", x.shape());
  const Tensor values = summable(name, axis ? x : flatten(x), options.dtype);
  const int along = check_axis(name, axis.value_or(0), values.ndim());
  Tensor running = scan(name, op, values, along);
  if (!options.include_initial) return running;
  const Shape edge = with_size(values.shape(), along, 1);
  return concat({full(edge, op == ScalarOp::multiply, values.dtype(), x.device()), running}, along);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  return Reduction("sum", x, axis, keepdims)(ScalarOp::add, summable("sum", x, dtype));
}

Tensor prod(const Tensor& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  return Reduction("prod", x, axis, keepdims)(ScalarOp::multiply, summable("prod", x, dtype));
}

Tensor max(const Tensor& x, const Axes& axis, bool keepdims) {
  return Reduction("max", x, axis, keepdims)(ScalarOp::maximum, x);
}

Tensor min(const Tensor& x, const Axes& axis, bool keepdims) {
  return Reduction("min", x, axis, keepdims)(ScalarOp::minimum, x);
}

Tensor mean(const Tensor& x, const Axes& axis, bool keepdims) {
  const Reduction reduce("mean", x, axis, keepdims);
  return astype(reduce(ScalarOp::add, widened(x)) / reduce.count(), float_type(x.dtype(), x.device()));
}

Tensor var(const Tensor& x, const Axes& axis, bool keepdims, double correction) {
  return astype(wide_variance("var", x, axis, keepdims, correction),
                float_type(x.dtype(), x.device()).real());
}

Tensor std(const Tensor& x, const Axes& axis, bool keepdims, double correction) {
  return astype(sqrt(wide_variance("std", x, axis, keepdims, correction)),
                float_type(x.dtype(), x.device()).real());
}

Tensor logsumexp(const Tensor& x, const Axes& axis, bool keepdims) {
  const Reduction reduce("logsumexp", x, axis, keepdims);
  const DType dtype = float_type(x.dtype(), x.device());
  if (reduce.count() == 0) return full(reduce.shape(), -infinity, dtype, x.device());
  const Tensor wide = widened(x);
  const Tensor largest = reduce.keeping(ScalarOp::maximum, wide);
  const Tensor shift = stop_gradient(where(isfinite(largest), largest, 0_lit));
  return reshape(astype(log(reduce.keeping(ScalarOp::add, exp(wide - shift))) + shift, dtype),
                 reduce.shape());
}

Tensor all(const Tensor& x, const Axes& axis, bool keepdims) {
  return Reduction("all", x, axis, keepdims)(ScalarOp::multiply, astype(x, bool_));
}

Tensor any(const Tensor& x, const Axes& axis, bool keepdims) {
  return Reduction("any", x, axis, keepdims)(ScalarOp::add, astype(x, bool_));
}

Tensor count_nonzero(const Tensor& x, const Axes& axis, bool keepdims) {
  return Reduction("count_nonzero", x, axis, keepdims)(ScalarOp::add,
                                                       summable("count_nonzero", astype(x, bool_), {}));
}

Tensor argmax(const Tensor& x, std::optional<int> axis, bool keepdims) {
  return first_extreme("argmax", ScalarOp::maximum, x, axis, keepdims);
}

Tensor argmin(const Tensor& x, std::optional<int> axis, bool keepdims) {
  return first_extreme("argmin", ScalarOp::minimum, x, axis, keepdims);
}

Tensor cumulative_sum(const Tensor& x, std::optional<int> axis, const CumulativeOptions& options) {
  return cumulative("cumulative_sum", ScalarOp::add, x, axis, options);
}

Tensor cumulative_prod(const Tensor& x, std::optional<int> axis, const CumulativeOptions& options) {
  return cumulative("cumulative_prod", ScalarOp::multiply, x, axis, options);
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const int axis = check_axis("diff", options.axis, x.ndim());
  if (options.n < 0) fail(ErrorKind::value, "diff: the order ", options.n, " is negative");
  std::vector<Tensor> parts;
  for (const Tensor& part : {options.prepend, x, options.append}) {
    if (part.defined())
      parts.push_back(part.ndim() == 0 ? broadcast_to(part, with_size(x.shape(), axis, 1)) : part);
  }
  Tensor result = concat(parts, axis);
  for (int order = 0; order < options.n && result.shape(axis) > 0; ++order) {
    const Tensor later = slice(result, axis, {.start = 1});
    const Tensor earlier = slice(result, axis, {.stop = -1});
    result = result.dtype().is_bool() ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace frit
