#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <frit/frit.hpp>

namespace frit {
namespace {

using Floats = std::vector<float>;

struct Model {
  Parameter weight = asarray<float>({1, 2});
  Parameter offset = asarray<float>({10, 20});
  State calls = zeros({});
  FRIT_FIELDS(weight, offset, calls)

  Tensor operator()(const Tensor& x) const {
    calls.update(calls + 1);
    return sum(weight * weight * x + offset);
  }
};

TEST(Grad, OnlyParametersGetGradientsAndStateReachesTheCaller) {
  Model model;
  model.offset.frozen = true;
  const auto [loss, grads] =
      value_and_grad([](const Model& m, const Tensor& x) { return m(x); })(model, asarray<float>({3, 4}));
  EXPECT_EQ(loss.item<float>(), 49);
  EXPECT_EQ(grads.weight.to_vector<float>(), (Floats{6, 16}));
  EXPECT_FALSE(grads.offset.defined());
  EXPECT_FALSE(grads.calls.defined());
  EXPECT_EQ(explain(model.calls), "");
  EXPECT_EQ(model.calls.item<float>(), 1);
}

TEST(Grad, AuxiliaryOutputsFollowTheLoss) {
  const auto [result, gradient] =
      value_and_grad([](const Tensor& x) { return std::pair(x * x, x + 1); })(asarray(3.0F));
  EXPECT_EQ(result.second.item<float>(), 4);
  EXPECT_EQ(gradient.item<float>(), 6);
}

TEST(Grad, ACompiledStepChangesTheModelThatItIsGiven) {
  int traces = 0;
  const auto step = compile([&](Model& model, const Tensor& rate) {
    ++traces;
    const Model grads = grad(recompute([](const Model& m) { return m(ones({2})); }))(model);
    model.weight = model.weight - rate * grads.weight;
  });
  Model model;
  step(model, 0.25);
  step(model, 0.125);
  EXPECT_EQ(model.weight.to_vector<float>(), (Floats{0.375, 0.75}));
  EXPECT_EQ(model.calls.item<float>(), 2);
  EXPECT_EQ(traces, 1);
}

TEST(Grad, StateChangesThroughAConstArgumentButNotThroughACapture) {
  const Model model;
  compile([](const Model& m) { return m(ones({2})); })(model);
  EXPECT_EQ(model.calls.item<float>(), 1);
  const auto leaks = compile([&](const Tensor& x) { model.calls.update(sum(x)); });
  EXPECT_THAT([&] { leaks(ones({2})); }, testing::ThrowsMessage<Error>(testing::HasSubstr("as an argument")));
  EXPECT_EQ(model.calls.item<float>(), 1);
}

TEST(Grad, VjpAndJvpTakeTrees) {
  const auto product = [](const std::pair<Tensor, Tensor>& p) { return p.first * p.second; };
  const std::pair point(asarray<float>({1, 2}), asarray<float>({3, 4}));
  EXPECT_EQ(vjp(product, point).second(asarray<float>({1, 10})).first.to_vector<float>(), (Floats{3, 40}));
  EXPECT_EQ(jvp(product, point, {ones({2}), ones({2})}).second.to_vector<float>(), (Floats{4, 6}));
}

TEST(Grad, NestsWithVmapScanAndACustomGradient) {
  const auto doubling = custom_gradient([](const Tensor& x) { return x; },
                                        [](const Tensor& g, const Tensor&, const Tensor&) { return g * 2; });
  const auto cube = [&](const Tensor& x) {
    const auto body = [&](const Tensor& carry, const std::tuple<>&) {
      return std::pair(carry * doubling(x), std::tuple());
    };
    return scan(body, ones({}), std::tuple(), {.length = 3}).first;
  };
  EXPECT_EQ(compile(vmap(grad(cube)))(asarray<float>({1, 2})).to_vector<float>(), (Floats{6, 24}));
  const auto scale =
      vmap([](const Tensor& row, const Tensor& by) { return row * by; }, {.in_axes = {1, std::nullopt}});
  EXPECT_EQ(scale(reshape(asarray<float>({1, 2, 3, 4}), {2, 2}), asarray<float>({1, 10})).to_vector<float>(),
            (Floats{1, 30, 2, 40}));
}

}  // namespace
}  // namespace frit
