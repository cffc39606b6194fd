#include "models/activations.hpp"
#include "models/architectures.hpp"

namespace frit::models {
namespace {

/// Here and below, a key that is left out has the value that it has in BERT base.
Bert::Config read_config(const io::Json& json) {
  if (const io::Json type = json["model_type"]; type.string_or("bert") != "bert")
    type.reject("is '", type.string(), "', but frit encodes text with bert alone");
  if (const io::Json type = json["position_embedding_type"]; type.string_or("absolute") != "absolute")
    type.reject("is '", type.string(), "', but frit supports absolute positions alone");
  for (const std::string_view key : {"is_decoder", "add_cross_attention"}) {
    if (json[key].boolean_or(false)) json[key].reject("is set, which frit does not support");
  }
  if (const io::Json heads = json["pruned_heads"]; !heads.is_null() && !heads.members().empty())
    heads.reject("is set, which frit does not support");
  // Such a model calls itself bert, and computes something else.
  if (const io::Json code = json["auto_map"]; !code.is_null())
    code.reject("names the model's own Python code, which frit does not run");
  return {.heads = size_or(json["num_attention_heads"], 12),
          .activation = activation_name(json["hidden_act"].string_or("gelu"))};
}

struct Reader {
  Weights weights;
  std::int64_t width, inner;
  double epsilon;

  nn::Embedding table(const std::string& name, std::int64_t rows) {
    nn::Embedding layer;
    layer.weight = weights.take("embeddings." + name + "_embeddings.weight", {rows, width});
    return layer;
  }

  nn::LayerNorm norm(const std::string& owner) {
    const std::string name = owner + ".LayerNorm.";
    const bool is_old = weights.contains(name + "gamma");
    nn::LayerNorm layer;
    layer.weight = weights.take(name + (is_old ? "gamma" : "weight"), {width});
    layer.bias = weights.take(name + (is_old ? "beta" : "bias"), {width});
    layer.eps = epsilon;
    return layer;
  }

  Bert::Output output(const std::string& name, std::int64_t in) {
    return {take_linear(weights, name + ".dense", in, width), norm(name)};
  }

  Bert::Layer layer(const std::string& name) {
    const auto project = [&](const char* to) {
      return take_linear(weights, name + ".attention.self." + to, width, width);
    };
    return {.attention = {{project("query"), project("key"), project("value")},
                          output(name + ".attention.output", width)},
            .intermediate = {take_linear(weights, name + ".intermediate.dense", width, inner)},
            .output = output(name + ".output", inner)};
  }
};

}  // namespace

void check_bert(const io::Json& config) { read_config(config); }

Bert read_bert(const Checkpoint& checkpoint) {
  const io::Json json = checkpoint.config();
  Bert model{.config = read_config(json)};
  const std::int64_t width = size_or(json["hidden_size"], 768);
  const std::int64_t inner = size_or(json["intermediate_size"], 3072);
  const std::int64_t layers = size_or(json["num_hidden_layers"], 12);
  const std::int64_t words = size_or(json["vocab_size"], 30522);
  const std::int64_t positions = size_or(json["max_position_embeddings"], 512);
  const std::int64_t types = size_or(json["type_vocab_size"], 2);
  const double epsilon = json["layer_norm_eps"].is_null() ? 1e-12 : json["layer_norm_eps"].number();
  if (width % model.config.heads != 0)
    json["num_attention_heads"].reject("is ", model.config.heads, ", which does not divide the width ",
                                       width);

  Reader read{checkpoint.weights("bert."), width, inner, epsilon};
  model.embeddings = {read.table("word", words), read.table("position", positions),
                      read.table("token_type", types), read.norm("embeddings")};
  for (std::int64_t layer = 0; layer < layers; ++layer)
    model.encoder.layer.push_back(read.layer(detail::text("encoder.layer.", layer)));
  if (read.weights.contains("pooler.dense.weight"))
    model.pooler = Bert::Dense{take_linear(read.weights, "pooler.dense", width, width)};

  // Some checkpoints hold the default inputs.
  read.weights.skip("embeddings.position_ids");
  read.weights.skip("embeddings.token_type_ids");
  for (const char* part : {"embeddings.", "encoder.", "pooler."}) read.weights.expect_none_left(part);
  return model;
}

Bert Bert::load(const std::string& model, const LoadOptions& options) { return read_bert({model, options}); }

}  // namespace frit::models
