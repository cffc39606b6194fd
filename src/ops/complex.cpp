#include "ops/complex.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace frit::ops {
namespace {

constexpr Literal infinity{std::numeric_limits<double>::infinity()};
constexpr Literal half_pi{std::numbers::pi / 2};
constexpr Literal log_of_two{std::numbers::ln2};
/// Beyond this, `exp(-x)` is lost beside `exp(x)`.
constexpr Literal one_sided{20};

Parts choose(const Tensor& condition, const Parts& a, const Parts& b) {
  return {where(condition, a.x, b.x), where(condition, a.y, b.y)};
}

Parts times_i(const Parts& z) { return {-z.y, z.x}; }
Parts over_i(const Parts& z) { return {z.y, -z.x}; }
Parts mirrored(const Parts& z) { return {z.y, z.x}; }

/// Whether 1 is lost beside a part of `z`.
Tensor is_huge(const Parts& z) {
  const Literal limit{1 / finfo(z.x.dtype()).eps};
  return (abs(z.x) > limit) | (abs(z.y) > limit);
}

/// `z` times an even power of two that keeps its magnitude clear of overflow and of the subnormals.
struct Rescaled {
  explicit Rescaled(const Parts& z) : digits(z.x.dtype().facts().digits) {
    const FloatInfo limits = finfo(z.x.dtype());
    const Tensor largest = maximum(abs(z.x), abs(z.y));
    is_large = largest > Literal{limits.max / 4};
    is_small = largest < Literal{limits.smallest_normal * 4};
    const Tensor scale = pick(0.25, std::ldexp(1.0, 2 * digits), 1, z.x);
    x = z.x * scale;
    magnitude = hypot(x, z.y * scale);
  }

  /// One of three constants, by how `z` was scaled.
  Tensor pick(double if_large, double if_small, double otherwise, const Tensor& like) const {
    const Tensor plain = asarray(Literal{otherwise}, like.dtype(), like.device());
    return where(is_large, Literal{if_large}, where(is_small, Literal{if_small}, plain));
  }

  int digits;
  Tensor is_large, is_small, x, magnitude;
};

/// `factor * exp(x) * scale`, also where `exp(x)` alone overflows and `factor` is subnormal.
Tensor times_exp(Tensor factor, Tensor x, Literal scale = 1_lit) {
  const double most = std::floor(std::log(finfo(x.dtype()).max));
  for (int round = 0; round < 2; ++round) {
    const Tensor overflows = x > Literal{most};
    factor = where(overflows, factor * Literal{std::exp(most)}, factor);
    x = where(overflows, x - Literal{most}, x);
  }
  return factor * (exp(x) * scale);
}

Tensor log_magnitude(const Parts& z) {
  const Rescaled scaled(z);
  const Tensor shift = scaled.pick(2 * std::numbers::ln2, -2 * scaled.digits * std::numbers::ln2, 0, z.x);
  const Tensor large = maximum(abs(z.x), abs(z.y));
  const Tensor small = minimum(abs(z.x), abs(z.y));
  // Near the unit circle the logarithm would magnify the rounding of the magnitude.
  const Tensor near_one = log1p(fma(large - 1_lit, large + 1_lit, small * small)) * 0.5_lit;
  return where((scaled.magnitude > 0.75_lit) & (scaled.magnitude < 1.5_lit), near_one,
               log(scaled.magnitude) + shift);
}

Parts complex_log(const Parts& z) { return {log_magnitude(z), atan2(z.y, z.x)}; }

Parts complex_log(const Parts& z, double log_of_base) {
  const Parts natural = complex_log(z);
  return {natural.x / Literal{log_of_base}, natural.y / Literal{log_of_base}};
}

Parts complex_log1p(const Parts& z) {
  const Parts plain = complex_log({z.x + 1_lit, z.y});
  const Tensor near_zero = log1p(fma(z.x, z.x + 2_lit, z.y * z.y)) * 0.5_lit;
  return {where((abs(z.x) < 0.5_lit) & (abs(z.y) < 0.5_lit), near_zero, plain.x), plain.y};
}

Parts complex_sqrt(const Parts& z) {
  const Rescaled scaled(z);
  const Tensor major = sqrt((abs(scaled.x) + scaled.magnitude) * 0.5_lit) *
                       scaled.pick(2, std::ldexp(1.0, -scaled.digits), 1, z.x);
  const Tensor minor = where(major == 0_lit, 0_lit, abs(z.y) / (major + major));
  const Tensor left = z.x < 0_lit;
  const Tensor steep = isinf(z.y);
  return {where(steep, infinity, where(left, minor, major)),
          copysign(where(steep, infinity, where(left, major, minor)), z.y)};
}

Parts complex_exp(const Parts& z) {
  const Tensor no_angle = isinf(z.x) & ~isfinite(z.y);
  const Tensor vanishes = no_angle & (z.x < 0_lit);
  return {where(no_angle, maximum(z.x, 0_lit), times_exp(cos(z.y), z.x)),
          where(z.y == 0_lit, z.y, where(vanishes, copysign(0_lit, z.y), times_exp(sin(z.y), z.x)))};
}

Parts complex_expm1(const Parts& z) {
  const Parts power = complex_exp(z);
  const Tensor near_zero = expm1(z.x + 0_lit) * cos(z.y) - square(sin(z.y * 0.5_lit)) * 2_lit;
  return {where(abs(z.x) < 1_lit, near_zero, power.x - 1_lit), power.y};
}

Tensor times_cosh(const Tensor& factor, const Tensor& x) {
  return where(abs(x) > one_sided, times_exp(factor, abs(x), 0.5_lit), factor * cosh(x));
}

Tensor times_sinh(const Tensor& factor, const Tensor& x) {
  return where(abs(x) > one_sided, times_exp(factor * copysign(1_lit, x), abs(x), 0.5_lit), factor * sinh(x));
}

Parts complex_sinh(const Parts& z) {
  const Tensor keeps_x = (isinf(z.x) | (z.x == 0_lit)) & ~isfinite(z.y);
  return {where(keeps_x, z.x, times_sinh(cos(z.y), z.x)),
          where(z.y == 0_lit, z.y, times_cosh(sin(z.y), z.x))};
}

Parts complex_cosh(const Parts& z) {
  const Tensor no_angle = ~isfinite(z.y);
  const Tensor y = where(no_angle & (z.x == 0_lit), z.x, times_sinh(sin(z.y), z.x));
  return {where(no_angle & isinf(z.x), infinity, times_cosh(cos(z.y), z.x)),
          where(z.y == 0_lit, z.y * copysign(1_lit, z.x), y)};
}

// This and the inverse sine and cosine follow Kahan, "Branch cuts for complex elementary functions" (1987).
Parts complex_tanh(const Parts& z) {
  const Tensor tangent = tan(z.y);
  const Tensor secant_squared = tangent * tangent + 1_lit;
  const Tensor s = sinh(z.x);
  const Tensor divisor = secant_squared * s * s + 1_lit;
  const Parts near{secant_squared * sqrt(s * s + 1_lit) * s / divisor, tangent / divisor};
  const Tensor far_y = tangent / secant_squared * 4_lit * exp(abs(z.x) * Literal{-2});
  const Parts far{copysign(1_lit, z.x), where(isinf(z.x), copysign(0_lit, z.y), far_y)};
  const Parts result = choose(isinf(z.x) | ((abs(z.x) > one_sided) & isfinite(z.y)), far, near);
  return {where(z.x == 0_lit, z.x, result.x), where(z.y == 0_lit, z.y, result.y)};
}

Parts complex_asin(const Parts& z) {
  const Parts a = complex_sqrt({1_lit - z.x, -z.y});
  const Parts b = complex_sqrt({1_lit + z.x, z.y});
  const Parts near{where(z.x == 0_lit, z.x, atan2(z.x, a.x * b.x - a.y * b.y)), asinh(a.x * b.y - a.y * b.x)};
  const Parts result = choose(is_huge(z), {atan2(z.x, abs(z.y)), log_magnitude(z) + log_of_two}, near);
  return {result.x, copysign(result.y, z.y)};
}

Parts complex_acos(const Parts& z) {
  const Parts a = complex_sqrt({1_lit - z.x, -z.y});
  const Parts b = complex_sqrt({1_lit + z.x, z.y});
  const Parts near{atan2(a.x, b.x) * 2_lit, asinh(a.x * b.y - a.y * b.x)};
  const Parts result = choose(is_huge(z), {atan2(abs(z.y), z.x), log_magnitude(z) + log_of_two}, near);
  return {where(z.x == 0_lit, half_pi, result.x), -copysign(result.y, z.y)};
}

Parts complex_acosh(const Parts& z) {
  const Parts angle = complex_acos(z);
  return {abs(angle.y), copysign(angle.x, z.y)};
}

Parts complex_atanh(const Parts& z) {
  const Tensor a = abs(z.x);
  const Tensor gap = 1_lit - a;
  const Tensor distance = hypot(gap, z.y);
  const Tensor at_pole = (log(hypot(1_lit + a, z.y)) - log(distance)) * 0.5_lit;
  const Tensor elsewhere = log1p(a * 4_lit / (gap * gap + z.y * z.y)) * 0.25_lit;
  const Parts near{where(distance < 0.25_lit, at_pole, elsewhere),
                   atan2(z.y * 2_lit, gap * (1_lit + a) - z.y * z.y) * 0.5_lit};
  const Tensor magnitude = hypot(a, z.y);
  const Parts far{where(isinf(magnitude), 0_lit, a / magnitude / magnitude),
                  where(isnan(z.y) | isnan(magnitude), z.x + z.y, copysign(half_pi, z.y))};
  const Parts result = choose(is_huge(z), far, near);
  return {copysign(where(a == 0_lit, a, result.x), z.x), result.y};
}

Parts product(const Parts& a, const Parts& b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// Smith's method: dividing through by the divisor's larger part avoids squaring it.
Parts quotient(const Parts& dividend, const Parts& divisor) {
  const Tensor flat = abs(divisor.x) >= abs(divisor.y);
  const Parts a = choose(flat, dividend, over_i(dividend));
  const Parts b = choose(flat, divisor, over_i(divisor));
  const Tensor ratio = b.y / b.x;
  const Tensor scale = b.x + b.y * ratio;
  return choose(b.x == 0_lit, {a.x / 0_lit, a.y / 0_lit},
                {(a.x + a.y * ratio) / scale, (a.y - a.x * ratio) / scale});
}

bool is_complex(const Operand& operand) {
  return operand.is_tensor() ? operand.tensor().dtype().is_complex()
                             : operand.scalar().kind() == DTypeKind::complex;
}

}  // namespace

Tensor complex_arithmetic(Name name, ScalarOp op, DType dtype, const Operand& a, const Operand& b) {
  const Device device = device_of(name, {&a, &b});
  const Tensor left = convert(name, a, dtype, device);
  const Tensor right = convert(name, b, dtype, device);
  broadcast_shapes(name, left.shape(), right.shape());
  const Parts p = parts(left);
  const Parts q = parts(right);
  // A real operand has no imaginary part, not one of zero, which would turn infinities into NaN.
  switch (op) {
    case ScalarOp::add: return complex(p.x + q.x, !is_complex(a) ? q.y : !is_complex(b) ? p.y : p.y + q.y);
    case ScalarOp::subtract:
      return complex(p.x - q.x, !is_complex(a) ? -q.y : !is_complex(b) ? p.y : p.y - q.y);
    case ScalarOp::multiply:
      if (!is_complex(a)) return complex(p.x * q.x, p.x * q.y);
      return is_complex(b) ? joined(product(p, q)) : complex(p.x * q.x, p.y * q.x);
    case ScalarOp::divide:
      return is_complex(b) ? complex_quotient(left, right) : complex(p.x / q.x, p.y / q.x);
    default: return complex_power(left, right);
  }
}

Tensor quotient_value(const Tensor& a, const Tensor& b) { return joined(quotient(parts(a), parts(b))); }

Tensor power_value(const Tensor& a, const Tensor& b) {
  const Tensor power = joined(complex_exp(product(parts(b), complex_log(parts(a)))));
  return where(b == 0_lit, 1_lit, where((a == 0_lit) & (real(b) > 0_lit), 0_lit, power));
}

Tensor function_value(ScalarOp op, const Tensor& z) {
  const Parts p = parts(z);
  switch (op) {
    case ScalarOp::sqrt: return joined(complex_sqrt(p));
    case ScalarOp::exp: return joined(complex_exp(p));
    case ScalarOp::expm1: return joined(complex_expm1(p));
    case ScalarOp::log: return joined(complex_log(p));
    case ScalarOp::log1p: return joined(complex_log1p(p));
    case ScalarOp::log2: return joined(complex_log(p, std::numbers::ln2));
    case ScalarOp::log10: return joined(complex_log(p, std::numbers::ln10));
    case ScalarOp::sin: return joined(over_i(complex_sinh(times_i(p))));
    case ScalarOp::cos: return joined(complex_cosh(times_i(p)));
    case ScalarOp::tan: return joined(over_i(complex_tanh(times_i(p))));
    case ScalarOp::asin: return joined(complex_asin(p));
    case ScalarOp::acos: return joined(complex_acos(p));
    case ScalarOp::atan: return joined(mirrored(complex_atanh(mirrored(p))));
    case ScalarOp::sinh: return joined(complex_sinh(p));
    case ScalarOp::cosh: return joined(complex_cosh(p));
    case ScalarOp::tanh: return joined(complex_tanh(p));
    case ScalarOp::asinh: return joined(mirrored(complex_asin(mirrored(p))));
    case ScalarOp::acosh: return joined(complex_acosh(p));
    case ScalarOp::atanh: return joined(complex_atanh(p));
    default: fail(ErrorKind::type, facts(op).name, ": expected a real type, got ", z.dtype());
  }
}

}  // namespace frit::ops
