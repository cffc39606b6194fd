#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <frit/frit.hpp>
#include <thread>

namespace frit {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor stored(const Tensor& x) {
  eval(x);
  return x;
}

TEST(Evaluate, AMillionOperationsEvaluateAndDieOnANormalStack) {
  Tensor x = asarray<std::int32_t>({0, 5});
  for (int i = 0; i < 1'000'000; ++i) x = x + 1;
  EXPECT_EQ(x.to_vector<std::int32_t>(), (std::vector<std::int32_t>{1'000'000, 1'000'005}));
}

TEST(Evaluate, AMillionOperationsThatAreNeverCutDoSoToo) {
  // Nothing is evaluated early inside a trace, and views never are.
  const auto chain = compile([](Tensor x) {
    for (int i = 0; i < 1'000'000; ++i) x = -x;
    return x;
  });
  Tensor x = chain(asarray<float>({1, 2}));
  for (int i = 0; i < 1'000'001; ++i) x = flip(x);
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{2, 1}));
}

TEST(Evaluate, NewSizesAndScalarsCompileNothing) {
  const auto run = [](std::int64_t rows, double scale) {
    eval(nn::softmax(stored(ones({rows, rows + 40})) * scale));
  };
  run(3, 1);
  const std::int64_t before = stats().kernels_compiled;
  for (int rows = 4; rows < 60; ++rows) run(rows, rows * 0.1);
  EXPECT_EQ(stats().kernels_compiled, before);
}

TEST(Evaluate, AValueThatAnotherPendingNodeReadsIsComputedOnce) {
  const Tensor x = stored(ones({8, 8}));
  Tensor shared = matmul(x, x);
  const Tensor first = shared + 1, second = shared * 2;
  shared = {};
  eval(first);
  EXPECT_THAT(explain(second), testing::Not(HasSubstr("matmul")));
  EXPECT_EQ(max(second).item<float>(), 16);
}

TEST(Evaluate, StateThatIsNeverReadDoesNotGrowIntoAChain) {
  const Tensor x = stored(ones({4}));
  Tensor step = zeros({});
  const auto advance = [&] {
    step = step + 1;
    eval(x * step);
  };
  for (int i = 0; i < 4; ++i) advance();
  const std::int64_t before = stats().kernels_compiled;
  for (int i = 0; i < 100; ++i) advance();
  EXPECT_EQ(stats().kernels_compiled, before);
  EXPECT_EQ(step.item<float>(), 104);
}

TEST(Evaluate, ABadIndexSpoilsOnlyWhatDependsOnIt) {
  const Tensor table = asarray<float>({10, 20, 30});
  const Tensor indices = asarray<std::int64_t>({0, 1, 2}) * 2;
  const Tensor bad = take(table, indices) + table, good = table * 2;
  eval(bad, good);
  EXPECT_EQ(good.to_vector<float>(), (std::vector<float>{20, 40, 60}));
  EXPECT_THAT([&] { bad.to_vector<float>(); }, ThrowsMessage<Error>(HasSubstr("index 4")));
  EXPECT_THAT([&] { sum(bad).item(); }, ThrowsMessage<Error>(HasSubstr("index 4")));
}

TEST(Evaluate, AHugeBroadcastOfAStoredValueStaysLazy) {
  const Tensor wide = broadcast_to(stored(ones({4})), {std::int64_t{1} << 44, 4}) * 2;
  EXPECT_EQ(sum(wide[5]).item<float>(), 8);
}

TEST(Evaluate, RunningOutOfMemoryLosesNothing) {
  Tensor x = stored(ones({4}));
  x = x + 1;
  const Tensor huge = broadcast_to(x, {std::int64_t{1} << 44, 4}) * 2;
  EXPECT_THROW(eval(x, huge), Error);
  EXPECT_EQ(x.to_vector<float>(), std::vector<float>(4, 2));
}

TEST(Evaluate, ThreadsThatSharePendingNodesAllGetTheAnswer) {
  for (int round = 0; round < 50; ++round) {
    const Tensor shared = matmul(ones({32, 32}), full({32, 32}, round * 1.0));
    std::vector<float> sums(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(sums.size());
      for (int i = 0; i < 4; ++i) threads.emplace_back([&, i] { sums[i] = max(shared + i).item<float>(); });
    }
    for (int i = 0; i < 4; ++i) ASSERT_EQ(sums[i], 32 * round + i);
  }
}

TEST(Evaluate, TheThreadCountNeverChangesABit) {
  const Tensor x = stored(random::normal({700, 900}, 0, 1, {.key = random::key(1)}));
  const Tensor heads = reshape(x, {1, 7, 900, 100});
  const auto results = [&](int threads) {
    set_thread_count(threads);
    const std::vector<Tensor> all = {sum(x),
                                     sum(x, 0),
                                     var(x, 0),
                                     matmul(x, x.T()),
                                     matmul(x[Slice{0, 1}], x.T()),
                                     matmul(x.T()[Slice{0, 2}], x),
                                     nn::attention(heads, heads, heads, {.causal = true})};
    std::vector<std::vector<float>> values;
    values.reserve(all.size());
    for (const Tensor& one : all) values.push_back(one.to_vector<float>());
    return values;
  };
  const int usual = thread_count();
  const auto alone = results(1);
  EXPECT_TRUE(results(2) == alone);
  EXPECT_TRUE(results(7) == alone);
  set_thread_count(usual);
}

TEST(Explain, ShowsFusionsKernelsAndSourceAndRunsNothing) {
  const Tensor y = nn::softmax(stored(ones({4, 20})));
  const std::int64_t before = stats().kernels_launched;
  EXPECT_THAT(explain(y), HasSubstr("over [4] reducing [20]"));
  EXPECT_THAT(explain(y, "ir"), HasSubstr("loop"));
  EXPECT_THAT(explain(y, "mlir"), HasSubstr("scf.for"));
  EXPECT_THAT([&] { explain(y, "cobol"); }, ThrowsMessage<Error>(HasSubstr("cobol")));
  EXPECT_EQ(stats().kernels_launched, before);
}

}  // namespace
}  // namespace frit
