#include "runtime/tuning/search.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "frit/detail/message.hpp"

namespace frit::runtime::tuning {
namespace {

/// A template with a tile of 1 to 4 and an algorithm of 0 or 1, whose times come from a formula. A candidate
/// that has no time gives a wrong result.
class Scripted final : public Subject {
 public:
  using Times = std::function<std::optional<double>(std::int64_t tile, std::int64_t algorithm)>;

  explicit Scripted(Times times) : times_(std::move(times)) {}

  Outline outline(const Answers& answers) override {
    Answerer answerer(answers);
    const auto [tile, algorithm] = decide(answerer);
    return {detail::text(tile, ' ', algorithm), answerer.questions()};
  }

  Timer prepare(const Answers& answers) override {
    Answerer answerer(answers);
    const auto [tile, algorithm] = decide(answerer);
    if (!times_(tile, algorithm)) return nullptr;
    return [this, tile, algorithm] { return times_(tile, algorithm).value_or(0); };
  }

 private:
  static std::pair<std::int64_t, std::int64_t> decide(Answerer& answerer) {
    return {answerer.choose("tile", 1, {2, 3, 4}), answerer.choose("algorithm", 0, {1})};
  }

  Times times_;
};

TunedKernel run(Scripted subject, const Answers& first_guess = {}, double least_seconds = 0) {
  return search(subject, first_guess, least_seconds, Clock::time_point::max());
}

TEST(Search, ReturnsToADecisionOnceAnotherHasChanged) {
  // Larger tiles help only the second algorithm.
  const TunedKernel result =
      run(Scripted([](auto tile, auto algorithm) { return algorithm == 0 ? 9 + tile : 9 - tile; }));
  EXPECT_EQ(result.choices, (Answers{{"tile", 4}, {"algorithm", 1}}));
  EXPECT_DOUBLE_EQ(result.default_seconds, 10);
  EXPECT_DOUBLE_EQ(result.tuned_seconds, 5);
  EXPECT_EQ(result.candidates, 7);
}

TEST(Search, RejectsACandidateThatIsWrongOrFails) {
  const TunedKernel result = run(Scripted([](auto tile, auto algorithm) -> std::optional<double> {
    if (tile == 3) detail::fail(ErrorKind::device, "too many registers");
    return tile == 2 ? std::nullopt : std::optional<double>(tile + algorithm);
  }));
  EXPECT_THAT(result.choices, testing::IsEmpty());
  EXPECT_EQ(result.rejected, 2);
}

TEST(Search, SeldomTakesNoiseForAGain) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::uniform_real_distribution<double> noise(1, 1.5);
  int changed = 0;
  for (int attempt = 0; attempt < 200; ++attempt) {
    changed += run(Scripted([&](auto, auto) { return noise(random); })).choices.empty() ? 0 : 1;
  }
  EXPECT_LE(changed, 12);  // Each of 800 candidates has 12 chances in 2048, so 4.7 are expected.
}

TEST(Search, IgnoresAGainOfOnePercent) {
  EXPECT_THAT(run(Scripted([](auto tile, auto) { return tile == 2 ? 0.99 : 1; })).choices,
              testing::IsEmpty());
}

TEST(Search, StopsNearThePeak) {
  const TunedKernel result = run(Scripted([](auto tile, auto) { return 12.0 / tile; }), {}, 5.8);
  EXPECT_EQ(result.choices, (Answers{{"tile", 2}}));
  EXPECT_EQ(result.candidates, 1);
  EXPECT_TRUE(result.near_peak);
}

TEST(Search, TriesNothingAfterTheDeadline) {
  Scripted subject([](auto tile, auto) { return 12.0 / tile; });
  EXPECT_EQ(search(subject, {}, 0, Clock::time_point::min()).candidates, 0);
}

TEST(Search, StartsFromAGuessThatNoSingleChangeWouldFind) {
  const Scripted subject([](auto tile, auto algorithm) { return tile == 3 && algorithm == 1 ? 1 : 2; });
  const Answers guess = {{"tile", 3}, {"algorithm", 1}};
  EXPECT_EQ(run(subject, guess).choices, guess);
}

TEST(Answerer, IgnoresAValueThatIsNotOffered) {
  Answerer answerer({{"tile", 7}, {"rows", 2}});
  EXPECT_EQ(answerer.choose("tile", 1, {2, 3}), 1);
  EXPECT_EQ(answerer.choose("rows", 1, {2, 3}), 2);
}

}  // namespace
}  // namespace frit::runtime::tuning
