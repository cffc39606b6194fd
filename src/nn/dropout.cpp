#include "frit/nn/dropout.hpp"

#include "frit/random.hpp"
#include "nn/checks.hpp"

namespace frit::nn {

Tensor dropout(const Tensor& x, double p, const Tensor& key) {
  expect_fraction("dropout", "p", p);
  if (!x.dtype().is_float()) fail(ErrorKind::type, "dropout: expected real floats, got ", x.dtype());
  if (p == 0) return x;
  const Widened input("dropout", x);
  const Tensor kept = random::bernoulli(x.shape(), 1 - p, {.device = x.device(), .key = key});
  return input.rounded(where(kept, input.x * (p == 1 ? 0 : 1 / (1 - p)), Literal{0}));
}

Dropout::Dropout(double probability) : p(probability) { expect_fraction("Dropout", "p", p); }

Tensor Dropout::operator()(const Tensor& x) const { return mode == Mode::train ? dropout(x, p) : x; }

}  // namespace frit::nn
