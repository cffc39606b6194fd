#include "frit/nn/convolution.hpp"

#include <string>

#include "convolution.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

using MaybeShape = std::optional<Shape>;

template <auto Function>
Tensor convolve(const Tensor& x, const Tensor& weight, const MaybeTensor& bias, const Shape& stride,
                const Argument& padding, const Shape& dilation, std::int64_t groups) {
  nn::ConvolutionOptions options{.stride = stride, .dilation = dilation, .groups = groups};
  if (PyUnicode_Check(padding.object.ptr())) {
    const std::string_view word = read(padding, As<std::string_view>{});
    if (word != "same" && word != "valid") padding.reject("'same', 'valid' or integers");
    options.same = word == "same";
  } else {
    options.padding = read(padding, As<Shape>{});
  }
  return Function(x, weight, or_empty(bias), options);
}

template <auto Function>
Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const MaybeTensor& bias,
                           const Shape& stride, const Shape& padding, const Shape& output_padding,
                           std::int64_t groups, const Shape& dilation) {
  return Function(x, weight, or_empty(bias), {stride, padding, output_padding, dilation, groups});
}

template <auto Function>
Tensor max_pool(const Tensor& x, const Shape& size, const MaybeShape& stride, const Shape& padding,
                const Shape& dilation, bool ceil_mode) {
  return Function(x, size, {stride.value_or(Shape()), padding, dilation, ceil_mode});
}

template <auto Function>
Tensor average_pool(const Tensor& x, const Shape& size, const MaybeShape& stride, const Shape& padding,
                    bool ceil_mode, bool count_include_pad, std::optional<std::int64_t> divisor) {
  return Function(x, size, {stride.value_or(Shape()), padding, ceil_mode, count_include_pad, divisor});
}

template <auto Function>
Tensor adaptive_pool(const Tensor& x, const Shape& size) {
  return Function(x, size);
}

Tensor interpolate(const Tensor& x, const MaybeShape& size, const Argument& scale_factor,
                   std::string_view mode, std::optional<bool> align_corners) {
  nn::InterpolateOptions options{.size = size.value_or(Shape()),
                                 .mode = std::string(mode),
                                 .align_corners = align_corners.value_or(false)};
  if (is_list(scale_factor.object)) {
    options.scale_factor = read(scale_factor, As<std::vector<double>>{});
  } else if (!scale_factor.object.is_none()) {
    options.scale_factor.push_back(read(scale_factor, As<double>{}));
  }
  return nn::interpolate(x, options);
}

// Defines `stem`1d, `stem`2d and `stem`3d.
template <class Function>
void define_ranks(nb::handle module, const std::string& stem, const std::string& parameters,
                  std::string_view doc, Function one, Function two, Function three) {
  define(module, stem + "1d" + parameters, doc, one);
  define(module, stem + "2d" + parameters, doc, two);
  define(module, stem + "3d" + parameters, doc, three);
}

}  // namespace

void bind_convolution(nb::handle module) {
  define_ranks(module, "conv", "(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
               "The cross-correlation of `x` with `weight`, which is [filters, channels / groups, taps...], "
               "plus `bias`. `padding` may be 'same' or 'valid'.",
               convolve<nn::conv1d>, convolve<nn::conv2d>, convolve<nn::conv3d>);
  define_ranks(module, "conv_transpose",
               "(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
               "The transpose of a convolution. `weight` is [channels, filters / groups, taps...].",
               convolve_transposed<nn::conv_transpose1d>, convolve_transposed<nn::conv_transpose2d>,
               convolve_transposed<nn::conv_transpose3d>);
  define_ranks(module, "max_pool", "(x, size, stride=None, padding=0, dilation=1, *, ceil_mode=False)",
               "The largest element of each window, or NaN if it has one.", max_pool<nn::max_pool1d>,
               max_pool<nn::max_pool2d>, max_pool<nn::max_pool3d>);
  define_ranks(
      module, "avg_pool",
      "(x, size, stride=None, padding=0, *, ceil_mode=False, count_include_pad=True, divisor_override=None)",
      "The mean of each window.", average_pool<nn::avg_pool1d>, average_pool<nn::avg_pool2d>,
      average_pool<nn::avg_pool3d>);
  define_ranks(module, "adaptive_avg_pool", "(x, size)",
               "The means of evenly spread windows, as many as make the spatial axes `size`.",
               adaptive_pool<nn::adaptive_avg_pool1d>, adaptive_pool<nn::adaptive_avg_pool2d>,
               adaptive_pool<nn::adaptive_avg_pool3d>);
  define(module, "interpolate(x, size=None, *, scale_factor=None, mode='nearest', align_corners=None)",
         "`x` resized along its spatial axes. `mode` is nearest, nearest-exact, linear, bilinear, trilinear, "
         "bicubic or area.",
         interpolate);
}

}  // namespace frit::python
