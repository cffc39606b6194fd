// A weight's gradient is asked for last, but until it runs it keeps an activation and a cotangent alive. So
// stages keep their order, except that one runs early when that lets go of at least as much memory as it
// takes.

#include <algorithm>

#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

class Orderer {
 public:
  Orderer(const Tape& tape, const std::vector<graph::ProgramInput>& inputs, const std::vector<Stage>& stages,
          const std::vector<Alias>& outputs)
      : tape_(tape), values_(tape.size()), steps_(stages.size()) {
    for (int entry = 0; entry < tape.size(); ++entry) {
      if (tape[entry].primitive() != Primitive::input) continue;
      values_[entry].is_allocated = true;
      values_[entry].outlives = !inputs[tape[entry].binding].donated;
    }
    for (const Alias& output : outputs) {
      if (output.base >= 0) values_[output.base].outlives = true;
    }
    for (int number = 0; number < static_cast<int>(stages.size()); ++number) add(stages[number], number);
  }

  std::vector<int> run() {
    std::vector<int> candidates;
    for (int next = 0; next < static_cast<int>(steps_.size()); ++next) {
      if (!steps_[next].is_done) take(next, candidates);
      while (!candidates.empty()) {
        const int candidate = candidates.back();
        candidates.pop_back();
        if (!steps_[candidate].is_done && steps_[candidate].waits_for == 0 && saves_memory(candidate))
          take(candidate, candidates);
      }
    }
    return std::move(order_);
  }

 private:
  struct Value {
    std::vector<int> users;  // Stages that touch it and have yet to run.
    int last_writer = -1;
    bool is_allocated = false;
    bool outlives = false;
  };
  struct Step {
    std::vector<int> entries, followers;
    int waits_for = 0;
    bool is_done = false;
  };

  void add(const Stage& stage, int number) {
    const lower::Form& form = stage.fusion.form;
    for (const int entry : stage.buffers) {
      if (entry == Stage::reports) continue;
      steps_[number].entries.push_back(entry);
      Value& value = values_[entry];
      if (!value.outlives) value.users.push_back(number);
      if (value.last_writer < 0) continue;
      steps_[value.last_writer].followers.push_back(number);
      ++steps_[number].waits_for;
    }
    for (const lower::Store& store : form.stores)
      values_[stage.buffers[form.accesses[store.access].buffer]].last_writer = number;
  }

  bool saves_memory(int number) const {
    std::int64_t freed = 0;
    std::int64_t taken = 0;
    for (const int entry : steps_[number].entries) {
      const Value& value = values_[entry];
      const bool dies = !value.outlives && value.users.size() == 1;
      // Running before an input's other readers would lose the chance to overwrite it.
      if (!dies && !value.outlives && tape_[entry].primitive() == Primitive::input) return false;
      if (dies) freed += tape_[entry].bytes();
      if (!value.is_allocated) taken += tape_[entry].bytes();
    }
    return freed > 0 && freed >= taken;
  }

  void take(int number, std::vector<int>& candidates) {
    Step& step = steps_[number];
    step.is_done = true;
    order_.push_back(number);
    for (const int entry : step.entries) {
      Value& value = values_[entry];
      value.is_allocated = true;
      std::erase(value.users, number);
      if (value.users.size() == 1) candidates.push_back(value.users[0]);
    }
    for (const int follower : step.followers) {
      if (--steps_[follower].waits_for == 0) candidates.push_back(follower);
    }
  }

  const Tape& tape_;
  std::vector<Value> values_;
  std::vector<Step> steps_;
  std::vector<int> order_;
};

}  // namespace

std::vector<Stage> order_for_memory(const Tape& tape, const std::vector<graph::ProgramInput>& inputs,
                                    std::vector<Stage> stages, const std::vector<Alias>& outputs) {
  std::vector<Stage> ordered;
  ordered.reserve(stages.size());
  for (const int number : Orderer(tape, inputs, stages, outputs).run())
    ordered.push_back(std::move(stages[number]));
  return ordered;
}

}  // namespace frit::schedule
