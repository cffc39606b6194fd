#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"

/// Making tensors. Without a `dtype` they take the device's default, and without a `device` the default
/// device.
namespace frit {

namespace detail {
/// Throws unless `shape` has `count` elements.
void expect_element_count(const Shape& shape, std::size_t count);
/// Throws unless a row of a nested list has the `expected` length.
void expect_row_length(std::size_t expected, std::size_t actual);

template <class Range>
concept ElementRange = Element<typename Range::value_type> && requires(const Range& range) { range.size(); };
}  // namespace detail

/// A copy of a vector, span or array of elements, laid out as `shape`.
template <detail::ElementRange Range>
Tensor asarray(const Range& values, const Shape& shape, std::optional<Device> device = {}) {
  using T = typename Range::value_type;
  detail::expect_element_count(shape, values.size());
  HostBuffer buffer(dtype_of<T>, shape);
  std::copy(values.begin(), values.end(), buffer.as<T>().begin());
  return Tensor(std::move(buffer), device);
}

/// A copy of a vector, span or array of elements, with one axis.
template <detail::ElementRange Range>
Tensor asarray(const Range& values, std::optional<Device> device = {}) {
  return asarray(values, Shape{static_cast<std::int64_t>(values.size())}, device);
}

/// `asarray<float>({1, 2, 3, 4}, {2, 2})`.
template <Element T>
Tensor asarray(std::initializer_list<T> values, const Shape& shape, std::optional<Device> device = {}) {
  return asarray(std::span<const T>(values), shape, device);
}

/// `asarray<float>({1, 2, 3})`.
template <Element T>
Tensor asarray(std::initializer_list<T> values, std::optional<Device> device = {}) {
  return asarray(std::span<const T>(values), device);
}

/// `asarray<float>({{1, 2}, {3, 4}})`.
template <Element T>
Tensor asarray(std::initializer_list<std::initializer_list<T>> rows, std::optional<Device> device = {}) {
  const std::size_t width = rows.size() == 0 ? 0 : rows.begin()->size();
  HostBuffer buffer(dtype_of<T>, {static_cast<std::int64_t>(rows.size()), static_cast<std::int64_t>(width)});
  auto next = buffer.as<T>().begin();
  for (const std::initializer_list<T>& row : rows) {
    detail::expect_row_length(width, row.size());
    next = std::copy(row.begin(), row.end(), next);
  }
  return Tensor(std::move(buffer), device);
}

/// A host number as a 0-d tensor, or a tensor converted and moved as asked.
Tensor asarray(const Operand& value, std::optional<DType> dtype = {}, std::optional<Device> device = {});

/// A copy of foreign memory.
Tensor asarray(const HostView& view, std::optional<Device> device = {});

/// A tensor that reads foreign or mapped memory in place, and never writes it. The memory must not change
/// until frit has let go of `view.owner`. A device with memory of its own takes a copy.
Tensor borrow(const HostView& view, std::optional<Device> device = {});

/// `value` everywhere. The default dtype follows its kind.
Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {},
            std::optional<Device> device = {});
/// 0 everywhere.
Tensor zeros(const Shape& shape, std::optional<DType> dtype = {}, std::optional<Device> device = {});
/// 1 everywhere.
Tensor ones(const Shape& shape, std::optional<DType> dtype = {}, std::optional<Device> device = {});
/// The same as `zeros`, which costs nothing until it is stored.
Tensor empty(const Shape& shape, std::optional<DType> dtype = {}, std::optional<Device> device = {});

/// The same four with the shape of `x`, and by default its dtype and device.
Tensor full_like(const Tensor& x, const Scalar& value, std::optional<DType> dtype = {},
                 std::optional<Device> device = {});
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor empty_like(const Tensor& x, std::optional<DType> dtype = {}, std::optional<Device> device = {});

/// 0, 1, ... up to and without `stop`.
Tensor arange(const Scalar& stop, std::optional<DType> dtype = {}, std::optional<Device> device = {});
/// `start`, `start + step`, ... up to and without `stop`.
Tensor arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
              std::optional<DType> dtype = {}, std::optional<Device> device = {});

/// The options of `linspace`.
struct LinspaceOptions {
  bool endpoint = true;  ///< Whether `stop` is the last value.
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// `count` evenly spaced values from `start` to `stop`.
Tensor linspace(const Scalar& start, const Scalar& stop, std::int64_t count,
                const LinspaceOptions& options = {});

/// The options of `eye`.
struct EyeOptions {
  std::optional<std::int64_t> columns = {};  ///< By default, as many as rows.
  std::int64_t k = 0;                        ///< The diagonal; positive is above the main one.
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// A matrix with ones on a diagonal and zeros elsewhere.
Tensor eye(std::int64_t rows, const EyeOptions& options = {});

/// Coordinate grids from vectors. `indexing` is `xy`, which swaps the first two axes, or `ij`.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing = "xy");

/// Each matrix with zeros above diagonal `k`.
Tensor tril(const Tensor& x, std::int64_t k = 0);
/// Each matrix with zeros below diagonal `k`.
Tensor triu(const Tensor& x, std::int64_t k = 0);

/// A new last axis of size `classes` that is 1 at each index and 0 elsewhere.
Tensor one_hot(const Tensor& indices, std::int64_t classes, std::optional<DType> dtype = {});

}  // namespace frit
