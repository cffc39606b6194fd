#pragma once

#include <functional>
#include <span>

#include "lower/custom/bounds.hpp"
#include "lower/custom/custom.hpp"

namespace frit::lower::custom {

/// Elements that a thread names.
struct Place {
  int memory;
  std::vector<Value> indices;
  bool is_flat;  ///< Its one index is a row-major position.
  int lanes;

  /// How many elements it covers along the axis of one index.
  int span(std::size_t axis) const { return axis + 1 == indices.size() ? lanes : 1; }
};

/// The memories of a kernel that is being emitted, and the checks on what is done to them.
class Arrays {
 public:
  /// `grid` is where this workgroup is along each axis.
  Arrays(kernel::Builder& builder, const Script& script, const Form& form, const kernel::Features& features,
         Bounds& bounds, std::span<const Value> grid);

  /// The point at which a local array comes to be.
  void declare(int memory);
  Value extent(int memory, int axis) const { return views_[memory].extents[axis]; }

  Value load(const Place& place);
  void store(const Place& place, Value value);
  Value atomic(kernel::Atomic how, const Place& place, Value value);

  /// Records that the device cut a loop short.
  void report_cut_loop(std::int64_t most_steps);
  /// Ends the kernel by writing what went wrong, if anything did.
  void write_report();

 private:
  struct View {
    Value pointer;  // None if it has no elements.
    Value number;   // Of an argument that is a scalar parameter.
    Value offset;
    std::vector<Value> extents, strides;
    bool is_row_major = true;
    bool has_unit_stride = true;
  };

  void record_failure(const kernel::Operand& site, const kernel::Operand& index);
  View view_of_argument(const Access& access, std::span<const Value> batch) const;
  View view_of_array(const Memory& memory) const;
  Value address(const Place& place) const;
  /// What each of its indices must be below.
  std::vector<Value> limits(const Place& place) const;
  bool needs_check(const Place& place) const;
  /// Runs `access` if the place is in range, and otherwise records that it is not.
  void guard(const Place& place, const std::function<void()>& access);
  /// The same for an access that gives a value. Out of range it gives zeros.
  Value guarded_value(const Place& place, DType dtype, const std::function<Value()>& access);

  kernel::Builder& builder_;
  const Script& script_;
  const Form& form_;
  const kernel::Features& features_;
  Bounds& bounds_;
  std::vector<View> views_;
  kernel::Variable failed_site_, failed_index_;
  bool may_fail_ = false;
};

}  // namespace frit::lower::custom
