#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "frit/element.hpp"
#include "frit/shape.hpp"

namespace frit {

namespace graph {
class Buffer;
}

namespace detail {
/// Throws unless `actual` is `expected`.
void expect_dtype(DType expected, DType actual);
}  // namespace detail

/// Elements in host memory, in row-major order. It moves into a `Tensor` without a copy.
class HostBuffer {
 public:
  /// Room for a tensor. The elements are not initialised.
  HostBuffer(DType dtype, Shape shape);
  HostBuffer(HostBuffer&&) noexcept = default;
  HostBuffer& operator=(HostBuffer&&) noexcept = default;

  /// The type of its elements, and the size of each axis.
  DType dtype() const noexcept { return dtype_; }
  const Shape& shape() const noexcept { return shape_; }

  /// The memory, which is empty once the buffer has been moved from.
  std::span<std::byte> bytes() noexcept { return memory(); }
  std::span<const std::byte> bytes() const noexcept { return memory(); }

  /// The elements. Throws unless their dtype is that of `T`.
  template <Element T>
  std::span<T> as() {
    return elements<T>();
  }
  template <Element T>
  std::span<const T> as() const {
    return elements<T>();
  }

 private:
  friend class Tensor;

  std::span<std::byte> memory() const noexcept;
  template <class T>
  std::span<T> elements() const {
    detail::expect_dtype(dtype_of<T>, dtype_);
    const std::span<std::byte> all = memory();
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

  DType dtype_;
  Shape shape_;
  std::shared_ptr<graph::Buffer> buffer_;
};

/// Elements in host memory that something else owns.
struct HostView {
  const void* data = nullptr;  ///< The element whose indices are all 0. It need not be aligned.
  DType dtype;
  Shape shape;
  Strides strides;                    ///< In elements, of any sign. Empty stands for row-major.
  std::shared_ptr<const void> owner;  ///< Keeps `data` alive.
};

}  // namespace frit
