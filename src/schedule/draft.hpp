#pragma once

#include <climits>
#include <vector>

#include "schedule/estimate.hpp"
#include "schedule/group.hpp"

namespace frit::schedule {

using UseList = std::vector<int>;

/// Past this many instructions, a larger kernel takes longer to compile than its fusion saves.
inline constexpr int most_cost = 512;

/// What cutting keeps beside each group.
struct Account {
  int cost = 0;
  int buffers = 0;                ///< Those that it reads and writes if nothing more joins it.
  int latest_producer = INT_MAX;  ///< The last group to run of those whose results it is known to read.
  int heavy_wanted = -1;          ///< The heavy entry whose epilogue it may become.
  bool movable = true;            ///< Whether it may run earlier, as part of another group.
};

/// The groups of a tape while it is being cut. They are made in the reverse of the order in which they run,
/// so a higher number runs earlier.
struct Draft {
  Draft(const Tape& tape, const FusionLimits& limits);

  Space& space(int use) { return groups[uses[use].group].space; }
  const Space& space(int use) const { return groups[uses[use].group].space; }

  /// An empty group that is to make `entry`.
  int new_group(int entry);
  /// A use of the elements of `entry` at `index`, whose source is undecided.
  int want(int entry, int group, const Affine& index);
  /// For what reads an entry at places of its own choosing.
  void want_in_memory(int entry, int group);
  /// Computes a use in its group, by wanting its inputs there. Fails, changing nothing, if an index is not
  /// affine.
  bool compute(int id);
  /// Has each of the uses `readers` load what the group `producer` stores.
  void read_from_memory(const UseList& readers, int producer);
  void write(int group, Write write);

  const Tape& tape;
  FusionLimits limits;
  // For each entry.
  std::vector<Estimate> estimates;
  std::vector<UseList> wanted;
  std::vector<bool> in_memory;
  std::vector<int> first_reader;  ///< The first group to run of those that want it in memory.

  std::vector<Use> uses;
  std::vector<Group> groups;
  std::vector<Account> accounts;  ///< For each group.
};

/// Joins groups that read all of `entry`, so that it is computed or loaded once. Says whether any were
/// joined.
bool merge_siblings(Draft& draft, int entry, const UseList& uses);

/// Gives `entry` groups of its own, which write all of it to memory.
void start_groups(Draft& draft, int entry);

/// A user's kernel fuses with nothing. What its outputs start as is copied in first, as an update's base is.
void start_custom(Draft& draft, int entry);

}  // namespace frit::schedule
