#include "frit/nn/losses.hpp"

#include "frit/detail/message.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

nn::Reduction reduction_named(const Argument& argument) {
  const std::string_view name = read(argument, As<std::string_view>{});
  if (name == "mean") return nn::Reduction::mean;
  if (name == "sum") return nn::Reduction::sum;
  if (name == "none") return nn::Reduction::none;
  if (name == "batchmean") return nn::Reduction::batchmean;
  detail::fail(ErrorKind::value, argument.function,
               ": reduction is 'mean', 'sum', 'none' or 'batchmean', not '", name, "'");
}

template <Tensor (*Loss)(const Tensor&, const Tensor&, nn::Reduction)>
Tensor plain_loss(const Tensor& input, const Tensor& target, const Argument& reduction) {
  return Loss(input, target, reduction_named(reduction));
}

template <Tensor (*Loss)(const Tensor&, const Tensor&, const nn::ClassLossOptions&)>
Tensor class_loss(const Tensor& input, const Tensor& labels, const MaybeTensor& weight,
                  std::int64_t ignore_index, const Argument& reduction, double label_smoothing) {
  return Loss(input, labels, {or_empty(weight), ignore_index, reduction_named(reduction), label_smoothing});
}

}  // namespace

void bind_losses(nb::handle module) {
  define(module, "mse_loss(input, target, *, reduction='mean')", "`(input - target) ** 2`.",
         plain_loss<nn::mse_loss>);
  define(module, "l1_loss(input, target, *, reduction='mean')", "`abs(input - target)`.",
         plain_loss<nn::l1_loss>);
  define(module, "huber_loss(input, target, *, reduction='mean', delta=1.0)",
         "Half the squared difference up to `delta`, and growing linearly from there.",
         [](const Tensor& input, const Tensor& target, const Argument& reduction, double delta) {
           return nn::huber_loss(input, target, reduction_named(reduction), delta);
         });
  define(
      module,
      "binary_cross_entropy_with_logits(logits, target, weight=None, *, pos_weight=None, reduction='mean')",
      "The cross entropy between `sigmoid(logits)` and the probabilities `target`.",
      [](const Tensor& logits, const Tensor& target, const MaybeTensor& weight, const MaybeTensor& pos_weight,
         const Argument& reduction) {
        return nn::binary_cross_entropy_with_logits(
            logits, target, {or_empty(weight), or_empty(pos_weight), reduction_named(reduction)});
      });
  const std::string class_options =
      "labels, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0)";
  define(module, "nll_loss(log_probabilities, " + class_options,
         "Minus `log_probabilities` at the labels, which are integers or probabilities. Classes are along "
         "axis 1.",
         class_loss<nn::nll_loss>);
  define(
      module, "cross_entropy(logits, " + class_options,
      "`-log_softmax(logits)` at the labels, which are integers or probabilities. Classes are along axis 1.",
      class_loss<nn::cross_entropy>);
  define(
      module, "kl_div(log_probabilities, target, *, reduction='mean', log_target=False)",
      "`target * (log(target) - log_probabilities)`. The reduction 'batchmean' gives the divergence proper.",
      [](const Tensor& input, const Tensor& target, const Argument& reduction, bool log_target) {
        return nn::kl_div(input, target, reduction_named(reduction), log_target);
      });
  define(module, "cosine_similarity(a, b, axis=1, eps=1e-08)",
         "The cosine of the angle between vectors along an axis.", nn::cosine_similarity);
  define(
      module, "cosine_embedding_loss(a, b, target, *, margin=0.0, reduction='mean')",
      "`1 - cosine` of rows where `target` is 1, and `max(cosine - margin, 0)` where it is -1.",
      [](const Tensor& a, const Tensor& b, const Tensor& target, double margin, const Argument& reduction) {
        return nn::cosine_embedding_loss(a, b, target, reduction_named(reduction), margin);
      });
}

}  // namespace frit::python
