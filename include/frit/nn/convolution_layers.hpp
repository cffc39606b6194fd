#pragma once

#include <cstdint>

#include "frit/nn/convolution.hpp"
#include "frit/nn/linear.hpp"
#include "frit/tree.hpp"

namespace frit::nn {

/// A convolution over `Rank` spatial axes with its parameters: `Conv2d{3, 16, 3, {.padding = 1}}`.
template <int Rank>
struct Conv {
  Conv() = default;
  Conv(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
       ConvolutionOptions settings = {}, const LinearOptions& parameters = {});

  /// Convolves `x`, which is [batch, channels, spatial axes...].
  Tensor operator()(const Tensor& x) const;

  Parameter weight;  ///< [out, in / groups, taps...].
  Parameter bias;    ///< [out], or an empty handle.
  ConvolutionOptions options;
  FRIT_FIELDS(weight, bias, options)
};

/// The same for a transposed convolution.
template <int Rank>
struct ConvTranspose {
  ConvTranspose() = default;
  ConvTranspose(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
                TransposedConvolutionOptions settings = {}, const LinearOptions& parameters = {});

  /// Spreads `x`, which is [batch, channels, spatial axes...], through the filters.
  Tensor operator()(const Tensor& x) const;

  Parameter weight;  ///< [in, out / groups, taps...].
  Parameter bias;    ///< [out], or an empty handle.
  TransposedConvolutionOptions options;
  FRIT_FIELDS(weight, bias, options)
};

/// The layers for one, two and three spatial axes.
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

}  // namespace frit::nn
