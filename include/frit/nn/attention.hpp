#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frit/nn/key_value_cache.hpp"
#include "frit/nn/linear.hpp"
#include "frit/nn/normalization.hpp"

/// Attention layers. Sequences are [batch, length, features].
namespace frit::nn {

/// How `rotary` turns pairs of features.
struct RotaryOptions {
  double base = 10000;  ///< Pair i turns by `position / base^(2 i / width)`.
  /// Whether a pair is two neighbours. Otherwise feature i goes with feature `i + width / 2`.
  bool interleaved = false;
  FRIT_FIELDS(base, interleaved)
};

/// `x`, which is [..., length, width], with pairs of features turned by angles that grow with `positions`.
/// Those broadcast to [..., length], and by default count from 0.
Tensor rotary(const Tensor& x, const Tensor& positions = {}, const RotaryOptions& options = {});

/// What may differ between calls of an attention layer.
struct AttentionContext {
  Tensor mask = {};     ///< As for `attention`: true attends, and floats are added to the scores.
  bool causal = false;  ///< Whether a query sees no later key.
  /// Holds the earlier positions, and takes these. Attention is then causal, and has no mask. Call its
  /// `advance` once all layers have run.
  KeyValueCache* cache = nullptr;
  std::size_t layer = 0;  ///< This layer's place in the cache.
};

/// `attention` on projected sequences whose heads lie side by side in the features. `q` has `heads` of them;
/// `k` and `v` may have fewer. With `rotation`, queries and keys are turned by their positions first.
Tensor multi_head_attention(const Tensor& q, const Tensor& k, const Tensor& v, std::int64_t heads,
                            const AttentionContext& context = {},
                            const std::optional<RotaryOptions>& rotation = {});

/// PyTorch's layer of this name with `batch_first`.
struct MultiheadAttention {
  MultiheadAttention() = default;
  MultiheadAttention(std::int64_t width, std::int64_t heads, const LinearOptions& options = {});

  /// Self-attention.
  Tensor operator()(const Tensor& x, const AttentionContext& context = {}) const;
  /// Attention of one sequence to another.
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionContext& context = {}) const;

  Parameter in_proj_weight;  ///< The weights for queries, keys and values, stacked: [3 * width, width].
  Parameter in_proj_bias;
  Linear out_proj;
  std::int64_t num_heads = 1;
  FRIT_FIELDS(in_proj_weight, in_proj_bias, out_proj, num_heads)
};

/// The options of `GroupedQueryAttention`.
struct GroupedQueryOptions {
  std::optional<std::int64_t> head_width = {};  ///< By default `width / heads`.
  bool bias = false;
  std::optional<RotaryOptions> rotary = RotaryOptions{};  ///< `std::nullopt` leaves positions out.
};

/// Self-attention in which neighbouring query heads share keys and values, under the names of Llama's.
struct GroupedQueryAttention {
  GroupedQueryAttention() = default;
  GroupedQueryAttention(std::int64_t width, std::int64_t heads, std::int64_t key_value_heads,
                        const GroupedQueryOptions& options = {});

  /// Self-attention over `x`.
  Tensor operator()(const Tensor& x, const AttentionContext& context = {}) const;

  Linear q_proj, k_proj, v_proj, o_proj;
  std::int64_t num_heads = 1;
  std::optional<RotaryOptions> rotary;
  FRIT_FIELDS(q_proj, k_proj, v_proj, o_proj, num_heads, rotary)
};

/// The function that `name` stands for, applied to `x`: `relu`, `gelu`, `gelu_tanh` or `silu`.
Tensor activate(const Tensor& x, std::string_view name);

/// The options of `TransformerBlock`.
struct TransformerBlockOptions {
  double dropout = 0.1;             ///< After the activation, and on what each half adds.
  std::string activation = "relu";  ///< As for `activate`.
  bool norm_first = false;          ///< Whether each half normalises its input, and not the sum after it.
  double eps = 1e-5;
  bool bias = true;
};

/// Self-attention and then two linear layers, each with a residual connection and a layer norm: PyTorch's
/// `TransformerEncoderLayer`. With a causal context it is a block of a decoder such as GPT.
struct TransformerBlock {
  TransformerBlock() = default;
  TransformerBlock(std::int64_t width, std::int64_t heads, std::int64_t hidden_width,
                   const TransformerBlockOptions& options = {});

  /// Both halves applied to `x`.
  Tensor operator()(const Tensor& x, const AttentionContext& context = {}) const;

  MultiheadAttention self_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  Dropout dropout;
  std::string activation;
  bool norm_first = false;
  FRIT_FIELDS(self_attn, linear1, linear2, norm1, norm2, dropout, activation, norm_first)
};

}  // namespace frit::nn
