// A collective runs beside the kernels, from the stage that starts it to the one that waits for it. So each
// starts as soon as its input can be made, and is waited for only when its output is wanted.

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

// For each stage, the earlier ones that last wrote what it touches.
std::vector<std::vector<int>> producers_of(const Tape& tape, const std::vector<Stage>& stages) {
  std::vector<std::vector<int>> producers(stages.size());
  std::vector<int> last_writer(tape.size(), -1);
  for (int number = 0; number < std::ssize(stages); ++number) {
    const Stage& stage = stages[number];
    for (const int entry : stage.buffers) {
      if (entry != Stage::reports && last_writer[entry] >= 0) producers[number].push_back(last_writer[entry]);
    }
    const lower::Form& form = stage.fusion.form;
    for (const lower::Store& store : form.stores)
      last_writer[stage.buffers[form.accesses[store.access].buffer]] = number;
  }
  return producers;
}

// Neither number falls along a dependency, so sorting by them keeps every one.
struct Turn {
  int feeds = INT_MAX;  // The first collective that needs the stage.
  int follows = -1;     // The last collective that the stage needs.

  friend auto operator<=>(const Turn&, const Turn&) = default;
};

std::vector<Turn> turns_of(const std::vector<Stage>& stages, const std::vector<std::vector<int>>& producers) {
  std::vector<Turn> turns(stages.size());
  for (std::size_t number = stages.size(); number-- > 0;) {
    Turn& turn = turns[number];
    if (stages[number].collective >= 0) turn.feeds = turn.follows = stages[number].collective;
    for (const int producer : producers[number])
      turns[producer].feeds = std::min(turns[producer].feeds, turn.feeds);
  }
  for (std::size_t number = 0; number < stages.size(); ++number) {
    Turn& turn = turns[number];
    int last_fed = -1;
    for (const int producer : producers[number]) {
      turn.follows = std::max(turn.follows, turns[producer].follows);
      last_fed = std::max(last_fed, turns[producer].feeds);
    }
    // A stage that has nothing to do with collectives, such as a metric, must not keep its inputs waiting.
    if (turn == Turn() && last_fed >= 0) turn.feeds = last_fed;
  }
  return turns;
}

}  // namespace

std::vector<Stage> overlap_collectives(const Tape& tape, std::vector<Stage> stages) {
  if (std::ranges::all_of(stages, [](const Stage& stage) { return stage.collective < 0; })) return stages;
  const std::vector<std::vector<int>> producers = producers_of(tape, stages);
  const std::vector<Turn> turns = turns_of(stages, producers);
  std::vector<int> order(stages.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int number) { return turns[number]; });

  std::vector<Stage> ordered;
  // A wait touches the same buffers as its start, which keeps them from being reused in between.
  const auto wait_for = [&](int number) {
    Stage& start = stages[number];
    if (start.collective >= 0 && !std::exchange(start.waits, true)) ordered.push_back(start);
  };
  for (const int number : order) {
    std::ranges::for_each(producers[number], wait_for);
    ordered.push_back(stages[number]);
  }
  std::ranges::for_each(order, wait_for);
  return ordered;
}

}  // namespace frit::schedule
