// The numbers of each function are checked against PyTorch in tests/python. These check the structs.

#include "support/tensors.hpp"

namespace frit {
namespace {

using test::are;
using test::fails;
using test::values;
using testing::ElementsAre;
using testing::IsSupersetOf;

FRIT_DEVICE_SUITE(Layer);

template <class Tree>
std::vector<std::string> paths(const Tree& tree) {
  std::vector<std::string> found;
  for_each_leaf(tree, [&](const TreePath& path, const Tensor& leaf) {
    if (leaf.defined()) found.push_back(path.str() + " " + to_string(leaf.shape()));
  });
  return found;
}

/// So that no weight of 1 or bias of 0 hides a mistake.
template <class Tree>
Tree randomized(const Tree& tree) {
  return map_leaves(tree, [](const Tensor& leaf) { return random::uniform(leaf.shape(), -0.5, 0.5); });
}

#define EXPECT_SAME(actual, expected) EXPECT_THAT(values(actual), are(values(expected), 2e-5))

struct Network {
  nn::Linear hidden{4, 6, {.bias = false}};
  nn::BatchNorm norm{6};
  nn::Dropout dropout{0.5};
  nn::Linear out{6, 2};
  FRIT_FIELDS(hidden, norm, dropout, out)
  Tensor operator()(const Tensor& x) const { return out(dropout(nn::gelu(norm(hidden(x))))); }
};

TEST(LayerNames, AreThoseOfPyTorch) {
  EXPECT_THAT(paths(Network()),
              ElementsAre("hidden.weight [6, 4]", "norm.weight [6]", "norm.bias [6]", "norm.running_mean [6]",
                          "norm.running_var [6]", "norm.num_batches_tracked []", "out.weight [2, 6]",
                          "out.bias [2]"));
  EXPECT_THAT(paths(nn::Conv2d(4, 6, {3, 2}, {.groups = 2})), ElementsAre("weight [6, 2, 3, 2]", "bias [6]"));
  EXPECT_THAT(paths(nn::ConvTranspose3d(4, 6, 2, {.groups = 2}, {.bias = false})),
              ElementsAre("weight [4, 3, 2, 2, 2]"));
  EXPECT_THAT(paths(nn::TransformerBlock(8, 2, 12, {.bias = false})),
              ElementsAre("self_attn.in_proj_weight [24, 8]", "self_attn.out_proj.weight [8, 8]",
                          "linear1.weight [12, 8]", "linear2.weight [8, 12]", "norm1.weight [8]",
                          "norm2.weight [8]"));
  EXPECT_THAT(paths(nn::GRU(3, 4, {.bias = false})),
              ElementsAre("weight_hh_l0 [12, 4]", "weight_ih_l0 [12, 3]"));
  EXPECT_THAT(paths(std::vector{nn::LSTM(3, 4, {.num_layers = 2, .bidirectional = true})}),
              IsSupersetOf({"0.weight_ih_l1_reverse [16, 8]", "0.bias_hh_l0 [16]"}));
}

TEST_P(Layer, CallsItsFunctionWithItsSettings) {
  const Tensor x = random::normal({2, 4, 6});
  const auto convolution = randomized(nn::Conv1d(4, 2, 3, {.stride = 2, .padding = 1}));
  EXPECT_SAME(convolution(x),
              nn::conv1d(x, convolution.weight, convolution.bias, {.stride = 2, .padding = 1}));
  const auto transposed = randomized(nn::ConvTranspose2d(2, 3, 2, {.stride = 2}));
  EXPECT_SAME(transposed(x), nn::conv_transpose2d(x, transposed.weight, transposed.bias, {.stride = 2}));
  const auto group = randomized(nn::GroupNorm(2, 4, {.eps = 0.5}));
  EXPECT_SAME(group(x), nn::group_norm(x, 2, group.weight, group.bias, 0.5));
  const auto layer = randomized(nn::LayerNorm(6, {.eps = 0.5}));
  EXPECT_SAME(layer(x), nn::layer_norm(x, layer.weight, layer.bias, 0.5));
  const auto rms = randomized(nn::RMSNorm(6, {.eps = 0.5}));
  EXPECT_SAME(rms(x), nn::rms_norm(x, rms.weight, 0.5));
  const nn::Embedding table(5, 6);
  EXPECT_SAME(table.as_linear(table(arange(5))), matmul(table.weight, table.weight.T()));
}

TEST_P(Layer, ATransformerBlockPutsItsNormsWhereItIsTold) {
  const Tensor x = random::normal({2, 3, 8});
  auto block = randomized(nn::TransformerBlock(8, 2, 12, {.activation = "silu"}));
  nn::set_mode(block, nn::Mode::eval);
  const auto attend = [&](const Tensor& y) { return block.self_attn(y, y, y, {.causal = true}); };
  const auto feed = [&](const Tensor& y) { return block.linear2(nn::silu(block.linear1(y))); };
  const Tensor after = block.norm1(x + attend(x));
  EXPECT_SAME(block(x, {.causal = true}), block.norm2(after + feed(after)));
  block.norm_first = true;
  const Tensor before = x + attend(block.norm1(x));
  EXPECT_SAME(block(x, {.causal = true}), before + feed(block.norm2(before)));
}

TEST_P(Layer, GroupedQueriesContinueFromACache) {
  const Tensor x = random::normal({2, 3, 8});
  const nn::GroupedQueryAttention layer(8, 4, 2, {.head_width = 6, .rotary = nn::RotaryOptions{.base = 50}});
  nn::KeyValueCache cache(4);
  const Tensor start = layer(slice(x, 1, {0, 2}), {.cache = &cache});
  cache.advance(2);
  const Tensor whole = nn::multi_head_attention(layer.q_proj(x), layer.k_proj(x), layer.v_proj(x), 4,
                                                {.causal = true}, nn::RotaryOptions{.base = 50});
  EXPECT_SAME(concat({start, layer(slice(x, 1, {2, 3}), {.cache = &cache})}, 1), layer.o_proj(whole));
}

TEST_P(Layer, LoRATrainsOnlyItsUpdateAndMerges) {
  const Tensor x = random::normal({4, 5});
  const nn::Linear base(5, 3);
  nn::LoRA lora(base, 2, {.alpha = 6});
  EXPECT_SAME(lora(x), base(x));
  EXPECT_THAT(paths(grad([&](const nn::LoRA& layer) { return sum(layer(x)); })(lora)),
              ElementsAre("lora_A.weight [2, 5]", "lora_B.weight [3, 2]"));
  lora.lora_B = randomized(lora.lora_B);
  EXPECT_SAME(lora(x), base(x) + 3 * lora.lora_B(lora.lora_A(x)));
  EXPECT_SAME(lora.merged()(x), lora(x));
  EXPECT_EQ(nn::count_trainable(lora.merged()), 18);
}

struct Projection {
  static constexpr int weight_axis = 0;
  Tensor weight = random::normal({64, 5});
  FRIT_FIELDS(weight)
};

TEST(QuantizedModel, OneCallQuantizesTheMatricesThatFit) {
  const std::tuple model(nn::LoRA(nn::Linear(32, 32), 32),
                         std::map{std::pair(7, std::optional(Projection()))},
                         std::vector{nn::Linear(33, 2), nn::Linear(32, 2), nn::Linear(32, 2)});
  const auto small =
      nn::quantize_weights(model, q4_0, [](const std::string& path) { return path != "2.2.weight"; });
  std::vector<std::string> found;
  for_each_leaf(small, [&](const TreePath& path, const Tensor& leaf) {
    if (leaf.defined() && leaf.dtype() == q4_0)
      found.push_back(detail::text(path.str(), ' ', quantized_axis(leaf)));
  });
  EXPECT_THAT(found, ElementsAre("0.base_layer.weight 1", "1.7.weight 0", "2.1.weight 1"));
}

TEST(QuantizedModel, LoRATakesAQuantizedBase) {
  const Tensor x = random::normal({4, 32});
  const nn::Linear base = nn::quantize_weights(nn::Linear(32, 3));
  nn::LoRA lora(base, 2);
  EXPECT_SAME(lora(x), base(x));
  EXPECT_THAT(paths(grad([&](const nn::LoRA& layer) { return sum(layer(x)); })(lora)),
              ElementsAre("lora_A.weight [2, 32]", "lora_B.weight [3, 2]"));
  lora.lora_B = randomized(lora.lora_B);
  EXPECT_SAME(lora.merged().weight, dequantize(base.weight) + matmul(lora.lora_B.weight, lora.lora_A.weight));
}

TEST_P(Layer, BatchNormUpdatesItsStateThroughGradAndOnlyInTraining) {
  nn::BatchNorm norm(1, {.eps = 0, .momentum = 0.5});
  const Tensor x = asarray<float>({1, 5}, Shape{2, 1});
  grad([&](const nn::BatchNorm& layer) { return sum(layer(x)); })(norm);
  // The batch has mean 3 and unbiased variance 8.
  nn::set_mode(norm, nn::Mode::eval);
  EXPECT_THAT(values(norm(x) * std::sqrt(4.5)), are({-0.5, 3.5}, 1e-6));
  EXPECT_THAT(values(concat({norm.running_mean, norm.running_var})), are({1.5, 4.5}));
  EXPECT_THAT(values(norm.num_batches_tracked), are({1}));
}

TEST_P(Layer, ACompiledStepAdvancesMasksAndStatisticsAsThePlainOneDoes) {
  const auto step = [](Network& model, const Tensor& x) {
    const auto [loss, gradients] =
        value_and_grad([&](const Network& m) { return mean(square(m(x))); })(model);
    model.hidden.weight = model.hidden.weight - 0.1 * gradients.hidden.weight;
    return loss;
  };
  const Network start;
  const Tensor x = random::normal({8, 4});
  const auto run = [&](const auto& function) {
    Network model = start;
    random::seed(1);
    std::vector<Tensor> losses(4);
    for (int i = 0; i < 4; ++i) {
      nn::set_mode(model, i < 3 ? nn::Mode::train : nn::Mode::eval);
      losses[i] = function(model, x);
    }
    EXPECT_THAT(values(model.norm.num_batches_tracked), are({3}));
    return tree_leaves(losses, model);
  };
  const std::vector<Tensor> plain = run(step), compiled = run(compile(step));
  for (std::size_t i = 0; i < plain.size(); ++i) EXPECT_SAME(compiled[i], plain[i]);

  const auto forward = compile([](const Network& model, const Tensor& input) { return model(input); });
  EXPECT_NE(values(forward(start, x)), values(forward(start, x)));
  EXPECT_THAT(values(start.norm.num_batches_tracked), are({2}));
}

TEST_P(Layer, RecurrentAndConvolutionLayersAreArgumentsOfCompiledGradients) {
  const std::pair model(nn::Conv1d(2, 2, 1), nn::LSTM(3, 4));
  const auto gradient = grad([](const auto& m, const Tensor& x) { return sum(m.second(m.first(x)).first); });
  const Tensor x = random::normal({5, 2, 3});
  const std::vector<Tensor> plain = tree_leaves(gradient(model, x)),
                            compiled = tree_leaves(compile(gradient)(model, x));
  ASSERT_EQ(compiled.size(), 6);
  for (std::size_t i = 0; i < plain.size(); ++i) EXPECT_SAME(compiled[i], plain[i]);
}

TEST(Freezing, FollowsWholeStepsOfPaths) {
  for (const char* pattern : {"*", "a", "a.10", "a.10.bias", "*.bias", "a.*.bias", "a.1*", "*0"})
    EXPECT_TRUE(nn::path_matches(pattern, "a.10.bias")) << pattern;
  for (const char* pattern : {"", "a.1", "bias", "*.bia", "a.10.bias.b", "a."})
    EXPECT_FALSE(nn::path_matches(pattern, "a.10.bias")) << pattern;

  Network model;
  nn::freeze(model);
  nn::unfreeze(model, "*.bias");
  const auto loss = [](const Network& m) { return sum(m(ones({2, 4}))); };
  EXPECT_THAT(paths(grad(loss)(model)), ElementsAre("norm.bias [6]", "out.bias [2]"));
  EXPECT_THAT([&] { nn::freeze(model, "hidden.bias"); }, fails("freeze: no parameter matches 'hidden.bias'"));
}

TEST(LayerErrors, NameTheLayerAndTheValue) {
  EXPECT_THAT([] { return nn::Linear(3, -1); }, fails("Linear: out_features must be positive, but is -1"));
  EXPECT_THAT([] { return nn::Conv2d(3, 4, 3, {.groups = 2}); },
              fails("Conv2d: cannot divide 3 channels among 2 groups"));
  EXPECT_THAT([] { return nn::Dropout(2); }, fails("Dropout: p must be between 0 and 1"));
  EXPECT_THAT([] { return nn::GroupedQueryAttention(8, 4, 3); }, fails("cannot divide 4 heads among 3"));
  EXPECT_THAT([] { return nn::GRU()(ones({1, 1, 1})); }, fails("GRU: it has no parameter weight_ih_l0"));
}

}  // namespace
}  // namespace frit
