#include "schedule/schedule.hpp"

#include "schedule/group.hpp"

namespace frit::schedule {

Schedule make_schedule(const graph::Program& program, const FusionLimits& limits) {
  const Tape tape = simplify(program);
  const Grouping grouping = cut_into_groups(tape, limits);
  std::vector<Stage> stages;
  for (auto group = grouping.groups.rbegin(); group != grouping.groups.rend(); ++group) {
    if (!group->writes.empty()) stages.push_back(make_stage(tape, grouping, *group));
  }
  stages = order_for_memory(tape, program.inputs, std::move(stages), grouping.outputs);
  return plan_memory(tape, program.inputs, std::move(stages), grouping.outputs);
}

}  // namespace frit::schedule
