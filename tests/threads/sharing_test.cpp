// Eight threads against one. They go first, so that it is they who meet the empty caches.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <barrier>
#include <frit/frit.hpp>
#include <thread>

#include "support/temporary_cache.hpp"

namespace frit {
namespace {

using Floats = std::vector<float>;

constexpr int thread_total = 8;
constexpr int rounds = 3;

auto fails(const std::string& text) { return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)); }

struct Network {
  nn::Embedding table{12, 64};
  nn::LayerNorm norm{64};
  nn::Linear out{64, 64};
  FRIT_FIELDS(table, norm, out)
  Tensor operator()(const Tensor& tokens) const { return nn::gelu(out(norm(table(tokens)))); }
};

/// Threads differ in their data, and every second one in its shapes too, so some share a plan.
Tensor tokens_of(int thread) {
  std::vector<std::int32_t> tokens(200 + 40 * (thread % 2));
  for (int place = 0; place < std::ssize(tokens); ++place) tokens[place] = (place * place + thread) % 12;
  return asarray(tokens);
}

class EightThreads : public ::testing::Test {
 protected:
  void expect_the_answers_of_one(const std::function<Floats(int)>& answer) const {
    std::vector<std::vector<Floats>> answers(thread_total);
    std::barrier start(thread_total);
    std::vector<std::thread> threads;
    threads.reserve(thread_total);
    for (int thread = 0; thread < thread_total; ++thread) {
      threads.emplace_back([&, thread] {
        start.arrive_and_wait();
        for (int round = 0; round < rounds; ++round) answers[thread].push_back(answer(thread));
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (int thread = 0; thread < thread_total; ++thread)
      EXPECT_TRUE(answers[thread] == std::vector(rounds, answer(thread))) << "thread " << thread;
  }

  /// Its weights are computed first: left pending, they would be fused into whichever thread came first.
  static Network stored_network() {
    const Network network;
    eval(network);
    return network;
  }

  testing::TemporaryCache cache_;
  const Network network_ = stored_network();
};

TEST_F(EightThreads, ShareAnEagerModel) {
  expect_the_answers_of_one([&](int thread) { return network_(tokens_of(thread)).to_vector<float>(); });
}

TEST_F(EightThreads, ShareACompiledModel) {
  const auto predict =
      compile([](const Network& network, const Tensor& tokens) { return nn::softmax(network(tokens)); });
  expect_the_answers_of_one(
      [&](int thread) { return predict(network_, tokens_of(thread)).to_vector<float>(); });
}

TEST_F(EightThreads, TakeGradientsOfOneModel) {
  const auto gradient =
      grad([](const Network& network, const Tensor& tokens) { return mean(square(network(tokens))); });
  expect_the_answers_of_one(
      [&](int thread) { return gradient(network_, tokens_of(thread)).table.weight.to_vector<float>(); });
}

TEST_F(EightThreads, UpdateTheirOwnCopiesOfAWeightInPlace) {
  const Floats before = network_.out.weight.to_vector<float>();
  expect_the_answers_of_one([&](int thread) {
    Tensor weight = network_.out.weight;
    for (int step = 0; step < 10; ++step) eval(weight = weight * 0.5 + thread);
    return weight.to_vector<float>();
  });
  EXPECT_EQ(network_.out.weight.to_vector<float>(), before);
}

TEST_F(EightThreads, ReadOnePendingLoop) {
  const auto add = [](const Tensor& total, const Tensor& x) { return std::pair(total + x, total); };
  const Tensor total = scan(add, zeros({3}), reshape(arange(150, float32), {50, 3})).first;
  expect_the_answers_of_one([&](int thread) { return (total + thread).to_vector<float>(); });
  EXPECT_EQ(total.to_vector<float>(), (Floats{3675, 3725, 3775}));
}

TEST_F(EightThreads, AreNotHarmedByTheErrorsOfOne) {
  expect_the_answers_of_one([&](int thread) {
    const Tensor tokens = tokens_of(thread);
    if (thread == 0) {
      Tensor wrong = tokens + 12;
      eval(wrong);
      EXPECT_THAT([&] { return network_(wrong).to_vector<float>(); }, fails("out of range"));
      EXPECT_THAT([&] { return network_.out(zeros({2, 3})); }, ::testing::Throws<Error>());
      EXPECT_THAT([&] { eval(zeros({1 << 22, 1 << 22}) + network_.out.bias[0]); }, fails("memory"));
    }
    return network_(tokens).to_vector<float>();
  });
}

}  // namespace
}  // namespace frit
