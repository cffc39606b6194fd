// The sizes that are tuned when no model is named: those of small and medium transformers and convnets.

#include <array>

#include "frit/eval.hpp"
#include "frit/nn/convolution.hpp"
#include "frit/nn/functions.hpp"
#include "frit/ops.hpp"
#include "frit/random.hpp"
#include "frit/tuning.hpp"

namespace frit {
namespace {

constexpr std::array<std::int64_t, 3> token_counts = {1, 128, 512};
constexpr std::array<std::int64_t, 2> model_widths = {384, 768};
constexpr std::int64_t head_width = 64;

void run_common_sizes(Device device) {
  const auto operand = [&](const Shape& shape) {
    return random::uniform(shape, -1, 1, {.key = random::key(0, device)});
  };
  for (const std::int64_t size : {256, 1024}) eval(matmul(operand({size, size}), operand({size, size})));
  for (const std::int64_t width : model_widths) {
    for (const std::int64_t tokens : token_counts) {
      eval(nn::linear(operand({tokens, width}), operand({width, width})));
      eval(nn::linear(operand({tokens, width}), operand({4 * width, width})));
      eval(nn::linear(operand({tokens, 4 * width}), operand({width, 4 * width})));
      const Tensor queries = operand({1, width / head_width, tokens, head_width});
      const Tensor keys = tokens > 1 ? queries : operand({1, width / head_width, 1024, head_width});
      eval(nn::attention(queries, keys, keys, {.causal = true}));
    }
  }
  for (std::int64_t channels = 64, side = 56; side >= 7; channels *= 2, side /= 2) {
    const Tensor images = operand({8, channels, side, side});
    eval(nn::conv2d(images, operand({channels, channels, 3, 3}), {}, {.padding = 1}));
  }
}

}  // namespace

TuneReport tune_common_sizes(Device device, const TuneOptions& options) {
  return tune([&] { run_common_sizes(device); }, options);
}

}  // namespace frit
