#include <algorithm>
#include <array>

#include "models/activations.hpp"
#include "models/architectures.hpp"
#include "models/rotary_config.hpp"

namespace frit::models {
namespace {

/// Of heads, a head's width and layers.
constexpr std::int64_t max_count = 1 << 14;

enum class Windows : std::uint8_t { never, all_layers, chosen_layers };

/// How the members of the family differ, and what `transformers` assumes of each where a key is left out.
struct Kind {
  std::string_view model_type;
  std::int64_t context_length;
  Windows windows = Windows::never;
  bool input_biases = false;  ///< Whether queries, keys and values always have a bias.
  bool head_norms = false;
  std::int64_t head_width = 0;
};

constexpr auto kinds = std::to_array<Kind>({
    {.model_type = "llama", .context_length = 2048},
    {.model_type = "mistral", .context_length = 131072, .windows = Windows::all_layers},
    {.model_type = "qwen2", .context_length = 32768, .windows = Windows::chosen_layers, .input_biases = true},
    {.model_type = "qwen3",
     .context_length = 32768,
     .windows = Windows::chosen_layers,
     .head_norms = true,
     .head_width = 128},
});

const Kind& find_kind(const io::Json& type) {
  const auto found = std::ranges::find(kinds, type.string(), &Kind::model_type);
  if (found == kinds.end()) type.reject("is '", type.string(), "', which is not of the Llama family");
  return *found;
}

/// The sliding window of each layer that has one.
std::vector<std::optional<std::int64_t>> read_windows(const io::Json& json, const Kind& kind) {
  const std::int64_t layers = json["num_hidden_layers"].integer(1, max_count);
  std::vector<std::optional<std::int64_t>> windows(layers);
  const bool chosen = kind.windows == Windows::chosen_layers;
  std::optional<std::int64_t> window;
  if (const io::Json size = json["sliding_window"]; !size.is_null()) {
    if (kind.windows == Windows::never)
      size.reject("is set, but a ", kind.model_type, " has no sliding window");
    if (!chosen || json["use_sliding_window"].boolean_or(false)) window = size.integer(1, max_size);
  }
  const io::Json types = json["layer_types"], full_layers = json["max_window_layers"];
  if (types.is_null()) {
    const std::int64_t first = !chosen ? 0 : full_layers.is_null() ? 28 : full_layers.integer(0, max_size);
    std::fill(windows.begin() + std::min(first, layers), windows.end(), window);
    return windows;
  }
  const std::vector<io::Json> names = types.items();
  if (std::ssize(names) != layers) types.reject("has ", names.size(), " entries for ", layers, " layers");
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    const std::string& name = names[layer].string();
    if (name == "full_attention") continue;
    if (name != "sliding_attention") names[layer].reject("is '", name, "', which frit does not support");
    if (!window) names[layer].reject("is '", name, "', but no sliding window is set");
    windows[layer] = window;
  }
  return windows;
}

/// The sizes and options that all layers share.
struct Layout {
  explicit Layout(const io::Json& json)
      : kind(find_kind(json["model_type"])),
        width(json["hidden_size"].integer(1, max_size)),
        inner(json["intermediate_size"].integer(1, max_size)),
        heads(json["num_attention_heads"].integer(1, max_count)),
        key_heads(size_or(json["num_key_value_heads"], heads)),
        head_width(size_or(json["head_dim"], kind.head_width != 0 ? kind.head_width : width / heads)),
        epsilon(json["rms_norm_eps"].is_null() ? 1e-6 : json["rms_norm_eps"].number()),
        attention_bias(json["attention_bias"].boolean_or(false)),
        mlp_bias(json["mlp_bias"].boolean_or(false)) {
    if (heads % key_heads != 0)
      json["num_key_value_heads"].reject("is ", key_heads, ", which does not divide the ", heads, " heads");
    if (head_width < 2 || head_width % 2 != 0 || head_width > max_count)
      json["head_dim"].reject("comes to ", head_width, ", but must be even, and from 2 to ", max_count);
  }

  Kind kind;
  std::int64_t width, inner, heads, key_heads, head_width;
  double epsilon;
  bool attention_bias, mlp_bias;
};

nn::Linear take_projection(Weights& weights, const std::string& name, std::int64_t in, std::int64_t out,
                           bool bias) {
  // A GGUF file tells of a bias only by having it.
  return take_linear(weights, name, in, out, bias || weights.contains(name + ".bias"));
}

nn::RMSNorm take_norm(Weights& weights, const std::string& name, std::int64_t width, double epsilon) {
  nn::RMSNorm layer;
  layer.weight = weights.take(name + ".weight", {width});
  layer.eps = epsilon;
  return layer;
}

Llama::Attention take_attention(Weights& weights, const std::string& name, const Layout& layout) {
  const std::int64_t queries = layout.heads * layout.head_width, keys = layout.key_heads * layout.head_width;
  const bool bias = layout.attention_bias || layout.kind.input_biases;
  Llama::Attention attention{.q_proj = take_projection(weights, name + "q_proj", layout.width, queries, bias),
                             .k_proj = take_projection(weights, name + "k_proj", layout.width, keys, bias),
                             .v_proj = take_projection(weights, name + "v_proj", layout.width, keys, bias),
                             .o_proj = take_projection(weights, name + "o_proj", queries, layout.width,
                                                       bias && !layout.kind.input_biases)};
  if (layout.kind.head_norms) {
    attention.q_norm = take_norm(weights, name + "q_norm", layout.head_width, layout.epsilon);
    attention.k_norm = take_norm(weights, name + "k_norm", layout.head_width, layout.epsilon);
  }
  // Old checkpoints hold the frequencies, which follow from the configuration.
  weights.skip(name + "rotary_emb.inv_freq");
  return attention;
}

Llama::Block take_block(Weights& weights, const std::string& name, const Layout& layout) {
  const std::int64_t width = layout.width, inner = layout.inner;
  return {take_norm(weights, name + "input_layernorm", width, layout.epsilon),
          take_attention(weights, name + "self_attn.", layout),
          take_norm(weights, name + "post_attention_layernorm", width, layout.epsilon),
          {take_projection(weights, name + "mlp.gate_proj", width, inner, layout.mlp_bias),
           take_projection(weights, name + "mlp.up_proj", width, inner, layout.mlp_bias),
           take_projection(weights, name + "mlp.down_proj", inner, width, layout.mlp_bias)}};
}

}  // namespace

Llama read_llama(const Checkpoint& checkpoint, const LoadOptions& options) {
  const io::Json json = checkpoint.config();
  const Layout layout(json);
  Llama model{
      .config = {.context_length = size_or(json["max_position_embeddings"], layout.kind.context_length),
                 .activation = activation_name(json["hidden_act"].string_or("silu"))}};
  read_rotary(json, layout.head_width, model.config);
  const std::vector<std::optional<std::int64_t>> windows = read_windows(json, layout.kind);
  const std::int64_t vocabulary = json["vocab_size"].integer(1, max_size);
  const bool tied = json["tie_word_embeddings"].boolean_or(false);

  Weights weights = checkpoint.weights("model.");
  // Of two tied tensors a file may keep either one.
  const bool head_alone =
      tied && !weights.contains("embed_tokens.weight") && weights.contains("lm_head.weight");
  model.embed_tokens.weight =
      weights.take(head_alone ? "lm_head.weight" : "embed_tokens.weight", {vocabulary, layout.width});
  for (std::size_t layer = 0; layer < windows.size(); ++layer) {
    model.layers.push_back(take_block(weights, detail::text("layers.", layer, '.'), layout));
    model.layers.back().self_attn.sliding_window = windows[layer];
  }
  model.norm = take_norm(weights, "norm", layout.width, layout.epsilon);
  if (!tied || weights.contains("lm_head.weight"))
    model.lm_head = take_projection(weights, "lm_head", layout.width, vocabulary, false);
  weights.skip("rotary_emb.inv_freq");
  weights.expect_none_left("");

  // A processor computes in f32 whatever the dtype, so narrow activations would only add rounding.
  const std::string& device = model.norm.weight.device().name();
  model.config.widen_activations = !options.dtype && (device == "cpu" || device == "reference");
  return model;
}

Llama Llama::load(const std::string& model, const LoadOptions& options) {
  return read_llama({model, options}, options);
}

}  // namespace frit::models
