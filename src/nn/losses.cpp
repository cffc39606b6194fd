#include "frit/nn/losses.hpp"

#include "nn/checks.hpp"

namespace frit::nn {
namespace {

Tensor reduced(const Tensor& losses, Reduction reduction) {
  switch (reduction) {
    case Reduction::mean: return mean(losses);
    case Reduction::sum: return sum(losses);
    case Reduction::batchmean: return losses.ndim() == 0 ? losses : sum(losses) / losses.shape(0);
    case Reduction::none: break;
  }
  return losses;
}

/// An input `x` and its `target`, in the type that a loss computes in.
struct Compared : Widened {
  Compared(std::string_view name, const Tensor& input, const Tensor& given)
      : Widened(name, plain_as(name, "input", input, result_type(input, given))),
        target(plain_as(name, "target", given, x.dtype())) {
    if (input.shape() != given.shape())
      fail(ErrorKind::value, name, ": the shapes ", input.shape(), " and ", given.shape(), " differ");
  }

  Tensor finish(const Tensor& losses, Reduction reduction) const {
    return rounded(reduced(losses, reduction));
  }

  Tensor target;
};

int class_axis(std::string_view name, const Tensor& scores) {
  if (scores.ndim() == 0) fail(ErrorKind::value, name, ": expected an axis of classes, got ", scores.shape());
  return scores.ndim() == 1 ? 0 : 1;
}

/// `nll_loss` of widened `scores`, before it is rounded.
Tensor class_loss(std::string_view name, const Tensor& scores, const Tensor& labels,
                  const ClassLossOptions& options) {
  expect_fraction(name, "label_smoothing", options.label_smoothing);
  const int axis = class_axis(name, scores);
  const std::int64_t classes = scores.shape(axis);
  const bool is_soft = labels.dtype().is_float();
  if (!is_soft && !labels.dtype().is_int())
    fail(ErrorKind::type, name, ": expected integer labels or probabilities, got ", labels.dtype());
  Shape expected = scores.shape();
  if (!is_soft) expected.erase(expected.begin() + axis);
  if (labels.shape() != expected) {
    fail(ErrorKind::value, name, ": expected ", is_soft ? "integer labels, or probabilities" : "labels",
         " of ", expected, " for the input ", scores.shape(), ", got ", labels.dtype(), " ", labels.shape(),
         "; the classes lie along axis ", axis);
  }

  Tensor weights, costs = -scores;
  if (options.weight.defined()) {
    if (options.weight.shape() != Shape{classes})
      fail(ErrorKind::value, name, ": the weight ", options.weight.shape(), " does not match ", classes,
           " classes");
    weights = plain_as(name, "weight", options.weight, scores.dtype());
    Shape along = Shape::filled(scores.ndim(), 1);
    along[axis] = classes;
    costs *= reshape(weights, along);
  }
  const auto smoothed = [&, share = options.label_smoothing](const Tensor& losses) {
    return share == 0 ? losses : losses * (1 - share) + mean(costs, axis) * share;
  };
  if (is_soft) return reduced(smoothed(sum(costs * astype(labels, scores.dtype()), axis)), options.reduction);

  const Tensor counted = labels != Literal{options.ignore_index};
  const Tensor chosen = where(counted, class_positions(labels, classes), Literal{0});
  const Tensor picked = squeeze(take_along_axis(costs, expand_dims(chosen, axis), axis), axis);
  const Tensor losses = where(counted, smoothed(picked), Literal{0});
  if (options.reduction != Reduction::mean) return reduced(losses, options.reduction);
  return sum(losses) /
         sum(weights.defined() ? where(counted, take(weights, chosen, 0), Literal{0}) : counted);
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  const Compared pair("mse_loss", input, target);
  return pair.finish(square(pair.x - pair.target), reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  const Compared pair("l1_loss", input, target);
  return pair.finish(abs(pair.x - pair.target), reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction, double delta) {
  if (!(delta > 0)) fail(ErrorKind::value, "huber_loss: delta must be positive, but is ", Scalar(delta));
  const Compared pair("huber_loss", input, target);
  const Tensor error = pair.x - pair.target, distance = abs(error);
  return pair.finish(where(distance < delta, square(error) * Literal{0.5}, (distance - delta / 2) * delta),
                     reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr std::string_view name = "binary_cross_entropy_with_logits";
  const Compared pair(name, logits, target);
  const auto weighted = [&](const Tensor& losses, const Tensor& weight) {
    return weight.defined()
               ? losses * broadcast_to(plain_as(name, "weight", weight, losses.dtype()), losses.shape())
               : losses;
  };
  // Minus the logarithms of sigmoid(x) and of 1 - sigmoid(x) share this term, and neither cancels. One test
  // chooses every branch, so that the derivatives at 0 are those of one smooth formula.
  const Tensor negative = pair.x < Literal{0};
  const Tensor shared = log1p(exp(where(negative, pair.x, -pair.x)));
  const Tensor if_true = where(negative, shared - pair.x, shared),
               if_false = where(negative, shared, shared + pair.x);
  const Tensor losses =
      weighted(pair.target * if_true, options.pos_weight) + (Literal{1} - pair.target) * if_false;
  return pair.finish(weighted(losses, options.weight), options.reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const ClassLossOptions& options) {
  const Widened input("nll_loss", log_probabilities);
  return input.rounded(class_loss("nll_loss", input.x, labels, options));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const ClassLossOptions& options) {
  constexpr std::string_view name = "cross_entropy";
  const bool is_plain = !options.weight.defined() &&
                        options.ignore_index == ClassLossOptions().ignore_index &&
                        options.reduction == Reduction::mean && options.label_smoothing == 0;
  if (is_plain && (!labels.dtype().is_float() || labels.shape() != logits.shape()))
    return cross_entropy(logits, labels);
  const Widened input(name, logits);
  return input.rounded(class_loss(name, log_softmax(input.x, class_axis(name, logits)), labels, options));
}

Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, Reduction reduction, bool log_target) {
  const Compared pair("kl_div", log_probabilities, target);
  const Tensor probability = log_target ? exp(pair.target) : pair.target;
  const Tensor impossible = probability == Literal{0};
  const Tensor logarithm = log_target ? pair.target : log(where(impossible, Literal{1}, probability));
  return pair.finish(probability * where(impossible, Literal{0}, logarithm - pair.x), reduction);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int axis, double eps) {
  const std::vector<Tensor> both = broadcast_arrays({a, b});
  const Compared pair("cosine_similarity", both[0], both[1]);
  const auto inverse_length = [&](const Tensor& x) {
    return rsqrt(maximum(sum(square(x), axis), eps * eps));
  };
  return pair.rounded(sum(pair.x * pair.target, axis) * inverse_length(pair.x) * inverse_length(pair.target));
}

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target, Reduction reduction,
                             double margin) {
  const Compared pair("cosine_embedding_loss", a, b);
  const Tensor cosine = cosine_similarity(pair.x, pair.target, -1, 1e-6);
  if (target.shape() != cosine.shape()) {
    fail(ErrorKind::value, "cosine_embedding_loss: the target ", target.shape(),
         " does not match the rows of ", a.shape());
  }
  const Tensor unlike = where(target == Literal{-1}, relu(cosine - margin), Literal{0});
  return pair.finish(where(target == Literal{1}, Literal{1} - cosine, unlike), reduction);
}

}  // namespace frit::nn
