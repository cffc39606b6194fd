#pragma once

#include <utility>
#include <vector>

#include "kernel/builder.hpp"
#include "kernel/elements.hpp"
#include "lower/fusion.hpp"

namespace frit::lower {

using kernel::Value;

/// A place among a fusion's axes: one element, or `lanes` of them along `vector_axis`.
struct Point {
  /// For each axis, the first element's. What is evaluated at the point must not depend on an absent one.
  std::vector<Value> indices;
  int vector_axis = -1;
  int lanes = 1;
  Value count;  ///< If present, only this many lanes are inside the axis.

  /// This point with a run along `axis`.
  Point along(int axis, Value index, int run_lanes = 1, Value run_count = {}) const;
  /// This point with one more index fixed.
  Point at(int axis, Value index) const;
  /// `value` in the lanes that are inside the axis, and `otherwise` in the rest.
  Value masked(Value value, Value otherwise) const;
};

/// For each term its value at one point, if that is known. A value that is equal in all lanes is a scalar.
using TermValues = std::vector<Value>;

/// What a GPU's kernel may assume of a fusion's addresses.
struct Addressing {
  DType index = int64;  ///< It holds every access's index, and each partial sum of one.
  /// For each access, whether its whole vectors are aligned as `load_aligned` needs. Empty if none is.
  std::vector<bool> aligned;
};

/// Emits the scalar body of a fusion, for any target's loop nest.
class Body {
 public:
  Body(kernel::Builder& builder, const Form& form, const kernel::Features& features,
       Addressing addressing = {});

  Point origin() const { return {std::vector<Value>(form_.rank())}; }
  TermValues no_values() const { return TermValues(form_.terms.size()); }

  /// The value of `term`. `values` must hold those of the reductions and the heavy node that it needs.
  Value evaluate(int term, const Point& point, TermValues& values) const;

  /// Evaluates and writes `stores`, by their numbers. All is read before anything is written, since a store
  /// may overwrite an operand. A scan's running value must be given as its term's.
  void write(const std::vector<int>& stores, const Point& point, TermValues& values) const;

  /// A pointer to the element of `access` at `point`; for a heavy operand, to its first.
  Value address(const Access& access, const Point& point) const;

  /// `op` on two values of `dtype`, as a reduction applies it.
  Value combine(ScalarOp op, DType dtype, Value a, Value b) const;
  /// What `combine` leaves its other operand unchanged by.
  Value identity(ScalarOp op, DType dtype) const;

 private:
  Value offset(const Access& access, const Point& point) const;
  // For each lane, its distance in memory from the first; lanes past the end repeat the last.
  std::vector<Value> lane_offsets(const Access& access, const Point& point, Value shift) const;
  bool is_aligned(const Access& access, const Point& point) const;
  Step step(const Access& access, const Point& point) const;
  Value load(const Access& access, const Point& point, Value shift) const;
  Value check(const Term& term, const Point& point, Value index) const;
  void store(const Store& store, const Point& point, Value value, Value shift) const;

  kernel::Builder& builder_;
  const Form& form_;
  kernel::Features features_;
  Addressing addressing_;
};

/// The number of a launch's first own size.
int first_launch_size(const Form& form);

}  // namespace frit::lower
