// The gradients of the complex functions. As in PyTorch, a cotangent is multiplied by the derivative's
// conjugate.

#include <numbers>

#include "frit/grad.hpp"
#include "ops/complex.hpp"

namespace frit::ops {
namespace {

// The derivative at `z`, where the function's value is `w`.
Tensor slope(ScalarOp op, const Tensor& z, const Tensor& w) {
  switch (op) {
    case ScalarOp::sqrt: return 0.5_lit / w;
    case ScalarOp::exp: return w;
    case ScalarOp::expm1: return exp(z);
    case ScalarOp::log: return 1_lit / z;
    case ScalarOp::log1p: return 1_lit / (z + 1_lit);
    case ScalarOp::log2: return Literal{std::numbers::log2e} / z;
    case ScalarOp::log10: return Literal{std::numbers::log10e} / z;
    case ScalarOp::sin: return cos(z);
    case ScalarOp::cos: return -sin(z);
    case ScalarOp::tan: return w * w + 1_lit;
    case ScalarOp::asin: return 1_lit / cos(w);
    case ScalarOp::acos: return Literal{-1} / sin(w);
    case ScalarOp::atan: return 1_lit / (z * z + 1_lit);
    case ScalarOp::sinh: return cosh(z);
    case ScalarOp::cosh: return sinh(z);
    case ScalarOp::tanh: return 1_lit - w * w;
    case ScalarOp::asinh: return 1_lit / cosh(w);
    case ScalarOp::acosh: return 1_lit / sinh(w);
    default: return 1_lit / (1_lit - z * z);
  }
}

using Pair = std::pair<Tensor, Tensor>;

Tensor with_slopes(Tensor (*value)(const Tensor&, const Tensor&), const Tensor& a, const Tensor& b,
                   Pair (*slopes)(const Tensor& w, const Tensor& a, const Tensor& b)) {
  const auto backward = [slopes](const Tensor& g, const Tensor& w, const Tensor& left, const Tensor& right) {
    const Pair both = slopes(w, left, right);
    return Pair(g * conj(both.first), g * conj(both.second));
  };
  const Shape shape = broadcast_shapes("", a.shape(), b.shape());
  return custom_gradient(value, backward)(frit::broadcast_to(a, shape), frit::broadcast_to(b, shape));
}

}  // namespace

Tensor complex_function(ScalarOp op, const Tensor& z) {
  return custom_gradient(
      [op](const Tensor& same) { return function_value(op, same); },
      [op](const Tensor& g, const Tensor& w, const Tensor& same) { return g * conj(slope(op, same, w)); })(z);
}

Tensor complex_quotient(const Tensor& a, const Tensor& b) {
  return with_slopes(quotient_value, a, b, [](const Tensor& w, const Tensor&, const Tensor& divisor) {
    return Pair(1_lit / divisor, -w / divisor);
  });
}

Tensor complex_power(const Tensor& a, const Tensor& b) {
  return with_slopes(power_value, a, b, [](const Tensor& w, const Tensor& base, const Tensor& exponent) {
    const Tensor safe_base = where((base == 0_lit) & (exponent == 0_lit), 1_lit, base);
    return Pair(exponent * pow(safe_base, exponent - 1_lit), w * log(where(base == 0_lit, 1_lit, base)));
  });
}

}  // namespace frit::ops
