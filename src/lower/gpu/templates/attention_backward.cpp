#include "lower/gpu/templates/attention_backward.hpp"

namespace frit::lower::gpu {
namespace templates {
namespace {

// A query's weights are exp(score - shift) * factor, and the mean is that of its slopes under them.
enum Statistic : std::uint8_t { shift, factor, mean };
constexpr int statistics_lanes = 4;

Value larger(Value a, Value b) { return max(a, b); }
Value add(Value a, Value b) { return a + b; }

}  // namespace

BackwardVariant::BackwardVariant(const Attention& attention, LaunchPlan& plan, Phase launched, int buffer,
                                 int rows, int step, std::int64_t parts)
    : phase(launched),
      statistics_buffer(buffer),
      columns(step),
      block(attention, plan, phase <= Phase::queries ? attention.queries() : attention.keys(), rows,
            phase == Phase::statistics ? 1 : parts, 8) {
  plan.note(static_cast<int>(phase), step);
}

int add_statistics(Attention& attention) {
  return add_temporary(attention.fusion, attention.lowering, attention.wide(),
                       attention.heads() * attention.queries() * statistics_lanes);
}

BackwardTemplate::BackwardTemplate(const Form& form, const Target& target, const BackwardVariant& variant,
                                   int threads, int resident, Exponential exponential)
    : HeadTemplate(form, target, variant.block, threads, resident),
      begin_(builder_.index(0)),
      variant_(variant),
      exponential_(exponential) {
  const int rows = variant.block.rows;
  // Under a causal mask late queries and early keys have the most work, so they go first.
  first_own_ = convert(owns_queries() ? small_size(variant.block.blocks) - 1 - block_ : block_, int64) * rows;
  own_count_ = clamp_count((owns_queries() ? q_.extent(2) : length_) - first_own_, rows);
  if (owns_queries()) {
    end_ = max(keys_seen_by(first_own_ + convert(own_count_ - 1, int64)), 0);
    return;
  }
  end_ = select(own_count_ > 0, q_.extent(2), 0);
  if (is_causal()) begin_ = max(first_own_ + q_.extent(2) - length_, 0);
}

std::vector<Gradient> BackwardTemplate::gradients() const {
  switch (variant_.phase) {
    case Phase::statistics: return {};
    case Phase::queries: return {Gradient::queries};
    case Phase::keys: return {Gradient::keys};
    case Phase::values: return {Gradient::values};
    default: return {Gradient::values, Gradient::keys};
  }
}

std::array<InputRows, 2> BackwardTemplate::rows_of(bool of_queries, Value first, Value count) {
  const auto rows = [&](int place) {
    const OperandView array = input(place);
    return InputRows{place, array, of_queries ? at_query(array, first) : at_key(array, first), count};
  };
  const int cotangent = static_cast<int>(form_.heavy->operands.size()) - 1;
  return {rows(of_queries ? 0 : 1), rows(of_queries ? cotangent : 2)};
}

std::array<InputRows, 2> BackwardTemplate::own_rows() {
  return rows_of(owns_queries(), first_own_, own_count_);
}

std::array<InputRows, 2> BackwardTemplate::other_rows(Value first) {
  return rows_of(!owns_queries(), first, other_count(first));
}

Value BackwardTemplate::statistics_at(Value first_query, Value query) {
  const Value all = builder_.buffer(variant_.statistics_buffer, wide_);
  return advance(advance(all, (any_head_ * q_.extent(2) + first_query) * statistics_lanes),
                 query * statistics_lanes);
}

void BackwardTemplate::start(const std::vector<Value>& rows) {
  const Value zero = builder_.constant(wide_, 0);
  for (const Value row : rows) {
    if (variant_.phase == Phase::statistics) {
      running_.push_back(
          {Variable(builder_.constant(wide_, minus_infinity)), Variable(zero), Variable(zero)});
    } else if (owns_queries()) {
      own_statistics_.push_back(
          load_aligned(statistics_at(first_own_, min(row, own_count_ - 1)), 0, statistics_lanes));
    }
  }
}

void BackwardTemplate::mask_scores(ScoreCells& cells, Value first) {
  const Value first_query = owns_queries() ? first_own_ : first;
  const Value first_key = owns_queries() ? first : first_own_;
  const Value queries = owns_queries() ? own_count_ : other_count(first);
  const Value keys = owns_queries() ? other_count(first) : own_count_;
  // Held to where it still hides all of the block's keys, or none.
  const int reach = variant_.block.rows + variant_.columns;
  const Value seen_by_first = clamp_count(keys_seen_by(first_query) - first_key + reach, 2 * reach) - reach;
  auto score = cells.weights.begin();
  for (const Value row : cells.rows) {
    for (const Value column : cells.columns) {
      const Value query = owns_queries() ? row : column;
      const Value key = owns_queries() ? column : row;
      const Value seen = select(query < queries, is_causal() ? min(seen_by_first + query, keys) : keys, 0);
      const Value under_mask = masked(*score * scale_, first_query + convert(min(query, queries - 1), int64),
                                      first_key, min(key, keys - 1));
      *score++ = select(key < seen, under_mask, minus_infinity);
    }
  }
}

// Each thread keeps a softmax of its own columns. A NaN is lost from the maximum, and comes back through its
// weight.
void BackwardTemplate::add_to_statistics(const ScoreCells& cells) {
  const std::size_t columns = cells.columns.size();
  for (std::size_t i = 0; i < running_.size(); ++i) {
    const Running& row = running_[i];
    const Value before = row.maximum.get();
    Value maximum = before;
    for (std::size_t j = 0; j < columns; ++j) maximum = larger(cells.weights[i * columns + j], maximum);
    const Value decay = exponential_(before - finite_or_zero(maximum));
    Value total = row.total.get() * decay;
    Value slopes = row.slopes.get() * decay;
    for (std::size_t cell = i * columns; cell < (i + 1) * columns; ++cell) {
      const Value weight = exponential_(cells.weights[cell] - finite_or_zero(maximum));
      total = total + weight;
      slopes = fma(weight, cells.slopes[cell], slopes);
    }
    row.maximum.set(maximum);
    row.total.set(total);
    row.slopes.set(slopes);
  }
}

void BackwardTemplate::pull(ScoreCells& cells, Value first) {
  mask_scores(cells, first);
  if (variant_.phase == Phase::statistics) return add_to_statistics(cells);
  const std::size_t columns = cells.columns.size();
  for (std::size_t j = 0; j < columns; ++j) {
    Value statistics;
    if (!owns_queries()) {
      statistics = load_aligned(statistics_at(first, min(cells.columns[j], other_count(first) - 1)), 0,
                                statistics_lanes);
    }
    for (std::size_t i = 0; i < cells.rows.size(); ++i) {
      if (owns_queries()) statistics = own_statistics_[i];
      Value& weight = cells.weights[i * columns + j];
      Value& slope = cells.slopes[i * columns + j];
      // A driver may round a score differently in two kernels.
      weight = exponential_(min(0, weight - extract(statistics, shift))) * extract(statistics, factor);
      slope = weight * (slope - extract(statistics, mean));
    }
  }
}

void BackwardTemplate::store_statistics(const std::vector<Value>& rows, int span, Value room) {
  std::vector<Value> maxima, totals, slopes;
  maxima.reserve(rows.size());
  for (const Running& row : running_) maxima.push_back(row.maximum.get());
  maxima = combine_neighbours(target_, maxima, span, room, larger);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Value decay = exponential_(running_[i].maximum.get() - finite_or_zero(maxima[i]));
    totals.push_back(running_[i].total.get() * decay);
    slopes.push_back(running_[i].slopes.get() * decay);
  }
  totals = combine_neighbours(target_, totals, span, room, add);
  slopes = combine_neighbours(target_, slopes, span, room, add);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    builder_.branch((rows[i] < own_count_) & (thread_ % span == 0), [&] {
      const Value reciprocal = reciprocal_or_zero(totals[i]);
      const std::array lanes = {finite_or_zero(maxima[i]), reciprocal, slopes[i] * reciprocal, totals[i]};
      store_aligned(statistics_at(first_own_, rows[i]), 0, kernel::make_vector(lanes));
    });
  }
}

void BackwardTemplate::finish_gradient(Gradient gradient, std::vector<Run> runs, int width,
                                       Value first_column, Value room) {
  const Value queries = q_.extent(2);
  const Value keys = k_.extent(2);
  Value first_row = any_head_ * (queries + 2 * keys) + first_own_;
  if (gradient != Gradient::queries) first_row = first_row + queries;
  if (gradient == Gradient::values) first_row = first_row + keys;
  // The scale comes last, so that slopes of 16 bits keep their range.
  for (Run& run : runs) run.sums = gradient == Gradient::values ? run.sums : run.sums * scale_;
  const int height = variant_.block.rows;
  finish_block({height, width, first_row, first_column,
                clamp_count((owns_queries() ? queries : keys) - first_own_, height),
                clamp_count(q_.extent(3) - first_column, width)},
               runs, room);
  if (gradient != gradients().back()) builder_.barrier();
}

}  // namespace templates

Lowering lower_attention_backward(const Fusion& fusion, const Target& target) {
  using namespace templates;
  Attention attention(fusion, target);
  if (!plan_core_attention_backward(attention)) plan_thread_attention_backward(attention);
  return std::move(attention.lowering);
}

}  // namespace frit::lower::gpu
