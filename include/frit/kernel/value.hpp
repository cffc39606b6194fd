#pragma once

#include <array>
#include <concepts>
#include <utility>

#include "frit/detail/kernel_recorder.hpp"
#include "frit/element.hpp"

namespace frit::kernels {

/// An integer or real float element.
template <class T>
concept NumberElement = IntElement<T> || FloatElement<T>;

/// An element that has bitwise operations.
template <class T>
concept BitsElement = IntElement<T> || std::same_as<T, bool>;

/// An element that a kernel can hold: any but a complex one.
template <class T>
concept KernelElement = NumberElement<T> || std::same_as<T, bool>;

/// A host number that may stand for a `T`. A float never stands for an integer.
template <class Number, class T>
concept ConstantOf =
    (std::same_as<T, bool> && std::same_as<Number, bool>) || (NumberElement<T> && IntElement<Number>) ||
    (FloatElement<T> && std::floating_point<Number>);

/// The type in which to add up floats of type `T`.
template <FloatElement T>
using Accumulator = std::conditional_t<std::same_as<T, double>, double, float>;

/// A number, or a vector of `Lanes` numbers, that a thread computes when the kernel runs. Its operators give
/// what those of tensors give, but never promote: operands have one element type, or are host numbers.
template <KernelElement T, int Lanes = 1>
class Value {
  static_assert(Lanes >= 1 && Lanes <= 64, "a vector has from 1 to 64 lanes");
  using Mask = Value<bool, Lanes>;

 public:
  using Element = T;
  static constexpr int lanes = Lanes;

  /// Zero.
  Value() : handle_(recorder::splat(recorder::constant(dtype_of<T>, 0), Lanes)) {}
  /// A constant, which is compiled into the kernel.
  template <ConstantOf<T> Number>
  Value(Number number) : handle_(recorder::splat(recorder::constant(dtype_of<T>, number), Lanes)) {}
  /// One number in every lane.
  template <int One>
    requires(One == 1 && Lanes > 1)
  Value(const Value<T, One>& number) : handle_(recorder::splat(recorder::handle_of(number), Lanes)) {}
  /// A vector from its lanes.
  explicit Value(const std::array<Value<T>, Lanes>& numbers)
    requires(Lanes > 1)
  {
    std::array<recorder::Handle, Lanes> handles;
    for (int lane = 0; lane < Lanes; ++lane) handles[lane] = recorder::handle_of(numbers[lane]);
    handle_ = recorder::make_vector(handles);
  }
  /// A copy of a `Variable` is what the variable holds at that point.
  Value(const Value& other) : handle_(recorder::read(other.handle_)) {}
  /// Rebinds this name while the kernel is recorded. What changes while it runs is a `Variable`.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  Value& operator=(const Value& other) & {
    handle_ = recorder::read(other.handle_);
    return *this;
  }

  /// One lane.
  Value<T> operator[](int lane) const { return Value<T>(recorder::extract(handle_, lane)); }

  /// For frit's own use.
  explicit Value(recorder::Handle handle) : handle_(handle) {}

  // clang-format off
  /// Arithmetic. Integers wrap, and their `/` and `%` floor and give 0 for a divisor of 0.
  friend Value operator+(const Value& a, const Value& b) requires NumberElement<T> { return a.with("add", b); }
  friend Value operator-(const Value& a, const Value& b) requires NumberElement<T> { return a.with("subtract", b); }
  friend Value operator*(const Value& a, const Value& b) requires NumberElement<T> { return a.with("multiply", b); }
  friend Value operator%(const Value& a, const Value& b) requires NumberElement<T> { return a.with("remainder", b); }
  friend Value operator/(const Value& a, const Value& b) requires NumberElement<T> {
    return a.with(IntElement<T> ? "floor_divide" : "divide", b);
  }
  Value operator-() const requires NumberElement<T> { return with("negative"); }

  /// Bits.
  friend Value operator&(const Value& a, const Value& b) requires BitsElement<T> { return a.with("bitwise_and", b); }
  friend Value operator|(const Value& a, const Value& b) requires BitsElement<T> { return a.with("bitwise_or", b); }
  friend Value operator^(const Value& a, const Value& b) requires BitsElement<T> { return a.with("bitwise_xor", b); }
  friend Value operator<<(const Value& a, const Value& b) requires IntElement<T> { return a.with("shift_left", b); }
  friend Value operator>>(const Value& a, const Value& b) requires IntElement<T> { return a.with("shift_right", b); }
  Value operator~() const requires BitsElement<T> { return with("bitwise_invert"); }

  /// Logic. Both sides are always computed, so `i < n && x(i) > 0` does not guard `x(i)`: `when` does.
  friend Value operator&&(const Value& a, const Value& b) requires std::same_as<T, bool> { return a & b; }
  friend Value operator||(const Value& a, const Value& b) requires std::same_as<T, bool> { return a | b; }
  Value operator!() const requires std::same_as<T, bool> { return ~*this; }
  // clang-format on

  /// Comparisons, lane by lane.
  friend Mask operator==(const Value& a, const Value& b) { return a.template with<bool>("equal", b); }
  friend Mask operator!=(const Value& a, const Value& b) { return a.template with<bool>("not_equal", b); }
  friend Mask operator<(const Value& a, const Value& b) { return a.template with<bool>("less", b); }
  friend Mask operator<=(const Value& a, const Value& b) { return a.template with<bool>("less_equal", b); }
  friend Mask operator>(const Value& a, const Value& b) { return b < a; }
  friend Mask operator>=(const Value& a, const Value& b) { return b <= a; }

  /// Its type is what `Common` names. For frit's own use.
  friend Value common_value(const Value& a, const Value& /*b*/) { return a; }

 private:
  template <class Holder>
  friend recorder::Handle recorder::handle_of(const Holder& holder);

  template <class Result = T, class... Others>
  Value<Result, Lanes> with(std::string_view operation, const Others&... others) const {
    return Value<Result, Lanes>(recorder::apply(operation, dtype_of<Result>, {handle_, others.handle_...}));
  }

  recorder::Handle handle_;
};

/// The usual scalars. Sizes, indices and loop counters are `Int`.
using Int = Value<std::int64_t>;
using Float = Value<float>;
using Bool = Value<bool>;

/// The `Value` that two operands both convert to. One of them may be a host number.
template <class A, class B>
using Common = decltype(common_value(std::declval<const A&>(), std::declval<const B&>()));

/// A value that one thread changes while the kernel runs: in a `loop`, say, or under `when`.
template <KernelElement T, int Lanes = 1>
class Variable : public Value<T, Lanes> {
  using Base = Value<T, Lanes>;

 public:
  /// It starts as zero, or as `initial`. A copy is another variable.
  Variable() : Variable(Base()) {}
  template <std::convertible_to<Base> Initial>
  Variable(const Initial& initial) : Base(recorder::variable(recorder::handle_of(Base(initial)))) {}
  Variable(const Variable& other) : Variable(static_cast<const Base&>(other)) {}

  /// Changes it from here on.
  template <std::convertible_to<Base> New>
  Variable& operator=(const New& value) {
    recorder::write(recorder::handle_of(*this), recorder::handle_of(Base(value)));
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  Variable& operator=(const Variable& other) { return *this = static_cast<const Base&>(other); }
};

/// A `Value`, a `Variable` or an element of an array.
template <class A>
concept AnyValue = requires(const A& a) { common_value(a, a); };

/// `a += b` is `a = a + b`, and so on, for a variable or an element.
template <AnyValue A, class B>
void operator+=(A&& a, const B& b) {
  std::forward<A>(a) = a + b;
}
template <AnyValue A, class B>
void operator-=(A&& a, const B& b) {
  std::forward<A>(a) = a - b;
}
template <AnyValue A, class B>
void operator*=(A&& a, const B& b) {
  std::forward<A>(a) = a * b;
}
template <AnyValue A, class B>
void operator/=(A&& a, const B& b) {
  std::forward<A>(a) = a / b;
}

/// `x` as another element type, converted as `astype` would.
template <KernelElement To, class From, int Lanes>
Value<To, Lanes> cast(const Value<From, Lanes>& x) {
  return Value<To, Lanes>(recorder::apply("cast", dtype_of<To>, {recorder::handle_of(x)}));
}

/// The bits of `x` as another element type of the same size.
template <NumberElement To, NumberElement From, int Lanes>
  requires(sizeof(To) == sizeof(From))
Value<To, Lanes> bitcast(const Value<From, Lanes>& x) {
  return Value<To, Lanes>(recorder::apply("bitcast", dtype_of<To>, {recorder::handle_of(x)}));
}

}  // namespace frit::kernels
