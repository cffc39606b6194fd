#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frit/tree.hpp"

/// Convolution, pooling and resizing, by PyTorch's rules. An image is [batch, channels, spatial axes...], and
/// only `interpolate` needs the batch axis. Half types compute in f32 and round once.
namespace frit::nn {

/// A number for each spatial axis, or one for all: `{2, 1}` or `2`.
struct PerAxis {
  PerAxis() = default;
  PerAxis(std::int64_t number) : numbers{number} {}
  PerAxis(std::initializer_list<std::int64_t> each) : numbers(each) {}
  PerAxis(Shape each) : numbers(std::move(each)) {}

  Shape numbers;
  FRIT_FIELDS(numbers)
};

/// The options of a convolution.
struct ConvolutionOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;   ///< Zeros before and after each axis.
  PerAxis dilation = 1;  ///< The distance between neighbouring taps of a filter.
  /// Channels and filters are cut into this many groups, and a filter sees only its own group's channels.
  std::int64_t groups = 1;
  /// Pads so that the result is as large as the image, in place of `padding`. The stride must be 1.
  bool same = false;
  FRIT_FIELDS(stride, padding, dilation, groups, same)
};

/// The cross-correlation of `x` with `weight`, which is [filters, channels / groups, taps...], plus `bias`,
/// which is [filters].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});

/// The options of a transposed convolution.
struct TransposedConvolutionOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;         ///< Positions cut from each end of the result.
  PerAxis output_padding = 0;  ///< Positions added to its far end: less than the stride or the dilation.
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  FRIT_FIELDS(stride, padding, output_padding, dilation, groups)
};

/// The transpose of a convolution, plus `bias`. `weight` is [channels, filters / groups, taps...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});

/// The options of max pooling.
struct MaxPoolOptions {
  PerAxis stride = {};  ///< By default, the window's size.
  PerAxis padding = 0;  ///< At most half of the window's size.
  PerAxis dilation = 1;
  bool ceil_mode = false;  ///< Whether a last window may hang over the end.
};

/// The largest element of each window, or NaN if it has one. The gradient goes to the window's last NaN, else
/// to the first of its largest elements.
Tensor max_pool1d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options = {});
Tensor max_pool3d(const Tensor& x, const PerAxis& size, const MaxPoolOptions& options = {});

/// The options of average pooling.
struct AveragePoolOptions {
  PerAxis stride = {};            ///< By default, the window's size.
  PerAxis padding = 0;            ///< At most half of the window's size.
  bool ceil_mode = false;         ///< Whether a last window may hang over the end.
  bool count_include_pad = true;  ///< Whether the zeros of `padding` count as elements.
  /// What divides each sum, in place of the number of elements.
  std::optional<std::int64_t> divisor_override = {};
};

/// The mean of each window.
Tensor avg_pool1d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options = {});
Tensor avg_pool3d(const Tensor& x, const PerAxis& size, const AveragePoolOptions& options = {});

/// The means of evenly spread windows, as many as make the result's spatial axes `size`.
Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis& size);
Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis& size);
Tensor adaptive_avg_pool3d(const Tensor& x, const PerAxis& size);

/// The options of `interpolate`.
struct InterpolateOptions {
  PerAxis size = {};                      ///< The result's spatial axes.
  std::vector<double> scale_factor = {};  ///< In place of `size`: a factor for each axis, or one for all.
  /// `nearest`, `nearest-exact`, `linear`, `bilinear`, `trilinear`, `bicubic` or `area`.
  std::string mode = "nearest";
  /// For the linear and cubic modes: whether the corner elements' centres line up, and not their outer edges.
  bool align_corners = false;
};

/// `x` resized along its one to three spatial axes.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace frit::nn
