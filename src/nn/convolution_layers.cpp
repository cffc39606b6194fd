#include "frit/nn/convolution_layers.hpp"

#include <array>

#include "frit/nn/init.hpp"
#include "nn/checks.hpp"

namespace frit::nn {
namespace {

/// Gives `layer` a weight of [whole, grouped / groups, taps...], and if asked a bias of [out].
template <class Layer>
void initialize(Layer& layer, std::string_view name, std::size_t rank, std::int64_t whole,
                std::int64_t grouped, std::int64_t out, const Shape& taps, bool has_bias) {
  for (const std::int64_t channels : {whole, grouped}) {
    expect_positive(name, {{"the number of channels", channels}});
    expect_divides(name, layer.options.groups, "groups", channels, "channels");
  }
  if (taps.size() != 1 && taps.size() != rank)
    fail(ErrorKind::value, name, ": expected one kernel size or ", rank, ", got ", taps);
  Shape shape{grouped / layer.options.groups};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    shape.push_back(taps[axis % taps.size()]);
    expect_positive(name, {{"the kernel size", shape.back()}});
  }
  const std::int64_t fan_in = element_count(shape);
  shape.insert(shape.begin(), whole);
  layer.weight = init::fan_in_uniform(shape, fan_in);
  if (has_bias) layer.bias = init::fan_in_uniform({out}, fan_in);
}

}  // namespace

template <int Rank>
Conv<Rank>::Conv(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
                 ConvolutionOptions settings, const LinearOptions& parameters)
    : options(std::move(settings)) {
  initialize(*this, detail::text("Conv", Rank, "d"), Rank, out_channels, in_channels, out_channels,
             kernel_size.numbers, parameters.bias);
}

template <int Rank>
Tensor Conv<Rank>::operator()(const Tensor& x) const {
  return std::array{conv1d, conv2d, conv3d}[Rank - 1](x, weight, bias, options);
}

template <int Rank>
ConvTranspose<Rank>::ConvTranspose(std::int64_t in_channels, std::int64_t out_channels,
                                   const PerAxis& kernel_size, TransposedConvolutionOptions settings,
                                   const LinearOptions& parameters)
    : options(std::move(settings)) {
  initialize(*this, detail::text("ConvTranspose", Rank, "d"), Rank, in_channels, out_channels, out_channels,
             kernel_size.numbers, parameters.bias);
}

template <int Rank>
Tensor ConvTranspose<Rank>::operator()(const Tensor& x) const {
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[Rank - 1](x, weight, bias, options);
}

template struct Conv<1>;
template struct Conv<2>;
template struct Conv<3>;
template struct ConvTranspose<1>;
template struct ConvTranspose<2>;
template struct ConvTranspose<3>;

}  // namespace frit::nn
