#pragma once

#include <cstdint>
#include <optional>

#include "frit/nn/dropout.hpp"
#include "frit/tree.hpp"

/// Layers are structs that are called like functions. They are made on the default device, in its default
/// float type, with PyTorch's names, layouts and first values.
namespace frit::nn {

/// Whether a layer has a bias.
struct LinearOptions {
  bool bias = true;
};

/// `x weight' + bias` over the last axis.
struct Linear {
  Linear() = default;
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});

  /// Maps the last axis of `x` from `in_features` to `out_features`.
  Tensor operator()(const Tensor& x) const;

  Parameter weight;  ///< [out, in].
  Parameter bias;    ///< [out], or an empty handle.
  FRIT_FIELDS(weight, bias)
};

/// A table with a row for each integer.
struct Embedding {
  Embedding() = default;
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim);

  /// The rows at `indices`.
  Tensor operator()(const Tensor& indices) const;
  /// The product of `x` with every row: an output layer that is tied to this table.
  Tensor as_linear(const Tensor& x) const;

  Parameter weight;  ///< [num_embeddings, embedding_dim].
  FRIT_FIELDS(weight)
};

/// The options of `LoRA`.
struct LoRAOptions {
  std::optional<double> alpha = {};  ///< The update is scaled by `alpha / rank`; by default by 1.
  double dropout = 0;                ///< Applied to the update's input.
};

/// A frozen linear layer plus a trained update of low rank, which starts at zero.
struct LoRA {
  LoRA() = default;
  /// The update takes the dtype and device of `base`. Beside a quantized weight it takes the bias's dtype, or
  /// else the default float.
  LoRA(Linear base, std::int64_t rank, const LoRAOptions& options = {});

  /// The base layer's result plus the update's.
  Tensor operator()(const Tensor& x) const;
  /// One trainable layer that gives what this one does in `Mode::eval`. It is never quantized.
  Linear merged() const;

  Linear base_layer;
  Dropout lora_dropout{0};
  Linear lora_A;  ///< Down to `rank` features.
  Linear lora_B;  ///< Up from them.
  double scaling = 1;
  FRIT_FIELDS(base_layer, lora_dropout, lora_A, lora_B, scaling)
};

}  // namespace frit::nn
