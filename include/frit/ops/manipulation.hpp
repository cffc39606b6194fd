#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"

/// Rearranging elements. Most of these are views, which move no data.
namespace frit {

/// The same elements in row-major order as `shape`, in which one size may be -1 for "the rest".
Tensor reshape(const Tensor& x, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of `x`.
Tensor permute_dims(const Tensor& x, const Axes& axes);
/// Two axes exchanged.
Tensor swapaxes(const Tensor& x, int first, int second);
/// The last two axes exchanged.
Tensor matrix_transpose(const Tensor& x);
/// The axes `source` moved to the places `destination`, with the others in their order.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);
/// A new axis of size 1 at place `axis` of the result.
Tensor expand_dims(const Tensor& x, int axis = 0);
/// `x` without the given axes, which have size 1; by default, without all such axes.
Tensor squeeze(const Tensor& x, const Axes& axis = {});
/// The order of elements reversed along `axis`.
Tensor flip(const Tensor& x, const Axes& axis = {});

/// The shape that `a` and `b` broadcast to.
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// `x` repeated along new leading axes and along axes of size 1.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Each tensor broadcast to their common shape.
std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);

/// `tensors` end to end along `axis`. With `std::nullopt` they are flattened first.
Tensor concat(const std::vector<Tensor>& tensors, std::optional<int> axis = 0);
/// `tensors`, which have one shape, along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, int axis = 0);
/// Each position along `axis`, without that axis.
std::vector<Tensor> unstack(const Tensor& x, int axis = 0);
/// `x` cut into `parts` equal pieces along `axis`.
std::vector<Tensor> split(const Tensor& x, std::int64_t parts, int axis = 0);

/// Elements moved along `axis` by one shift, or one for each axis, wrapping round. By default `x` rolls as if
/// flat.
Tensor roll(const Tensor& x, const Shape& shift, const Axes& axis = {});
Tensor roll(const Tensor& x, std::int64_t shift, const Axes& axis = {});
/// Each element `repeats` times along `axis`, or by default of the flattened `x`. `repeats` is an integer, or
/// a tensor with a count for each position, which is read.
Tensor repeat(const Tensor& x, const Operand& repeats, std::optional<int> axis = {});
/// The whole of `x` repeated along each axis.
Tensor tile(const Tensor& x, const Shape& repetitions);

/// How `pad` fills the border.
enum class PadMode {
  constant,  ///< With one value.
  edge,      ///< With the nearest element.
  reflect,   ///< With the mirror image about the outermost element.
  wrap,      ///< With elements from the other end.
};

/// `x` with a border. `widths` has the number of elements before and after each axis, or one pair for all
/// axes.
Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
           PadMode mode = PadMode::constant, const Scalar& value = 0);

/// `x` stored in row-major order. This evaluates it.
Tensor contiguous(const Tensor& x);

}  // namespace frit
