#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "device/backend.hpp"
#include "device/host_memory.hpp"
#include "frit/scalar.hpp"

/// The reference device: each primitive as plain loops over row-major elements.
namespace frit::reference {

using graph::Operation;
using graph::ScalarOp;

/// Elements in row-major order. They need not be aligned.
struct Array {
  Array() = default;
  /// Room for new elements.
  Array(DType dtype, const Shape& shape)
      : dtype(dtype),
        shape(shape),
        buffer(device::allocate_host(element_count(shape) * dtype.size_in_bytes())) {}

  std::int64_t size() const noexcept { return element_count(shape); }
  std::byte* at(std::int64_t i) const noexcept {
    return static_cast<std::byte*>(buffer->address()) + (offset + i) * dtype.size_in_bytes();
  }

  Scalar get(std::int64_t i) const noexcept { return Scalar::load(at(i), dtype); }
  /// A real element as a double, which holds every float exactly.
  double number(std::int64_t i) const noexcept {
    return dtype == float32 ? raw<float>(i) : get(i).to<double>();
  }
  /// An integer or bool, extended to 64 bits by its own signedness.
  std::uint64_t word(std::int64_t i) const noexcept {
    return dtype.size_in_bytes() == 8 ? raw<std::uint64_t>(i) : get(i).to<std::uint64_t>();
  }
  std::int64_t index(std::int64_t i) const noexcept { return raw<std::int64_t>(i); }

  /// Stores `value`, which wraps or rounds to the dtype.
  void set(std::int64_t i, const Scalar& value) noexcept { value.store(at(i), dtype); }
  void copy(std::int64_t i, const Array& source, std::int64_t from) noexcept {
    // Fixed sizes let the commonest copies compile to one move.
    switch (const int bytes = dtype.size_in_bytes()) {
      case 4: std::memcpy(at(i), source.at(from), 4); break;
      case 8: std::memcpy(at(i), source.at(from), 8); break;
      default: std::memcpy(at(i), source.at(from), bytes);
    }
  }

  template <class T>
  T raw(std::int64_t i) const noexcept {
    T value;
    std::memcpy(&value, at(i), sizeof value);
    return value;
  }

  DType dtype;
  Shape shape;
  std::shared_ptr<graph::Buffer> buffer;
  std::int64_t offset = 0;
};

using Inputs = std::span<const Array>;

/// Calls `visit(i, place)` for the i-th element of `shape` in row-major order, which `layout` puts at
/// `place`.
template <class Visit>
void for_each_place(const Shape& shape, const graph::Layout& layout, Visit visit) {
  Shape index = Shape::filled(shape.size(), 0);
  std::int64_t place = layout.offset;
  for (std::int64_t i = 0, count = element_count(shape); i < count; ++i) {
    visit(i, place);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      place += layout.strides[axis];
      if (++index[axis] < shape[axis]) break;
      place -= layout.strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

/// A shape as the elements before an axis, along it, and after it.
struct Split {
  Split(const Shape& shape, std::int64_t axis) : size(shape[axis]) {
    for (std::int64_t other = 0; other < static_cast<std::int64_t>(shape.size()); ++other) {
      if (other != axis) (other < axis ? outer : inner) *= shape[other];
    }
  }

  std::int64_t place(std::int64_t i, std::int64_t j, std::int64_t k) const noexcept {
    return (i * size + j) * inner + k;
  }

  std::int64_t outer = 1, size, inner = 1;
};

}  // namespace frit::reference
