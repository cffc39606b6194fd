#include <gtest/gtest.h>

#include <cstdio>
#include <frit/frit.hpp>

namespace {

using frit::Tensor;

struct Mlp {
  frit::nn::Linear hidden{784, 256}, out{256, 10};
  FRIT_FIELDS(hidden, out)
  frit::Tensor operator()(const frit::Tensor& x) const { return out(frit::nn::gelu(hidden(x))); }
};

struct Examples {
  Tensor images, labels;
  FRIT_FIELDS(images, labels)
};

Examples examples() {
  frit::random::seed(0);
  const Tensor labels = frit::random::integers({160}, 0, 10);
  return {frit::take(frit::random::normal({10, 784}), labels, 0) + frit::random::normal({160, 784}), labels};
}

TEST(Train, APlainLoopLearnsAndUpdatesInPlace) {
  const Examples all = examples();
  frit::data::Loader loader(all, {.batch_size = 8, .shuffle = true});
  // A weight must be larger than the kernels' scratch memory, which grows with the caches and the threads.
  constexpr std::int64_t width = 2048;
  const int threads = frit::thread_count();
  frit::set_thread_count(1);
  Mlp model{.hidden{784, width}, .out{width, 10}};
  frit::optim::AdamW optimizer({.lr = 1e-3});
  for (const auto& batch : loader) {
    frit::reset_peak_memory();
    auto [loss, grads] = frit::value_and_grad(
        [&](const Mlp& m) { return frit::nn::cross_entropy(m(batch.images), batch.labels); })(model);
    optimizer.step(model, grads);
    // Nothing the size of a weight has come and gone.
    if (optimizer.steps() > 1) {
      EXPECT_LT(frit::stats().bytes_peak - frit::stats().bytes_live, 784 * width * 4);
    }
  }
  frit::set_thread_count(threads);
  EXPECT_EQ(optimizer.steps(), 20);
  EXPECT_LT(frit::nn::cross_entropy(model(all.images), all.labels).item<float>(), 0.1);
}

TEST(Train, FitGoesOnFromACheckpointWithTheSameBits) {
  const std::string path = testing::TempDir() + "frit_fit_test.safetensors";
  const auto run = [&](std::int64_t epochs, bool resumes) {
    frit::data::Loader loader(examples(), {.batch_size = 32, .shuffle = true});
    Mlp model;
    frit::optim::Adam optimizer;
    if (resumes) frit::load_checkpoint(path, model, &optimizer, &loader);
    const auto loss = [](const Mlp& m, const Examples& batch) {
      return frit::nn::cross_entropy(m(frit::nn::dropout(batch.images)), batch.labels);
    };
    const auto history = frit::train::fit(model, optimizer, loader, loss,
                                          {.epochs = epochs,
                                           .schedule = frit::optim::cosine_decay(1e-3, 15),
                                           .checkpoint = path,
                                           .progress = false});
    return std::pair(history.back().at("loss"), model.hidden.weight.to_vector<float>());
  };
  const auto unbroken = run(3, false);
  EXPECT_GT(run(1, false).first, unbroken.first);
  EXPECT_TRUE(run(3, true) == unbroken);
  std::remove(path.c_str());
}

TEST(Train, TreeMapGivesPathsAndTheOtherTreesLeaves) {
  const std::map<std::string, Tensor> weights = {{"a", frit::ones({})}, {"b", frit::ones({})}},
                                      steps = {{"b", frit::full({}, 5.0)}};
  const auto moved = frit::tree_map(
      [](const std::string& path, const Tensor& w, const Tensor& step) { return path == "b" ? w + step : w; },
      weights, steps);
  EXPECT_EQ(moved.at("a").item<float>(), 1);
  EXPECT_EQ(frit::tree_map([](const Tensor& w) { return -w; }, moved).at("b").item<float>(), -6);
}

TEST(Train, TwentyThousandStepsWithAnUnreadLossKeepMemoryFlatAndCompileNothing) {
  frit::nn::Linear model(4, 2);
  frit::optim::AdamW optimizer;
  const Tensor x = frit::random::normal({8, 4});
  Tensor total = frit::zeros({});
  frit::Stats warm;
  for (int step = 0; step < 20'000; ++step) {
    if (step == 100) frit::reset_peak_memory();
    if (step == 101) warm = frit::stats();  // Its peak has a step's scratch memory.
    optimizer.set_lr(1e-3 / (step + 1));
    const auto [loss, grads] =
        frit::value_and_grad([&](const frit::nn::Linear& m) { return frit::sum(frit::square(m(x))); })(model);
    optimizer.step(model, grads);
    total = total + loss;
  }
  EXPECT_EQ(frit::stats().kernels_compiled, warm.kernels_compiled);
  EXPECT_LT(frit::stats().bytes_peak - warm.bytes_peak, 1 << 16);
  EXPECT_GT(total.item<float>(), 0);
}

}  // namespace
