#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frit/models/load_options.hpp"
#include "frit/nn/linear.hpp"
#include "frit/nn/normalization.hpp"

namespace frit::models {

/// What goes with a batch of tokens. Tensors have the shape of the tokens.
struct BertOptions {
  Tensor mask = {};         ///< 0 or false at padding, to which no token attends. By default there is none.
  Tensor token_types = {};  ///< The segment that each token belongs to; by default 0.
  /// Whether padding is left out of the layers' work, and its states are zeros. The mask is then read, which
  /// `compile` does not allow.
  bool skip_padding = false;
};

/// BERT's encoder, without dropout. Tensors have the names and layouts of the published checkpoints.
struct Bert {
  /// What the shapes of the weights do not tell.
  struct Config {
    std::int64_t heads = 12;
    std::string activation = "gelu";  ///< As for `nn::activate`.
    FRIT_FIELDS(heads, activation)
  };

  /// Three tables, whose rows are added and normalised.
  struct Embeddings {
    nn::Embedding word_embeddings, position_embeddings, token_type_embeddings;
    nn::LayerNorm LayerNorm;
    FRIT_FIELDS(word_embeddings, position_embeddings, token_type_embeddings, LayerNorm)
  };

  /// The projections that attention takes.
  struct SelfAttention {
    nn::Linear query, key, value;
    FRIT_FIELDS(query, key, value)
  };

  /// The end of each half of a layer: a projection, and a norm of its sum with that half's input.
  struct Output {
    nn::Linear dense;
    nn::LayerNorm LayerNorm;
    FRIT_FIELDS(dense, LayerNorm)
  };

  /// The first half of a layer.
  struct Attention {
    SelfAttention self;
    Output output;
    FRIT_FIELDS(self, output)
  };

  /// A projection that an activation follows.
  struct Dense {
    nn::Linear dense;
    FRIT_FIELDS(dense)
  };

  /// Attention, and then two projections.
  struct Layer {
    Attention attention;
    Dense intermediate;
    Output output;
    FRIT_FIELDS(attention, intermediate, output)
  };

  /// The layers, in order.
  struct Encoder {
    std::vector<Layer> layer;
    FRIT_FIELDS(layer)
  };

  Config config;
  Embeddings embeddings;
  Encoder encoder;
  std::optional<Dense> pooler;  ///< Some checkpoints have none.
  FRIT_FIELDS(config, embeddings, encoder, pooler)

  /// Loads a folder or a Hugging Face name. A task's head is left aside.
  static Bert load(const std::string& model, const LoadOptions& options = {});

  /// How many tokens it knows.
  std::int64_t vocabulary_size() const { return embeddings.word_embeddings.weight.shape(0); }
  /// The most positions that it takes.
  std::int64_t context_length() const { return embeddings.position_embeddings.weight.shape(0); }
  /// How many features each token has.
  std::int64_t width() const { return embeddings.word_embeddings.weight.shape(1); }

  /// The last layer's output, [batch, length, width], for `tokens` of [batch, length].
  Tensor hidden_states(const Tensor& tokens, const BertOptions& options = {}) const;
  /// The pooler's output, [batch, width], for hidden states. Throws if there is no pooler.
  Tensor pool(const Tensor& hidden) const;
  /// The same as `hidden_states`.
  Tensor operator()(const Tensor& tokens, const BertOptions& options = {}) const {
    return hidden_states(tokens, options);
  }
};

}  // namespace frit::models
