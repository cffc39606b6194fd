#pragma once

#include "frit/nn/convolution.hpp"
#include "graph/window.hpp"
#include "ops/support.hpp"

/// What convolution, pooling and their gradient rules share. Shapes are those of `graph/window.hpp`.
namespace frit::ops {

using graph::Window;
using graph::WindowAxis;

/// `a` followed by `b`.
Shape joined(Shape a, const Shape& b);
/// The last `count` sizes of `shape`.
Shape last_sizes(const Shape& shape, int count);
/// `sizes` with ones in front, up to three axes.
Shape as_volume(const Shape& sizes);

/// An option's number for each of `rank` axes. Each must be at least `least`.
Shape per_axis(Name name, Name option, const nn::PerAxis& given, int rank, std::int64_t least);
/// Throws unless `x` is an image with `rank` spatial axes, none of them empty.
void check_image(Name name, const Tensor& x, int rank);
/// The window with these options along its last axes.
Window make_window(Name name, const Shape& size, const nn::PerAxis& stride, const nn::PerAxis& padding,
                   const nn::PerAxis& dilation);
/// Throws unless `window` has a position along each spatial axis of `x`.
void check_window_fits(Name name, const Window& window, const Tensor& x, int rank);

/// Whether `device` has the primitives. The others run the compositions that define them.
bool has_window_primitives(Device device);
/// Whether it has them as a GPU does, whose templates suit other shapes than the CPU's.
bool is_gpu(Device device);
/// A primitive's node.
Tensor record_window(graph::Primitive primitive, const Window& window, DType dtype, Shape shape,
                     const std::vector<Tensor>& inputs);

/// What each tap reads at each position, with `fill` for padding: [..., D, H, W] gives [..., taps, P].
Tensor patches(const Tensor& images, const Window& window, const Scalar& fill);

Tensor convolve(const Tensor& images, const Tensor& filters, const Window& window);
/// The transpose of `convolve` in its images, whose spatial axes are `extents`. `cotangent` is [N, G, F, P].
Tensor convolve_transposed(const Tensor& cotangent, const Tensor& filters, const Window& window,
                           const Shape& extents);

/// The tap that `max_pool` chooses at each position, as [B, 1, P].
Tensor largest_taps(const Tensor& images, const Window& window);

}  // namespace frit::ops
