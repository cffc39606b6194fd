#include <array>
#include <cstring>
#include <map>

#include "support/tensors.hpp"

namespace frit {
namespace {

using test::are;
using test::counting;
using test::fails;
using test::values;
using testing::ElementsAre;

FRIT_DEVICE_SUITE(Tensors);

TEST_P(Tensors, AreMadeFromListsVectorsAndSpans) {
  const std::vector<std::int32_t> numbers = {1, 2, 3, 4};
  EXPECT_EQ(asarray(numbers).to_vector<std::int32_t>(), numbers);
  EXPECT_EQ(asarray(std::span(numbers), {2, 2}).shape(), (Shape{2, 2}));
  EXPECT_THAT(values(asarray<f16>({{1, 2}, {3, 4}}).T()), are({1, 3, 2, 4}));
  EXPECT_THAT(asarray(std::vector{true, false}).to_vector<bool>(), ElementsAre(true, false));
  EXPECT_EQ(asarray(2.5).dtype(), float32);
  EXPECT_EQ(asarray(2).dtype(), int64);
  EXPECT_THAT([&] { asarray(numbers, {3, 2}); }, fails("cannot lay out 4 values as [3, 2]"));
  EXPECT_THAT([] { asarray<float>({{1, 2}, {3, 4, 5}}); }, fails("rows of 2 and 3"));
}

TEST_P(Tensors, CheckTypedAccess) {
  HostBuffer buffer(int64, {2});
  EXPECT_THAT([&] { buffer.as<float>(); }, fails("unexpected dtype, expected f32, got i64"));
  EXPECT_THAT([&] { std::as_const(buffer).as<f16>(); }, fails("expected f16, got i64"));
  EXPECT_THAT([] { asarray(1).item<float>(); }, fails("expected f32, got i64"));
  EXPECT_THAT([] { arange(2).item(); }, fails("item: expected one element, got the shape [2]"));
  EXPECT_THAT([] { Tensor() + 1; }, fails("empty handle"));
}

TEST_P(Tensors, TakeAHostBufferWithoutACopy) {
  HostBuffer buffer(float32, {1});
  buffer.as<float>()[0] = 7;
  const void* address = buffer.bytes().data();
  const Tensor x(std::move(buffer));
  if (shares_host_memory(x.device())) {
    EXPECT_EQ(x.host_view().data, address);
  }
  EXPECT_EQ(x.item<float>(), 7);
}

TEST_P(Tensors, BorrowUnalignedMemoryBackwardsAndNeverWriteIt) {
  const std::array<float, 3> numbers = {1, 2, 3};
  auto bytes = std::make_shared<std::array<char, 16>>();
  std::memcpy(bytes->data() + 1, numbers.data(), sizeof numbers);
  Tensor x =
      borrow({.data = bytes->data() + 9, .dtype = float32, .shape = {3}, .strides = {-1}, .owner = bytes});
  EXPECT_EQ(x.host_view().data == bytes->data() + 9, shares_host_memory(x.device()));
  x += 1;
  EXPECT_THAT(values(x), are({4, 3, 2}));
  EXPECT_THAT(asarray(HostView{.data = bytes->data() + 1, .dtype = float32, .shape = {3}}).to_vector<float>(),
              ElementsAre(1, 2, 3));
  x = {};
  EXPECT_EQ(bytes.use_count(), 1);
}

TEST_P(Tensors, IndexLikeNumPy) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_THAT(values(x[{-1, Slice{.step = -2}, Slice{1, 3}}]), are({21, 22, 13, 14}));
  EXPECT_EQ((x[{newaxis, ellipsis, 0}].shape()), (Shape{1, 2, 3}));
  EXPECT_THAT(values(x[x > 21]), are({22, 23}));
  EXPECT_THAT(values(x[{0, asarray<int>({2, 0}), asarray<int>({-1, 1})}]), are({11, 1}));
  // Indices that are apart put their axis first.
  EXPECT_THAT(values(x[{1, Slice{}, asarray<int>({0, 3})}]), are({12, 16, 20, 15, 19, 23}));
  EXPECT_THAT([&] { x[2]; }, fails("2 is out of range for axis 0 of [2, 3, 4]"));
  EXPECT_THAT([&] { (x[{0, 0, 0, 0}]); }, fails("4 indices are too many"));
  EXPECT_THAT([&] { x[ones({3}, bool_)]; }, fails("the mask [3] does not match"));
}

TEST_P(Tensors, AssignmentRebindsOneHandle) {
  Tensor x = counting({2, 3});
  const Tensor before = x;
  auto row = x[0];
  x[{0, Slice{.step = -2}}] = asarray<float>({10, 20});
  x[1] += 100;
  x[x == 1] = -1;
  x[{1, asarray<int>({0, 0})}] = asarray<int>({7, 8});
  EXPECT_THAT(values(x), are({20, -1, 10, 8, 104, 105}));
  EXPECT_THAT(values(before), are({0, 1, 2, 3, 4, 5}));
  EXPECT_THAT(values(row), are({0, 1, 2}));
  row = x[1];
  x[1] = x[0];
  EXPECT_THAT(values(x), are({20, -1, 10, 20, -1, 10}));
  EXPECT_THAT([&] { x[0] = ones({2}); }, fails("cannot broadcast [2] to [3]"));
}

TEST_P(Tensors, PrintLikeNumPy) {
  EXPECT_EQ(to_string(asarray<float>({{0.1F, -2}, {30, 4.25F}})), "[[ 0.1  -2.  ]\n [30.    4.25]]");
  EXPECT_EQ(to_string(arange(2000)), "[   0    1    2 ... 1997 1998 1999]");
  if (Device().supports(float64)) {
    EXPECT_EQ(to_string(asarray<double>({1e-5, 1.5})), "[1.0e-05 1.5e+00]");
  }
  EXPECT_EQ(repr(asarray<bool>({true, false})), "Tensor([ True, False], dtype=bool)");
}

struct Block {
  Tensor weight;
  std::optional<Tensor> bias;
  int heads = 4;
  FRIT_FIELDS(weight, bias, heads)
};

struct Model {
  std::vector<Block> blocks;
  std::map<std::string, std::pair<Tensor, Tensor>> extra;
  FRIT_FIELDS(blocks, extra)
};

TEST_P(Tensors, FormTreesWithDottedPaths) {
  const Model model{{{asarray(1), {}}, {asarray(2), asarray(3)}}, {{"norm", {asarray(4), {}}}}};
  std::vector<std::string> paths;
  for_each_leaf(model, [&](const TreePath& path, const Tensor&) { paths.push_back(path.str()); });
  EXPECT_THAT(paths, ElementsAre("blocks.0.weight", "blocks.1.weight", "blocks.1.bias", "extra.norm.0",
                                 "extra.norm.1"));
  const Model doubled = map_leaves(model, [](const Tensor& x) { return x * 2; });
  EXPECT_THAT(values(stack(tree_leaves(doubled, asarray(9)))), are({2, 4, 6, 8, 9}));

  std::string others;
  visit_tree(
      model.blocks[0], [](const TreePath&, const Tensor&) {},
      [&](const TreePath& path, const auto& value) { others += detail::text(path.str(), "=", value, " "); });
  EXPECT_EQ(others, "bias=0 heads=4 ");
}

TEST(TwoDevices, DoNotMix) {
  const Tensor here = ones({2}, float32, "reference");
  for (const Device other : devices()) {
    EXPECT_THAT(values(here.to(other) + ones({2}, float32, other)), are({2, 2}));
    if (other == here.device()) continue;
    EXPECT_THAT([&] { here + here.to(other); }, fails("add: the operands are on different devices"));
    EXPECT_THAT([&] { matmul(here, here.to(other)); },
                fails("matmul: the operands are on different devices"));
  }
}

}  // namespace
}  // namespace frit
