#include "frit/models/llama.hpp"

#include "frit/nn/attention.hpp"
#include "frit/nn/functions.hpp"
#include "frit/ops.hpp"
#include "models/positions.hpp"

namespace frit::models {
namespace {

/// The turns of one call's positions, which all layers share.
class Rotation {
 public:
  Rotation(const Llama::Config& config, const Tensor& positions, DType dtype)
      : interleaved_(config.rotary_interleaved) {
    const Tensor angles = reshape(astype(positions, dtype), {positions.shape(0), -1, 1, 1, 1}) *
                          asarray(config.rotary_frequencies, positions.device());
    cosines_ = cos(angles) * config.rotary_scale;
    sines_ = sin(angles) * config.rotary_scale * asarray<float>({-1, 1}, {2, 1}, positions.device());
  }

  std::int64_t head_width() const { return 2 * cosines_.shape(-1); }

  /// Turns [batch, length, heads, width]. Neighbours come out a half apart too, which changes no product of a
  /// query and a key.
  Tensor operator()(const Tensor& heads) const {
    const auto grouped = [&](std::int64_t rows, std::int64_t columns) {
      return reshape(heads, {heads.shape(0), heads.shape(1), heads.shape(2), rows, columns});
    };
    const Tensor pairs = interleaved_ ? grouped(-1, 2).mT() : grouped(2, -1);
    return astype(reshape(pairs * cosines_ + flip(pairs, -2) * sines_, heads.shape()), heads.dtype());
  }

 private:
  bool interleaved_;
  Tensor cosines_, sines_;
};

Tensor self_attention(const Llama::Attention& weights, const Tensor& x, const Rotation& rotate,
                      KeyValueCache* cache, std::size_t layer) {
  const std::int64_t batch = x.shape(0), length = x.shape(1);
  const auto heads = [&](const nn::Linear& project, const std::optional<nn::RMSNorm>& norm) {
    const Tensor split = reshape(project(x), {batch, length, -1, rotate.head_width()});
    return norm ? (*norm)(split) : split;
  };
  // Reading the cache is much of a quantized model's step, and f16 is far finer than its weights.
  const bool narrows =
      cache != nullptr && weights.k_proj.weight.dtype().is_quantized() && x.device().supports(float16);
  const auto by_head = [&](const Tensor& part) {
    return swapaxes(narrows ? astype(part, float16) : part, 1, 2);
  };
  const Tensor queries = by_head(rotate(heads(weights.q_proj, weights.q_norm)));
  const Tensor keys = by_head(rotate(heads(weights.k_proj, weights.k_norm)));
  const Tensor values = by_head(heads(weights.v_proj, {}));
  const std::optional<std::int64_t> window = weights.sliding_window;
  Tensor mixed;
  if (cache != nullptr) {
    mixed = cache->attend(layer, queries, keys, values, {}, window);
  } else {
    const Tensor places = arange(length, {}, x.device());
    const Tensor near = window && *window < length ? expand_dims(places, 1) - places < *window : Tensor();
    mixed = nn::attention(queries, keys, values, {.mask = near, .causal = true});
  }
  return weights.o_proj(reshape(astype(swapaxes(mixed, 1, 2), x.dtype()), {batch, length, -1}));
}

Tensor run(const Llama& model, const Tensor& tokens, KeyValueCache* cache, bool last_only) {
  const Llama::Config& config = model.config;
  const Tensor positions = positions_of("Llama", tokens, cache, config.context_length);
  Tensor x = model.embed_tokens(tokens);
  if (config.widen_activations) x = astype(x, x.dtype().accumulator());
  const Rotation rotation(config, positions, x.dtype().accumulator());
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    const Llama::Block& block = model.layers[layer];
    x = x + self_attention(block.self_attn, block.input_layernorm(x), rotation, cache, layer);
    if (last_only && layer + 1 == model.layers.size()) x = slice(x, 1, {.start = -1});
    const Tensor normalized = block.post_attention_layernorm(x);
    const Tensor gate = nn::activate(block.mlp.gate_proj(normalized), config.activation);
    x = x + block.mlp.down_proj(gate * block.mlp.up_proj(normalized));
  }
  if (cache != nullptr) cache->advance(tokens.shape(1));
  return model.norm(x);
}

}  // namespace

Tensor Llama::hidden_states(const Tensor& tokens, KeyValueCache* cache) const {
  return run(*this, tokens, cache, false);
}

Tensor Llama::last_token_state(const Tensor& tokens, KeyValueCache* cache) const {
  return slice(run(*this, tokens, cache, true), 1, {.start = -1});
}

Tensor Llama::head(const Tensor& hidden) const {
  return lm_head ? (*lm_head)(hidden) : embed_tokens.as_linear(hidden);
}

}  // namespace frit::models
