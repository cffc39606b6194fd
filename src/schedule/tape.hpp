#pragma once

#include <vector>

#include "graph/program.hpp"

namespace frit::schedule {

using graph::Layout;
using graph::Primitive;
using graph::ScalarOp;

/// One value of a `Tape`. In memory it is row-major.
struct Entry {
  graph::Operation operation;
  detail::SmallVector<int, 4> inputs;
  /// Of an input or a scalar, its binding; of `check_index`, its place among the reports.
  int binding = -1;
  /// Of a view: where its elements are among its input's. It replaces the view's kind and attributes.
  Layout layout;
  int collective = -1;  ///< If it is one, the position of its instruction.

  Primitive primitive() const { return operation.primitive; }
  DType dtype() const { return operation.dtype; }
  const Shape& shape() const { return operation.shape; }
  std::int64_t count() const { return element_count(operation.shape); }
  std::int64_t bytes() const { return count() * dtype().size_in_bytes(); }
  bool is_view() const { return graph::is_view(operation.primitive); }
};

/// A value as the elements of an entry that is in memory.
struct Alias {
  int base = -1;
  Layout layout;
};

/// A program in the form that the scheduler works on. Chains of views are composed, so a view reads another
/// view only where a reshape needs a copy. A strided input is a view of a flat one.
struct Tape {
  std::vector<Entry> entries;
  std::vector<graph::ProgramOutput> outputs;
  int report_count = 0;

  const Entry& operator[](int entry) const { return entries[entry]; }
  int size() const { return static_cast<int>(entries.size()); }
  /// `entry` through its input if it is a view, else as itself.
  Alias alias(int entry) const;
};

/// Composes views, shares equal entries and puts matmuls in their plainest shape. `program` has no calls.
Tape simplify(const graph::Program& program);

}  // namespace frit::schedule
