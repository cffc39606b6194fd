#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <frit/frit.hpp>

namespace frit {
namespace {

using Floats = std::vector<float>;

struct Layer {
  Tensor weight;
  int power = 1;
  FRIT_FIELDS(weight, power)
};

TEST(Compile, TracesAgainOnlyForNewShapesDTypesOrFields) {
  int traces = 0;
  const auto apply = compile([&](const Layer& layer, const Tensor& x) {
    ++traces;
    return pow(layer.weight * x, layer.power);
  });
  Layer layer{asarray<float>({1, 2})};
  EXPECT_EQ(apply(layer, asarray<float>({3, 4})).to_vector<float>(), (Floats{3, 8}));
  EXPECT_EQ(apply(layer, asarray<float>({5, 6})).to_vector<float>(), (Floats{5, 12}));
  EXPECT_EQ(traces, 1);
  layer.power = 2;
  EXPECT_EQ(apply(layer, asarray<float>({5, 6})).to_vector<float>(), (Floats{25, 144}));
  EXPECT_EQ(apply(layer, asarray<float>({2})).to_vector<float>(), (Floats{4, 16}));
  EXPECT_EQ(apply(layer, asarray<double>({2})).dtype(), float64);
  EXPECT_EQ(traces, 4);
}

TEST(Compile, ANumberPassedForATensorIsAnInputThatPromotesAsANumber) {
  int traces = 0;
  const auto step = compile([&](const Tensor& x, const Tensor& rate) {
    ++traces;
    return x - (1 - rate) * x;
  });
  const Tensor x = astype(asarray<float>({4, 8}), bfloat16);
  EXPECT_EQ(step(x, 0.5).dtype(), bfloat16);
  EXPECT_EQ(astype(step(x, 0.25), float32).to_vector<float>(), (Floats{1, 2}));
  EXPECT_EQ(traces, 1);
}

TEST(Compile, ResultsAreEvaluatedTogether) {
  const auto both = compile([](const Tensor& x) { return std::pair(sum(x), x * 2); });
  const auto [total, doubled] = both(asarray<float>({1, 2, 3}));
  EXPECT_EQ(total.item<float>(), 6);
  EXPECT_EQ(explain(doubled), "");
  EXPECT_EQ(doubled.to_vector<float>(), (Floats{2, 4, 6}));
}

TEST(Compile, ALoopOfCallsUpdatesInPlace) {
  const auto step = compile([](const Tensor& x) { return x + 1; });
  Tensor x = step(step(zeros({1 << 16})));
  eval(x);
  reset_peak_memory();
  for (int i = 0; i < 20; ++i) x = step(x);
  eval(x);
  EXPECT_EQ(stats().bytes_peak, stats().bytes_live);
  EXPECT_EQ(min(x).item<float>(), 22);
}

TEST(Compile, CapturedTensorsAreConstants) {
  Tensor offset = asarray<float>({1, 2}) * 10;
  const auto shift = compile([&](const Tensor& x) { return x + offset; });
  EXPECT_EQ(shift(zeros({2})).to_vector<float>(), (Floats{10, 20}));
  offset = offset + 1;
  EXPECT_EQ(shift(ones({2})).to_vector<float>(), (Floats{11, 21}));
}

TEST(Compile, Nests) {
  const auto outer = compile([](const Tensor& x) {
    const auto inner = compile([&](const Tensor& y) { return y * x + 0.5; });
    return inner(inner(x)) * 2;
  });
  EXPECT_EQ(outer(asarray<float>({2})).item<float>(), 19);
  EXPECT_EQ(outer(asarray<float>({1})).item<float>(), 4);
}

TEST(Compile, DrawsWhatTheUncompiledFunctionDraws) {
  const auto noise = [](const Tensor& x) { return x + random::uniform({4}); };
  const auto draws = [](const auto& function) {
    random::seed(7);
    const Floats first = function(zeros({4})).template to_vector<float>();
    return std::pair(first, function(zeros({4})).template to_vector<float>());
  };
  const auto compiled = draws(compile(noise));
  EXPECT_EQ(compiled, draws(noise));
  EXPECT_NE(compiled.first, compiled.second);
}

TEST(Compile, ReadingOrLeakingATracedValueThrows) {
  const auto throws = testing::ThrowsMessage<Error>(testing::HasSubstr("traced"));
  EXPECT_THAT([] { compile([](const Tensor& x) { return x * x.item<float>(); })(ones({})); }, throws);
  Tensor leaked;
  compile([&](const Tensor& x) { return leaked = x * 2; })(ones({}));
  EXPECT_THAT([&] { leaked.item(); }, throws);
}

}  // namespace
}  // namespace frit
