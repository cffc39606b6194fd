#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frit/models/load_options.hpp"
#include "frit/nn/key_value_cache.hpp"
#include "frit/nn/linear.hpp"
#include "frit/nn/normalization.hpp"
#include "frit/tree.hpp"

namespace frit::models {

using nn::KeyValueCache;

/// Llama and its kin: SmolLM, Mistral, Qwen 2 and Qwen 3. Tensors have the names and layouts of the published
/// checkpoints, without the prefix `model.`.
struct Llama {
  /// What the shapes of the weights do not tell.
  struct Config {
    std::int64_t context_length = 2048;
    std::string activation = "silu";  ///< As for `nn::activate`.
    /// The angle by which each pair of a head's features turns from one position to the next. A head is twice
    /// as wide as this is long.
    std::vector<float> rotary_frequencies = {};
    double rotary_scale = 1;  ///< What turning also multiplies queries and keys by.
    /// Whether a pair is two neighbours, as in GGUF files. Otherwise it has a feature from each half.
    bool rotary_interleaved = false;
    bool widen_activations = true;  ///< Whether weights of 16 bits meet activations in f32.
    FRIT_FIELDS(context_length, activation, rotary_frequencies, rotary_scale, rotary_interleaved,
                widen_activations)
  };

  /// Self-attention in which neighbouring query heads may share keys and values.
  struct Attention {
    nn::Linear q_proj, k_proj, v_proj, o_proj;
    std::optional<nn::RMSNorm> q_norm = {}, k_norm = {};  ///< Applied to each head.
    std::optional<std::int64_t> sliding_window = {};      ///< The most keys that a query sees.
    FRIT_FIELDS(q_proj, k_proj, v_proj, o_proj, q_norm, k_norm, sliding_window)
  };

  /// Two projections up, one of which gates the other, and a projection down.
  struct Mlp {
    nn::Linear gate_proj, up_proj, down_proj;
    FRIT_FIELDS(gate_proj, up_proj, down_proj)
  };

  /// One layer. Each half has a norm before it and a residual connection around it.
  struct Block {
    nn::RMSNorm input_layernorm;
    Attention self_attn;
    nn::RMSNorm post_attention_layernorm;
    Mlp mlp;
    FRIT_FIELDS(input_layernorm, self_attn, post_attention_layernorm, mlp)
  };

  Config config;
  nn::Embedding embed_tokens = {};
  std::vector<Block> layers = {};
  nn::RMSNorm norm = {};
  std::optional<nn::Linear> lm_head = {};  ///< None if the output layer is tied to `embed_tokens`.
  FRIT_FIELDS(config, embed_tokens, layers, norm, lm_head)

  /// `CausalNetwork` tells what this allows.
  static constexpr bool compilable = true;

  /// Loads a folder, a GGUF file or a Hugging Face name.
  static Llama load(const std::string& model, const LoadOptions& options = {});

  /// How many tokens it knows.
  std::int64_t vocabulary_size() const { return embed_tokens.weight.shape(0); }
  /// The most positions that it takes.
  std::int64_t context_length() const { return config.context_length; }

  /// The last layer's normalised output, [batch, length, width], for `tokens` of [batch, length]. With a
  /// `cache` they follow the positions that it holds, and are added to it.
  Tensor hidden_states(const Tensor& tokens, KeyValueCache* cache = nullptr) const;
  /// The same at the last position alone, [batch, 1, width], which takes less work.
  Tensor last_token_state(const Tensor& tokens, KeyValueCache* cache = nullptr) const;
  /// The logits, [..., vocabulary], of hidden states.
  Tensor head(const Tensor& hidden) const;
  /// The logits at every position.
  Tensor operator()(const Tensor& tokens, KeyValueCache* cache = nullptr) const {
    return head(hidden_states(tokens, cache));
  }
};

}  // namespace frit::models
