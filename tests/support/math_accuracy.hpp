#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "support/element_kernel.hpp"

/// Measures the math functions against the C library's, which run in a wider type.
namespace frit::testing {

struct MathFunction {
  ScalarOp op;
  double (*in_double)(double, double);
  Number (*in_long_double)(Number, Number);

  int arity() const { return kernel::facts(op).arity; }
  /// `double` is wide enough below f64, and several times as fast.
  Number exact(Number x, Number y, DType dtype) const {
    return dtype == float64 ? in_long_double(x, y)
                            : in_double(static_cast<double>(x), static_cast<double>(y));
  }
};

// Only a macro can name an enumerator and an overload set at once.
#define FRIT_MATH_FUNCTION(name, ...)                                                           \
  MathFunction {                                                                                \
    ScalarOp::name, [](double x, [[maybe_unused]] double y) { return std::name(__VA_ARGS__); }, \
        [](Number x, [[maybe_unused]] Number y) { return std::name(__VA_ARGS__); }              \
  }
inline constexpr std::array math_functions = {
    FRIT_MATH_FUNCTION(exp, x),    FRIT_MATH_FUNCTION(expm1, x),    FRIT_MATH_FUNCTION(log, x),
    FRIT_MATH_FUNCTION(log1p, x),  FRIT_MATH_FUNCTION(log2, x),     FRIT_MATH_FUNCTION(log10, x),
    FRIT_MATH_FUNCTION(pow, x, y), FRIT_MATH_FUNCTION(hypot, x, y), FRIT_MATH_FUNCTION(sin, x),
    FRIT_MATH_FUNCTION(cos, x),    FRIT_MATH_FUNCTION(tan, x),      FRIT_MATH_FUNCTION(asin, x),
    FRIT_MATH_FUNCTION(acos, x),   FRIT_MATH_FUNCTION(atan, x),     FRIT_MATH_FUNCTION(atan2, x, y),
    FRIT_MATH_FUNCTION(sinh, x),   FRIT_MATH_FUNCTION(cosh, x),     FRIT_MATH_FUNCTION(tanh, x),
    FRIT_MATH_FUNCTION(asinh, x),  FRIT_MATH_FUNCTION(acosh, x),    FRIT_MATH_FUNCTION(atanh, x),
    FRIT_MATH_FUNCTION(erf, x)};
#undef FRIT_MATH_FUNCTION

/// Random operands, of which for some functions half lie where the function is hardest.
inline Operands random_math_operands(const MathFunction& function, DType dtype, std::size_t count,
                                     std::mt19937_64& random) {
  Operands operands = random_operands(dtype, function.arity(), count, random);
  const bool is_periodic =
      function.op == ScalarOp::sin || function.op == ScalarOp::cos || function.op == ScalarOp::tan;
  for (std::size_t i = 0; i < count; i += 2) {
    const Number x = value_of(operands[0][i], dtype);
    if (is_periodic) {
      operands[0][i] = code_of(std::rint(x) * std::numbers::pi_v<Number> / 2, dtype);
    } else if (function.op == ScalarOp::pow) {
      // A result anywhere from the subnormals to overflow.
      const Number exponent = random_unit(random) * (dtype.facts().digits - dtype.facts().min_exponent);
      const Number y = exponent / std::log2(std::abs(x));
      operands[1][i] = code_of(x < 0 ? std::rint(y) : y, dtype);
    } else if (function.arity() == 2) {
      operands[1][i] = code_of(x * 4 * random_unit(random), dtype);
    }
  }
  return operands;
}

struct WorstError {
  double ulp = 0;
  Number x = 0;
  Number y = 0;

  void measure(const MathFunction& function, DType dtype, const Operands& operands, const Codes& results) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Number first = value_of(operands.front()[i], dtype);
      const Number last = value_of(operands.back()[i], dtype);
      const double error = ulp_error(value_of(results[i], dtype), function.exact(first, last, dtype), dtype);
      if (error > ulp) *this = {error, first, last};
    }
  }
};

}  // namespace frit::testing
