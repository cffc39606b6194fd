#include "frit/ops/elementwise.hpp"

#include "arrays.hpp"
#include "frit/detail/message.hpp"
#include "module.hpp"
#include "operators.hpp"

namespace frit::python {
namespace {

template <class Function>
struct Row {
  std::string_view name;
  Function* function;
  std::string_view doc;
};

constexpr Row<Tensor(const Tensor&)> unary_functions[] = {
    {"abs", abs, "The magnitude."},
    {"acos", acos, "The inverse cosine."},
    {"acosh", acosh, "The inverse hyperbolic cosine."},
    {"asin", asin, "The inverse sine."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"atan", atan, "The inverse tangent."},
    {"atanh", atanh, "The inverse hyperbolic tangent."},
    {"bitwise_invert", bitwise_invert, "`~x`."},
    {"ceil", ceil, "Rounds up."},
    {"conj", conj, "The complex conjugate."},
    {"cos", cos, "The cosine."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"erf", erf, "The error function."},
    {"exp", exp, "The exponential."},
    {"expm1", expm1, "`exp(x) - 1`, accurate near 0."},
    {"floor", floor, "Rounds down."},
    {"imag", imag, "The imaginary part."},
    {"isfinite", isfinite, "Whether it is neither infinite nor NaN."},
    {"isinf", isinf, "Whether it is infinite."},
    {"isnan", isnan, "Whether it is NaN."},
    {"log", log, "The natural logarithm."},
    {"log10", log10, "The logarithm to base 10."},
    {"log1p", log1p, "`log(1 + x)`, accurate near 0."},
    {"log2", log2, "The logarithm to base 2."},
    {"logical_not", logical_not, "Whether it is zero."},
    {"negative", negative, "`-x`."},
    {"positive", positive, "`+x`."},
    {"real", real, "The real part."},
    {"reciprocal", reciprocal, "`1 / x`."},
    {"round", round, "Rounds to the nearest whole number, with ties to even."},
    {"rsqrt", rsqrt, "`1 / sqrt(x)`."},
    {"sigmoid", sigmoid, "`1 / (1 + exp(-x))`."},
    {"sign", sign, "-1, 0, 1 or NaN; for a complex `x`, `x / abs(x)`."},
    {"signbit", signbit, "Whether the sign bit is set."},
    {"sin", sin, "The sine."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"sqrt", sqrt, "The square root."},
    {"square", square, "`x * x`."},
    {"tan", tan, "The tangent."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"trunc", trunc, "Rounds towards zero."},
};

Tensor apply_or_reject(Binary function, const Argument& a, const Argument& b) {
  Tensor result = apply_binary(function, a, b);
  return result.defined() ? std::move(result) : function(read(a, As<Operand>{}), read(b, As<Operand>{}));
}

template <Binary function>
Tensor binary(const Argument& a, const Argument& b) {
  return apply_or_reject(function, a, b);
}

constexpr Row<Tensor(const Argument&, const Argument&)> binary_functions[] = {
    {"add", binary<add>, "`x1 + x2`."},
    {"atan2", binary<atan2>, "The angle of the point (`x2`, `x1`)."},
    {"bitwise_and", binary<bitwise_and>, "`x1 & x2`."},
    {"bitwise_left_shift", binary<bitwise_left_shift>, "`x1 << x2`."},
    {"bitwise_or", binary<bitwise_or>, "`x1 | x2`."},
    {"bitwise_right_shift", binary<bitwise_right_shift>, "`x1 >> x2`."},
    {"bitwise_xor", binary<bitwise_xor>, "`x1 ^ x2`."},
    {"complex", binary<complex>, "A complex value from its real and imaginary parts."},
    {"copysign", binary<copysign>, "The magnitude of `x1` with the sign of `x2`."},
    {"divide", binary<divide>, "`x1 / x2`."},
    {"equal", binary<equal>, "`x1 == x2`."},
    {"floor_divide", binary<floor_divide>, "`x1 // x2`."},
    {"greater", binary<greater>, "`x1 > x2`."},
    {"greater_equal", binary<greater_equal>, "`x1 >= x2`."},
    {"hypot", binary<hypot>, "`sqrt(x1 * x1 + x2 * x2)` without overflow."},
    {"less", binary<less>, "`x1 < x2`."},
    {"less_equal", binary<less_equal>, "`x1 <= x2`."},
    {"logaddexp", binary<logaddexp>, "`log(exp(x1) + exp(x2))` without overflow."},
    {"logical_and", binary<logical_and>, "Whether both are not zero."},
    {"logical_or", binary<logical_or>, "Whether either is not zero."},
    {"logical_xor", binary<logical_xor>, "Whether exactly one is not zero."},
    {"maximum", binary<maximum>, "The larger, or NaN if either is."},
    {"minimum", binary<minimum>, "The smaller, or NaN if either is."},
    {"multiply", binary<multiply>, "`x1 * x2`."},
    {"nextafter", binary<nextafter>, "The float next to `x1` in the direction of `x2`."},
    {"not_equal", binary<not_equal>, "`x1 != x2`."},
    {"pow", binary<pow>, "`x1 ** x2`."},
    {"remainder", binary<remainder>, "`x1 % x2`, which has the sign of `x2`."},
    {"subtract", binary<subtract>, "`x1 - x2`."},
};

nb::object astype_of(const Argument& argument, DType dtype, bool copy, MaybeDevice device) {
  const Tensor& x = read(argument, As<Tensor>{});
  if (!copy && dtype == x.dtype() && device.value_or(x.device()) == x.device())
    return nb::borrow(argument.object);
  return to_python(device ? to_tensor(argument, dtype, device) : astype(x, dtype));
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  for (const auto& [name, function, doc] : unary_functions)
    define(module, detail::text(name, "(x, /)"), doc, function);
  for (const auto& [name, function, doc] : binary_functions) {
    define(module, detail::text(name, "(x1, x2, /)"), doc, function);
  }
  define(module, "astype(x, dtype, /, *, copy=True, device=None)", "`x` converted by value.", astype_of);
  define(module, "bitcast(x, dtype, /)", "The bits of `x` read as another dtype.", bitcast);
  define(module, "clip(x, /, min=None, max=None)", "`x` held between the bounds that are given.", clip);
  define(module, "fma(x1, x2, x3, /)", "`x1 * x2 + x3`, rounded once.", fma);
  define(module, "where(condition, x1, x2, /)", "`x1` where `condition` is true, else `x2`.", where);
}

}  // namespace frit::python
