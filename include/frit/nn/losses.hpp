#pragma once

#include <cstdint>

#include "frit/nn/functions.hpp"

/// Losses, with PyTorch's definitions. An input and its target have one shape: they do not broadcast, since
/// [n, 1] against [n] is nearly always a mistake.
namespace frit::nn {

/// What becomes of the losses of the elements or examples.
enum class Reduction {
  mean,
  sum,
  none,
  batchmean,  ///< The sum, divided by the size of the first axis.
};

/// `(input - target)^2`.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::mean);
/// `|input - target|`.
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::mean);
/// Half the squared difference up to `delta`, and growing linearly from there.
Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::mean,
                  double delta = 1);

/// The options of `binary_cross_entropy_with_logits`.
struct BinaryCrossEntropyOptions {
  Tensor weight = {};      ///< Multiplies each loss. It broadcasts.
  Tensor pos_weight = {};  ///< Multiplies the term of the positive class. It broadcasts.
  Reduction reduction = Reduction::mean;
};

/// The cross entropy between `sigmoid(logits)` and the probabilities `target`.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options = {});

/// The options of `nll_loss` and `cross_entropy`.
struct ClassLossOptions {
  /// A weight for each class. The mean then divides by the sum of the labels' weights.
  Tensor weight = {};
  std::int64_t ignore_index = -100;  ///< Examples with this label are left out.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over all classes.
};

/// Minus `log_probabilities` at `labels`. The classes are along axis 1, or along the only axis. `labels` are
/// integers, or probabilities in the shape of the input.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const ClassLossOptions& options = {});
/// `nll_loss` of `log_softmax(logits)`.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const ClassLossOptions& options);

/// `target * (log(target) - log_probabilities)`, which is 0 where `target` is. With `log_target`, the target
/// is given by its logarithm too. `Reduction::batchmean` gives the Kullback-Leibler divergence proper.
Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, Reduction reduction = Reduction::mean,
              bool log_target = false);

/// The cosine of the angle between vectors along `axis`; the others broadcast. Lengths count as at least
/// `eps`.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, int axis = 1, double eps = 1e-8);
/// For rows of `a` and `b`: `1 - cosine` where `target` is 1, and `max(cosine - margin, 0)` where it is -1.
Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target,
                             Reduction reduction = Reduction::mean, double margin = 0);

}  // namespace frit::nn
