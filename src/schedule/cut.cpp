// Cuts a tape into groups, from its outputs back to its inputs. By the time that an entry is placed, all its
// consumers have said which of its elements they want. It is then computed where it is wanted, or computed in
// the first of those groups to run and stored for the others, or given a group of its own. Groups are made in
// the reverse of the order in which they run, so no choice can make a cycle.

#include <algorithm>
#include <utility>

#include "schedule/draft.hpp"

namespace frit::schedule {
namespace {

using Source = Use::Source;

// Repeating this many instructions costs no more than a launch.
constexpr std::int64_t launch_cost = 2048;

// A view is handed out as it is, unless that would keep a larger temporary alive or fake a full buffer.
Alias output_alias(const Tape& tape, int entry) {
  Alias alias = tape.alias(entry);
  const Entry& base = tape[alias.base];
  if (base.primitive() == Primitive::input || base.count() == tape[entry].count()) return alias;
  return {entry, {row_major_strides(tape[entry].shape())}};
}

// The uses of `entry`, those of the first group to run first. Repeats are tied to their equals and left out.
UseList distinct_uses(Draft& draft, int entry) {
  UseList& all = draft.wanted[entry];
  std::ranges::stable_sort(all, std::greater(), [&](int use) { return draft.uses[use].group; });
  UseList distinct;
  for (const int id : all) {
    Use& use = draft.uses[id];
    use.index = draft.space(id).current(use.index);
    for (auto other = distinct.rbegin(); other != distinct.rend() && draft.uses[*other].group == use.group;
         ++other) {
      if (draft.uses[*other].index != use.index) continue;
      use.source = Source::same;
      use.operands = {*other};
      break;
    }
    if (use.source == Source::undecided) distinct.push_back(id);
  }
  return all = distinct;
}

bool is_full(const Draft& draft, int group) {
  constexpr int most_buffers_added = 6;
  return draft.accounts[group].cost >= most_cost ||
         draft.accounts[group].buffers + most_buffers_added > draft.limits.max_buffers;
}

// Whether the axes that `use` is broadcast over could become the reduced ones of a reduction upstream of it.
bool starts_rows(const Draft& draft, int use) {
  const Space& axes = draft.space(use);
  return axes.reduced() == 0 && draft.groups[draft.uses[use].group].heavy < 0 &&
         axes.points(axes.all() & ~axes.used(draft.uses[use].index)) ==
             draft.estimates[draft.uses[use].entry].reduced;
}

// Whether to compute `entry` at each of its uses and store nothing.
bool should_repeat(const Draft& draft, int entry, const UseList& uses) {
  const Entry& value = draft.tape[entry];
  if (value.inputs.empty()) return true;
  if (draft.in_memory[entry]) return false;
  if (value.is_view()) return true;
  if (!draft.limits.fuse || !is_pointwise(value)) return false;
  if (std::ranges::any_of(uses, [&](int use) { return is_full(draft, draft.uses[use].group); })) return false;
  // Every index is checked, whichever are used, so that fusion never decides whether there is an error.
  const auto sees_all = [&](int use) {
    return draft.space(use).covers(draft.uses[use].index, value.count());
  };
  if (value.primitive() == Primitive::check_index && std::ranges::none_of(uses, sees_all)) return false;
  const Estimate& estimate = draft.estimates[entry];
  // A mask of a template's result is smaller to keep than the result itself.
  const bool narrows = estimate.heavy >= 0 && value.dtype().is_bool() &&
                       draft.uses[uses.front()].group != draft.uses[uses.back()].group;
  if (narrows) return false;
  if (estimate.cheap()) return true;
  std::int64_t evaluations = 0;
  for (const int use : uses) {
    const Space& axes = draft.space(use);
    const Space::Axes used = axes.used(draft.uses[use].index);
    const bool hoisted =
        used == 0 || (axes.reduced() != 0 && used == axes.parallel()) || starts_rows(draft, use);
    evaluations += axes.points(hoisted ? used : axes.all());
  }
  return evaluations <= value.count() ||
         (uses.size() == 1 && evaluations < launch_cost / (estimate.cost + 1));
}

// Whether the first group to run can compute each element of `entry` once, and so store it for the rest.
bool can_host(const Draft& draft, int entry, const UseList& uses) {
  const Entry& value = draft.tape[entry];
  if (uses.empty()) return false;
  const Use& use = draft.uses[uses[0]];
  const Group& group = draft.groups[use.group];
  if (draft.first_reader[entry] >= use.group || (uses.size() > 1 && draft.uses[uses[1]].group == use.group))
    return false;
  if (is_full(draft, use.group) || group.ordered || !group.space.covers(use.index, value.count()))
    return false;
  const Space::Axes used = group.space.used(use.index);
  const bool takes_heavy = group.heavy < 0 && group.space.reduced() == 0 && used == group.space.all();
  if (graph::is_heavy(value.primitive())) return takes_heavy;
  if (value.primitive() == Primitive::reduce) return group.heavy < 0;
  if (!is_pointwise(value)) return false;
  // What has to be stored anyway is stored for nothing by the template that it follows.
  if (draft.estimates[entry].heavy >= 0 && !takes_heavy) return false;
  return used == group.space.all() || used == group.space.parallel() || starts_rows(draft, uses[0]);
}

void place(Draft& draft, int entry) {
  const Entry& value = draft.tape[entry];
  if (value.primitive() == Primitive::input || value.collective >= 0) draft.in_memory[entry] = true;
  if (value.count() == 0 || (draft.wanted[entry].empty() && !draft.in_memory[entry])) return;
  if (value.primitive() == Primitive::custom) return start_custom(draft, entry);
  UseList uses = distinct_uses(draft, entry);
  if (draft.limits.fuse && merge_siblings(draft, entry, uses)) uses = distinct_uses(draft, entry);
  if (value.primitive() == Primitive::input) return draft.read_from_memory(uses, INT_MAX);
  if (value.primitive() == Primitive::result) {
    draft.in_memory[entry] = draft.in_memory[value.inputs[0]] = true;
    return draft.read_from_memory(uses, static_cast<int>(draft.groups.size()));
  }

  if (should_repeat(draft, entry, uses)) {
    std::erase_if(uses, [&](int use) { return draft.compute(use); });
    if (uses.empty() && !draft.in_memory[entry]) return;
  } else if (draft.limits.fuse && can_host(draft, entry, uses) && draft.compute(uses[0])) {
    const int host = draft.uses[uses[0]].group;
    if (uses.size() > 1 || draft.in_memory[entry])
      draft.write(host, {uses[0], entry, draft.uses[uses[0]].index});
    uses.erase(uses.begin());
    return draft.read_from_memory(uses, host);
  }
  draft.read_from_memory(uses, static_cast<int>(draft.groups.size()));
  start_groups(draft, entry);
}

}  // namespace

Grouping cut_into_groups(const Tape& tape, const FusionLimits& limits) {
  Draft draft(tape, limits);
  std::vector<Alias> outputs;
  for (const graph::ProgramOutput& output : tape.outputs) {
    outputs.push_back(output_alias(tape, output.instruction));
    if (output.required) draft.in_memory[outputs.back().base] = true;
  }
  for (int entry = tape.size() - 1; entry >= 0; --entry) place(draft, entry);
  for (Alias& output : outputs) {
    if (!draft.in_memory[output.base]) output.base = -1;
  }
  return {std::move(draft.uses), std::move(draft.groups), std::move(outputs)};
}

}  // namespace frit::schedule
