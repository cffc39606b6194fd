#include <gtest/gtest.h>

#include <frit/frit.hpp>

namespace frit {
namespace {

Tensor stored(const Shape& shape) {
  Tensor x = random::normal(shape, 0, 1, {.key = random::key(element_count(shape))});
  eval(x);
  return x;
}

template <class... Trees>
std::int64_t launches(const Trees&... trees) {
  const std::int64_t before = stats().kernels_launched;
  eval(trees...);
  return stats().kernels_launched - before;
}

TEST(Fusion, BiasAndGeluAreOnePass) {
  const Tensor x = stored({33, 70}), bias = stored({70});
  EXPECT_EQ(launches(nn::gelu(x + bias)), 1);
}

TEST(Fusion, SoftmaxIsOnePassAlongEitherAxis) {
  const Tensor x = stored({33, 70});
  EXPECT_EQ(launches(nn::softmax(x)), 1);
  EXPECT_EQ(launches(nn::softmax(x, 0)), 1);
}

TEST(Fusion, ResidualAndLayerNormAreOnePassThatCanKeepTheSum) {
  const Tensor x = stored({3, 11, 70}), y = stored({11, 70}), weight = stored({70});
  EXPECT_EQ(launches(nn::layer_norm(x + y, weight, weight)), 1);
  const Tensor sum = x + y;
  EXPECT_EQ(launches(sum, nn::layer_norm(sum, weight, weight)), 1);
}

TEST(Fusion, AnAdamStepIsOnePassThatAllocatesNothing) {
  Tensor p = stored({1 << 16}), m = stored({1 << 16}), v = abs(stored({1 << 16}));
  const Tensor g = stored({1 << 16});
  eval(v);
  reset_peak_memory();
  m = 0.9 * m + 0.1 * g;
  v = 0.999 * v + 0.001 * g * g;
  p = p - 1e-3 * m / (sqrt(v) + 1e-8);
  EXPECT_EQ(launches(p, m, v), 1);
  EXPECT_EQ(stats().bytes_peak, stats().bytes_live);
}

TEST(Fusion, MatmulTakesBiasGeluAndResidualAsItsEpilogue) {
  const Tensor x = stored({2, 9, 40}), weight = stored({50, 40}), bias = stored({50}),
               rest = stored({2, 9, 50});
  EXPECT_EQ(launches(nn::gelu(nn::linear(x, weight, bias)) + rest), 1);
}

TEST(Fusion, AttentionWritesItsHeadsWhereTheNextMatmulReadsThem) {
  const Tensor q = stored({2, 3, 20, 8}), weight = stored({24, 24});
  const Tensor heads = nn::attention(q, q, q, {.causal = true});
  EXPECT_EQ(launches(matmul(reshape(permute_dims(heads, {0, 2, 1, 3}), {2, 20, 24}), weight)), 2);
}

TEST(Fusion, ElementwiseChainsJoinThroughViews) {
  const Tensor x = stored({4, 6});
  EXPECT_EQ(launches(exp(reshape(tanh(x).T(), {2, 3, 4})[{Slice{}, Slice{.step = -1}}]) + 1), 1);
}

TEST(Fusion, SiblingsThatReadOneInputShareAPass) {
  const Tensor x = stored({33, 70});
  EXPECT_EQ(launches(sum(x, 1), max(x * x, 1)), 1);
  EXPECT_EQ(launches(exp(x), tanh(x)), 1);
}

TEST(Fusion, SwitchedOffEachOperationIsAKernel) {
  const Tensor x = stored({33, 70});
  set_fusion_enabled(false);
  const std::int64_t count = launches(exp(x + 1) * x);
  set_fusion_enabled(true);
  EXPECT_EQ(count, 3);
}

TEST(Fusion, ASumOfThousandsOfTensorsStaysWithinTheDevicesLimits) {
  Tensor total = zeros({5});
  for (int i = 0; i < 5000; ++i) total = total + asarray(std::vector<float>(5, static_cast<float>(i % 3)));
  EXPECT_EQ(total.to_vector<float>(), std::vector<float>(5, 4999));
}

TEST(Memory, TemporariesTakeTurnsSoDepthCostsNothing) {
  const Tensor weight = stored({256, 256}) / 16, first = stored({256, 256});
  eval(weight);
  const auto peak = [&](int layers) {
    reset_peak_memory();
    Tensor x = first;
    for (int layer = 0; layer < layers; ++layer) x = tanh(matmul(x, weight));
    eval(x);
    return stats().bytes_peak;
  };
  EXPECT_EQ(peak(10), peak(2));
}

TEST(Memory, UpdatingACacheCopiesNothingAndReusesItsKernel) {
  Tensor cache = zeros({4, 1000, 64});
  const Tensor row = stored({4, 1, 64});
  eval(cache);
  cache = update_slice(cache, row, 1, 0);
  eval(cache);
  reset_peak_memory();
  const Stats before = stats();
  for (int position = 1; position < 10; ++position) {
    cache = update_slice(cache, row, 1, position);
    eval(cache);
  }
  EXPECT_LT(stats().bytes_peak - before.bytes_live, 4096);
  EXPECT_EQ(stats().kernels_launched - before.kernels_launched, 9);
  EXPECT_EQ(stats().kernels_compiled, before.kernels_compiled);
  EXPECT_EQ((cache[{Slice{}, 9}].to_vector<float>()), row.to_vector<float>());
}

TEST(Memory, WhatAHandleOrAPendingNodeCanSeeIsNotOverwritten) {
  Tensor x = asarray<float>({1, 2, 3}) * 1;
  eval(x);
  const Tensor view = x[Slice{1}], pending = x * 10;
  x = x + 1;
  eval(x);
  EXPECT_EQ(view.to_vector<float>(), (std::vector<float>{2, 3}));
  EXPECT_EQ(pending.to_vector<float>(), (std::vector<float>{10, 20, 30}));
}

}  // namespace
}  // namespace frit
