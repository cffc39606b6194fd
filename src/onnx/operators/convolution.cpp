#include "frit/nn/convolution.hpp"

#include <array>

#include "frit/nn/functions.hpp"
#include "onnx/operators/windows.hpp"

namespace frit::onnx {
namespace {

Tensor given(const Node& node, int place) { return node.has_input(place) ? node.input(place) : Tensor(); }

Tensor with_bias(const Tensor& sums, const Tensor& bias) {
  if (!bias.defined()) return sums;
  expect_layer_shape("the bias", bias, {sums.shape(1)});
  return sums + laid_along(bias, 1, sums.ndim());
}

Tensor convolution(const Node& node) {
  const Tensor x = node.input(0), weight = node.input(1);
  return Windows::over(node, x, spatial_sizes(weight))
      .convolve(x, weight, given(node, 2), positive_attribute(node, "group", 1));
}

Tensor transposed_convolution(const Node& node) {
  const Tensor x = node.input(0), weight = node.input(1), bias = given(node, 2);
  if (x.ndim() < 3 || x.ndim() > 5) Node::fail("expected one to three spatial axes, got ", x.shape());
  Windows windows = Windows::stated(node, x, spatial_sizes(weight));
  const int rank = windows.rank();
  const AutoPad mode = auto_pad(node);
  const Shape added = window_numbers(node, "output_padding", rank, 0);
  const bool is_sized = node.has("output_shape");
  Shape sizes = window_numbers(node, "output_shape", rank, 1);

  // The layer cuts what both ends lose. The rest is cut from its result, or added to it.
  Shape shared;
  std::vector<std::pair<std::int64_t, std::int64_t>> zeros_after(x.ndim());
  bool grows = false;
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t whole = (windows.extents[axis] - 1) * windows.strides[axis] + windows.span(axis);
    std::int64_t& before = windows.before[axis];
    if (is_sized || mode == AutoPad::same_upper || mode == AutoPad::same_lower) {
      if (!is_sized) sizes[axis] = windows.extents[axis] * windows.strides[axis];
      const std::int64_t total = std::max<std::int64_t>(whole + added[axis] - sizes[axis], 0);
      before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
    } else {
      if (mode == AutoPad::valid) before = windows.after[axis] = 0;
      sizes[axis] = whole + added[axis] - before - windows.after[axis];
    }
    if (sizes[axis] < 1) Node::fail("the padding leaves nothing of axis ", axis + 2, " of the result");
    const std::int64_t after = whole - before - sizes[axis];
    shared.push_back(std::clamp<std::int64_t>(after, 0, before));
    zeros_after[axis + 2].second = std::max<std::int64_t>(-after, 0);
    grows = grows || after < 0;
  }
  constexpr std::array by_rank{&nn::conv_transpose1d, &nn::conv_transpose2d, &nn::conv_transpose3d};
  Tensor y = by_rank[rank - 1](
      x, weight, grows ? Tensor() : bias,
      {windows.strides, shared, 0, windows.dilations, positive_attribute(node, "group", 1)});
  if (grows) y = with_bias(pad(y, zeros_after), bias);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t start = windows.before[axis] - shared[axis];
    y = slice(y, axis + 2, {start, start + sizes[axis]});
  }
  return y;
}

/// The filters applied to `taps`, which is [batch, channels, taps, windows].
Tensor filtered(const Node& node, const Windows& windows, const Tensor& taps, const Tensor& weight) {
  const std::int64_t groups = positive_attribute(node, "group", 1), batch = taps.shape(0);
  const std::int64_t filters = weight.shape(0), channels = taps.shape(1);
  if (filters % groups != 0 || channels % groups != 0 || channels / groups != weight.shape(1))
    Node::fail("the weight ", weight.shape(), " in ", groups, " groups does not take ", channels,
               " channels");
  const std::int64_t inner = weight.shape(1) * taps.shape(2);
  const Tensor sums = matmul(reshape(weight, {groups, filters / groups, inner}),
                             reshape(taps, {batch, groups, inner, taps.shape(3)}));
  return reshape(sums, joined_sizes({batch, filters}, windows.positions));
}

/// The scale or zero point at `place`, which is one number or one for each of `count` positions along `axis`.
Tensor quantization_input(const Node& node, int place, std::int64_t count, int axis, int rank) {
  const Tensor numbers = node.input(place);
  if (numbers.size() != 1) expect_layer_shape(detail::text("input ", place), numbers, {count});
  return laid_along(numbers, axis, rank);
}

/// The exact sums of products of the inputs at two places, less the zero points at two others.
Tensor integer_sums(const Node& node, int x_place, int x_zero, int weight_place, int weight_zero) {
  const auto centred = [&](int place, int zero, std::int64_t count) {
    const Tensor values = node.input(place);
    if (!values.dtype().is_int()) Node::fail("input ", place, " must hold integers, not ", values.dtype());
    if (!node.has_input(zero)) return astype(values, int32);
    return astype(values, int32) - astype(quantization_input(node, zero, count, 0, values.ndim()), int32);
  };
  const Tensor weight = node.input(weight_place);
  const Windows windows = Windows::over(node, node.input(x_place), spatial_sizes(weight));
  const Tensor images = centred(x_place, x_zero, 1),
               filters = centred(weight_place, weight_zero, weight.shape(0));
  if (node.device().name() != "cpu" || weight.shape(1) != 1)
    return filtered(node, windows, windows.taps(images), filters);
  // Depthwise filters make poor matrix products. The convolution kernels take floats, and f64 holds the sums.
  const Tensor sums = windows.convolve(astype(images, float64), astype(filters, float64), {},
                                       positive_attribute(node, "group", 1));
  return astype(round(sums), int32);
}

Tensor quantized_convolution(const Node& node) {
  const Tensor sums = with_bias(integer_sums(node, 0, 2, 3, 5), given(node, 8));
  const auto numbers = [&](int place, std::int64_t count) {
    return astype(quantization_input(node, place, count, 1, sums.ndim()), float32);
  };
  const Tensor scale = numbers(1, 1) * numbers(4, sums.shape(1)) / numbers(6, 1);
  // The conversion saturates.
  return astype(round(astype(sums, float32) * scale) + numbers(7, 1), node.input(7).dtype());
}

Tensor deformable_convolution(const Node& node) {
  const Tensor x = node.input(0), weight = node.input(1);
  const Windows windows = Windows::over(node, x, spatial_sizes(weight));
  const int rank = windows.rank();
  const std::int64_t batch = x.shape(0), channels = x.shape(1);
  const std::int64_t groups = positive_attribute(node, "offset_group", 1);
  if (channels % groups != 0)
    Node::fail("cannot cut ", channels, " channels into ", groups, " offset groups");
  const std::int64_t taps = element_count(windows.sizes), count = element_count(windows.positions);
  const auto per_tap = [&](std::string_view what, int place, std::int64_t numbers) {
    const Tensor values = node.input(place);
    expect_layer_shape(what, values, joined_sizes({batch, groups * taps * numbers}, windows.positions));
    return unstack(reshape(in_working_type(values), {batch, groups, 1, taps, numbers, count}), 4);
  };
  Tensors points = per_tap("the offset", 2, rank);
  for (int axis = 0; axis < rank; ++axis) points[axis] += windows.coordinates(axis, node.device());

  // Each tap mixes the elements at the corners of the cell that it falls in.
  const Tensor images =
      reshape(in_working_type(x), {batch, groups, channels / groups, element_count(windows.extents)});
  Tensor samples = zeros({}, images.dtype(), node.device());
  for (int corner = 0; corner < 1 << rank; ++corner) {
    Tensor share = ones_like(points[0]);
    Tensor place = full({}, 0, std::nullopt, node.device()), is_inside = ones({}, bool_, node.device());
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_upper = (corner >> axis & 1) != 0;
      const Tensor lower = floor(points[axis]), fraction = points[axis] - lower;
      const Tensor along = is_upper ? lower + Literal{1} : lower;
      share *= is_upper ? fraction : Literal{1} - fraction;
      is_inside &= (along >= Literal{0}) & (along < windows.extents[axis]);
      place = place * windows.extents[axis] + astype(along, place.dtype());
    }
    place = reshape(where(is_inside, place, Literal{0}), {batch, groups, 1, taps * count});
    const Tensor read =
        reshape(take_along_axis(images, place, 3), {batch, groups, channels / groups, taps, count});
    samples += where(is_inside, read * share, Literal{0});
  }
  if (node.has_input(4)) samples *= per_tap("the mask", 4, 1)[0];
  const Tensor sums =
      filtered(node, windows, reshape(samples, {batch, channels, taps, count}), in_working_type(weight));
  return astype(with_bias(sums, given(node, 3)), x.dtype());
}

Tensors causal_convolution(const Node& node) {
  const Tensor x = node.input(0), weight = node.input(1);
  expect_layer_rank("the input", x, 3);
  expect_layer_rank("the weight", weight, 3);
  const std::int64_t dilation = positive_attribute(node, "dilation", 1), size = weight.shape(2);
  if (size < 1 || size > largest_window_number) Node::fail("cannot slide filters of ", weight.shape());
  expect_layer_shape("the weight", weight, {x.shape(1), 1, size});
  const bool is_gated = chosen<bool>(node, "activation", {{"none", false}, {"silu", true}, {"swish", true}});
  const Shape history{x.shape(0), x.shape(1), (size - 1) * dilation};
  const Tensor past = node.has_input(3) ? node.input(3) : zeros(history, x.dtype(), node.device());
  expect_layer_shape("past_state", past, history);
  if (x.size() == 0) return {x, past};
  const Tensor joined = concat({past, x}, 2);
  const Tensor y = nn::conv1d(joined, weight, given(node, 2), {.dilation = dilation, .groups = x.shape(1)});
  return {is_gated ? nn::silu(y) : y, slice(joined, 2, {.start = x.shape(2)})};
}

}  // namespace

void add_convolution_operators(Operators& operators) {
  constexpr std::string_view attributes = "auto_pad dilations group kernel_shape pads strides";
  constexpr std::string_view limits = "more than three spatial axes";
  operators["Conv"] = {single(convolution), attributes, 1, limits};
  operators["ConvTranspose"] = {
      single(transposed_convolution),
      "auto_pad dilations group kernel_shape output_padding output_shape pads strides", 1, limits};
  operators["ConvInteger"] = {single([](const Node& node) { return integer_sums(node, 0, 2, 1, 3); }),
                              attributes, 10, limits};
  operators["QLinearConv"] = {single(quantized_convolution), attributes, 10, limits};
  operators["DeformConv"] = {single(deformable_convolution),
                             "dilations group kernel_shape offset_group pads strides", 19, limits};
  operators["CausalConvWithState"] = {causal_convolution, "activation dilation", 27};
}

}  // namespace frit::onnx
