#pragma once

#include <cstdint>

#include "frit/nn/mode.hpp"
#include "frit/tree.hpp"

namespace frit::nn {

/// What `batch_norm` gives: the normalised input, and the running statistics after this batch.
struct BatchNormResult {
  Tensor output, running_mean, running_var;
  FRIT_FIELDS(output, running_mean, running_var)
};

/// Each channel of `x`, which is [batch, channels, ...], brought to mean 0 and variance 1, times `weight`,
/// plus `bias`. `Mode::train` uses the batch's statistics, and moves the running ones, which may be empty,
/// towards them by the fraction `momentum`. `Mode::eval` uses the running ones.
BatchNormResult batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                           const Tensor& weight = {}, const Tensor& bias = {}, Mode mode = Mode::eval,
                           double momentum = 0.1, double eps = 1e-5);

/// The same with the statistics of each example's own `groups` groups of neighbouring channels.
Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

/// The options of `BatchNorm`.
struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;               ///< Whether it has a weight and a bias.
  bool track_running_stats = true;  ///< If not, it uses the batch's statistics in both modes.
};

/// `batch_norm` with its parameters and running statistics, for any number of axes after the channels.
struct BatchNorm {
  BatchNorm() = default;
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});

  /// In `Mode::train` this updates the state.
  Tensor operator()(const Tensor& x) const;

  Parameter weight, bias;
  State running_mean, running_var, num_batches_tracked;
  double eps = 1e-5;
  double momentum = 0.1;
  Mode mode = Mode::train;
  FRIT_FIELDS(weight, bias, running_mean, running_var, num_batches_tracked, eps, momentum, mode)
};

/// The options of `GroupNorm` and `LayerNorm`.
struct NormOptions {
  double eps = 1e-5;
  bool affine = true;  ///< Whether it has parameters.
  bool bias = true;    ///< Whether a bias is among them.
};

/// `group_norm` with its parameters.
struct GroupNorm {
  GroupNorm() = default;
  GroupNorm(std::int64_t groups, std::int64_t channels, const NormOptions& options = {});

  /// Normalises `x`, which is [batch, channels, ...].
  Tensor operator()(const Tensor& x) const;

  Parameter weight, bias;
  std::int64_t num_groups = 1;
  double eps = 1e-5;
  FRIT_FIELDS(weight, bias, num_groups, eps)
};

/// `layer_norm` over the last axis, with its parameters.
struct LayerNorm {
  LayerNorm() = default;
  explicit LayerNorm(std::int64_t width, const NormOptions& options = {});

  /// Normalises the last axis of `x`.
  Tensor operator()(const Tensor& x) const;

  Parameter weight, bias;
  double eps = 1e-5;
  FRIT_FIELDS(weight, bias, eps)
};

/// The options of `RMSNorm`.
struct RMSNormOptions {
  double eps = 1e-5;
  bool affine = true;  ///< Whether it has a weight.
};

/// `rms_norm` over the last axis, with its weight.
struct RMSNorm {
  RMSNorm() = default;
  explicit RMSNorm(std::int64_t width, const RMSNormOptions& options = {});

  /// Normalises the last axis of `x`.
  Tensor operator()(const Tensor& x) const;

  Parameter weight;
  double eps = 1e-5;
  FRIT_FIELDS(weight, eps)
};

}  // namespace frit::nn
