// Each rank holds shared training to what it computes alone. ctest runs this by itself and under mpirun.

#include <gtest/gtest.h>

#include <frit/frit.hpp>

namespace {

using frit::Slice;
using frit::Tensor;
using frit::models::Gpt2;
using Losses = std::vector<double>;

enum class Loop : std::uint8_t { eager, compiled, fit };

Gpt2 small_gpt2(std::uint64_t seed) {
  constexpr std::int64_t width = 16;
  frit::random::seed(seed);
  const auto table = [](std::int64_t rows, std::int64_t columns) {
    return frit::random::normal({rows, columns}) * 0.2;
  };
  const auto projection = [&](std::int64_t in, std::int64_t out) {
    return Gpt2::Affine{table(in, out), frit::zeros({out})};
  };
  const auto norm = [] { return Gpt2::Affine{frit::ones({width}), frit::zeros({width})}; };
  Gpt2 model{{.heads = 2}, {table(37, width)}, {table(8, width)}, {}, norm(), {}};
  for (int layer = 0; layer < 2; ++layer) {
    model.h.push_back({norm(),
                       norm(),
                       {projection(width, 3 * width), projection(width, width)},
                       {projection(width, 4 * width), projection(4 * width, width)}});
  }
  return model;
}

Tensor next_token_loss(const Gpt2& model, const Tensor& batch) {
  const Tensor logits = model(batch[{Slice{}, Slice{.stop = -1}}]);
  return frit::nn::cross_entropy(frit::reshape(logits, {-1, model.vocabulary_size()}),
                                 frit::reshape(batch[{Slice{}, Slice{1}}], {-1}));
}

// An epoch is one batch, so that `fit` tells each step's loss.
struct Training {
  Gpt2 model;
  frit::optim::AdamW optimizer{{.lr = 1e-3}};
  frit::data::Loader<Tensor> loader{frit::reshape(frit::arange(36) * 7 % 37, {4, 9}),
                                    {.batch_size = 4, .shuffle = true}};

  Losses run(Loop loop, std::int64_t steps) {
    Losses losses;
    if (loop == Loop::fit) {
      for (const auto& metrics :
           frit::train::fit(model, optimizer, loader, next_token_loss, {.epochs = steps, .progress = false}))
        losses.push_back(metrics.at("loss"));
      return losses;
    }
    const auto eager = [](Gpt2& trained, frit::optim::Optimizer& updater, const Tensor& batch) {
      const auto [loss, gradients] = frit::value_and_grad(next_token_loss)(trained, batch);
      updater.step(trained, gradients);
      return loss;
    };
    const auto compiled = frit::compile(eager);
    frit::optim::Optimizer& updater = optimizer;
    while (std::ssize(losses) < steps) {
      const Tensor batch = loader.next();
      const Tensor loss =
          loop == Loop::eager ? eager(model, updater, batch) : compiled(model, updater, batch);
      losses.push_back(loader.group().all_mean(loss).item<float>());
    }
    return losses;
  }

  void expect_to_follow(const Losses& expected, Loop loop,
                        const frit::distributed::DataParallelOptions& options) {
    SCOPED_TRACE(testing::Message() << "loop " << static_cast<int>(loop) << ", sharded "
                                    << options.shard_optimizer);
    const auto group = frit::distributed::data_parallel(model, optimizer, loader, options);
    const Losses losses = run(loop, std::ssize(expected));
    for (std::size_t step = 0; step < expected.size(); ++step)
      EXPECT_NEAR(losses.at(step), expected[step], 1e-4);
    for (const auto& [path, mine] : frit::named_leaves(model))
      EXPECT_TRUE(frit::all(group.broadcast(mine) == mine).item<bool>()) << path;
  }
};

TEST(DataParallel, Gpt2FollowsOneProcess) {
  const int rank = frit::distributed::init().rank();
  const Losses expected = Training{small_gpt2(0)}.run(Loop::eager, 6);
  EXPECT_LT(expected.back(), expected.front() - 0.1);
  for (const bool is_sharded : {false, true}) {
    for (const Loop loop : {Loop::eager, Loop::compiled, Loop::fit})
      Training{small_gpt2(rank)}.expect_to_follow(expected, loop,
                                                  {.shard_optimizer = is_sharded, .bucket_bytes = 8192});
  }
}

// It takes gigabytes for each rank, so it runs only with --gtest_also_run_disabled_tests.
TEST(DataParallel, DISABLED_Distilgpt2FollowsOneProcess) {
  frit::distributed::init();
  const auto pretrained = [] {
    return Training{Gpt2::load("distilbert/distilgpt2"), frit::optim::AdamW({.lr = 5e-5})};
  };
  const Losses expected = pretrained().run(Loop::eager, 3);
  for (const bool is_sharded : {false, true})
    pretrained().expect_to_follow(expected, Loop::eager, {.shard_optimizer = is_sharded});
}

}  // namespace
