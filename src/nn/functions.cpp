#include "frit/nn/functions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "frit/grad.hpp"
#include "nn/checks.hpp"

namespace frit::nn {
namespace {

/// `x` less its largest element along `axis`, so that no exponential overflows.
Tensor shifted(std::string_view name, const Tensor& x, int axis) {
  if (axis < -x.ndim() || axis >= x.ndim())
    fail(ErrorKind::index, name, ": axis ", axis, " is out of range for ", x.shape());
  return x.size() == 0 ? x : x - stop_gradient(max(x, axis, keepdims));
}

/// The last axes of `x`, as many as the parameters of a norm have.
std::vector<int> normalised_axes(std::string_view name, const Tensor& x, const Tensor& weight,
                                 const Tensor& bias) {
  const int count = weight.defined() ? weight.ndim() : bias.defined() ? bias.ndim() : 1;
  for (const Tensor* parameter : {&weight, &bias}) {
    if (!parameter->defined()) continue;
    const Shape& shape = parameter->shape();
    if (parameter->ndim() != count || count == 0 || count > x.ndim() ||
        !std::equal(shape.begin(), shape.end(), x.shape().end() - count)) {
      fail(ErrorKind::value, name, ": the ", parameter == &weight ? "weight " : "bias ", shape,
           " does not match the last axes of ", x.shape());
    }
  }
  if (x.ndim() == 0) fail(ErrorKind::value, name, ": expected at least one axis, got ", x.shape());
  std::vector<int> axes(count);
  for (int i = 0; i < count; ++i) axes[i] = i - count;
  return axes;
}

// The layers carry their own gradients, which keep less from the forward pass than their compositions' would,
// and hold at extremes.

using Forward = std::function<Tensor(const Tensor& x)>;
using Backward = std::function<Tensor(const Tensor& cotangent, const Tensor& result, const Tensor& x)>;

Tensor with_gradient(const Tensor& x, Forward forward, Backward backward) {
  return custom_gradient(std::move(forward), std::move(backward))(x);
}

/// `x * sigmoid(u(x))`. `slope` is the derivative of `u`.
Tensor gated(const Tensor& x, Tensor (*minus_u)(const Tensor&), Tensor (*slope)(const Tensor&)) {
  return with_gradient(
      x, [=](const Tensor& same) { return same / (Literal{1} + exp(minus_u(same))); },
      [=](const Tensor& g, const Tensor&, const Tensor& same) {
        const Tensor gate = sigmoid(-minus_u(same));
        const Tensor spread = gate * (Literal{1} - gate);
        return g * where(spread == Literal{0}, gate, fma(same * spread, slope(same), gate));
      });
}

Tensor normal_distribution(const Tensor& x) {
  return fma(erf(x * Literal{std::numbers::sqrt2 / 2}), Literal{0.5}, Literal{0.5});
}

/// `x`, less its mean if `centres`, over its root mean square, times `weight`.
Tensor normalised(std::string_view name, const Tensor& x, const std::vector<int>& axes, bool centres,
                  const Tensor& weight, double eps) {
  const auto centred = [=](const Tensor& v) { return centres ? v - mean(v, axes, keepdims) : v; };
  const auto scale_of = [=](const Tensor& v) { return rsqrt(mean(square(v), axes, keepdims) + eps); };
  const auto forward = [&](const Tensor& same, const Tensor& factor) {
    const Tensor deviation = centred(same);
    const Tensor unit = deviation * scale_of(deviation);
    return factor.defined() ? unit * factor : unit;
  };
  const auto backward = [=](const Tensor& g, const Tensor&, const Tensor& same, const Tensor& factor) {
    const Tensor deviation = centred(same), scale = scale_of(deviation), unit = deviation * scale;
    const Tensor pulled = factor.defined() ? g * factor : g;
    std::vector<int> outer(same.ndim() - axes.size());
    std::iota(outer.begin(), outer.end(), 0);
    return std::pair((centred(pulled) - unit * mean(pulled * unit, axes, keepdims)) * scale,
                     factor.defined() ? sum(g * unit, outer) : Tensor());
  };
  return custom_gradient(forward, backward)(
      x, weight.defined() ? plain_as(name, "weight", weight, x.dtype()) : weight);
}

}  // namespace

Tensor relu(const Tensor& x) {
  if (x.dtype().is_complex()) fail(ErrorKind::type, "relu: expected real numbers, got ", x.dtype());
  // Unlike `maximum`, this has slope 0 at 0.
  return where(x <= Literal{false}, Literal{false}, x);
}

Tensor gelu(const Tensor& x, std::string_view approximate) {
  const Widened input("gelu", x);
  if (approximate == "none") {
    return input.rounded(with_gradient(
        input.x, [](const Tensor& same) { return same * normal_distribution(same); },
        [](const Tensor& g, const Tensor&, const Tensor& same) {
          const Tensor density =
              exp(square(same) * Literal{-0.5}) * Literal{std::numbers::inv_sqrtpi / std::numbers::sqrt2};
          return g * fma(same, density, normal_distribution(same));
        }));
  }
  if (approximate != "tanh")
    fail(ErrorKind::value, "gelu: approximate is 'none' or 'tanh', not '", approximate, "'");
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel for negative u.
  static constexpr double first = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi,
                          third = first * 0.044715;
  return input.rounded(gated(
      input.x, [](const Tensor& v) { return v * fma(square(v), Literal{-third}, Literal{-first}); },
      [](const Tensor& v) { return fma(square(v), Literal{3 * third}, Literal{first}); }));
}

Tensor silu(const Tensor& x) {
  const Widened input("silu", x);
  return input.rounded(gated(
      input.x, [](const Tensor& v) { return -v; },
      [](const Tensor& v) { return ones({}, v.dtype(), v.device()); }));
}

Tensor softmax(const Tensor& x, int axis) {
  const Widened input("softmax", x);
  return input.rounded(with_gradient(
      input.x,
      [=](const Tensor& same) {
        const Tensor weights = exp(shifted("softmax", same, axis));
        return weights * reciprocal(sum(weights, axis, keepdims));
      },
      [=](const Tensor& g, const Tensor& y, const Tensor&) { return y * (g - sum(g * y, axis, keepdims)); }));
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Widened input("log_softmax", x);
  return input.rounded(with_gradient(
      input.x,
      [=](const Tensor& same) {
        const Tensor scores = shifted("log_softmax", same, axis);
        return scores - log(sum(exp(scores), axis, keepdims));
      },
      [=](const Tensor& g, const Tensor& y, const Tensor&) { return g - exp(y) * sum(g, axis, keepdims); }));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1)) {
    fail(ErrorKind::value, "linear: cannot apply the weight ", weight.shape(), " to ", x.shape(),
         ": they must be [out, in] and [..., in]");
  }
  if (!bias.defined()) return matmul(x, weight.T());
  if (bias.shape() != Shape{weight.shape(0)}) {
    fail(ErrorKind::value, "linear: the bias ", bias.shape(), " does not match the weight ", weight.shape());
  }
  return matmul(x, weight.T()) + bias;
}

Tensor embedding(const Tensor& indices, const Tensor& weight) {
  if (weight.ndim() != 2)
    fail(ErrorKind::value, "embedding: the weight must be [words, width], got ", weight.shape());
  if (!indices.dtype().is_int())
    fail(ErrorKind::type, "embedding: expected integer indices, got ", indices.dtype());
  const Tensor rows = take(weight, indices, 0);
  return rows.dtype().is_quantized() ? dequantize(rows) : rows;
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Widened input("layer_norm", x);
  const Tensor scaled =
      normalised("layer_norm", input.x, normalised_axes("layer_norm", x, weight, bias), true, weight, eps);
  return input.rounded(bias.defined() ? scaled + plain_as("layer_norm", "bias", bias, scaled.dtype())
                                      : scaled);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps) {
  const Widened input("rms_norm", x);
  return input.rounded(
      normalised("rms_norm", input.x, normalised_axes("rms_norm", x, weight, {}), false, weight, eps));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  constexpr Literal ignored_label{-100};
  const Widened input("cross_entropy", logits);
  if (!labels.dtype().is_int())
    fail(ErrorKind::type, "cross_entropy: expected integer labels, got ", labels.dtype());
  const int axis = logits.ndim() == 1 ? 0 : 1;
  Shape examples = logits.shape();
  if (logits.ndim() > 0) examples.erase(examples.begin() + axis);
  if (logits.ndim() == 0 || examples != labels.shape()) {
    fail(ErrorKind::value, "cross_entropy: the labels ", labels.shape(), " do not match the logits ",
         logits.shape(), ", whose classes lie along axis ", axis);
  }
  const Tensor counted = expand_dims(labels != ignored_label, axis);
  const Tensor classes =
      where(counted, class_positions(expand_dims(labels, axis), logits.shape(axis)), Literal{0});
  const Tensor largest = stop_gradient(max(input.x, axis, keepdims));
  const Tensor chosen = take_along_axis(input.x, classes, axis) - largest;
  const auto forward = [=](const Tensor& x, const Tensor& shift) {
    return log(sum(exp(x - shift), axis, keepdims));
  };
  const auto backward = [](const Tensor& g, const Tensor& y, const Tensor& x, const Tensor& shift) {
    return std::pair(g * exp(x - shift - y), Tensor());
  };
  const Tensor losses = custom_gradient(forward, backward)(input.x, largest) - chosen;
  return input.rounded(sum(where(counted, losses, Literal{0})) / sum(counted));
}

}  // namespace frit::nn
