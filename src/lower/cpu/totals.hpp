#pragma once

#include "lower/cpu/loops.hpp"
#include "lower/lower.hpp"
#include "lower/passes.hpp"

/// What the two reducing nests share. Where there are too few rows to occupy the cores, the reduced axes are
/// cut into chunks. Each pass is then a launch, a phase, that leaves each chunk's totals in a temporary;
/// later phases start by combining them. The cut depends on the shapes alone, so the thread count never
/// changes a sum.
namespace frit::lower::cpu {

/// The phase of a kernel that makes every pass itself.
inline constexpr int all_phases = -1;

/// Into how many chunks to cut `length` reduced points of `width` elements each, for `rows` independent rows.
std::int64_t chunk_count(std::int64_t rows, std::int64_t length, std::int64_t width);

/// The same for the rows of `fusion`, which are cut more readily where no pass would find them in a cache.
std::int64_t row_chunk_count(const Fusion& fusion, const Passes& passes);

/// The temporary of each reduction, in the order of the passes: a total for each chunk and parallel point.
std::vector<std::int64_t> partial_total_bytes(const Fusion& fusion, const Passes& passes,
                                              std::int64_t chunks);

/// One reduction of a fusion.
class Reduction {
 public:
  Reduction(const Body& body, const Form& form, const Passes& passes, int term);

  int operand() const { return term_.operands[0]; }
  /// The type of its totals in memory.
  DType stored_type() const { return kernel::memory_type(total_type_); }
  /// Its temporary.
  Value partial_totals(Builder& builder) const { return builder.buffer(buffer_, stored_type()); }

  // A short run is combined in the term's own type, and runs are totalled in a type that loses less.
  Value empty_run(int lanes) const { return splat(body_.identity(term_.op, term_.dtype), lanes); }
  Value add_to_run(Value run, Value value) const { return body_.combine(term_.op, term_.dtype, run, value); }
  Value empty_total(int lanes) const { return splat(body_.identity(term_.op, total_type_), lanes); }
  Value add_to_total(Value total, Value run_or_total) const;
  Value result(Value run_or_total) const;

  Value load_total(Value totals, const Operand& index, int lanes = 1, Value count = {}) const;
  void store_total(Value totals, const Operand& index, Value total, Value count = {}) const;

 private:
  const Body& body_;
  const Term& term_;
  DType total_type_;
  int buffer_;
};

}  // namespace frit::lower::cpu
