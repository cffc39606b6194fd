// The nest whose vectors run along the reduced axes. A task takes whole rows, and makes all its passes over
// one row while that is in cache. A row is walked in segments: pieces of its innermost axis.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/totals.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t segment_length = 2048;
// Rows up to this long keep costly values in scratch from one pass to the next.
constexpr std::int64_t longest_kept_row = 1 << 16;

enum Size : std::uint8_t {
  row_count,
  rows_per_task,
  row_length,
  segments_per_axis,
  segment_count,
  segments_per_chunk,
  chunks
};

struct Variant {
  int phase;
  bool keeps;
  bool segmented;  // Whether a row has more than one segment.
};

class RowNest {
 public:
  RowNest(const Form& form, const Target& target, Variant variant)
      : form_(form),
        variant_(variant),
        builder_(name(form)),
        body_(builder_, form, target.features),
        passes_(form),
        vectors_(choose_vectors(form, target)),
        kept_(passes_.count()),
        rows_(form.terms.size()) {
    if (variant.keeps) kept_ = terms_worth_keeping(form, passes_);
    ScratchLayout<Value> scratch{builder_.index(0)};
    for (const std::vector<int>& terms : kept_) {
      for (const int term : terms) {
        const DType held = kernel::register_type(form.terms[term].dtype);
        rows_[term] = builder_.scratch(held, scratch.take(size(row_length), held));
      }
    }
  }

  kernel::Kernel emit() {
    Value block = builder_.task_index();
    first_segment_ = builder_.index(0);
    last_segment_ = size(segment_count);
    if (variant_.phase != all_phases) {
      const bool has_chunks = variant_.phase < passes_.count() || !passes_.point_stores.empty();
      chunk_ = has_chunks ? block % size(chunks) : builder_.index(0);
      if (has_chunks) block = block / size(chunks);
      first_segment_ = chunk_ * size(segments_per_chunk);
      last_segment_ = min(first_segment_ + size(segments_per_chunk), last_segment_);
    }
    const Value first = block * size(rows_per_task);
    for_positions(builder_, extents(builder_, 0, form_.parallel_rank), first,
                  min(first + size(rows_per_task), size(row_count)),
                  [&](Value row, const std::vector<Value>& indices) {
                    emit_row(row, place(body_.origin(), 0, indices));
                  });
    return builder_.finish();
  }

 private:
  Value size(Size which) { return builder_.size(first_launch_size(form_) + which); }
  Reduction reduction(int term) const { return {body_, form_, passes_, term}; }

  void emit_row(Value row, const Point& point) {
    TermValues results = body_.no_values();
    for (int pass = 0; pass < passes_.count(); ++pass) {
      const std::vector<int>& terms = passes_.reductions[pass];
      const bool computes = variant_.phase == all_phases || variant_.phase == pass;
      const std::vector<Value> totals = computes ? reduce(pass, point, results) : combine_chunks(terms, row);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        const Reduction one = reduction(terms[i]);
        if (variant_.phase == pass)
          one.store_total(one.partial_totals(builder_), row * size(chunks) + chunk_, totals[i]);
        results[terms[i]] = one.result(totals[i]);
      }
      if (variant_.phase == pass) return;
    }
    if (!passes_.row_stores.empty()) {
      TermValues values = results;
      const auto write = [&] { body_.write(passes_.row_stores, point, values); };
      chunk_ ? builder_.branch(chunk_ == 0, write) : write();
    }
    if (passes_.point_stores.empty()) return;
    if (form_.stores[0].mode == Store::Mode::scan) return scan(point);
    // A scatter along the row goes one element at a time, and gains nothing from more lanes.
    const Vectors vectors = form_.ordered ? Vectors{1, 1} : vectors_;
    for_segments(point, [&](const Point& outer, Value begin, Value end, Value position) {
      for_vectors(builder_, begin, end, vectors, [&](Value index, int lanes, Value count) {
        TermValues values = recall(results, passes_.count(), position + index, lanes);
        body_.write(passes_.point_stores, outer.along(form_.rank() - 1, index, lanes, count), values);
      });
    });
  }

  // `body(point, begin, end, position)`: the segment is [begin, end) of the innermost axis, whose index 0 is
  // at `position` in the row.
  void for_segments(const Point& point, const std::function<void(const Point&, Value, Value, Value)>& body) {
    const Value length = builder_.size(form_.rank() - 1);
    if (!variant_.segmented) return body(point, builder_.index(0), length, builder_.index(0));
    std::vector<Value> digits = extents(builder_, form_.parallel_rank, form_.rank());
    digits.back() = size(segments_per_axis);
    for_positions(builder_, digits, first_segment_, last_segment_,
                  [&](Value, const std::vector<Value>& indices) {
                    Value position = builder_.index(0);
                    for (int axis = 0; axis + 1 < form_.reduced_rank; ++axis) {
                      position = (position + indices[axis]) * builder_.size(form_.parallel_rank + axis + 1);
                    }
                    const Value begin = indices.back() * segment_length;
                    body(place(point, form_.parallel_rank, indices), begin,
                         min(begin + segment_length, length), position);
                  });
  }

  // `results`, and what the passes before `pass` kept.
  TermValues recall(TermValues results, int pass, Value position, int lanes) {
    for (int earlier = 0; earlier < pass; ++earlier) {
      for (const int term : kept_[earlier]) results[term] = load(rows_[term], position, lanes);
    }
    return results;
  }

  std::vector<Value> reduce(int pass, const Point& point, const TermValues& results) {
    std::vector<Reduction> reductions;
    std::vector<Variable> totals;
    for (const int term : passes_.reductions[pass]) {
      reductions.push_back(reduction(term));
      totals.emplace_back(reductions.back().empty_total(1));
    }
    for_segments(point, [&](const Point& outer, Value begin, Value end, Value position) {
      std::vector<Variable> wide_runs;
      std::vector<Variable> tail_runs;
      for (const Reduction& one : reductions) {
        wide_runs.emplace_back(one.empty_run(std::max(vectors_.wide(), vectors_.lanes)));
        tail_runs.emplace_back(one.empty_run(vectors_.lanes));
      }
      for_vectors(builder_, begin, end, vectors_, [&](Value index, int lanes, Value count) {
        const Point here = outer.along(form_.rank() - 1, index, lanes, count);
        TermValues values = recall(results, pass, position + index, lanes);
        for (std::size_t i = 0; i < reductions.size(); ++i) {
          const Value value = body_.evaluate(reductions[i].operand(), here, values);
          const Variable& run = count ? tail_runs[i] : wide_runs[i];
          run.set(reductions[i].add_to_run(run.get(), here.masked(value, reductions[i].empty_run(1))));
        }
        // The last of several passes works from cache, so memory is free to bring what is needed next.
        if (pass > 0 && pass + 1 == passes_.count() && variant_.phase == all_phases) {
          fetch_ahead(form_, body_, here, form_.parallel_rank - 1);
        }
        for (const int term : kept_[pass]) {
          store(rows_[term], position + index, splat(body_.evaluate(term, here, values), lanes));
        }
      });
      for (std::size_t i = 0; i < reductions.size(); ++i) {
        const auto add = [&](Value a, Value b) { return reductions[i].add_to_run(a, b); };
        const Value run = add(fold_lanes(wide_runs[i].get(), add, vectors_.lanes), tail_runs[i].get());
        totals[i].set(reductions[i].add_to_total(totals[i].get(), fold_lanes(run, add)));
      }
    });
    std::vector<Value> values;
    for (const Variable& total : totals) values.push_back(total.get());
    return values;
  }

  std::vector<Value> combine_chunks(const std::vector<int>& terms, Value row) {
    std::vector<Value> totals;
    for (const int term : terms) {
      const Reduction one = reduction(term);
      const Variable total(one.empty_total(1));
      builder_.loop(size(chunks), [&](Value chunk) {
        total.set(one.add_to_total(total.get(),
                                   one.load_total(one.partial_totals(builder_), row * size(chunks) + chunk)));
      });
      totals.push_back(total.get());
    }
    return totals;
  }

  // Each vector is scanned by doubling, and joined to the total of all before it.
  void scan(const Point& point) {
    const Store& target = form_.stores[0];
    const DType dtype = form_.terms[target.term].dtype;
    const DType wide = total_type(target.op, dtype);
    const Value identity = body_.identity(target.op, dtype);
    const Variable carry(body_.identity(target.op, wide));
    const auto as = [](Value value, DType type) {
      return value.dtype() == type ? value : convert(value, type);
    };
    for_segments(point, [&](const Point& outer, Value begin, Value end, Value) {
      for_vectors(builder_, begin, end, {vectors_.lanes, 1}, [&](Value index, int lanes, Value count) {
        const Point here = outer.along(form_.rank() - 1, index, lanes, count);
        TermValues values = body_.no_values();
        Value running = splat(here.masked(body_.evaluate(target.term, here, values), identity), lanes);
        for (int distance = 1; distance < lanes; distance *= 2) {
          std::vector<std::int64_t> picks(lanes);
          for (int lane = 0; lane < lanes; ++lane)
            picks[lane] = lane < distance ? lanes + lane : lane - distance;
          running = body_.combine(target.op, dtype, shuffle(running, splat(identity, lanes), picks), running);
        }
        const Value total = body_.combine(target.op, wide, carry.get(), as(running, wide));
        carry.set(body_.combine(target.op, wide, carry.get(), as(extract(running, lanes - 1), wide)));
        values[target.term] = as(total, running.dtype());
        body_.write(passes_.point_stores, here, values);
      });
    });
  }

  const Form& form_;
  Variant variant_;
  Builder builder_;
  Body body_;
  Passes passes_;
  Vectors vectors_;
  std::vector<std::vector<int>> kept_;
  std::vector<Value> rows_;  // For each kept term, its row in scratch.
  Value chunk_, first_segment_, last_segment_;
};

}  // namespace

Lowering lower_rows(const Fusion& fusion, const Target& target, int threads) {
  const Form& form = fusion.form;
  const Passes passes(form);
  const std::int64_t rows = fusion.parallel_points();
  const std::int64_t length = fusion.reduced_points();
  const std::int64_t innermost = fusion.sizes[form.rank() - 1];
  const std::int64_t per_axis = ceil_divide(innermost, segment_length);
  const std::int64_t segments = length / innermost * per_axis;
  const std::int64_t per_chunk = ceil_divide(segments, row_chunk_count(fusion, passes));
  const std::int64_t chunk_total = ceil_divide(segments, per_chunk);
  const bool is_split = chunk_total > 1;
  const std::int64_t per_task =
      is_split ? 1 : ceil_divide(rows, task_count(rows * (length + 16) * cost(form), threads));

  ScratchLayout<std::int64_t> scratch{0};
  if (!is_split && length <= longest_kept_row) {
    for (const std::vector<int>& terms : terms_worth_keeping(form, passes)) {
      for (const int term : terms) scratch.take(length, kernel::register_type(form.terms[term].dtype));
    }
  }
  Lowering lowering;
  if (is_split) lowering.temporaries = partial_total_bytes(fusion, passes, chunk_total);
  for (int phase = is_split ? 0 : all_phases; phase <= (is_split ? passes.count() : all_phases); ++phase) {
    const Variant variant{phase, scratch.end > 0, segments > 1 || form.reduced_rank > 1};
    const bool has_chunks = is_split && (phase < passes.count() || !passes.point_stores.empty());
    lowering.launches.push_back(
        {detail::text("rows ", phase, variant.keeps, variant.segmented),
         [&target, variant](const Form& same) { return RowNest(same, target, variant).emit(); },
         {rows, per_task, length, per_axis, segments, per_chunk, chunk_total},
         ceil_divide(rows, per_task) * (has_chunks ? chunk_total : 1),
         scratch.end});
  }
  return lowering;
}

}  // namespace frit::lower::cpu
