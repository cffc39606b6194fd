#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "frit/tensor.hpp"

/// The functions of neural networks, in PyTorch's layouts. Half types compute in f32 and round once. An empty
/// handle stands for a weight, bias or mask that is left out.
namespace frit::nn {

/// `maximum(x, 0)`.
Tensor relu(const Tensor& x);
/// `x` times the normal distribution function of `x`. `approximate` is `none` or `tanh`.
Tensor gelu(const Tensor& x, std::string_view approximate = "none");
/// `x * sigmoid(x)`.
Tensor silu(const Tensor& x);
/// `exp(x)` scaled to sum to 1 along `axis`.
Tensor softmax(const Tensor& x, int axis = -1);
/// The logarithm of `softmax`.
Tensor log_softmax(const Tensor& x, int axis = -1);

/// `matmul(x, weight.T()) + bias`, where `weight` is [out, in].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// The rows of `weight`, which is [words, width], at `indices`.
Tensor embedding(const Tensor& indices, const Tensor& weight);

/// `x` brought to mean 0 and variance 1, times `weight`, plus `bias`. It works over the last axes, as many as
/// `weight` or `bias` has, else one.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);
/// `x` divided by its root mean square over the same axes, times `weight`.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, double eps = 1e-5);

/// The options of `attention`.
struct AttentionOptions {
  /// Broadcasts to [batch, heads, queries, keys]. Bool, where true attends, or floats to add to the scores.
  Tensor mask = {};
  /// Whether a query sees no later key. The last query lines up with the last key in use.
  bool causal = false;
  /// What multiplies the scores; by default `1 / sqrt(width)`.
  std::optional<double> scale = {};
  /// How many keys of a cache are in use: an integer or a 0-d tensor. By default, all.
  std::variant<std::monostate, std::int64_t, Tensor> length = {};
};

/// `softmax(q k' scale + mask) v` on [batch, heads, length, width]. `k` and `v` may have fewer heads, each of
/// which serves a group of neighbouring query heads. A query with every key masked gives zeros.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

/// The mean over examples of `-log_softmax(logits)` at their integer `labels`. The classes are along axis 1
/// of `logits`, or along its only axis. Examples whose label is -100 are left out.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

}  // namespace frit::nn
