#include <cmath>

#include "support/tensors.hpp"

namespace frit {
namespace {

using test::are;
using test::counting;
using test::fails;
using test::values;
using testing::ElementsAre;

FRIT_DEVICE_SUITE(Operations);

TEST_P(Operations, GiveHostNumbersTheTensorsType) {
  const Tensor bytes = asarray<std::uint8_t>({0, 200});
  EXPECT_EQ((bytes + 1).dtype(), uint8);
  EXPECT_EQ((bytes * 0.5).dtype(), float32);
  EXPECT_EQ((ones({1}, float16) * 0.5).dtype(), float16);
  if (Device().supports(complex128)) {
    EXPECT_EQ((ones({1}, float64) * std::complex(0.0F, 1.0F)).dtype(), complex128);
  }
  EXPECT_EQ((bytes + asarray(1)).dtype(), int64);
  EXPECT_THAT([&] { bytes + 300; }, fails("add: 300 does not fit u8"));
  EXPECT_THAT([] { add(1, 2); }, fails("add: at least one operand must be a tensor"));
}

TEST_P(Operations, CompareIntegersByValue) {
  const Tensor large = asarray<std::uint64_t>({~0ULL, 1});
  const Tensor small = asarray<std::int8_t>({-1, 1});
  EXPECT_THAT(values(large > small), are({1, 0}));
  EXPECT_THAT(values(small == large), are({0, 1}));
  EXPECT_THAT(values(small < 1000), are({1, 1}));
  EXPECT_THAT(values(-3 >= large), are({0, 0}));
  EXPECT_THAT([&] { large + small; }, fails("add: cannot promote u64 and i8"));
}

TEST_P(Operations, NameThemselvesAndTheValuesAtFault) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT([&] { matmul(x, ones({4, 5})); },
              fails("matmul: cannot multiply [2, 3] by [4, 5]: inner sizes 3 and 4 differ"));
  EXPECT_THAT([&] { x - ones({4}); }, fails("subtract: cannot broadcast [2, 3] with [4]"));
  EXPECT_THAT([&] { reshape(x, {4, -1}); },
              fails("reshape: cannot lay out the 6 elements of [2, 3] as [4, -1]"));
  EXPECT_THAT([&] { sum(x, 2); }, fails("sum: axis 2 is out of range for 2 axes"));
  EXPECT_THAT([&] { mean(x, {1, -1}); }, fails("mean: axis 1 is given twice"));
  EXPECT_THAT([&] { concat({x, x.T()}); }, fails("concat: cannot join [2, 3] and [3, 2]"));
  EXPECT_THAT([&] { x & x; }, fails("bitwise_and: expected integers or bools, got f32"));
  EXPECT_THAT([&] { einsum("ij,jk", {x, x}); }, fails("the sizes along 'j' differ"));
  EXPECT_THAT([] { argmax(zeros({0})); }, fails("argmax: there are no elements"));
  EXPECT_THAT([] { zeros({-1}); }, fails("zeros: the shape [-1] has a negative size"));
  EXPECT_THAT([] { zeros({1LL << 40, 1LL << 40}); }, fails("too many elements"));
  EXPECT_THAT([] { zeros(Shape::filled(33, 1)); }, fails("33 axes"));
}

TEST_P(Operations, ReduceOverAnyAxes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_THAT(values(sum(x, {0, 2})), are({14, 22, 30}));
  EXPECT_EQ(max(x, -2, keepdims).shape(), (Shape{2, 1, 2}));
  EXPECT_EQ(max(x, {}, keepdims).shape(), (Shape{1, 1, 1}));
  static_assert(!std::is_convertible_v<decltype(keepdims), Axes> && !std::is_convertible_v<bool, Axes>);
  static_assert(!std::is_convertible_v<decltype(keepdims), std::optional<int>>);
  EXPECT_EQ(frit::std(asarray<float>({1, 3, 5}), {}, false, 1).item<float>(), 2);
  EXPECT_EQ(argmin(asarray<float>({3, 1, 1})).item<std::int64_t>(), 1);
  EXPECT_THAT(values(prod(zeros({0, 2}), 0)), are({1, 1}));
  EXPECT_THAT(values(cumulative_sum(arange(1, 4), 0, {.include_initial = true})), are({0, 1, 3, 6}));
  EXPECT_EQ(prod(full({5}, std::complex(0.0, 1.0))).item<std::complex<float>>(), std::complex(0.0F, 1.0F));
}

TEST_P(Operations, UpdateASliceAtARunTimeOffset) {
  const Tensor cache = zeros({2, 4});
  const Tensor patch = counting({2, 2}) + 1;
  EXPECT_THAT(values(update_slice(cache, patch, 1, 2)), are({0, 0, 1, 2, 0, 0, 3, 4}));
  EXPECT_THAT(values(update_slice(cache, patch, -1, asarray(1))), are({0, 1, 2, 0, 0, 3, 4, 0}));
  EXPECT_THAT([&] { update_slice(cache, patch, 1, 3); }, fails("the offset 3 is out of range"));
  const Tensor late = update_slice(cache, patch, 1, asarray(3));
  EXPECT_THAT([&] { values(late); }, fails("3"));
}

TEST_P(Operations, ReportABadIndexWhenItsResultIsRead) {
  const Tensor x = counting({4});
  const Tensor bad = take(x, asarray<int>({0, 16}) + 1) + 1;
  if (shares_host_memory(x.device())) {
    EXPECT_THAT([&] { take(x, asarray<int>({0, 17})); }, fails("take: index 17"));
  }
  EXPECT_THAT([&] { values(bad); }, fails("17"));
  EXPECT_THROW(values(take(x, asarray<std::uint64_t>({~0ULL}))), Error);
  EXPECT_THAT(values(take(x, asarray<int>({-1, 0}))), are({3, 0}));
}

TEST_P(Operations, ScatterRepeatedIndicesInOrder) {
  const Tensor indices = asarray<int>({2, 0, 2});
  const Tensor updates = asarray<float>({5, 2, 3});
  EXPECT_THAT(values(scatter(ones({3}), indices, updates)), are({2, 1, 3}));
  EXPECT_THAT(values(scatter_add(ones({3}), indices, updates)), are({3, 1, 9}));
  EXPECT_THAT(values(scatter_max(ones({3}), indices, updates)), are({2, 1, 5}));
  EXPECT_THAT(values(index_add(zeros({3, 2}), indices, counting({3, 2}))), are({2, 3, 0, 0, 4, 6}));
  EXPECT_THAT(values(scatter_add(zeros({1}, bfloat16), zeros({512}, int32), 1)), are({512}));
}

TEST_P(Operations, SortStablyAndFindDistinctValues) {
  const Tensor x = asarray<float>({2, NAN, 1, 2, NAN});
  EXPECT_THAT(values(argsort(x, 0, true)), are({1, 4, 0, 3, 2}));
  EXPECT_THAT(values(topk(x, 2, 0, false).indices), are({2, 0}));
  EXPECT_THAT(values(searchsorted(sort(x), asarray<float>({2, NAN}), "right")), are({3, 5}));
  const Unique unique = unique_all(x);
  EXPECT_THAT(values(unique.values), are({1, 2, NAN, NAN}));
  EXPECT_THAT(values(unique.inverse_indices), are({1, 2, 0, 1, 3}));
  EXPECT_THAT(values(unique.counts), are({1, 2, 1, 1}));
}

TEST_P(Operations, PadInEachMode) {
  const Tensor x = arange(1, 4);
  EXPECT_THAT(values(pad(x, {{2, 1}}, PadMode::constant, 9)), are({9, 9, 1, 2, 3, 9}));
  EXPECT_THAT(values(pad(x, {{2, 1}}, PadMode::edge)), are({1, 1, 1, 2, 3, 3}));
  EXPECT_THAT(values(pad(x, {{3, 1}}, PadMode::reflect)), are({2, 3, 2, 1, 2, 3, 2}));
  EXPECT_THAT(values(pad(x, {{2, 1}}, PadMode::wrap)), are({2, 3, 1, 2, 3, 1}));
}

TEST_P(Operations, CastBitsBetweenSizes) {
  const Tensor bytes = bitcast(asarray<float>({1}), uint8);
  EXPECT_THAT(values(bytes), are({0, 0, 0x80, 0x3F}));
  EXPECT_THAT(values(bitcast(bytes, bfloat16)), are({0, 1}));
  EXPECT_THAT([&] { bitcast(bytes, int64); }, fails("not a whole number of i64"));
}

TEST_P(Operations, MultiplyIntegerMatricesIntoAWiderType) {
  const Tensor x = full({1, 2}, 100, int8);
  EXPECT_EQ(matmul(x, x.T()).item<std::int8_t>(), 20000 % 256);
  EXPECT_EQ(matmul(x, x.T(), int32).item<std::int32_t>(), 20000);
  EXPECT_THAT([&] { matmul(ones({1}), ones({1}), float16); }, fails("f16 is narrower"));
}

FRIT_DEVICE_SUITE(Random);

TEST_P(Random, BitsAreThreefry) {
  // The published test vector for a zero key and counter is 6b200159 99ba4efe.
  EXPECT_EQ(random::bits({}, {.key = random::key(0)}).item<std::uint64_t>(), 0x99BA4EFE6B200159);
}

TEST_P(Random, ASeedGivesTheSameSamplesOnEveryDevice) {
  const auto samples = [](Device device) {
    random::seed(5);
    const random::Options options{.device = device};
    return std::vector{
        values(random::normal({99}, 0, 1, options)), values(random::normal({99}, 0, 1, options)),
        values(random::uniform({99}, -1, 3, options)), values(random::permutation(99, options))};
  };
  const auto here = samples(Device());
  EXPECT_EQ(here, samples("reference"));
  EXPECT_NE(here[0], here[1]);
}

TEST_P(Random, SamplesFollowTheirDistributions) {
  constexpr std::int64_t count = 20000;
  const Tensor key = random::key(1);
  // The share of samples in a region is within four standard errors of its probability.
  const auto expect_share = [](const Tensor& hits, double p) {
    EXPECT_NEAR(mean(hits).item<float>(), p, 4 * std::sqrt(p * (1 - p) / count));
  };
  for (const DType type : {float32, float64}) {
    if (!Device().supports(type)) continue;
    const Tensor normal = random::normal({count}, 3, 2, {.dtype = type, .key = key});
    for (const double z : {-2.0, 0.0, 1.0})
      expect_share(normal < 3 + 2 * z, std::erfc(-z / std::sqrt(2.0)) / 2);
  }
  expect_share(random::uniform({count}, -1, 3, {.key = key}) < 0, 0.25);
  expect_share(random::bernoulli({count}, 0.1, {.key = key}), 0.1);
  expect_share(random::integers({count}, -1, 2, {.key = key}) == 1, 1.0 / 3);
  expect_share(random::integers({count}, -(3LL << 61), 3LL << 61, {.key = key}) % 3 == 0, 1.0 / 3);
  expect_share(random::categorical(broadcast_to(log(asarray<float>({1, 0, 4})), {count, 3}), -1, key) == 0,
               0.2);
  EXPECT_THAT(values(max(random::uniform({count}, 1, 2, {.dtype = bfloat16, .key = key}))),
              ElementsAre(2 - 0x1p-7));
}

}  // namespace
}  // namespace frit
