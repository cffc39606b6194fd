#include <cmath>

#include "support/tensors.hpp"

namespace frit {
namespace {

using test::are;
using test::counting;
using test::fails;
using test::values;

/// A few roundings of f32 results below 8.
constexpr double tolerance = 32 * 0x1p-23;

FRIT_DEVICE_SUITE(Layers);

TEST_P(Layers, ActivationsFollowTheirFormulas) {
  for (const double x : {-60.0, -1.5, 0.0, 0.25, 3.0, 60.0}) {
    const double inner = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    EXPECT_NEAR(nn::gelu(asarray(x)).item<float>(), x * std::erfc(-x / std::sqrt(2.0)) / 2, tolerance);
    EXPECT_NEAR(nn::gelu(asarray(x), "tanh").item<float>(), x * (1 + std::tanh(inner)) / 2, tolerance);
    EXPECT_NEAR(nn::silu(asarray(x)).item<float>(), x / (1 + std::exp(-x)), tolerance);
  }
  EXPECT_THAT([] { nn::gelu(ones({1}), "fast"); }, fails("not 'fast'"));
}

TEST_P(Layers, SoftmaxIsStableAtExtremes) {
  const Tensor x = asarray<float>({1e4, 1e4, -HUGE_VALF});
  EXPECT_THAT(values(nn::softmax(x)), are({0.5, 0.5, 0}));
  EXPECT_THAT(values(nn::log_softmax(x)), are({-std::log(2), -std::log(2), -HUGE_VAL}, tolerance));
  EXPECT_THAT([&] { nn::softmax(x, 1); }, fails("softmax: axis 1"));
}

TEST_P(Layers, HalfInputsRoundOnce) {
  const Tensor x = astype(sin(counting({3, 300})) * 4, bfloat16);
  const Tensor wide = astype(x, float32);
  EXPECT_EQ(values(nn::softmax(x)), values(astype(nn::softmax(wide), bfloat16)));
  EXPECT_EQ(values(nn::layer_norm(x)), values(astype(nn::layer_norm(wide), bfloat16)));
}

TEST_P(Layers, NormsWorkOverTheAxesOfTheirWeight) {
  const Tensor x = asarray<float>({{10000, 10002}, {10002, 10000}});
  EXPECT_THAT(values(nn::layer_norm(x, counting({2, 2}), ones({2, 2}), 0)), are({1, 2, 3, -2}));
  EXPECT_THAT(values(nn::rms_norm(asarray<float>({1, 7}), full({2}, 5.0), 0)), are({1, 7}, tolerance));
  EXPECT_THAT([&] { nn::layer_norm(x, ones({3})); },
              fails("the weight [3] does not match the last axes of [2, 2]"));
}

TEST_P(Layers, LinearTakesPyTorchsLayout) {
  const Tensor y = nn::linear(counting({2, 1, 3}), counting({2, 3}), asarray<float>({100, 200}));
  EXPECT_EQ(y.shape(), (Shape{2, 1, 2}));
  EXPECT_THAT(values(y), are({105, 214, 114, 250}));
  EXPECT_THAT([] { nn::linear(ones({2}), ones({2, 3})); }, fails("cannot apply the weight [2, 3] to [2]"));
}

TEST_P(Layers, AttentionAveragesTheKeysThatAQuerySees) {
  const Tensor q = zeros({1, 1, 2, 1});
  const Tensor k = ones({1, 1, 4, 1});
  const Tensor v = reshape(asarray<float>({1, 3, 5, 7}), {1, 1, 4, 1});
  const auto attend = [&](const nn::AttentionOptions& options) {
    return values(nn::attention(q, k, v, options));
  };
  EXPECT_THAT(attend({}), are({4, 4}));
  EXPECT_THAT(attend({.causal = true}), are({3, 4}, tolerance));
  EXPECT_THAT(attend({.causal = true, .length = 2}), are({1, 2}));
  EXPECT_THAT(attend({.causal = true, .length = asarray(1)}), are({0, 1}));
  EXPECT_THAT(attend({.mask = asarray<bool>({false, false, true, true})}), are({6, 6}));
  EXPECT_THAT(attend({.mask = log(asarray<float>({3, 0, 1, 0}))}), are({2, 2}, tolerance));
  EXPECT_THAT([&] { attend({.length = 5}); }, fails("the length 5 is out of range"));
}

TEST_P(Layers, AttentionSharesKeyHeadsAmongNeighbouringQueryHeads) {
  const Tensor k = ones({1, 2, 1, 1});
  EXPECT_THAT(values(nn::attention(ones({1, 4, 1, 1}), k, counting({1, 2, 1, 1}))), are({0, 0, 1, 1}));
  EXPECT_THAT([&] { nn::attention(ones({1, 3, 1, 1}), k, k); }, fails("not a multiple of the key heads"));
}

TEST_P(Layers, CrossEntropyAveragesTheExamplesThatCount) {
  const Tensor logits = log(asarray<float>({{1, 3}, {5, 1}, {1, 1}}));
  EXPECT_NEAR(nn::cross_entropy(logits, asarray<int>({0, -100, 1})).item<float>(), std::log(8) / 2,
              tolerance);
  EXPECT_THAT([&] { nn::cross_entropy(logits, asarray<int>({0, 2, 1})).item(); }, fails("2"));
}

}  // namespace
}  // namespace frit
