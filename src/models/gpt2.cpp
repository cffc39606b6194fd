#include "frit/models/gpt2.hpp"

#include <cmath>

#include "frit/nn/attention.hpp"
#include "frit/nn/functions.hpp"
#include "frit/ops.hpp"
#include "models/positions.hpp"

namespace frit::models {
namespace {

Tensor project(const Gpt2::Affine& layer, const Tensor& x) { return matmul(x, layer.weight) + layer.bias; }

Tensor normalize(const Gpt2::Affine& layer, const Tensor& x, const Gpt2::Config& config) {
  return nn::layer_norm(x, layer.weight, layer.bias, config.eps);
}

Tensor self_attention(const Gpt2& model, std::size_t layer, const Tensor& x, KeyValueCache* cache) {
  const Gpt2::Attention& weights = model.h[layer].attn;
  const Gpt2::Config& config = model.config;
  std::vector<Tensor> parts = split(project(weights.c_attn, x), 3, -1);
  for (Tensor& part : parts) part = swapaxes(reshape(part, {x.shape(0), x.shape(1), config.heads, -1}), 1, 2);

  double scale = config.scale_by_width ? 1 / std::sqrt(static_cast<double>(parts[0].shape(-1))) : 1;
  if (config.scale_by_layer) scale /= static_cast<double>(layer + 1);
  const Tensor mixed = cache != nullptr
                           ? cache->attend(layer, parts[0], parts[1], parts[2], scale)
                           : nn::attention(parts[0], parts[1], parts[2], {.causal = true, .scale = scale});
  return project(weights.c_proj, reshape(swapaxes(mixed, 1, 2), x.shape()));
}

}  // namespace

Tensor Gpt2::hidden_states(const Tensor& tokens, KeyValueCache* cache) const {
  const Tensor positions = positions_of("Gpt2", tokens, cache, context_length());
  Tensor x = nn::embedding(tokens, wte.weight) + nn::embedding(positions, wpe.weight);
  for (std::size_t layer = 0; layer < h.size(); ++layer) {
    const Block& block = h[layer];
    x = x + self_attention(*this, layer, normalize(block.ln_1, x, config), cache);
    const Tensor expanded = project(block.mlp.c_fc, normalize(block.ln_2, x, config));
    x = x + project(block.mlp.c_proj, nn::activate(expanded, config.activation));
  }
  if (cache != nullptr) cache->advance(tokens.shape(1));
  return normalize(ln_f, x, config);
}

Tensor Gpt2::head(const Tensor& hidden) const {
  return nn::linear(hidden, lm_head.weight.defined() ? lm_head.weight : wte.weight);
}

}  // namespace frit::models
