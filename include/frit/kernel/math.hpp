#pragma once

#include <algorithm>
#include <functional>

#include "frit/kernel/value.hpp"

/// Functions of a kernel's values. Each gives the bits that the tensor operation of its name gives.
namespace frit::kernels {

namespace recorder {
template <class Result, class... Operands>
Result call(std::string_view operation, const Operands&... operands) {
  return Result(apply(operation, dtype_of<typename Result::Element>, {handle_of(Result(operands))...}));
}
}  // namespace recorder

/// `a` where `condition` holds, else `b`. Both are computed.
template <int Lanes, class A, class B>
auto where(const Value<bool, Lanes>& condition, const A& a, const B& b) {
  using T = typename Common<A, B>::Element;
  using Result = Value<T, std::max(Lanes, Common<A, B>::lanes)>;
  const Value<bool, Result::lanes>& mask = condition;
  return Result(recorder::apply(
      "where", dtype_of<T>,
      {recorder::handle_of(mask), recorder::handle_of(Result(a)), recorder::handle_of(Result(b))}));
}

/// The larger and the smaller. They spread NaN.
template <class A, class B>
Common<A, B> maximum(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("maximum", a, b);
}
template <class A, class B>
Common<A, B> minimum(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("minimum", a, b);
}

/// The magnitude.
template <NumberElement T, int Lanes>
Value<T, Lanes> abs(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("abs", x);
}

/// `a` to the power `b`.
template <class A, class B>
  requires NumberElement<typename Common<A, B>::Element>
Common<A, B> pow(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("pow", a, b);
}

/// a * b + c, rounded once.
template <class A, class B, class C, class Result = Common<Common<A, B>, C>>
  requires FloatElement<typename Result::Element>
Result fma(const A& a, const B& b, const C& c) {
  return recorder::call<Result>("fma", a, b, c);
}

/// Whole numbers. `round` takes ties to even.
template <FloatElement T, int Lanes>
Value<T, Lanes> floor(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("floor", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> ceil(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("ceil", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> round(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("round", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> trunc(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("trunc", x);
}

/// Roots, exponentials and logarithms, and the error function.
template <FloatElement T, int Lanes>
Value<T, Lanes> sqrt(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("sqrt", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> exp(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("exp", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> expm1(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("expm1", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> log(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("log", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> log1p(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("log1p", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> log2(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("log2", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> log10(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("log10", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> erf(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("erf", x);
}

/// Trigonometric and hyperbolic functions, and their inverses.
template <FloatElement T, int Lanes>
Value<T, Lanes> sin(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("sin", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> cos(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("cos", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> tan(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("tan", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> asin(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("asin", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> acos(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("acos", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> atan(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("atan", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> sinh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("sinh", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> cosh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("cosh", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> tanh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("tanh", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> asinh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("asinh", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> acosh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("acosh", x);
}
template <FloatElement T, int Lanes>
Value<T, Lanes> atanh(const Value<T, Lanes>& x) {
  return recorder::call<Value<T, Lanes>>("atanh", x);
}

/// Functions of two floats, as in C.
template <class A, class B>
  requires FloatElement<typename Common<A, B>::Element>
Common<A, B> atan2(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("atan2", a, b);
}
template <class A, class B>
  requires FloatElement<typename Common<A, B>::Element>
Common<A, B> hypot(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("hypot", a, b);
}
template <class A, class B>
  requires FloatElement<typename Common<A, B>::Element>
Common<A, B> copysign(const A& a, const B& b) {
  return recorder::call<Common<A, B>>("copysign", a, b);
}

/// The lanes of a vector combined in order by `combine`, which takes two numbers.
template <class T, int Lanes, class Combine>
Value<T> fold(const Value<T, Lanes>& x, const Combine& combine) {
  Value<T> result = x[0];
  for (int lane = 1; lane < Lanes; ++lane) result = combine(result, x[lane]);
  return result;
}

/// The sum of a vector's lanes.
template <NumberElement T, int Lanes>
Value<T> sum(const Value<T, Lanes>& x) {
  return fold(x, std::plus());
}

}  // namespace frit::kernels
