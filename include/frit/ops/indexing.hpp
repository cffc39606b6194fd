#pragma once

#include <optional>

#include "frit/tensor.hpp"

/// Reading and writing by position. Negative indices count from the end. An index out of range is an error:
/// at the call if the host holds it, else when a value that depends on it is read.
namespace frit {

/// `x[..., range, ...]` along one axis.
Tensor slice(const Tensor& x, int axis, const Slice& range);

/// `base` with `patch` written along `axis` from `offset` on, which is an integer or a 0-d tensor and is not
/// negative. The two have one shape but along `axis`. A new offset compiles nothing, and if nothing else
/// holds `base` it is updated in place.
Tensor update_slice(const Tensor& base, const Tensor& patch, int axis, const Operand& offset);

/// The positions `indices` along `axis`, which the axes of `indices` replace. By default `x` is flattened.
Tensor take(const Tensor& x, const Tensor& indices, std::optional<int> axis = {});

/// `result[i, j, k] = x[i, indices[i, j, k], k]` for `axis` 1. The other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis = -1);

/// The same by PyTorch's rule: the result has the shape of `indices`, whose other axes may be shorter than
/// `x`'s.
Tensor gather(const Tensor& x, const Tensor& indices, int axis = -1);

/// `x` with `x[i, indices[i, j, k], k] = updates[i, j, k]` for `axis` 1. `indices` and `updates` broadcast
/// together, and to the other axes of `x`. Of repeated indices the last wins.
Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = -1);
/// The same, but each update is combined with what is there.
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = -1);
Tensor scatter_multiply(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = -1);
Tensor scatter_max(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = -1);
Tensor scatter_min(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = -1);

/// `x` with `updates` added to the elements that `take(x, indices, axis)` reads.
Tensor index_add(const Tensor& x, const Tensor& indices, const Operand& updates, int axis = 0);

}  // namespace frit
