#include "models/activations.hpp"
#include "models/vision_checkpoint.hpp"

namespace frit::models {
namespace {

ImageSize sides_or(const io::Json& sides, std::int64_t fallback) {
  return sides.is_null() ? ImageSize{fallback, fallback} : vision::read_sides(sides);
}

nn::Dropout read_dropout(const io::Json& probability) {
  nn::Dropout dropout(probability.is_null() ? 0 : probability.number());
  dropout.mode = nn::Mode::eval;
  return dropout;
}

/// Here and below, a key that is left out has the value that it has in ViT-Base.
struct Sizes {
  explicit Sizes(const io::Json& config)
      : width(size_or(config["hidden_size"], 768)),
        inner(size_or(config["intermediate_size"], 3072)),
        epsilon(config["layer_norm_eps"].is_null() ? 1e-12 : config["layer_norm_eps"].number()),
        has_qkv_bias(config["qkv_bias"].boolean_or(true)) {}

  std::int64_t width, inner;
  double epsilon;
  bool has_qkv_bias;
};

nn::LayerNorm take_norm(Weights& weights, const std::string& name, const Sizes& sizes) {
  nn::LayerNorm norm;
  norm.weight = weights.take(name + ".weight", {sizes.width});
  norm.bias = weights.take(name + ".bias", {sizes.width});
  norm.eps = sizes.epsilon;
  return norm;
}

Vit::Block take_block(Weights& weights, const std::string& name, const Sizes& sizes) {
  const std::int64_t width = sizes.width;
  const auto projection = [&](const char* part) {
    return take_linear(weights, name + ".attention.attention." + part, width, width, sizes.has_qkv_bias);
  };
  return {.layernorm_before = take_norm(weights, name + ".layernorm_before", sizes),
          .layernorm_after = take_norm(weights, name + ".layernorm_after", sizes),
          .attention = {{projection("query"), projection("key"), projection("value")},
                        {take_linear(weights, name + ".attention.output.dense", width, width)}},
          .intermediate = {take_linear(weights, name + ".intermediate.dense", width, sizes.inner)},
          .output = {take_linear(weights, name + ".output.dense", sizes.inner, width)}};
}

}  // namespace

Vit read_vit(const Checkpoint& checkpoint) {
  const io::Json config = checkpoint.config();
  expect_model_type(config, "vit");
  const Sizes sizes(config);
  const std::int64_t width = sizes.width, channels = size_or(config["num_channels"], 3);
  const std::int64_t layers = size_or(config["num_hidden_layers"], 12);
  const ImageSize image = sides_or(config["image_size"], 224), patch = sides_or(config["patch_size"], 16);
  Vit model{.config = {size_or(config["num_attention_heads"], 12), image.height, image.width,
                       activation_name(config["hidden_act"].string_or("gelu"))},
            .hidden_dropout = read_dropout(config["hidden_dropout_prob"]),
            .attention_dropout = read_dropout(config["attention_probs_dropout_prob"])};
  if (width % model.config.heads != 0)
    config["num_attention_heads"].reject("is ", model.config.heads, ", which does not divide the width ",
                                         width);

  Weights weights = checkpoint.weights("vit.");
  Vit::Embeddings& embeddings = model.vit.embeddings;
  nn::Conv2d& projection = embeddings.patch_embeddings.projection;
  projection.weight = weights.take("embeddings.patch_embeddings.projection.weight",
                                   {width, channels, patch.height, patch.width});
  projection.bias = weights.take("embeddings.patch_embeddings.projection.bias", {width});
  projection.options.stride = {patch.height, patch.width};
  embeddings.cls_token = weights.take("embeddings.cls_token", {1, 1, width});
  const std::int64_t patches = (image.height / patch.height) * (image.width / patch.width);
  embeddings.position_embeddings = weights.take("embeddings.position_embeddings", {1, 1 + patches, width});
  for (std::int64_t layer = 0; layer < layers; ++layer)
    model.vit.encoder.layer.push_back(take_block(weights, detail::text("encoder.layer.", layer), sizes));
  model.vit.layernorm = take_norm(weights, "layernorm", sizes);
  model.classifier = vision::take_classifier(weights, "classifier", width, config);
  // A pooler, a mask token and a decoder serve pretraining alone, and may be left.
  weights.expect_none_left("encoder.");
  weights.expect_none_left("classifier.");
  return model;
}

Vit Vit::load(const std::string& model, const LoadOptions& options) { return read_vit({model, options}); }

}  // namespace frit::models
