#include "convolution.hpp"
#include "frit/nn/functions.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const MaybeTensor& mask, bool causal,
                 std::optional<double> scale, const Argument& length) {
  nn::AttentionOptions options{.mask = or_empty(mask), .causal = causal, .scale = scale};
  if (const Tensor* tensor = find_tensor(length.object)) {
    options.length = *tensor;
  } else if (!length.object.is_none()) {
    options.length = read(length, As<std::int64_t>{});
  }
  return nn::attention(q, k, v, options);
}

}  // namespace

void bind_nn(nb::handle module) {
  bind_convolution(module);
  define(module, "relu(x)", "`maximum(x, 0)`.", nn::relu);
  define(module, "gelu(x, approximate='none')",
         "`x` times its normal distribution function. `approximate` is none or tanh.", nn::gelu);
  define(module, "silu(x)", "`x * sigmoid(x)`.", nn::silu);
  define(module, "softmax(x, axis=-1)", "`exp(x)` scaled to sum to 1 along an axis.", nn::softmax);
  define(module, "log_softmax(x, axis=-1)", "The logarithm of `softmax`.", nn::log_softmax);
  define(module, "linear(x, weight, bias=None)", "`x @ weight.T + bias`.",
         [](const Tensor& x, const Tensor& weight, const MaybeTensor& bias) {
           return nn::linear(x, weight, or_empty(bias));
         });
  define(module, "embedding(indices, weight)", "The rows of `weight` at `indices`.", nn::embedding);
  define(module, "layer_norm(x, weight=None, bias=None, eps=1e-05)",
         "`x` brought to mean 0 and variance 1 over the axes of `weight`, times `weight`, plus `bias`.",
         [](const Tensor& x, const MaybeTensor& weight, const MaybeTensor& bias, double eps) {
           return nn::layer_norm(x, or_empty(weight), or_empty(bias), eps);
         });
  define(module, "rms_norm(x, weight=None, eps=1e-05)", "`x` over its root mean square, times `weight`.",
         [](const Tensor& x, const MaybeTensor& weight, double eps) {
           return nn::rms_norm(x, or_empty(weight), eps);
         });
  define(module, "attention(q, k, v, mask=None, causal=False, scale=None, *, length=None)",
         "Scaled dot-product attention on [batch, heads, length, width]. True in `mask` attends, and "
         "`length` is "
         "how many keys of a cache are in use.",
         attention);
}

}  // namespace frit::python
