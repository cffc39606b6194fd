#include <algorithm>

#include "device/convolution_library.hpp"
#include "ops/windows.hpp"

namespace frit::ops {
namespace {

std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Tensor pad_after(const Tensor& x, int axis, std::int64_t size) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  widths[axis].second = size - x.shape(axis);
  return pad(x, widths);
}

// `x` with `step` - 1 zeros between neighbours along `axis`.
Tensor spread(const Tensor& x, int axis, std::int64_t step) {
  if (step == 1 || x.shape(axis) == 1) return x;
  const Shape shape = with_size(x.shape(), axis, (x.shape(axis) - 1) * step + 1);
  return record(graph::update(node_of(zeros(shape, x.dtype(), x.device())), node_of(x),
                              Shape::filled(x.ndim(), 0), with_size(Shape::filled(x.ndim(), 1), axis, step)));
}

// What both kinds of convolution check, and how they finish.
struct Call {
  Name name;
  int rank;
  const Tensor &x, &weight, &bias;
  std::int64_t groups;

  DType check() const {
    check_image(name, x, rank);
    if (weight.ndim() != rank + 2)
      fail(ErrorKind::value, name, ": expected a weight with ", rank + 2, " axes, got ", weight.shape());
    if (groups < 1 || weight.shape(0) % groups != 0) {
      fail(ErrorKind::value, name, ": cannot cut the first axis of the weight ", weight.shape(), " into ",
           groups, " groups");
    }
    const DType dtype =
        common_type(name, bias.defined() ? std::vector{x, weight, bias} : std::vector{x, weight});
    check_dtype(name, dtype.is_float(), "floats", dtype);
    check_can_compute(name, x.device(), dtype);
    return dtype;
  }

  std::int64_t batch() const { return x.ndim() == rank + 2 ? x.shape(0) : 1; }

  Shape result_shape(std::int64_t channels, std::int64_t filters, const Shape& extents) const {
    if (x.shape(-rank - 1) != channels) {
      fail(ErrorKind::value, name, ": the weight ", weight.shape(), " in ", groups, " groups takes ",
           channels, " channels, but ", x.shape(), " has ", x.shape(-rank - 1));
    }
    if (bias.defined() && bias.shape() != Shape{filters})
      fail(ErrorKind::value, name, ": expected a bias of shape ", Shape{filters}, ", got ", bias.shape());
    Shape shape =
        joined(x.ndim() == rank + 2 ? Shape{batch(), filters} : Shape{filters}, last_sizes(extents, rank));
    check_shape(name, shape);
    return shape;
  }

  bool is_empty() const { return x.size() == 0 || weight.size() == 0; }

  Tensor filters(DType dtype) const {
    return reshape(astype(weight, dtype), {groups, weight.shape(0) / groups, -1});
  }

  Tensor finish(const Tensor& sums, DType dtype) const {
    if (!bias.defined()) return astype(sums, dtype);
    return astype(sums + along_axis(astype(bias, sums.dtype()), 0, rank + 1), dtype);
  }
};

Tensor convolution(Name name, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const nn::ConvolutionOptions& options) {
  const Call call{name, rank, x, weight, bias, options.groups};
  const DType dtype = call.check();
  Window window =
      make_window(name, last_sizes(weight.shape(), rank), options.stride, options.padding, options.dilation);
  if (options.same) {
    for (WindowAxis& axis : window) {
      if (axis.stride != 1 || axis.before != 0) {
        fail(ErrorKind::value, name, ": same padding takes stride 1 and no other padding, got ",
             options.stride.numbers, " and ", options.padding.numbers);
      }
      axis.before = (axis.span() - 1) / 2;
      axis.after = axis.span() / 2;
    }
  }
  check_window_fits(name, window, x, rank);
  const Shape extents = as_volume(last_sizes(x.shape(), rank));
  const Shape shape = call.result_shape(multiply_sizes(name, weight.shape(1), options.groups),
                                        weight.shape(0), window.positions(extents));
  if (call.is_empty()) return call.finish(zeros(shape, dtype, x.device()), dtype);
  const Tensor images =
      reshape(astype(x, dtype), joined({call.batch(), options.groups, weight.shape(1)}, extents));
  return call.finish(reshape(convolve(images, call.filters(dtype), window), shape), dtype);
}

Tensor transposed_convolution(Name name, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const nn::TransposedConvolutionOptions& options) {
  const Call call{name, rank, x, weight, bias, options.groups};
  const DType dtype = call.check();
  Window window =
      make_window(name, last_sizes(weight.shape(), rank), options.stride, options.padding, options.dilation);
  const Shape added = per_axis(name, "output padding", options.output_padding, rank, 0);
  Shape extents = as_volume(last_sizes(x.shape(), rank));
  for (int axis = 3 - rank; axis < 3; ++axis) {
    WindowAxis& along = window[axis];
    const std::int64_t extra = added[axis - 3 + rank];
    if (extra >= std::max(along.stride, along.dilation)) {
      fail(ErrorKind::value, name, ": the output padding ", added, " must be less than the stride ",
           options.stride.numbers, " or the dilation ", options.dilation.numbers);
    }
    along.after -= extra;
    extents[axis] =
        multiply_sizes(name, extents[axis] - 1, along.stride) + along.span() - along.before - along.after;
    if (extents[axis] < 1)
      fail(ErrorKind::value, name, ": the padding ", options.padding.numbers,
           " leaves nothing of the result for ", x.shape());
  }
  const Shape shape =
      call.result_shape(weight.shape(0), multiply_sizes(name, weight.shape(1), options.groups), extents);
  if (call.is_empty()) return call.finish(zeros(shape, dtype, x.device()), dtype);
  const Tensor images =
      reshape(astype(x, dtype), {call.batch(), options.groups, weight.shape(0) / options.groups, -1});
  return call.finish(reshape(convolve_transposed(images, call.filters(dtype), window, extents), shape),
                     dtype);
}

bool has_convolution(Device device) {
  return has_window_primitives(device) ||
         dynamic_cast<const device::ConvolutionLibrary*>(&detail::backend_of(device)) != nullptr;
}

// The primitive's transposed form multiplies no zeros and rearranges no filters. But the CPU's holds whole
// images in scratch memory, and adds each product there, which only pays after a sum over many filters.
bool suits_transposed_primitive(Device device, const Window& window, std::int64_t filters,
                                const Shape& extents) {
  if (!has_window_primitives(device) ||
      std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.before < 0; })) {
    return false;
  }
  if (is_gpu(device)) return true;
  const bool is_strided = std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.stride > 1; });
  return (is_strided ? filters >= 24 : filters >= 128 && window.taps() > 1) && extents[2] <= 1024 &&
         element_count(extents) <= 1 << 18;
}

}  // namespace

Tensor convolve(const Tensor& images, const Tensor& filters, const Window& window) {
  const DType dtype = images.dtype().accumulator();
  const Shape shape = {images.shape(0), images.shape(1), filters.shape(1),
                       element_count(window.positions(images.shape()))};
  if (has_convolution(images.device()))
    return record_window(graph::Primitive::convolution, window, dtype, shape, {images, filters});
  return matmul(filters, reshape(patches(images, window, 0), with_size(shape, 2, filters.shape(2))), dtype);
}

// Results whose places leave the same remainder by the stride, which is their phase, take the same taps. So
// this is one convolution of stride 1, with a reversed filter for each channel and phase, whose results are
// then interleaved. Nothing multiplies the zeros that spreading the cotangent out would make.
Tensor convolve_transposed(const Tensor& cotangent, const Tensor& filters, const Window& window,
                           const Shape& extents) {
  const std::int64_t batch = cotangent.shape(0), groups = filters.shape(0), count = filters.shape(1);
  const std::int64_t channels = filters.shape(2) / window.taps();
  const Shape positions = window.positions(extents);
  if (suits_transposed_primitive(cotangent.device(), window, count, extents)) {
    Window exact = window;
    exact.transposed = true;
    for (int axis = 0; axis < 3; ++axis)
      exact[axis].after += window[axis].extent(positions[axis]) - extents[axis];
    return reshape(record_window(graph::Primitive::convolution, exact, cotangent.dtype().accumulator(),
                                 {batch, groups, channels, element_count(extents)},
                                 {reshape(cotangent, joined({batch, groups, count}, positions)), filters}),
                   joined({batch, groups, channels}, extents));
  }
  Tensor taps = reshape(filters, {groups, count, channels, window[0].size, window[1].size, window[2].size});
  Window reversed{};
  Shape split = {groups, count, channels};
  Shape phases;
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& along = window[axis];
    WindowAxis& back = reversed[axis];
    phases.push_back(std::min(along.stride, along.span()));
    if (along.stride == 1) {
      back = {along.size, 1, along.dilation};
    } else {
      back.size = (along.span() - 1) / along.stride + 1;
      taps = pad_after(spread(taps, 3 + axis, along.dilation), 3 + axis, back.size * phases[axis]);
    }
    back.before = back.span() - 1 - floor_divide(along.before, along.stride);
    back.after = floor_divide(along.before + extents[axis] - 1, along.stride) + 1 - positions[axis];
    split = joined(split, {back.size, phases[axis]});
  }
  taps = permute(flip(reshape(taps, split), {3, 5, 7}), {0, 2, 4, 6, 8, 1, 3, 5, 7});
  const Tensor sums = convolve(reshape(cotangent, joined({batch, groups, count}, positions)),
                               reshape(taps, {groups, -1, count * reversed.taps()}), reversed);

  const Shape outer = {batch, groups, channels};
  Shape interleaved = reversed.positions(positions);
  Tensor result =
      permute(reshape(sums, joined(joined(outer, phases), interleaved)), {0, 1, 2, 6, 3, 7, 4, 8, 5});
  Shape starts = {0, 0, 0};
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& along = window[axis];
    result = pad_after(result, 4 + 2 * axis, along.stride);
    interleaved[axis] *= along.stride;
    starts.push_back(along.before - floor_divide(along.before, along.stride) * along.stride);
  }
  return record(graph::slice(node_of(reshape(result, joined(outer, interleaved))), starts,
                             Shape::filled(6, 1), joined(outer, extents)));
}

}  // namespace frit::ops

namespace frit::nn {

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv1d", 1, x, weight, bias, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv2d", 2, x, weight, bias, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  return ops::convolution("conv3d", 3, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return ops::transposed_convolution("conv_transpose1d", 1, x, weight, bias, options);
}
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return ops::transposed_convolution("conv_transpose2d", 2, x, weight, bias, options);
}
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  return ops::transposed_convolution("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace frit::nn
