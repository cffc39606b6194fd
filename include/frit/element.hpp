#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "frit/dtype.hpp"

namespace frit {

namespace detail {
/// The bits of the value nearest to `value` in a float type narrower than f32, with ties to even.
std::uint16_t narrow_float(double value, DType dtype) noexcept;
/// The value that `bits` stand for in a float type narrower than f32.
float widen_float(std::uint16_t bits, DType dtype) noexcept;

/// A float narrower than `float`. It converts to `float` for arithmetic.
template <DType::Code Code, class Bits>
struct NarrowFloat {
  static constexpr DType dtype = Code;

  NarrowFloat() = default;
  /// Rounds once, to nearest even.
  NarrowFloat(double value) noexcept : bits(static_cast<Bits>(narrow_float(value, dtype))) {}
  operator float() const noexcept { return widen_float(bits, dtype); }

  Bits bits;
};
}  // namespace detail

/// IEEE 754 half precision.
using f16 = detail::NarrowFloat<DType::f16, std::uint16_t>;
/// The upper half of a `float`.
using bf16 = detail::NarrowFloat<DType::bf16, std::uint16_t>;
/// Four bits of exponent and three of fraction, with NaN and no infinity.
using f8e4m3 = detail::NarrowFloat<DType::f8e4m3, std::uint8_t>;
/// Five bits of exponent and two of fraction.
using f8e5m2 = detail::NarrowFloat<DType::f8e5m2, std::uint8_t>;

/// A `float` on which a device may compute with as little as f16's precision.
struct flex32 {
  static constexpr DType dtype = DType::flex32;

  flex32() = default;
  constexpr flex32(float value) noexcept : value(value) {}
  /// Its value.
  constexpr operator float() const noexcept { return value; }

  float value;
};

/// A host type that holds a real floating-point element.
template <class T>
concept FloatElement =
    std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, f16> || std::same_as<T, bf16> ||
    std::same_as<T, flex32> || std::same_as<T, f8e4m3> || std::same_as<T, f8e5m2>;

/// A host type that holds an integer element.
template <class T>
concept IntElement = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char> && sizeof(T) <= 8;

/// A host type that holds a complex element.
template <class T>
concept ComplexElement = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// A host type that has a dtype.
template <class T>
concept Element = std::same_as<T, bool> || IntElement<T> || FloatElement<T> || ComplexElement<T>;

/// A host type in which a device may store `bool`.
template <class T>
concept BoolStorage = std::same_as<T, std::uint8_t> || std::same_as<T, std::uint32_t>;

/// A host type whose matrices a device multiplies directly.
template <class T>
concept MatmulElement = IntElement<T> || FloatElement<T>;

/// The dtype of the host type `T`.
template <Element T>
inline constexpr DType dtype_of = []() -> DType {
  // NOLINTNEXTLINE(bugprone-branch-clone): it takes the discarded branches for copies.
  if constexpr (std::same_as<T, bool>) {
    return bool_;
  } else if constexpr (IntElement<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (IntElement<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else if constexpr (ComplexElement<T>) {
    return sizeof(T) == 8 ? complex64 : complex128;
  } else {
    return T::dtype;
  }
}();

/// How true is stored.
template <BoolStorage T>
inline constexpr T true_value = 1;
/// How false is stored.
template <BoolStorage T>
inline constexpr T false_value = 0;

/// The limits of a floating-point type.
struct FloatInfo {
  int bits;
  double eps;  ///< The distance from 1 to the next larger value.
  double max;
  double min;
  double smallest_normal;
  DType dtype;
};

/// The limits of a float type, or of each part of a complex type.
FloatInfo finfo(DType dtype);

/// The limits of an integer type.
struct IntInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

/// The limits of an integer type.
IntInfo iinfo(DType dtype);

/// Whether promotion may turn `from` into `to`.
bool can_cast(DType from, DType to);

/// Whether `dtype` is of a kind: `bool`, `signed integer`, `unsigned integer`, `integral`, `real floating`,
/// `complex floating` or `numeric`.
bool isdtype(DType dtype, std::string_view kind);

}  // namespace frit
