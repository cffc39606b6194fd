#pragma once

#include <functional>

#include "lower/gpu/nest.hpp"

/// What reductions and scans share. A workgroup takes a few parallel units, its rows, and gives each to a
/// team of threads. Where there are too few rows to fill the GPU, they are cut into chunks whose totals pass
/// from one launch to the next. Values always meet in an order that the shapes and the target fix.
namespace frit::lower::gpu {

/// The shape of a workgroup. Threads are numbered along the axis that memory runs along.
struct Teams {
  Vectors vectors;
  int rows = 1;
  int members = 1;  ///< Of each team.
  int unroll = 1;   ///< The units that a member takes at a time.
  bool split = false;

  std::int64_t step() const { return std::int64_t{members} * unroll; }
};
std::string to_string(const Teams& teams);

/// A fusion's rows and their length, in units.
struct RowShape {
  explicit RowShape(const Fusion& fusion);

  Vectors vectors;
  std::int64_t rows, length;
};

/// Teams of up to `members` in a workgroup of the usual size, or one team if it is large and its threads are
/// neighbours. They are smaller if the target's limits, or the `shared_bytes` of one lane's totals, ask for
/// it.
Teams make_teams(const Form& form, const Target& target, const RowShape& shape, std::int64_t members,
                 int unroll, int shared_bytes);

/// The most members that teams can have whose rows are neighbours in memory.
int most_column_members(const RowShape& shape);

/// How the rows are shared out among the tasks.
struct Chunks {
  /// With `each_reads_all`, every chunk's task will read the totals of all chunks.
  Chunks(const Target& target, const RowShape& shape, const Teams& teams, bool each_reads_all);

  std::int64_t tiles;  ///< The workgroups that cover all rows once.
  std::int64_t count;
  std::int64_t length;
};

/// The sizes of a `TeamNest`.
std::vector<std::int64_t> team_sizes(const Fusion& fusion, const RowShape& shape, const Chunks& chunks);

/// An operation that a team applies to its members' values, in their type.
struct Combination {
  ScalarOp op;
  DType dtype;
};

/// What steps are totalled in. Only NVIDIA's targets have f64 for that; on others chunks are kept short.
Combination totalling(const Target& target, ScalarOp op, DType dtype);

class TeamNest : public Nest {
 public:
  TeamNest(const Form& form, const Target& target, const Teams& teams);

  /// The lanes of a value that belongs to a whole row.
  int row_lanes() const { return form.along_reduced ? 1 : vectors.lanes; }
  Value identity(Combination how) const { return splat(body.identity(how.op, how.dtype), row_lanes()); }
  Value combine(Combination how, Value a, Value b) const { return body.combine(how.op, how.dtype, a, b); }
  /// The value of one unit as a row's: its lanes are combined if they lie along the row.
  Value fold_unit(Combination how, Value value) const;

  /// Runs `work`, unless no row of this thread's needs it and no barrier will wait for it.
  void unless_idle(const std::function<void()>& work);

  /// Gives every member the combination of the team's `values`, for several at once.
  std::vector<Value> combine_team(const std::vector<Combination>& how, std::vector<Value> values);
  struct Prefix {
    Value before;  ///< The combination of the earlier members' values.
    Value total;
  };
  Prefix scan_team(Combination how, Value value);

  /// Leaves this chunk's total in a temporary, from a value that the whole team has.
  void store_total(int temporary, Combination how, Value total);
  /// This member's share of the totals of the first `count` chunks.
  Value load_totals(int temporary, Combination how, Value count);

  const Teams teams;
  Value member;
  Value has_row;  ///< If false, the thread repeats the last row, and must not store.
  Point row;
  Value chunk, chunk_count;
  Value begin, end;  ///< Of the chunk.

 private:
  Value row_of(Value thread);
  Value total_place(Value of_chunk);
  /// Where the total of the members in one subgroup lies in a shared array.
  Value shared_place(const Operand& subgroup) const;
  Value share(Combination how, Value value, Value is_writer);
  Value load_row_value(Combination how, Value pointer, Value place) const;
  Value butterfly(Combination how, Value value, int count) const;

  int stride_;        // Between the threads of a team.
  int per_subgroup_;  // The members of a team in one subgroup.
  int subgroups_;     // That a team spans.
  Value tile_, place_in_tile_, row_position_;
};

}  // namespace frit::lower::gpu
