#include <array>
#include <bit>
#include <cmath>

#include "backends/reference/primitives.hpp"
#include "frit/detail/message.hpp"

namespace frit::reference {
namespace {

[[noreturn]] void fail_unsupported(ScalarOp op, DType dtype) {
  detail::fail(ErrorKind::internal, "reference: ", facts(op).name, " does not take ", dtype);
}

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array<std::array<int, 4>, 2> rotations = {{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  const auto [key_low, key_high] = std::bit_cast<std::array<std::uint32_t, 2>>(key);
  const std::array<std::uint32_t, 3> schedule = {key_low, key_high, key_low ^ key_high ^ 0x1BD11BDAU};
  auto x = std::bit_cast<std::array<std::uint32_t, 2>>(counter);
  for (std::uint32_t block = 0;; ++block) {
    x[0] += schedule[block % 3];
    x[1] += schedule[(block + 1) % 3] + block;
    if (block == 5) return std::bit_cast<std::uint64_t>(x);
    for (const int rotation : rotations[block % 2]) {
      x[0] += x[1];
      x[1] = std::rotl(x[1], rotation) ^ x[0];
    }
  }
}

std::uint64_t integer_power(std::uint64_t base, std::uint64_t exponent, bool is_signed) {
  if (is_signed && static_cast<std::int64_t>(exponent) < 0) {
    // The reciprocal, truncated.
    if (base != 1 && base != ~std::uint64_t{0}) return 0;
    exponent &= 1;
  }
  std::uint64_t product = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) product *= base;
  }
  return product;
}

std::uint64_t floor_quotient(std::uint64_t a, std::uint64_t b, bool is_signed) {
  const auto x = static_cast<std::int64_t>(a);
  const auto y = static_cast<std::int64_t>(b);
  if (b == 0) return 0;
  if (!is_signed) return a / b;
  if (y == -1) return 0 - a;
  return static_cast<std::uint64_t>(x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0));
}

/// On integers and bools that have been extended to 64 bits.
Scalar on_words(ScalarOp op, DType dtype, std::uint64_t a, std::uint64_t b) {
  const bool is_signed = dtype.is_signed_int();
  const bool negative = is_signed && static_cast<std::int64_t>(a) < 0;
  const bool less = is_signed ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
  const bool shifts_all_out = b >= static_cast<std::uint64_t>(dtype.size_in_bits());
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::floor_divide: return floor_quotient(a, b, is_signed);
    case ScalarOp::remainder: return b == 0 ? 0 : a - floor_quotient(a, b, is_signed) * b;
    case ScalarOp::pow: return integer_power(a, b, is_signed);
    case ScalarOp::maximum: return less ? b : a;
    case ScalarOp::minimum: return less ? a : b;
    case ScalarOp::negative: return 0 - a;
    case ScalarOp::abs: return negative ? 0 - a : a;
    case ScalarOp::equal: return a == b;
    case ScalarOp::not_equal: return a != b;
    case ScalarOp::less: return less;
    case ScalarOp::less_equal: return less || a == b;
    case ScalarOp::bitwise_and: return a & b;
    case ScalarOp::bitwise_or: return a | b;
    case ScalarOp::bitwise_xor: return a ^ b;
    case ScalarOp::bitwise_invert: return dtype.is_bool() ? a ^ 1 : ~a;
    case ScalarOp::shift_left: return shifts_all_out ? 0 : a << b;
    case ScalarOp::shift_right:
      if (negative) return ~(shifts_all_out ? 0 : ~a >> b);
      return shifts_all_out ? 0 : a >> b;
    case ScalarOp::random_bits: return threefry(a, b);
    default: fail_unsupported(op, dtype);
  }
}

/// Python's division with remainder, whose steps round in `Real`.
template <class Real>
Real floored(ScalarOp op, Real a, Real b) {
  const Real rest = std::fmod(a, b);
  const bool overshoots = rest != 0 && (rest < 0) != (b < 0);
  if (op == ScalarOp::remainder) return std::copysign(overshoots ? rest + b : rest, b);
  if (b == 0 || std::isinf(a) || std::isinf(b)) return std::floor(a / b);
  const Real quotient = (a - rest) / b - (overshoots ? 1 : 0);
  const Real below = std::floor(quotient);
  return std::copysign(quotient - below > Real{0.5} ? below + 1 : below, a / b);
}

Scalar next_after(DType dtype, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  if (a == b) return b;
  // Neighbouring floats of one sign have neighbouring bits.
  std::uint64_t bits = 0;
  Scalar(a == 0 ? std::copysign(0.0, b) : a).store(&bits, dtype);
  bits = a == 0 || (a < b) == (a > 0) ? bits + 1 : bits - 1;
  return Scalar::load(&bits, dtype);
}

/// A result that rounds once to `dtype`.
double multiply_add(DType dtype, double a, double b, double c) {
  const double sum = std::fma(a, b, c);
  if (dtype == float64 || !std::isfinite(sum)) return sum;
  // The product is exact, and so is this error of the sum. An inexact sum moves to its odd neighbour, which
  // is never a tie of the narrower type.
  const double taken = sum - a * b;
  const double error = (a * b - (sum - taken)) + (c - taken);
  if (error == 0 || (std::bit_cast<std::uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, std::copysign(std::numeric_limits<double>::infinity(), error));
}

/// The C library's functions, in a type wider than the operands'.
template <class Real>
Real library_function(ScalarOp op, DType dtype, Real a, Real b) {
  switch (op) {
    case ScalarOp::pow: return std::pow(a, b);
    case ScalarOp::hypot: return std::hypot(a, b);
    case ScalarOp::atan2: return std::atan2(a, b);
    case ScalarOp::exp: return std::exp(a);
    case ScalarOp::expm1: return std::expm1(a);
    case ScalarOp::log: return std::log(a);
    case ScalarOp::log1p: return std::log1p(a);
    case ScalarOp::log2: return std::log2(a);
    case ScalarOp::log10: return std::log10(a);
    case ScalarOp::sin: return std::sin(a);
    case ScalarOp::cos: return std::cos(a);
    case ScalarOp::tan: return std::tan(a);
    case ScalarOp::asin: return std::asin(a);
    case ScalarOp::acos: return std::acos(a);
    case ScalarOp::atan: return std::atan(a);
    case ScalarOp::sinh: return std::sinh(a);
    case ScalarOp::cosh: return std::cosh(a);
    case ScalarOp::tanh: return std::tanh(a);
    case ScalarOp::asinh: return std::asinh(a);
    case ScalarOp::acosh: return std::acosh(a);
    case ScalarOp::atanh: return std::atanh(a);
    case ScalarOp::erf: return std::erf(a);
    default: fail_unsupported(op, dtype);
  }
}

/// A double has over twice the digits of every narrower float, so basic arithmetic in it rounds as if once.
Scalar on_floats(ScalarOp op, DType dtype, double a, double b) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::divide: return a / b;
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::floor_divide:
    case ScalarOp::remainder:
      return dtype == float64 ? floored(op, a, b) : floored(op, static_cast<float>(a), static_cast<float>(b));
    case ScalarOp::maximum: return b > a || std::isnan(b) ? b : a;
    case ScalarOp::minimum: return b < a || std::isnan(b) ? b : a;
    case ScalarOp::negative: return -a;
    case ScalarOp::abs: return std::abs(a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::round: return std::nearbyint(a);
    case ScalarOp::trunc: return std::trunc(a);
    case ScalarOp::copysign: return std::copysign(a, b);
    case ScalarOp::nextafter: return next_after(dtype, a, b);
    case ScalarOp::equal: return a == b;
    case ScalarOp::not_equal: return a != b;
    case ScalarOp::less: return a < b;
    case ScalarOp::less_equal: return a <= b;
    default:
      return dtype == float64 ? library_function<long double>(op, dtype, a, b)
                              : library_function(op, dtype, a, b);
  }
}

}  // namespace

Scalar combine(ScalarOp op, DType dtype, const Scalar& a, const Scalar& b) {
  if (dtype.is_float()) return on_floats(op, dtype, a.to<double>(), b.to<double>());
  return on_words(op, dtype, a.to<std::uint64_t>(), b.to<std::uint64_t>());
}

Array elementwise(const Operation& operation, Inputs inputs) {
  Array result(operation.dtype, operation.shape);
  const ScalarOp op = operation.op;
  const Array& a = inputs.front();
  const Array& b = inputs.back();
  const Array& middle = inputs[inputs.size() / 2];
  for (std::int64_t i = 0, count = result.size(); i < count; ++i) {
    const auto place = [&](const Array& input) { return input.shape.empty() ? 0 : i; };
    const auto number = [&](const Array& input) { return input.number(place(input)); };
    switch (op) {
      case ScalarOp::where: {
        const Array& chosen = a.word(place(a)) != 0 ? middle : b;
        result.copy(i, chosen, place(chosen));
        break;
      }
      case ScalarOp::cast:
      case ScalarOp::real: result.set(i, a.get(i)); break;
      case ScalarOp::imag: result.set(i, a.get(i).to<std::complex<double>>().imag()); break;
      case ScalarOp::complex: result.set(i, std::complex(number(a), number(b))); break;
      case ScalarOp::bitcast: result.copy(i, a, i); break;
      case ScalarOp::fma: result.set(i, multiply_add(a.dtype, number(a), number(middle), number(b))); break;
      default:
        result.set(i, a.dtype.is_float() ? on_floats(op, a.dtype, number(a), number(b))
                                         : on_words(op, a.dtype, a.word(place(a)), b.word(place(b))));
    }
  }
  return result;
}

}  // namespace frit::reference
