#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "frit/detail/small_vector.hpp"

namespace frit {

/// The size of each axis, outermost first. It is used like a `std::vector<std::int64_t>`.
using Shape = detail::SmallVector<std::int64_t, 4>;

/// The distance in elements between neighbours along each axis.
using Strides = Shape;

/// The most axes that a tensor may have.
inline constexpr int max_rank = 32;

/// The number of elements in `shape`.
inline std::int64_t element_count(const Shape& shape) noexcept {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

/// The strides of `shape` stored in row-major order.
inline Strides row_major_strides(const Shape& shape) {
  Strides strides = Strides::filled(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

namespace detail {
/// A shape as text, such as `[2, 3]`.
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
}  // namespace detail

/// `to_string(shape)` gives a shape as text, such as `[2, 3]`. So does `<<`.
using detail::to_string;

}  // namespace frit
