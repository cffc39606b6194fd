#include <array>
#include <limits>

#include "frit/nn/convolution.hpp"
#include "onnx/operators/windows.hpp"

namespace frit::onnx {
namespace {

Shape kernel_shape(const Node& node, const Tensor& x) {
  if (!node.has("kernel_shape")) Node::fail("it has no kernel_shape");
  return window_numbers(node, "kernel_shape", x.ndim() - 2, 1);
}

Windows pool_windows(const Node& node) {
  const Tensor x = channels_input(node);
  return Windows::over(node, x, kernel_shape(node, x));
}

/// Whether frit's average pool takes the padding as it is. With equal ends, its `ceil_mode` is ONNX's.
bool suit_average_pool(const Windows& windows) {
  for (int axis = 0; axis < windows.rank(); ++axis)
    if (windows.before[axis] > windows.sizes[axis] / 2) return false;
  return windows.before == windows.after;
}

/// The `ceil_mode` with which frit's max pool has these same windows, if there is one. It then needs no
/// padded copy, even where there is more padding at the end.
std::optional<bool> matching_ceil_mode(const Windows& windows) {
  bool rounds_up = true;
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const std::int64_t before = windows.before[axis], stride = windows.strides[axis];
    if (before > windows.sizes[axis] / 2) return std::nullopt;
    const std::int64_t room =
        windows.extents[axis] + before + std::min(before + stride - windows.span(axis), std::int64_t{0}) - 1;
    rounds_up = rounds_up && room >= 0 && room / stride + 1 == windows.positions[axis];
  }
  if (windows.are_symmetric()) return false;
  return rounds_up ? std::optional(true) : std::nullopt;
}

/// Where in the flattened `x` each window first has its element of `largest`.
Tensor largest_places(const Node& node, const Windows& windows, const Tensor& x, const Tensor& largest) {
  Strides steps = row_major_strides(windows.extents);
  if (node.integer("storage_order", 0) != 0) {
    steps[0] = 1;
    for (int axis = 1; axis < windows.rank(); ++axis)
      steps[axis] = steps[axis - 1] * windows.extents[axis - 1];
  }
  const std::int64_t batch = x.shape(0), channels = x.shape(1);
  const Tensor places = windows.places(steps, node.device()), taps = windows.taps(x);
  const Tensor is_largest =
      (taps == reshape(largest, {batch, channels, 1, places.shape(1)})) | (taps != taps);
  const Tensor first = argmax(astype(is_largest & (places >= Literal{0}), int32), 2, keepdims);
  const Tensor images = reshape(arange(batch * channels, int64, node.device()), {batch, channels, 1, 1});
  const Tensor within = take_along_axis(broadcast_to(places, taps.shape()), first, 2);
  return reshape(images * element_count(windows.extents) + within, largest.shape());
}

Tensors max_pool(const Node& node) {
  constexpr std::array by_rank{&nn::max_pool1d, &nn::max_pool2d, &nn::max_pool3d};
  const Tensor x = node.input(0);
  const Windows windows = pool_windows(node);
  const Scalar lowest =
      x.dtype().is_float() ? Scalar(-std::numeric_limits<double>::infinity()) : Scalar(iinfo(x.dtype()).min);
  const std::optional<bool> ceil_mode = matching_ceil_mode(windows);
  const bool is_direct = ceil_mode.has_value();
  const Tensor largest = by_rank[windows.rank() - 1](
      is_direct ? x : windows.padded(x, lowest), windows.sizes,
      {windows.strides, is_direct ? windows.before : Shape{0}, windows.dilations, ceil_mode.value_or(false)});
  if (node.output_count() < 2) return {largest};
  return {largest, largest_places(node, windows, x, largest)};
}

Tensor window_sums(const Windows& windows, const Tensor& x) {
  const Tensor images = reshape(x, joined_sizes({x.shape(0) * x.shape(1), 1}, windows.extents));
  const Tensor filter = ones(joined_sizes({1, 1}, windows.sizes), x.dtype(), x.device());
  return reshape(windows.convolve(images, filter, {}, 1),
                 joined_sizes({x.shape(0), x.shape(1)}, windows.positions));
}

Tensor average_pool(const Node& node) {
  constexpr std::array by_rank{&nn::avg_pool1d, &nn::avg_pool2d, &nn::avg_pool3d};
  const Tensor x = node.input(0);
  const Windows windows = pool_windows(node);
  const bool counts_padding = node.integer("count_include_pad", 0) != 0;
  const bool is_dilated = windows.dilations != Shape::filled(windows.rank(), 1);
  if (suit_average_pool(windows) && !is_dilated) {
    return by_rank[windows.rank() - 1](x, windows.sizes,
                                       {windows.strides, windows.before, windows.rounds_up, counts_padding});
  }
  Windows counted = windows;
  for (int axis = 0; counts_padding && axis < windows.rank(); ++axis) {
    // ONNX's test of this counts the taps beyond the padding, and ONNX Runtime does not. Without dilation,
    // models come from PyTorch, which does not either.
    if (is_dilated && windows.overhang(axis) > windows.after[axis])
      Node::fail("count_include_pad is not supported for dilated windows that reach beyond the padding");
    counted.extents[axis] += windows.before[axis] + windows.after[axis];
    counted.before[axis] = counted.after[axis] = 0;
  }
  const Tensor sums = window_sums(windows, in_working_type(x));
  const Tensor counts =
      sum(counted.places(Strides::filled(windows.rank(), 0), node.device()) >= Literal{0}, 0);
  return astype(sums / astype(reshape(counts, windows.positions), sums.dtype()), x.dtype());
}

/// The p-norm of the first input, given what sums its powers.
Tensor power_pool(const Node& node, const std::function<Tensor(const Tensor&)>& total) {
  const Tensor x = channels_input(node);
  const auto p = static_cast<double>(positive_attribute(node, "p", 2));
  return astype(pow(total(pow(abs(in_working_type(x)), Literal{p})), Literal{1 / p}), x.dtype());
}

Tensor lp_pool(const Node& node) {
  // Not as a convolution, whose shortcuts may leave a small sum below zero.
  const Windows windows = pool_windows(node);
  return power_pool(node, [&](const Tensor& x) {
    return reshape(sum(windows.taps(x), 2), joined_sizes({x.shape(0), x.shape(1)}, windows.positions));
  });
}

Tensor global_lp_pool(const Node& node) {
  return power_pool(node, [](const Tensor& x) { return sum(x, axes_from(2, x.ndim()), keepdims); });
}

Tensor global_pool(const Node& node, Tensor (*reduce)(const Tensor&, const Axes&, bool)) {
  const Tensor x = channels_input(node);
  const Tensor images = reshape(x, {x.shape(0), x.shape(1), element_count(spatial_sizes(x))});
  return reshape(reduce(images, 2, false),
                 joined_sizes({x.shape(0), x.shape(1)}, Shape::filled(x.ndim() - 2, 1)));
}

/// Whether each of `indices`, as a place in a flattened tensor of `shape`, lies in the window that it came
/// from.
Tensor lie_in_windows(const Tensor& indices, const Windows& windows, const Shape& shape) {
  const Strides steps = row_major_strides(shape);
  Tensor is_inside = ones({}, bool_, indices.device());
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Tensor starts =
        arange(windows.extents[axis], indices.dtype(), indices.device()) * windows.strides[axis];
    const Tensor tap = remainder(floor_divide(indices, steps[axis + 2]), shape[axis + 2]) +
                       windows.before[axis] - laid_along(starts, axis + 2, indices.ndim());
    is_inside = is_inside & (tap >= Literal{0}) & (tap < windows.sizes[axis]);
  }
  return all(is_inside);
}

/// `indices` as places in a tensor of `shape`. MaxPool gives them so. But up to 1.21, ONNX counts them in the
/// `least` shape that holds the windows, and the windows tell which was meant.
Tensor unpooled_places(const Tensor& indices, const Windows& windows, const Shape& least,
                       const Shape& shape) {
  const auto fits = [](std::int64_t inner, std::int64_t outer) { return inner > 0 && inner <= outer; };
  if (shape == least || !std::ranges::equal(least, shape, fits)) return indices;
  const Strides from = row_major_strides(least), to = row_major_strides(shape);
  Tensor moved = zeros_like(indices);
  for (int axis = 0; axis < indices.ndim(); ++axis)
    moved += remainder(floor_divide(indices, from[axis]), least[axis]) * to[axis];
  return where(lie_in_windows(indices, windows, least) & ~lie_in_windows(indices, windows, shape), moved,
               indices);
}

Tensor max_unpool(const Node& node) {
  const Tensor x = channels_input(node), indices = node.input(1);
  expect_layer_shape("the indices", indices, x.shape());
  const Windows windows = Windows::stated(node, x, kernel_shape(node, x));
  Shape least{x.shape(0), x.shape(1)};
  for (int axis = 0; axis < windows.rank(); ++axis) {
    least.push_back((windows.extents[axis] - 1) * windows.strides[axis] + windows.sizes[axis] -
                    windows.before[axis] - windows.after[axis]);
  }
  const Shape shape = node.has_input(2) ? Shape(node.input_integers(2)) : least;
  const Tensor blank = zeros(shape, x.dtype(), node.device());
  expect_layer_rank("the output", blank, x.ndim());
  const Tensor places = unpooled_places(indices, windows, least, shape);
  return reshape(scatter(reshape(blank, {blank.size()}), reshape(places, {x.size()}), reshape(x, {x.size()})),
                 shape);
}

}  // namespace

void add_pooling_operators(Operators& operators) {
  constexpr std::string_view limits = "more than three spatial axes";
  operators["MaxPool"] = {max_pool, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", 1,
                          limits};
  operators["AveragePool"] = {
      single(average_pool), "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", 1,
      "more than three spatial axes; `count_include_pad` with dilated windows that reach beyond the padding"};
  operators["LpPool"] = {single(lp_pool), "auto_pad ceil_mode dilations kernel_shape p pads strides", 2,
                         limits};
  operators["GlobalMaxPool"] = {single([](const Node& node) { return global_pool(node, max); })};
  operators["GlobalAveragePool"] = {single([](const Node& node) { return global_pool(node, mean); })};
  operators["GlobalLpPool"] = {single(global_lp_pool), "p", 2};
  operators["MaxUnpool"] = {single(max_unpool), "kernel_shape pads strides", 9};
}

}  // namespace frit::onnx
