#include "lower/cpu/totals.hpp"

#include <algorithm>

namespace frit::lower::cpu {

namespace {

constexpr std::int64_t least_elements = 1 << 16;  // In a chunk.

}  // namespace

std::int64_t chunk_count(std::int64_t rows, std::int64_t length, std::int64_t width) {
  constexpr std::int64_t tasks_wanted = 64;
  std::int64_t chunks = std::min(tasks_wanted / rows, length * width / least_elements);
  // Every task of a later phase reads the totals of all chunks, which must stay small beside its own chunk.
  while (4 * chunks * chunks > length) --chunks;
  return chunks < 2 || rows * 4 > tasks_wanted ? 1 : chunks;
}

std::int64_t row_chunk_count(const Fusion& fusion, const Passes& passes) {
  constexpr std::int64_t longest_cached_row = 1 << 22;
  constexpr std::int64_t even_tasks = 192;  // However many more there are, 64 cores are three quarters busy.
  if (fusion.form.ordered) return 1;
  const std::int64_t rows = fusion.parallel_points();
  const std::int64_t length = fusion.reduced_points();
  const std::int64_t chunks = chunk_count(rows, length, 1);
  const bool rereads = passes.count() > 1 || !passes.point_stores.empty();
  if (chunks > 1 || (rereads && length <= longest_cached_row)) return chunks;
  return std::max<std::int64_t>(std::min(ceil_divide(even_tasks, rows), length / least_elements), 1);
}

std::vector<std::int64_t> partial_total_bytes(const Fusion& fusion, const Passes& passes,
                                              std::int64_t chunks) {
  std::vector<std::int64_t> bytes;
  for (const std::vector<int>& pass : passes.reductions) {
    for (const int number : pass) {
      const Term& term = fusion.form.terms[number];
      bytes.push_back(chunks * fusion.parallel_points() * total_type(term.op, term.dtype).size_in_bytes());
    }
  }
  return bytes;
}

Reduction::Reduction(const Body& body, const Form& form, const Passes& passes, int term)
    : body_(body),
      term_(form.terms[term]),
      total_type_(total_type(term_.op, term_.dtype)),
      buffer_(form.buffer_count) {
  for (const std::vector<int>& pass : passes.reductions) {
    const auto found = std::ranges::find(pass, term);
    buffer_ += static_cast<int>(found - pass.begin());
    if (found != pass.end()) break;
  }
}

Value Reduction::add_to_total(Value total, Value run_or_total) const {
  if (run_or_total.dtype() != total_type_) run_or_total = convert(run_or_total, total_type_);
  return body_.combine(term_.op, total_type_, total, run_or_total);
}

Value Reduction::result(Value run_or_total) const {
  const DType held = kernel::register_type(term_.dtype);
  // A float sum starts from +0, as NumPy's does.
  if (term_.op == ScalarOp::add && held.is_float()) run_or_total = run_or_total + 0.0;
  return run_or_total.dtype() == held ? run_or_total : convert(run_or_total, held);
}

Value Reduction::load_total(Value totals, const Operand& index, int lanes, Value count) const {
  return kernel::decode(load(totals, index, lanes, count), total_type_, {});
}

void Reduction::store_total(Value totals, const Operand& index, Value total, Value count) const {
  store(totals, index, kernel::encode(total, total_type_, {}), count);
}

}  // namespace frit::lower::cpu
