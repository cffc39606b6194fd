#include <algorithm>
#include <limits>

#include "ops/windows.hpp"

namespace frit::ops {
namespace {

// What padding holds.
Scalar lowest(DType dtype) {
  return dtype.is_float() ? Scalar(-std::numeric_limits<double>::infinity()) : Scalar(iinfo(dtype).min);
}

Window pool_window(Name name, int rank, const Tensor& x, const nn::PerAxis& size,
                   const nn::MaxPoolOptions& options) {
  check_image(name, x, rank);
  check_can_compute(name, x.device(), x.dtype());
  const Shape sizes = per_axis(name, "size", size, rank, 1);
  Window window = make_window(name, sizes, options.stride.numbers.empty() ? size : options.stride,
                              options.padding, options.dilation);
  for (WindowAxis& along : window) {
    if (along.before > along.size / 2)
      fail(ErrorKind::value, name, ": the padding ", options.padding.numbers,
           " is more than half of the size ", sizes);
    // A window may hang over the end, but not start beyond it.
    if (options.ceil_mode) along.after = std::min(along.after + along.stride - 1, along.span() - 1);
  }
  check_window_fits(name, window, x, rank);
  return window;
}

Shape pooled_shape(const Tensor& x, const Shape& sizes) {
  Shape shape = x.shape();
  shape.resize(shape.size() - sizes.size());
  return joined(shape, sizes);
}

Tensor max_pool(Name name, int rank, const Tensor& x, const nn::PerAxis& size,
                const nn::MaxPoolOptions& options) {
  check_dtype(name, !x.dtype().is_complex() && !x.dtype().is_bool(), "real numbers", x.dtype());
  const Window window = pool_window(name, rank, x, size, options);
  const Shape extents = as_volume(last_sizes(x.shape(), rank));
  const Shape positions = window.positions(extents);
  const Shape shape = pooled_shape(x, last_sizes(positions, rank));
  if (x.size() == 0) return zeros(shape, x.dtype(), x.device());
  const Tensor images = reshape(x, joined({-1}, extents));
  // One thread of a GPU searches a whole window, so a reduction is quicker for a huge one.
  constexpr std::int64_t most_gpu_taps = 1024;
  if (x.dtype().is_float() && has_window_primitives(x.device()) &&
      (window.taps() <= most_gpu_taps || !is_gpu(x.device()))) {
    return reshape(record_window(graph::Primitive::max_pool, window, x.dtype(),
                                 {images.shape(0), element_count(positions)}, {images}),
                   shape);
  }
  // Widened, so that the gradients of windows that overlap add up in f32.
  const Tensor taps = patches(x.dtype().is_float() ? widened(images) : images, window, lowest(x.dtype()));
  const Tensor largest = record(graph::gather(node_of(taps), node_of(largest_taps(images, window)), 1));
  return reshape(astype(largest, x.dtype()), shape);
}

// How many elements each window counts, as [D, H, W] of positions or broadcasting to that.
Tensor window_counts(const Tensor& images, const Window& window, bool count_padding) {
  Tensor counts = full({}, 1, int64, images.device());
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& along = window[axis];
    const std::int64_t extent = images.shape(axis - 3);
    const std::int64_t border = count_padding ? along.before : 0;
    const Tensor starts = iota(images.device(), along.positions(extent)) * along.stride - along.before;
    const bool is_whole = border == along.before && border == along.after;
    counts = is_whole ? counts * along.size
                      : counts * along_axis(
                                     minimum(starts + along.size, extent + border) - maximum(starts, -border),
                                     axis, 3);
  }
  return counts;
}

Tensor average_pool(Name name, int rank, const Tensor& x, const nn::PerAxis& size,
                    const nn::AveragePoolOptions& options) {
  check_dtype(name, x.dtype().is_float(), "floats", x.dtype());
  if (options.divisor_override == 0) fail(ErrorKind::value, name, ": the divisor must not be 0");
  const Window window =
      pool_window(name, rank, x, size, {options.stride, options.padding, 1, options.ceil_mode});
  const Shape extents = as_volume(last_sizes(x.shape(), rank));
  const Shape positions = window.positions(extents);
  const Shape shape = pooled_shape(x, last_sizes(positions, rank));
  if (x.size() == 0) return zeros(shape, x.dtype(), x.device());
  const Tensor images = reshape(x, joined({-1, 1, 1}, extents));
  bool are_tiles = true;
  Shape tiles = {-1};
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& along = window[axis];
    are_tiles &= along.before == 0 && along.stride == along.size && extents[axis] % along.size == 0;
    tiles = joined(tiles, {positions[axis], along.size});
  }
  const Tensor sums =
      are_tiles ? sum(reshape(widened(x), tiles), {2, 4, 6})
                : reshape(convolve(images, ones({1, 1, window.taps()}, x.dtype(), x.device()), window),
                          joined({-1}, positions));
  const Tensor means =
      options.divisor_override
          ? sums / *options.divisor_override
          : sums / astype(window_counts(images, window, options.count_include_pad), sums.dtype());
  return reshape(astype(means, x.dtype()), shape);
}

// The means of `count` windows along `axis`.
Tensor adaptive_means(const Tensor& x, int axis, std::int64_t count) {
  const std::int64_t extent = x.shape(axis);
  if (extent == count) return x;
  if (extent % count == 0) {
    Shape shape = with_size(x.shape(), axis, extent / count);
    shape.insert(shape.begin() + axis, count);
    return mean(reshape(x, shape), axis + 1);
  }
  const Tensor windows = iota(x.device(), count);
  const Tensor starts = floor_divide(windows * extent, count);
  const Tensor ends = floor_divide(windows * extent + (extent + count - 1), count);
  const Tensor places = expand_dims(iota(x.device(), extent / count + 2), 1) + starts;
  const Tensor inside = reshape(places < ends, joined(places.shape(), Shape::filled(x.ndim() - axis - 1, 1)));
  const Tensor sums = sum(where(inside, take_unchecked(x, minimum(places, extent - 1), axis), 0_lit), axis);
  return sums / along_axis(astype(ends - starts, x.dtype()), axis, x.ndim());
}

Tensor adaptive_average_pool(Name name, int rank, const Tensor& x, const nn::PerAxis& size) {
  check_dtype(name, x.dtype().is_float(), "floats", x.dtype());
  check_image(name, x, rank);
  const Shape sizes = per_axis(name, "size", size, rank, 1);
  if (sizes == Shape::filled(rank, 1) && x.size() > 0) {
    return reshape(mean(reshape(x, {-1, element_count(last_sizes(x.shape(), rank))}), 1),
                   pooled_shape(x, sizes));
  }
  Tensor means = widened(x);
  for (int axis = 0; axis < rank; ++axis) means = adaptive_means(means, x.ndim() - rank + axis, sizes[axis]);
  return astype(means, x.dtype());
}

}  // namespace

Tensor largest_taps(const Tensor& images, const Window& window) {
  const Tensor taps = patches(Tensor(graph::identity(node_of(images), true)), window, lowest(images.dtype()));
  const Tensor inside = patches(ones(with_size(images.shape(), 0, 1), bool_, images.device()), window, false);
  const Tensor numbers = along_axis(iota(images.device(), window.taps()), 1, 3);
  const Tensor first_largest =
      min(where(inside & (taps == max(taps, 1, keepdims)), numbers, window.taps() - 1), 1, keepdims);
  const Tensor last_nan = max(where(taps != taps, numbers, -1), 1, keepdims);
  return where(last_nan >= 0_lit, last_nan, first_largest);
}

}  // namespace frit::ops

namespace frit::nn {

Tensor max_pool1d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options) {
  return ops::max_pool("max_pool1d", 1, x, size, options);
}
Tensor max_pool2d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options) {
  return ops::max_pool("max_pool2d", 2, x, size, options);
}
Tensor max_pool3d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options) {
  return ops::max_pool("max_pool3d", 3, x, size, options);
}

Tensor avg_pool1d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options) {
  return ops::average_pool("avg_pool1d", 1, x, size, options);
}
Tensor avg_pool2d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options) {
  return ops::average_pool("avg_pool2d", 2, x, size, options);
}
Tensor avg_pool3d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options) {
  return ops::average_pool("avg_pool3d", 3, x, size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis& size) {
  return ops::adaptive_average_pool("adaptive_avg_pool1d", 1, x, size);
}
Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis& size) {
  return ops::adaptive_average_pool("adaptive_avg_pool2d", 2, x, size);
}
Tensor adaptive_avg_pool3d(const Tensor& x, const PerAxis& size) {
  return ops::adaptive_average_pool("adaptive_avg_pool3d", 3, x, size);
}

}  // namespace frit::nn
