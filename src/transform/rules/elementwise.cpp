#include <numbers>

#include "frit/grad.hpp"
#include "ops/support.hpp"
#include "transform/rules/rules.hpp"

namespace frit::transform {
namespace {

using graph::ScalarOp;
using ops::operator""_lit;

// The cotangent of input `place`, or an empty handle where the slope is 0. `g` is that of the result `y`.
Tensor pull(ScalarOp op, std::size_t place, std::span<const Tensor> inputs, const Tensor& y,
            const Tensor& g) {
  const Tensor& x = inputs[place];
  const Tensor& a = inputs[0];
  const Tensor& b = inputs.back();
  const Tensor& other = place == 0 ? b : a;
  switch (op) {
    case ScalarOp::add:
    case ScalarOp::cast: return g;
    case ScalarOp::subtract: return place == 0 ? g : -g;
    case ScalarOp::multiply: return g * other;
    case ScalarOp::divide: return place == 0 ? g / b : -(g / b) * y;
    case ScalarOp::remainder: return place == 0 ? g : -g * floor_divide(a, b);
    case ScalarOp::pow:
      // Each guards its operand and not its result, so that no NaN reaches a second derivative either.
      return place == 0 ? g * b * pow(where((b == 0_lit) & (a == 0_lit), 1_lit, a), b - 1_lit)
                        : g * y * log(where((a == 0_lit) & (b >= 0_lit), 1_lit, a));
    case ScalarOp::maximum:
    case ScalarOp::minimum:
      return where(op == ScalarOp::maximum ? x < other : x > other, 0_lit, where(x == other, g * 0.5_lit, g));
    case ScalarOp::negative: return -g;
    case ScalarOp::abs: return g * sign(stop_gradient(x));
    case ScalarOp::fma: return place == 2 ? g : g * inputs[1 - place];
    case ScalarOp::sqrt: return g / (y + y);
    case ScalarOp::copysign:
      return place == 0 ? g * sign(stop_gradient(a)) * sign(stop_gradient(y)) : Tensor();
    case ScalarOp::nextafter: return place == 0 ? g : Tensor();
    case ScalarOp::hypot: return g * (x / where(y == 0_lit, 1_lit, y));
    case ScalarOp::atan2: {
      const Tensor radius = hypot(a, b);
      const Tensor safe = where(radius == 0_lit, 1_lit, radius);
      return g * ((place == 0 ? b : -a) / safe / safe);
    }
    case ScalarOp::exp: return g * y;
    case ScalarOp::expm1: return g * exp(x);
    case ScalarOp::log: return g / x;
    case ScalarOp::log1p: return g / (x + 1_lit);
    case ScalarOp::log2: return g / (x * Literal{std::numbers::ln2});
    case ScalarOp::log10: return g / (x * Literal{std::numbers::ln10});
    case ScalarOp::sin: return g * cos(x);
    case ScalarOp::cos: return -g * sin(x);
    case ScalarOp::tan: return g * (y * y + 1_lit);
    case ScalarOp::asin: return g / sqrt((1_lit - x) * (1_lit + x));
    case ScalarOp::acos: return -g / sqrt((1_lit - x) * (1_lit + x));
    case ScalarOp::atan: return g / (x * x + 1_lit);
    case ScalarOp::sinh: return g * cosh(x);
    case ScalarOp::cosh: return g * sinh(x);
    case ScalarOp::tanh: return g * (1_lit - y * y);
    case ScalarOp::asinh: return g / hypot(x, 1_lit);
    case ScalarOp::acosh: return g / (sqrt(x - 1_lit) * sqrt(x + 1_lit));
    case ScalarOp::atanh: return g / ((1_lit - x) * (1_lit + x));
    case ScalarOp::erf: return g * (exp(-(x * x)) * Literal{2 * std::numbers::inv_sqrtpi});
    case ScalarOp::where: return place == 1 ? where(a, g, 0_lit) : where(a, 0_lit, g);
    case ScalarOp::real: return complex(g, zeros_like(g));
    case ScalarOp::imag: return complex(zeros_like(g), g);
    case ScalarOp::complex: return place == 0 ? real(g) : imag(g);
    default: return {};
  }
}

}  // namespace

void pull_back_elementwise(const Backstep& step) {
  for (std::size_t place = 0; place < step.inputs.size(); ++place) {
    if (step.targets[place] == nullptr) continue;
    const Tensor part = pull(step.operation.op, place, step.inputs, step.result, step.cotangent);
    if (part.defined()) step.targets[place]->add(part);
  }
}

}  // namespace frit::transform
