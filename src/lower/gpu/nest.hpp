#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "dtype/sizes.hpp"
#include "lower/gpu/addressing.hpp"
#include "lower/gpu/nests.hpp"

/// What a GPU's loop nests share. They count in units: whole vectors along one axis, and elements along the
/// rest. A vector never crosses the end of its axis, so nothing is masked by lane.
namespace frit::lower::gpu {

using kernel::Operand;
using kernel::Variable;

/// Every GPU that frit runs on allows this many threads.
inline constexpr int usual_workgroup = 256;

constexpr std::int64_t ceil_power_of_two(std::int64_t a) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(a)));
}

/// The threads that a GPU holds at once.
inline std::int64_t resident_threads(const Target& target) {
  return std::int64_t{2048} * target.multiprocessors;
}

/// How a nest takes its elements.
struct Vectors {
  int axis = 0;
  int lanes = 1;
  Addressing addressing;
};

/// The widest vectors along `axis`, of at most `most_lanes`, that divide it and that some access gains from.
Vectors choose_vectors(const Fusion& fusion, int axis, int most_lanes = kernel::widest_access);
std::string to_string(const Vectors& vectors);

/// The units along each axis.
std::vector<std::int64_t> count_units(const Fusion& fusion, const Vectors& vectors);

/// A nest's sizes: for each axis its `units` and what divides by that number, and then its `own`.
std::vector<std::int64_t> nest_sizes(const std::vector<std::int64_t>& units,
                                     std::initializer_list<std::int64_t> own);

/// One kernel that is being emitted. Its positions and sizes are of the addressing's index type.
class Nest {
 public:
  Nest(const Form& form, const Target& target, const Vectors& vectors, int threads);

  Value index(const Operand& number) { return builder.constant(vectors.addressing.index, number); }
  Value as_index(Value value) const { return convert(value, vectors.addressing.index); }
  /// One of the `own` sizes.
  Value size(int own) { return as_index(launch_size(numbers_per_axis * form.rank() + own)); }
  Value task() { return as_index(builder.task_index()); }
  Value thread() { return as_index(builder.thread_index()); }
  /// The thread's number in the whole launch.
  Value global_thread() { return task() * threads + thread(); }
  Value temporary(int number, DType element) { return builder.buffer(form.buffer_count + number, element); }

  /// The unit along each axis from `first` up to `last`, at a row-major position among them.
  std::vector<Value> unflatten(Value position, int first, int last);
  /// `point` with the axes from `first` on at `units`.
  Point at_units(Point point, int first, const std::vector<Value>& units) const;
  /// `point` moved to a position among the parallel axes, or among the reduced ones.
  Point at_parallel(Value position) {
    return at_units(body.origin(), 0, unflatten(position, 0, form.parallel_rank));
  }
  Point at_reduced(const Point& point, Value position) {
    return at_units(point, form.parallel_rank, unflatten(position, form.parallel_rank, form.rank()));
  }

  /// `count` positions, `step` apart. Those from `end` on repeat the first, so a thread may compute and store
  /// at all of them without a branch, and touches no other thread's elements.
  static std::vector<Value> spread(Value first, int count, int step, Value end);
  /// Writes `stores` at each point. All is read first, so that the loads are in flight together.
  void write(const std::vector<int>& stores, const std::vector<Point>& points,
             std::vector<TermValues> values) const;
  std::vector<int> all_stores() const;

  static constexpr int numbers_per_axis = 3;

  const Form& form;
  const Target& target;
  const Vectors vectors;
  const int threads;
  kernel::Builder builder;
  const Body body;

 private:
  Value launch_size(int place) { return builder.size(first_launch_size(form) + place); }
};

}  // namespace frit::lower::gpu
