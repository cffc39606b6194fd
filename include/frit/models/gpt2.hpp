#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frit/models/load_options.hpp"
#include "frit/nn/key_value_cache.hpp"
#include "frit/tensor.hpp"
#include "frit/tree.hpp"

namespace frit::models {

using nn::KeyValueCache;

/// GPT-2 and its kin. Tensors have the names and layouts of the published checkpoints, so `save` writes a
/// file that `transformers` reads.
struct Gpt2 {
  /// What the shapes of the weights do not tell.
  struct Config {
    std::int64_t heads = 12;
    double eps = 1e-5;                     ///< Of the layer norms.
    std::string activation = "gelu_tanh";  ///< As for `nn::activate`.
    bool scale_by_width = true;            ///< Whether scores are divided by the root of a head's width.
    bool scale_by_layer = false;  ///< Whether they are divided by the layer's number, counted from 1.
    FRIT_FIELDS(heads, eps, activation, scale_by_width, scale_by_layer)
  };

  /// The parameters of a layer norm, or of a projection, whose weight is [in, out].
  struct Affine {
    static constexpr int weight_axis = 0;  ///< For `nn::quantize_weights`.
    Parameter weight, bias;
    FRIT_FIELDS(weight, bias)
  };

  /// Self-attention: one projection to queries, keys and values, and one back.
  struct Attention {
    Affine c_attn, c_proj;
    FRIT_FIELDS(c_attn, c_proj)
  };

  /// A projection up, the activation, and a projection down.
  struct Mlp {
    Affine c_fc, c_proj;
    FRIT_FIELDS(c_fc, c_proj)
  };

  /// One layer. Each half has a layer norm before it and a residual connection around it.
  struct Block {
    Affine ln_1, ln_2;
    Attention attn;
    Mlp mlp;
    FRIT_FIELDS(ln_1, attn, ln_2, mlp)
  };

  /// The output layer.
  struct Head {
    Parameter weight;  ///< [vocabulary, width]; an empty handle if it is tied to `wte`.
    FRIT_FIELDS(weight)
  };

  /// A table with a row for each token or position.
  struct Embedding {
    Parameter weight;
    FRIT_FIELDS(weight)
  };

  Config config;
  Embedding wte;  ///< Of tokens.
  Embedding wpe;  ///< Of positions.
  std::vector<Block> h;
  Affine ln_f;
  Head lm_head;
  FRIT_FIELDS(config, wte, wpe, h, ln_f, lm_head)

  /// `CausalNetwork` tells what this allows.
  static constexpr bool compilable = true;

  /// Loads a folder or a Hugging Face name.
  static Gpt2 load(const std::string& model, const LoadOptions& options = {});

  /// How many tokens it knows.
  std::int64_t vocabulary_size() const { return wte.weight.shape(0); }
  /// The most positions that it takes.
  std::int64_t context_length() const { return wpe.weight.shape(0); }

  /// The last layer's normalised output, [batch, length, width], for `tokens` of [batch, length]. With a
  /// `cache` they follow the positions that it holds, and are added to it.
  Tensor hidden_states(const Tensor& tokens, KeyValueCache* cache = nullptr) const;
  /// The logits, [..., vocabulary], of hidden states.
  Tensor head(const Tensor& hidden) const;
  /// The logits at every position.
  Tensor operator()(const Tensor& tokens, KeyValueCache* cache = nullptr) const {
    return head(hidden_states(tokens, cache));
  }
};

}  // namespace frit::models
