// Gradients and `vmap` of convolution and max pooling.

#include "ops/windows.hpp"
#include "transform/rules/rules.hpp"

namespace frit::transform {
namespace {

using graph::Primitive;
using graph::Window;

// Joins the mapped axis of `x`, which is its first, to the front of the axis that was number `axis`.
Tensor fold_into(const Tensor& x, int axis) {
  Shape shape = ops::last_sizes(x.shape(), x.ndim() - 1);
  shape[axis] *= x.shape(0);
  return reshape(moveaxis(x, 0, axis), shape);
}

void pull_back_transposed(const Backstep& step, Window window) {
  const Tensor &positions = step.inputs[0], &filters = step.inputs[1];
  window.transposed = false;
  Shape shape = ops::with_size(positions.shape(), 2, step.cotangent.shape(2));
  for (int axis = 0; axis < 3; ++axis) shape[3 + axis] = window[axis].extent(shape[3 + axis]);
  const Tensor g = reshape(step.cotangent, shape);
  step.send(0, [&] { return reshape(ops::convolve(g, filters, window), positions.shape()); });
  step.send(1, [&] {
    return ops::record_window(Primitive::filter_gradient, window, g.dtype(), filters.shape(),
                              {g, reshape(positions, {shape[0], shape[1], filters.shape(1), -1})});
  });
}

}  // namespace

void pull_back_window(const Backstep& step) {
  const Window window = Window::of(step.operation.attributes);
  if (window.transposed) return pull_back_transposed(step, window);
  const Tensor &images = step.inputs[0], &g = step.cotangent;
  const Shape extents = ops::last_sizes(images.shape(), 3);
  switch (step.operation.primitive) {
    case Primitive::convolution: {
      const Tensor& filters = step.inputs[1];
      step.send(0, [&] { return ops::convolve_transposed(g, filters, window, extents); });
      return step.send(1, [&] {
        return ops::record_window(Primitive::filter_gradient, window, g.dtype(), filters.shape(),
                                  {images, g});
      });
    }
    case Primitive::filter_gradient:
      step.send(0, [&] { return ops::convolve_transposed(step.inputs[1], g, window, extents); });
      return step.send(1, [&] { return ops::convolve(images, g, window); });
    case Primitive::max_pool:
      return step.send(0, [&] {
        return reshape(ops::record_window(Primitive::max_unpool, window, g.dtype(),
                                          {images.shape(0), element_count(extents)}, {images, g}),
                       images.shape());
      });
    default:
      // The images only choose places, so nothing flows to them.
      return step.send(1, [&] {
        const Tensor taps = ops::patches(reshape(g, images.shape()), window, 0);
        return reshape(Tensor(graph::gather(node_of(taps), node_of(ops::largest_taps(images, window)), 1)),
                       step.inputs[1].shape());
      });
  }
}

// The mapped axis joins the batch where every position has the same filters, and the groups otherwise.
Tensor map_window(const graph::Operation& operation, std::span<const Mapped> inputs, std::int64_t size) {
  const Shape mapped_shape = ops::joined({size}, operation.shape);
  ops::check_shape("vmap", mapped_shape);
  if (size == 0) return zeros(mapped_shape, operation.dtype, inputs[0].tensor.device());
  const bool is_convolution = operation.primitive == Primitive::convolution;
  const bool shares_filters = is_convolution && !inputs[1].is_mapped;
  const int axis =
      operation.primitive == Primitive::filter_gradient || (is_convolution && !shares_filters) ? 1 : 0;
  Tensors folded = {fold_into(inputs[0].spread(size), axis)};
  if (inputs.size() > 1)
    folded.push_back(shares_filters ? inputs[1].tensor
                                    : fold_into(inputs[1].spread(size), is_convolution ? 0 : axis));
  const int result_axis = is_convolution ? axis : 0;
  Shape shape = operation.shape;
  const Tensor result =
      ops::record_window(operation.primitive, Window::of(operation.attributes), operation.dtype,
                         ops::with_size(shape, result_axis, shape[result_axis] * size), folded);
  shape.insert(shape.begin() + result_axis, size);
  return moveaxis(reshape(result, shape), result_axis, 0);
}

}  // namespace frit::transform
