#pragma once

#include <vector>

#include "schedule/schedule.hpp"
#include "schedule/space.hpp"
#include "schedule/tape.hpp"

namespace frit::schedule {

/// An entry's value within one group.
struct Use {
  enum class Source : std::uint8_t {
    undecided,
    memory,
    computed,  // From `operands`.
    same,      // It is `operands[0]`: a view's input, or an equal use.
  };

  int entry;
  int group;
  Affine index;  ///< Which of the entry's elements, in row-major order.
  Source source = Source::undecided;
  detail::SmallVector<int, 3> operands;
  Affine address;  ///< Of a gather: where it reads, but for the gathered axis.
};

/// A use that its group stores into the buffer of `entry`.
struct Write {
  int use;
  int entry;
  Affine index;
  int shift = -1;  ///< A use that moves `index` by its value times `shift_stride`.
  std::int64_t shift_stride = 0;
  lower::Store::Mode mode = lower::Store::Mode::set;
};

/// The operations that become one fusion.
struct Group {
  Space space;
  /// The position along the reduced axes.
  Affine reduced_index;
  std::vector<int> uses;
  std::vector<Write> writes;
  int heavy = -1;   ///< A use.
  int custom = -1;  ///< An entry that is a user's kernel, and the whole of the group.
  /// Whether its reduced axes are the ordered ones of a scan or a scatter.
  bool ordered = false;
};

struct Grouping {
  std::vector<Use> uses;
  /// Last to run first. A group with no writes and no `custom` was merged into another.
  std::vector<Group> groups;
  /// For each output of the tape, where it is; nowhere if it is optional and never reaches memory.
  std::vector<Alias> outputs;
};

/// Cuts `tape` into groups.
Grouping cut_into_groups(const Tape& tape, const FusionLimits& limits);

/// Input `place` of a heavy entry as its template reads it: through its views, and a cast that widens it.
Alias heavy_operand(const Tape& tape, const Entry& heavy, std::size_t place);

/// Orders and joins the axes of a group, and writes out its body.
Stage make_stage(const Tape& tape, const Grouping& grouping, const Group& group);

/// Runs a stage as soon as it can if that frees more memory than it takes, and otherwise keeps the order.
std::vector<Stage> order_for_memory(const Tape& tape, const std::vector<graph::ProgramInput>& inputs,
                                    std::vector<Stage> stages, const std::vector<Alias>& outputs);

/// Starts collectives early and in their program's order, and adds a stage that waits for each as late as can
/// be.
std::vector<Stage> overlap_collectives(const Tape& tape, std::vector<Stage> stages);

/// Gives each entry that `stages` touch a slot, reusing dead ones and updating in place where that is safe.
Schedule plan_memory(const Tape& tape, const std::vector<graph::ProgramInput>& inputs,
                     std::vector<Stage> stages, const std::vector<Alias>& outputs);

}  // namespace frit::schedule
