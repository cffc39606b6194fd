#include <algorithm>
#include <climits>
#include <map>

#include "device/backend.hpp"
#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

using lower::Access;
using lower::Form;
using lower::Store;

bool same_places(const lower::Fusion& fusion, const Access& a, const Access& b) {
  const auto sizes = fusion.sizes.begin();
  return a.rank() == b.rank() && std::equal(sizes + a.offset(), sizes + a.extra(), sizes + b.offset());
}

// Whether each point of the fusion reads from `buffer` only the element that it writes through `store`.
bool reads_only_own_element(const lower::Fusion& fusion, const Store& store, int buffer) {
  const Form& form = fusion.form;
  const Access& target = form.accesses[store.access];
  if (form.ordered || store.index >= 0) return false;
  if (form.reduced_rank > 0 && target.steps.back() == lower::Step::zero) return false;
  if (form.heavy && std::ranges::any_of(form.heavy->operands, [&](int access) {
        return access >= 0 && form.accesses[access].buffer == buffer;
      })) {
    return false;
  }
  return std::ranges::all_of(form.terms, [&](const lower::Term& term) {
    if (term.access < 0 || form.accesses[term.access].buffer != buffer) return true;
    return term.operands.empty() && same_places(fusion, form.accesses[term.access], target);
  });
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Tape& tape, const std::vector<graph::ProgramInput>& inputs)
      : tape_(tape),
        inputs_(inputs),
        input_count_(static_cast<int>(inputs.size())),
        slots_(tape.size(), -1),
        last_use_(tape.size(), -1),
        is_output_(tape.size()) {
    schedule_.slot_bytes.resize(inputs.size());
    for (int entry = 0; entry < tape.size(); ++entry) {
      if (tape[entry].primitive() != Primitive::input) continue;
      slots_[entry] = tape[entry].binding;
      schedule_.slot_bytes[slots_[entry]] = tape[entry].bytes();
      if (!inputs[slots_[entry]].donated) last_use_[entry] = INT_MAX;
    }
  }

  Schedule run(std::vector<Stage> stages, const std::vector<Alias>& outputs) {
    for (const Alias& output : outputs) {
      if (output.base < 0) continue;
      last_use_[output.base] = INT_MAX;
      is_output_[output.base] = true;
    }
    for (int time = 0; time < static_cast<int>(stages.size()); ++time) {
      for (const int entry : stages[time].buffers) {
        if (entry != Stage::reports) last_use_[entry] = std::max(last_use_[entry], time);
      }
    }
    for (int time = 0; time < static_cast<int>(stages.size()); ++time) place(std::move(stages[time]), time);
    for (const Alias& output : outputs) {
      if (output.base >= 0 && slots_[output.base] < 0) slots_[output.base] = new_slot(0);  // It is empty.
      schedule_.outputs.push_back({output.base < 0 ? -1 : slots_[output.base], output.layout});
    }
    return std::move(schedule_);
  }

 private:
  void place(Stage stage, int time) {
    Form& form = stage.fusion.form;
    std::vector<bool> overwritten(stage.buffers.size());
    for (const Store& store : form.stores) {
      const int entry = stage.buffers[form.accesses[store.access].buffer];
      if (slots_[entry] >= 0) continue;
      const int donor = find_donor(stage, store, time, overwritten);
      if (donor < 0) {
        slots_[entry] = take_slot(entry);
        continue;
      }
      overwritten[donor] = true;
      slots_[entry] = slots_[stage.buffers[donor]];
      form.accesses[store.access].buffer = donor;  // A buffer is bound once, so that parameters never alias.
    }
    for (std::size_t i = 0; i < stage.buffers.size(); ++i) {
      const int entry = stage.buffers[i];
      if (entry != Stage::reports && last_use_[entry] == time && !overwritten[i]) {
        free_.emplace(schedule_.slot_bytes[slots_[entry]], slots_[entry]);
      }
      stage.buffers[i] = entry == Stage::reports ? report_slot() : slots_[entry];
      const int slot = stage.buffers[i];
      stage.fusion.alignments.push_back(slot < input_count_ ? inputs_[slot].alignment
                                                            : graph::ProgramInput::best_alignment);
    }
    const bool copies_onto_itself = form.terms.size() == 1 && form.stores.size() == 1 && overwritten[0];
    if (!copies_onto_itself) schedule_.stages.push_back(std::move(stage));
  }

  // A buffer of the stage that dies here and that `store` can overwrite as it goes, or -1.
  int find_donor(const Stage& stage, const Store& store, int time,
                 const std::vector<bool>& overwritten) const {
    const int entry = stage.buffers[stage.fusion.form.accesses[store.access].buffer];
    const Entry& value = tape_[entry];
    // Such a store fills its whole buffer. Each part of a complex value would overwrite a part of the
    // donor's.
    if (stage.fusion.points(0, stage.fusion.form.rank()) != value.count() || value.dtype().is_complex())
      return -1;
    for (int buffer = 0; buffer < static_cast<int>(stage.buffers.size()); ++buffer) {
      const int other = stage.buffers[buffer];
      if (other == Stage::reports || other == entry || last_use_[other] != time || overwritten[buffer])
        continue;
      if (tape_[other].dtype() == value.dtype() && tape_[other].count() == value.count() &&
          fits(entry, schedule_.slot_bytes[slots_[other]]) &&
          reads_only_own_element(stage.fusion, store, buffer)) {
        return buffer;
      }
    }
    return -1;
  }

  // A value does not hold on to a slot that is much too large for it; least of all an output, which outlives
  // the plan.
  bool fits(int entry, std::int64_t slot_bytes) const {
    const std::int64_t bytes = tape_[entry].bytes();
    return slot_bytes <= (is_output_[entry] ? bytes + bytes / 4 : 4 * bytes);
  }

  int take_slot(int entry) {
    const std::int64_t bytes = tape_[entry].bytes();
    auto found = free_.lower_bound(bytes);
    if (found != free_.end()) {
      found = std::prev(free_.upper_bound(found->first));  // The last freed is the likeliest to be in cache.
      if (!fits(entry, found->first)) return new_slot(bytes);
    } else {
      // Every slot is allocated before the first launch, so growing one costs less than adding another.
      if (free_.empty() || std::prev(found)->second < input_count_) return new_slot(bytes);
      schedule_.slot_bytes[(--found)->second] = bytes;
    }
    const int slot = found->second;
    free_.erase(found);
    return slot;
  }

  int new_slot(std::int64_t bytes) {
    schedule_.slot_bytes.push_back(bytes);
    return static_cast<int>(schedule_.slot_bytes.size()) - 1;
  }

  int report_slot() {
    if (schedule_.report_slot < 0) {
      schedule_.report_slot = new_slot(tape_.report_count * std::int64_t{sizeof(device::IndexReport)});
    }
    return schedule_.report_slot;
  }

  const Tape& tape_;
  const std::vector<graph::ProgramInput>& inputs_;
  int input_count_;
  Schedule schedule_;
  std::vector<int> slots_;     // For each entry.
  std::vector<int> last_use_;  // Likewise.
  std::vector<bool> is_output_;
  std::multimap<std::int64_t, int> free_;  // Slots by their size.
};

}  // namespace

Schedule plan_memory(const Tape& tape, const std::vector<graph::ProgramInput>& inputs,
                     std::vector<Stage> stages, const std::vector<Alias>& outputs) {
  return MemoryPlanner(tape, inputs).run(std::move(stages), outputs);
}

}  // namespace frit::schedule
