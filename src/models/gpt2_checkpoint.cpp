#include "models/activations.hpp"
#include "models/architectures.hpp"

namespace frit::models {
namespace {

/// Here and below, a key that is left out has the value that it has in the smallest GPT-2.
Gpt2::Config read_config(const io::Json& json) {
  expect_model_type(json, "gpt2");
  if (const io::Json cross = json["add_cross_attention"]; cross.boolean_or(false)) {
    cross.reject("is set, which frit does not support");
  }
  Gpt2::Config config;
  config.heads = size_or(json["n_head"], config.heads);
  if (const io::Json epsilon = json["layer_norm_epsilon"]; !epsilon.is_null()) config.eps = epsilon.number();
  config.activation = activation_name(json["activation_function"].string_or("gelu_new"));
  config.scale_by_width = json["scale_attn_weights"].boolean_or(config.scale_by_width);
  config.scale_by_layer = json["scale_attn_by_inverse_layer_idx"].boolean_or(config.scale_by_layer);
  return config;
}

Gpt2::Affine take_affine(Weights& weights, const std::string& name, const Shape& shape) {
  return {weights.take(name + ".weight", shape), weights.take(name + ".bias", {shape.back()})};
}

Gpt2::Block take_block(Weights& weights, const std::string& name, std::int64_t width, std::int64_t inner) {
  // Old checkpoints hold each layer's causal mask, which attention does not need.
  weights.skip(name + ".attn.bias");
  weights.skip(name + ".attn.masked_bias");
  return {.ln_1 = take_affine(weights, name + ".ln_1", {width}),
          .ln_2 = take_affine(weights, name + ".ln_2", {width}),
          .attn = {take_affine(weights, name + ".attn.c_attn", {width, 3 * width}),
                   take_affine(weights, name + ".attn.c_proj", {width, width})},
          .mlp = {take_affine(weights, name + ".mlp.c_fc", {width, inner}),
                  take_affine(weights, name + ".mlp.c_proj", {inner, width})}};
}

}  // namespace

Gpt2 read_gpt2(const Checkpoint& checkpoint) {
  const io::Json json = checkpoint.config();
  Gpt2 model{.config = read_config(json)};
  const std::int64_t width = size_or(json["n_embd"], 768);
  const std::int64_t inner = size_or(json["n_inner"], 4 * width);
  const std::int64_t layers = size_or(json["n_layer"], 12);
  const Shape token_table{size_or(json["vocab_size"], 50257), width};
  const Shape position_table{size_or(json["n_positions"], 1024), width};
  const bool tied = json["tie_word_embeddings"].boolean_or(true);
  if (width % model.config.heads != 0) {
    json["n_head"].reject("is ", model.config.heads, ", which does not divide the width ", width);
  }

  Weights weights = checkpoint.weights("transformer.");
  // Of two tied tensors a file may keep either one.
  const bool head_alone = tied && !weights.contains("wte.weight") && weights.contains("lm_head.weight");
  model.wte = {weights.take(head_alone ? "lm_head.weight" : "wte.weight", token_table)};
  model.wpe = {weights.take("wpe.weight", position_table)};
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    model.h.push_back(take_block(weights, detail::text("h.", layer), width, inner));
  }
  model.ln_f = take_affine(weights, "ln_f", {width});
  if (!tied || weights.contains("lm_head.weight"))
    model.lm_head = {weights.take("lm_head.weight", token_table)};
  weights.expect_none_left("h.");
  return model;
}

Gpt2 Gpt2::load(const std::string& model, const LoadOptions& options) { return read_gpt2({model, options}); }

}  // namespace frit::models
