#include "frit/nn/functions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frit/detail/message.hpp"
#include "frit/ops.hpp"

namespace frit::nn {
namespace {

using detail::fail;

/// A layer's input in the type that the layer computes in, and the way back.
struct Widened {
  Widened(std::string_view name, const Tensor& given)
      : dtype(given.dtype().is_float() ? given.dtype() : given.device().defaults().floating) {
    if (given.dtype().is_complex())
      fail(ErrorKind::type, name, ": expected real numbers, got ", given.dtype());
    x = astype(given, dtype.accumulator());
  }

  Tensor rounded(const Tensor& result) const { return astype(result, dtype); }

  DType dtype;
  Tensor x;
};

/// `x` less its largest element along `axis`, so that no exponential overflows.
Tensor shifted(std::string_view name, const Tensor& x, int axis) {
  if (axis < -x.ndim() || axis >= x.ndim())
    fail(ErrorKind::index, name, ": axis ", axis, " is out of range for ", x.shape());
  return x.size() == 0 ? x : x - max(x, axis, keepdims);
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

/// `x` over its root mean square, times `weight`.
Tensor normalised(const Tensor& x, const Axes& axes, const Tensor& weight, double eps) {
  const Tensor unit = x * rsqrt(mean(square(x), axes, keepdims) + eps);
  return weight.defined() ? unit * astype(weight, x.dtype()) : unit;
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
    return input.rounded(input.x *
                         fma(erf(input.x * Literal{std::numbers::sqrt2 / 2}), Literal{0.5}, Literal{0.5}));
  }
  if (approximate != "tanh")
    fail(ErrorKind::value, "gelu: approximate is 'none' or 'tanh', not '", approximate, "'");
  // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2 u)), which is cheaper and does not cancel for negative u.
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Tensor exponent = input.x * fma(square(input.x), Literal{slope * 0.044715}, Literal{slope});
  return input.rounded(input.x / (Literal{1} + exp(exponent)));
}

Tensor silu(const Tensor& x) {
  const Widened input("silu", x);
  return input.rounded(input.x / (Literal{1} + exp(-input.x)));
}

Tensor softmax(const Tensor& x, int axis) {
  const Widened input("softmax", x);
  const Tensor weights = exp(shifted("softmax", input.x, axis));
  return input.rounded(weights * reciprocal(sum(weights, axis, keepdims)));
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Widened input("log_softmax", x);
  const Tensor scores = shifted("log_softmax", input.x, axis);
  return input.rounded(scores - log(sum(exp(scores), axis, keepdims)));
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
  return take(weight, indices, 0);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Widened input("layer_norm", x);
  const Axes axes = normalised_axes("layer_norm", x, weight, bias);
  const Tensor scaled = normalised(input.x - mean(input.x, axes, keepdims), axes, weight, eps);
  return input.rounded(bias.defined() ? scaled + astype(bias, scaled.dtype()) : scaled);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps) {
  const Widened input("rms_norm", x);
  return input.rounded(normalised(input.x, normalised_axes("rms_norm", x, weight, {}), weight, eps));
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
         logits.shape());
  }
  const Tensor counted = expand_dims(labels != ignored_label, axis);
  const Tensor classes = where(counted, expand_dims(labels, axis), Literal{0});
  const Tensor largest = max(input.x, axis, keepdims);
  const Tensor losses =
      log(sum(exp(input.x - largest), axis, keepdims)) - (take_along_axis(input.x, classes, axis) - largest);
  return input.rounded(sum(where(counted, losses, Literal{0})) / sum(counted));
}

}  // namespace frit::nn
