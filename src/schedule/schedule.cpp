#include "schedule/schedule.hpp"

#include <algorithm>

#include "schedule/custom.hpp"
#include "schedule/group.hpp"

namespace frit::schedule {
namespace {

Schedule schedule_tape(const Tape& tape, const graph::Program& program, const FusionLimits& limits) {
  const Grouping grouping = cut_into_groups(tape, limits);
  std::vector<Stage> stages;
  for (auto group = grouping.groups.rbegin(); group != grouping.groups.rend(); ++group) {
    if (group->custom >= 0) stages.push_back(make_custom_stage(tape, group->custom));
    if (!group->writes.empty()) stages.push_back(make_stage(tape, grouping, *group));
  }
  stages = order_for_memory(tape, program.inputs, std::move(stages), grouping.outputs);
  stages = overlap_collectives(tape, std::move(stages));
  return plan_memory(tape, program.inputs, std::move(stages), grouping.outputs);
}

// The most bindings that a launch of `stage` takes, those for what passes between its launches included.
std::int64_t bindings(const Schedule& schedule, const Stage& stage, std::int64_t binding_bytes) {
  const lower::Form& form = stage.fusion.form;
  std::int64_t count = std::ranges::count(form.terms, lower::Term::Kind::reduce, &lower::Term::kind);
  if (form.heavy ? form.heavy->primitive != Primitive::custom : form.ordered) count += 2;
  for (const int slot : stage.buffers)
    count += 1 + std::max<std::int64_t>(schedule.slot_bytes[slot] - 1, 0) / binding_bytes;
  return count;
}

}  // namespace

FusionLimits FusionLimits::of(const device::Target& target, bool fuse) {
  const bool is_hard = target.family == device::Target::Family::gpu && target.compute_capability == 0;
  return {fuse, target.max_buffers, is_hard ? target.binding_bytes : 0};
}

Schedule make_schedule(const graph::Program& program, const FusionLimits& limits) {
  const Tape tape = simplify(program);
  // Bindings are known only once memory is planned, so a schedule that takes too many is cut finer.
  for (FusionLimits tighter = limits;; tighter.max_buffers -= std::max(2, tighter.max_buffers / 4)) {
    if (tighter.max_buffers < 4) tighter.fuse = false;
    Schedule schedule = schedule_tape(tape, program, tighter);
    const auto fits = [&](const Stage& stage) {
      return bindings(schedule, stage, limits.binding_bytes) <= limits.max_buffers;
    };
    if (limits.binding_bytes == 0 || !tighter.fuse || std::ranges::all_of(schedule.stages, fits))
      return schedule;
  }
}

}  // namespace frit::schedule
