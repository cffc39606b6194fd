#include "ops/windows.hpp"

#include <algorithm>

#include "device/kernel_backend.hpp"

namespace frit::ops {
namespace {

// No sum or product of two options overflows.
constexpr std::int64_t largest_option = (std::int64_t{1} << 31) - 1;

const device::Target* target_of(Device device) {
  const auto* backend = dynamic_cast<const device::KernelBackend*>(&detail::backend_of(device));
  return backend != nullptr ? &backend->target() : nullptr;
}

// Replaces `axis`, which is padded already, with the positions, and puts the taps at `tap_axis` before it.
Tensor slide(const Tensor& x, int axis, const WindowAxis& window, std::int64_t positions, int tap_axis) {
  constexpr std::int64_t most_slices = 16;
  if (window.size > most_slices) {
    const Tensor places = expand_dims(iota(x.device(), window.size) * window.dilation, 1) +
                          iota(x.device(), positions) * window.stride;
    return moveaxis(take_unchecked(x, places, axis), axis, tap_axis);
  }
  std::vector<Tensor> taps;
  taps.reserve(window.size);
  for (std::int64_t tap = 0; tap < window.size; ++tap)
    taps.push_back(narrow(x, axis, tap * window.dilation, positions, window.stride));
  return taps.size() == 1 ? expand_dims(taps[0], tap_axis) : stack(taps, tap_axis);
}

}  // namespace

Shape joined(Shape a, const Shape& b) {
  for (const std::int64_t size : b) a.push_back(size);
  return a;
}

Shape last_sizes(const Shape& shape, int count) { return std::span(shape.data(), shape.size()).last(count); }

Shape as_volume(const Shape& sizes) { return joined(Shape::filled(3 - sizes.size(), 1), sizes); }

Shape per_axis(Name name, Name option, const nn::PerAxis& given, int rank, std::int64_t least) {
  const Shape& numbers = given.numbers;
  if (numbers.size() != 1 && numbers.size() != static_cast<std::size_t>(rank)) {
    fail(ErrorKind::value, name, ": the ", option, " ", numbers, " must have one number, or one for each of ",
         rank, " spatial axes");
  }
  for (const std::int64_t number : numbers) {
    if (number < least || number > largest_option)
      fail(ErrorKind::value, name, ": the ", option, " ", numbers, " must be from ", least, " to ",
           largest_option);
  }
  return numbers.size() == 1 ? Shape::filled(rank, numbers[0]) : numbers;
}

void check_image(Name name, const Tensor& x, int rank) {
  if (x.ndim() != rank + 1 && x.ndim() != rank + 2) {
    fail(ErrorKind::value, name, ": expected [batch, channels] or [channels] and then ", rank,
         " spatial axes, got ", x.shape());
  }
  if (element_count(last_sizes(x.shape(), rank)) == 0)
    fail(ErrorKind::value, name, ": a spatial axis of ", x.shape(), " is empty");
}

Window make_window(Name name, const Shape& size, const nn::PerAxis& stride, const nn::PerAxis& padding,
                   const nn::PerAxis& dilation) {
  const auto rank = static_cast<int>(size.size());
  const Shape sizes = per_axis(name, "window's size", size, rank, 1);
  const Shape strides = per_axis(name, "stride", stride, rank, 1);
  const Shape paddings = per_axis(name, "padding", padding, rank, 0);
  const Shape dilations = per_axis(name, "dilation", dilation, rank, 1);
  check_shape(name, sizes);
  Window window{};
  for (int axis = 0; axis < rank; ++axis)
    window[3 - rank + axis] = {sizes[axis], strides[axis], dilations[axis], paddings[axis], paddings[axis]};
  return window;
}

void check_window_fits(Name name, const Window& window, const Tensor& x, int rank) {
  Shape spans;
  Shape padded = last_sizes(x.shape(), rank);
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& along = window[3 - rank + axis];
    spans.push_back(along.span());
    padded[axis] += along.before + along.after;
  }
  check_shape(name, padded);
  if (!std::ranges::equal(spans, padded, std::less_equal())) {
    fail(ErrorKind::value, name, ": a window that spans ", spans, " does not fit ", x.shape(),
         ", whose padded spatial axes are ", padded);
  }
}

bool has_window_primitives(Device device) { return target_of(device) != nullptr; }

bool is_gpu(Device device) {
  return has_window_primitives(device) && target_of(device)->family == device::Target::Family::gpu;
}

Tensor record_window(graph::Primitive primitive, const Window& window, DType dtype, Shape shape,
                     const std::vector<Tensor>& inputs) {
  check_shape(graph::name(primitive), shape);
  std::vector<graph::Value> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.push_back(node_of(input));
  return record(graph::rebuild(inputs[0].device(),
                               {primitive, {}, dtype, std::move(shape), window.attributes()}, values));
}

Tensor patches(const Tensor& images, const Window& window, const Scalar& fill) {
  const int first = images.ndim() - 3;
  const Shape positions = window.positions(images.shape());
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(first);
  for (const WindowAxis& axis : window)
    widths.emplace_back(std::max<std::int64_t>(axis.before, 0), std::max<std::int64_t>(axis.after, 0));
  Tensor x = pad(images, widths, PadMode::constant, fill);
  for (int axis = 2; axis >= 0; --axis) {
    const int place = x.ndim() - 3 + axis;
    const std::int64_t cut = std::max<std::int64_t>(-window[axis].before, 0);
    x = slide(narrow(x, place, cut, x.shape(place) - cut), place, window[axis], positions[axis], first);
  }
  Shape shape = images.shape();
  shape.resize(first);
  return reshape(x, joined(shape, {window.taps(), element_count(positions)}));
}

}  // namespace frit::ops
