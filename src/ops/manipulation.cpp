#include <algorithm>

#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

bool contains(const Shape& axes, std::int64_t axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

Shape identity_order(int rank) { return check_axes({}, Axes(), rank); }

/// `x` with `times` copies along `axis`: of each element in turn, or else of the whole axis.
Tensor stretch(Name name, const Tensor& x, int axis, std::int64_t times, bool each_element) {
  if (times < 0) fail(ErrorKind::value, name, ": the count ", times, " is negative");
  if (times == 1) return x;
  const Shape result = with_size(x.shape(), axis, multiply_sizes(name, x.shape(axis), times));
  check_shape(name, result);
  // Straight to the graph, where a step may have one axis more than a tensor.
  const int added = each_element ? axis + 1 : axis;
  Shape shape = x.shape();
  shape.insert(shape.begin() + added, 1);
  return record(graph::reshape(
      graph::broadcast(graph::reshape(node_of(x), shape), with_size(shape, added, times)), result));
}

Tensor repeat_by_counts(const Tensor& x, const Tensor& repeats, int axis) {
  check_same_device("repeat", x, repeats);
  check_dtype("repeat", repeats.dtype().is_int(), "integer counts", repeats.dtype());
  const Tensor counts = broadcast_to("repeat", astype(repeats, int64), {x.shape(axis)});
  if (counts.size() == 0) return x;
  const auto least = min(counts).item<std::int64_t>();
  if (least < 0) fail(ErrorKind::value, "repeat: the count ", least, " is negative");
  multiply_sizes("repeat", counts.size(), max(counts).item<std::int64_t>());
  const Tensor ends = contiguous(cumulative_sum(counts));
  return take_unchecked(x, searchsorted(ends, iota(x.device(), ends[-1].item<std::int64_t>()), "right"),
                        axis);
}

/// For each position along a padded axis, the position in the axis of `size` that it shows.
Tensor pad_sources(const Tensor& position, std::int64_t size, PadMode mode) {
  if (mode == PadMode::edge || size == 1) return clip(position, 0_lit, size - 1);
  if (mode == PadMode::wrap) return position % size;
  return size - 1 - abs(position % (2 * size - 2) - (size - 1));
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  Shape sizes = shape;
  std::int64_t* unknown = std::find(sizes.begin(), sizes.end(), -1);
  if (unknown != sizes.end()) *unknown = 1;
  if (contains(sizes, -1)) fail(ErrorKind::value, "reshape: only one size in ", shape, " may be -1");
  check_shape("reshape", sizes);
  const std::int64_t known = element_count(sizes);
  if (unknown != sizes.end() && known != 0) *unknown = x.size() / known;
  if (element_count(sizes) != x.size() || (unknown != sizes.end() && known == 0)) {
    fail(ErrorKind::value, "reshape: cannot lay out the ", x.size(), " elements of ", x.shape(), " as ",
         shape);
  }
  return record(graph::reshape(node_of(x), std::move(sizes)));
}

Tensor permute_dims(const Tensor& x, const Axes& axes) {
  const Shape order = check_axes("permute_dims", axes, x.ndim());
  if (order.size() != x.shape().size()) {
    fail(ErrorKind::value, "permute_dims: ", order, " does not name every axis of ", x.shape());
  }
  return permute(x, order);
}

Tensor swapaxes(const Tensor& x, int first, int second) {
  Shape order = identity_order(x.ndim());
  std::swap(order[check_axis("swapaxes", first, x.ndim())], order[check_axis("swapaxes", second, x.ndim())]);
  return permute(x, order);
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.ndim() < 2) fail(ErrorKind::value, "matrix_transpose: expected at least two axes, got ", x.shape());
  return swapaxes(x, -1, -2);
}

Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination) {
  const Shape from = check_axes("moveaxis", source, x.ndim());
  const Shape to = check_axes("moveaxis", destination, x.ndim());
  if (from.size() != to.size())
    fail(ErrorKind::value, "moveaxis: the axes ", from, " and ", to, " differ in number");
  Shape order = Shape::filled(x.ndim(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!contains(from, axis)) *std::find(order.begin(), order.end(), -1) = axis;
  }
  return permute(x, order);
}

Tensor expand_dims(const Tensor& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + check_axis("expand_dims", axis, x.ndim() + 1), 1);
  check_shape("expand_dims", shape);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axis) {
  const Shape axes = check_axes("squeeze", axis, x.ndim());
  Shape shape;
  for (int i = 0; i < x.ndim(); ++i) {
    if (contains(axes, i) && x.shape(i) == 1) continue;
    if (contains(axes, i) && !axis.all())
      fail(ErrorKind::value, "squeeze: axis ", i, " of ", x.shape(), " does not have size 1");
    shape.push_back(x.shape(i));
  }
  return reshape(x, shape);
}

Tensor flip(const Tensor& x, const Axes& axis) {
  Tensor result = x;
  for (const std::int64_t i : check_axes("flip", axis, x.ndim())) {
    result = narrow(result, static_cast<int>(i), x.shape()[i] - 1, x.shape()[i], -1);
  }
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  return ops::broadcast_shapes("broadcast_shapes", a, b);
}
Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return ops::broadcast_to("broadcast_to", x, shape);
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  Shape shape;
  for (const Tensor& x : tensors) shape = ops::broadcast_shapes("broadcast_arrays", shape, x.shape());
  std::vector<Tensor> result = tensors;
  for (Tensor& x : result) x = broadcast_to(x, shape);
  return result;
}

Tensor concat(const std::vector<Tensor>& tensors, std::optional<int> axis) {
  if (axis && !tensors.empty() && tensors[0].dtype().is_quantized()) return concat_quantized(tensors, *axis);
  const DType dtype = common_type("concat", tensors);
  const Tensor first = axis ? tensors[0] : flatten(tensors[0]);
  const int along = check_axis("concat", axis.value_or(0), first.ndim());
  Shape shape = with_size(first.shape(), along, 0);
  std::vector<graph::Value> parts;
  for (const Tensor& given : tensors) {
    const Tensor part = axis ? given : flatten(given);
    if (part.ndim() != first.ndim() || with_size(part.shape(), along, shape[along]) != shape) {
      fail(ErrorKind::value, "concat: cannot join ", first.shape(), " and ", part.shape(), " along axis ",
           along, ": the other axes must match");
    }
    shape[along] += part.shape(along);
    check_shape("concat", shape);
    if (part.size() != 0) parts.push_back(node_of(astype(part, dtype)));
  }
  if (parts.empty()) return zeros(shape, dtype, first.device());
  return record(parts.size() == 1 ? parts[0] : graph::concat(parts, along));
}

Tensor stack(const std::vector<Tensor>& tensors, int axis) {
  if (tensors.empty() || !tensors[0].dtype().is_quantized()) common_type("stack", tensors);
  check_axis("stack", axis, tensors[0].ndim() + 1);
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) {
    if (part.shape() != tensors[0].shape()) {
      fail(ErrorKind::value, "stack: the shapes ", tensors[0].shape(), " and ", part.shape(), " differ");
    }
    part = expand_dims(part, axis);
  }
  return concat(parts, axis);
}

std::vector<Tensor> unstack(const Tensor& x, int axis) {
  const int along = check_axis("unstack", axis, x.ndim());
  std::vector<Tensor> result(x.shape(along));
  for (std::int64_t i = 0; i < x.shape(along); ++i) result[i] = squeeze(narrow(x, along, i, 1), along);
  return result;
}

std::vector<Tensor> split(const Tensor& x, std::int64_t parts, int axis) {
  const int along = check_axis("split", axis, x.ndim());
  if (parts < 1 || x.shape(along) % parts != 0) {
    fail(ErrorKind::value, "split: cannot cut axis ", along, " of ", x.shape(), " into ", parts,
         " equal parts");
  }
  const std::int64_t size = x.shape(along) / parts;
  std::vector<Tensor> result(parts);
  for (std::int64_t i = 0; i < parts; ++i) result[i] = narrow(x, along, i * size, size);
  return result;
}

Tensor roll(const Tensor& x, const Shape& shift, const Axes& axis) {
  if (axis.all()) return reshape(roll(flatten(x), shift, 0), x.shape());
  const std::span<const int> axes = axis.list();
  if (shift.size() != 1 && shift.size() != axes.size()) {
    fail(ErrorKind::value, "roll: the shifts ", shift, " do not match ", axes.size(), " axes");
  }
  Tensor result = x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int along = check_axis("roll", axes[i], x.ndim());
    const std::int64_t size = x.shape(along);
    if (size == 0) continue;
    const std::int64_t moved = (shift[shift.size() == 1 ? 0 : i] % size + size) % size;
    result =
        concat({narrow(result, along, size - moved, moved), narrow(result, along, 0, size - moved)}, along);
  }
  return result;
}

Tensor roll(const Tensor& x, std::int64_t shift, const Axes& axis) { return roll(x, Shape{shift}, axis); }

Tensor repeat(const Tensor& x, const Operand& repeats, std::optional<int> axis) {
  if (!axis) return repeat(flatten(x), repeats, 0);
  const int along = check_axis("repeat", *axis, x.ndim());
  if (repeats.is_tensor()) return repeat_by_counts(x, repeats.tensor(), along);
  if (!repeats.scalar().is_int())
    fail(ErrorKind::type, "repeat: the count ", repeats.scalar(), " is not an integer");
  return stretch("repeat", x, along, repeats.scalar().to<std::int64_t>(), true);
}

Tensor tile(const Tensor& x, const Shape& repetitions) {
  Shape shape = x.shape();
  while (shape.size() < repetitions.size()) shape.insert(shape.begin(), 1);
  check_shape("tile", shape);
  Tensor result = reshape(x, shape);
  int axis = static_cast<int>(shape.size() - repetitions.size());
  for (const std::int64_t times : repetitions) result = stretch("tile", result, axis++, times, false);
  return result;
}

Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths, PadMode mode,
           const Scalar& value) {
  if (widths.size() != 1 && widths.size() != x.shape().size()) {
    fail(ErrorKind::value, "pad: ", widths.size(), " pairs of widths do not match the shape ", x.shape());
  }
  Shape starts;
  Shape shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0)
      fail(ErrorKind::value, "pad: the widths ", Shape{before, after}, " must not be negative");
    check_shape("pad", {std::max(before, after)});
    starts.push_back(before);
    shape[axis] += before + after;
  }
  check_shape("pad", shape);
  if (shape == x.shape()) return x;
  if (mode == PadMode::constant) {
    Tensor border = broadcast_to(convert("pad", value, x.dtype(), x.device()), shape);
    if (x.size() == 0) return border;
    return record(graph::update(node_of(border), node_of(x), starts, Shape::filled(x.ndim(), 1)));
  }
  Tensor result = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (shape[axis] == x.shape(axis)) continue;
    if (x.shape(axis) == 0)
      fail(ErrorKind::value, "pad: axis ", axis, " of ", x.shape(), " has no elements to extend");
    result = take_unchecked(
        result, pad_sources(iota(x.device(), shape[axis]) - starts[axis], x.shape(axis), mode), axis);
  }
  return result;
}

}  // namespace frit
