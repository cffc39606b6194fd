#pragma once

#include <complex>
#include <cstdint>
#include <string>

#include "frit/element.hpp"

namespace frit {

/// A number on the host. It has a kind and no dtype: beside a tensor it takes the tensor's type if it can.
class Scalar {
 public:
  constexpr Scalar() noexcept = default;
  template <std::integral T>
  constexpr Scalar(T value) noexcept : integer_(static_cast<std::uint64_t>(+value)) {
    if (std::same_as<T, bool>) kind_ = DTypeKind::boolean;
    if (std::is_unsigned_v<T> && integer_ >> 63 != 0) kind_ = DTypeKind::unsigned_integer;
  }
  template <std::floating_point T>
  constexpr Scalar(T value) noexcept : kind_(DTypeKind::floating), number_(static_cast<double>(value)) {}
  template <std::floating_point T>
  constexpr Scalar(std::complex<T> value) noexcept : kind_(DTypeKind::complex), number_(value) {}

  /// The element of `dtype` that is stored at `address`, which need not be aligned.
  static Scalar load(const void* address, DType dtype) noexcept;
  /// Stores it at `address` as an element of `dtype`, converted as `astype` would.
  void store(void* address, DType dtype) const noexcept;

  /// An integer is `signed_integer` unless it is too large for i64.
  constexpr DTypeKind kind() const noexcept { return kind_; }
  constexpr bool is_int() const noexcept {
    return kind_ == DTypeKind::signed_integer || kind_ == DTypeKind::unsigned_integer;
  }
  /// False for an integer that is outside the range of an integer `dtype`.
  bool fits(DType dtype) const noexcept;

  /// Its value as a `T`, converted as `astype` would.
  template <Element T>
  T to() const noexcept {
    T value{};
    store(&value, dtype_of<T>);
    return value;
  }

 private:
  DTypeKind kind_ = DTypeKind::signed_integer;
  std::uint64_t integer_ = 0;
  std::complex<double> number_;
};

/// The shortest text that reads back as `value`.
std::string to_string(const Scalar& value);

}  // namespace frit
