// The nest whose vectors run along the reduced axes. A task takes whole rows, and makes all its passes over
// one row while that is in cache. A row is walked in segments: pieces of its innermost axis.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/totals.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t segment_length = 2048;
// Rows up to this long may keep costly values in scratch from one pass to the next.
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
  bool fetches;    // Whether the next row is prefetched.
  int home;        // The store whose memory holds the one kept term, or -1 if kept terms are in scratch.
};

// A store in whose memory the only kept term can wait, or -1. It may lie over an operand that is indexed as
// it is, so no later pass may read one of those.
int find_home(const Fusion& fusion, const Passes& passes, const std::vector<std::vector<int>>& kept) {
  const Form& form = fusion.form;
  const auto keeper = std::ranges::max_element(kept, {}, &std::vector<int>::size);
  if (std::ranges::count(kept, 0U, &std::vector<int>::size) + 1 != passes.count() || keeper->size() != 1 ||
      passes.point_stores.empty()) {
    return -1;
  }
  const int term = keeper->front();
  const Store& home = form.stores[passes.point_stores[0]];
  const Access& written = form.accesses[home.access];
  if (form.ordered || home.mode != Store::Mode::set || home.index >= 0 || written.steps.back() != Step::one ||
      written.dtype != kernel::register_type(form.terms[term].dtype)) {
    return -1;
  }
  std::vector<bool> needed(form.terms.size());
  for (const Store& store : form.stores) needed[store.term] = true;
  for (auto pass = keeper - kept.begin() + 1; pass < passes.count(); ++pass) {
    for (const int later : passes.reductions[pass]) needed[form.terms[later].operands[0]] = true;
  }
  const auto strides = [&](const Access& access) {
    return std::span(fusion.sizes).subspan(access.stride(0), form.rank());
  };
  for (int i = static_cast<int>(needed.size()) - 1; i >= 0; --i) {
    const Term& one = form.terms[i];
    if (!needed[i] || i == term || one.kind == Term::Kind::reduce) continue;
    if (one.kind == Term::Kind::load &&
        std::ranges::equal(strides(form.accesses[one.access]), strides(written)))
      return -1;
    for (const int operand : one.operands) needed[operand] = true;
  }
  return passes.point_stores[0];
}

std::vector<Value> values_of(const std::vector<Variable>& variables) {
  std::vector<Value> values;
  for (const Variable& variable : variables) values.push_back(variable.get());
  return values;
}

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
    if (variant.home >= 0) return;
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
    select_all_chunks();
    if (variant_.phase != all_phases) {
      const bool has_chunks = variant_.phase < passes_.count() || !passes_.point_stores.empty();
      chunk_ = has_chunks ? block % size(chunks) : builder_.index(0);
      if (has_chunks) block = block / size(chunks);
      select_chunk(chunk_);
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

  void select_all_chunks() {
    first_segment_ = builder_.index(0);
    last_segment_ = size(segment_count);
  }

  void select_chunk(Value chunk) {
    first_segment_ = chunk * size(segments_per_chunk);
    last_segment_ = min(first_segment_ + size(segments_per_chunk), size(segment_count));
  }

  void emit_row(Value row, const Point& point) {
    TermValues results = body_.no_values();
    for (int pass = 0; pass < passes_.count(); ++pass) {
      const std::vector<int>& terms = passes_.reductions[pass];
      const std::vector<Value> totals = variant_.phase == pass || !variant_.segmented
                                            ? reduce(pass, point, results)
                                            : combine_chunks(pass, row, point, results);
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
    const int axis = form_.rank() - 1;
    for_segments(point, [&](const Point& outer, Value begin, Value end, Value position) {
      const auto write = [&](const Point& here, Value index) {
        TermValues values = recall(results, passes_.count(), here, position + index);
        body_.write(passes_.point_stores, here, values);
      };
      // A scatter along the row gains nothing from more lanes.
      if (form_.ordered) return for_elements(form_, body_, outer, axis, begin, end, write);
      for_vectors(builder_, begin, end, vectors_, [&](Value index, int lanes, Value count) {
        write(outer.along(axis, index, lanes, count), index);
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

  // Where `term` is kept at `point`, and how many lanes there are room for.
  std::pair<Value, Value> keeping_place(int term, const Point& point, Value position) const {
    if (variant_.home < 0) return {advance(rows_[term], position), {}};
    return {body_.address(form_.accesses[form_.stores[variant_.home].access], point), point.count};
  }

  // `results`, and what the passes before `pass` kept.
  TermValues recall(TermValues results, int pass, const Point& point, Value position) {
    for (int earlier = 0; earlier < pass; ++earlier) {
      for (const int term : kept_[earlier]) {
        const auto [address, count] = keeping_place(term, point, position);
        results[term] = load(address, 0, point.lanes, count);
      }
    }
    return results;
  }

  std::vector<Value> reduce(int pass, const Point& point, const TermValues& results) {
    std::vector<Reduction> reductions;
    std::vector<Variable> totals;
    for (const int term : passes_.reductions[pass]) {
      reductions.push_back(reduction(term));
      totals.emplace_back(variant_.segmented ? reductions.back().empty_total(1)
                                             : reductions.back().empty_run(1));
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
        TermValues values = recall(results, pass, here, position + index);
        for (std::size_t i = 0; i < reductions.size(); ++i) {
          const Value value = body_.evaluate(reductions[i].operand(), here, values);
          const Variable& run = count ? tail_runs[i] : wide_runs[i];
          run.set(reductions[i].add_to_run(run.get(), here.masked(value, reductions[i].empty_run(1))));
        }
        // The last of several passes works from cache, so memory is free to bring what is needed next.
        if (pass > 0 && pass + 1 == passes_.count() && variant_.fetches) {
          fetch_ahead(form_, body_, here, form_.parallel_rank - 1);
        }
        for (const int term : kept_[pass]) {
          const auto [address, room] = keeping_place(term, here, position + index);
          store(address, 0, splat(body_.evaluate(term, here, values), lanes), room);
        }
      });
      for (std::size_t i = 0; i < reductions.size(); ++i) {
        const auto add = [&](Value a, Value b) { return reductions[i].add_to_run(a, b); };
        const Value run =
            fold_lanes(add(fold_lanes(wide_runs[i].get(), add, vectors_.lanes), tail_runs[i].get()), add);
        totals[i].set(variant_.segmented ? reductions[i].add_to_total(totals[i].get(), run) : run);
      }
    });
    return values_of(totals);
  }

  // Adds up the totals of the chunks, which an earlier phase left or which it computes: the sum is the same.
  std::vector<Value> combine_chunks(int pass, Value row, const Point& point, const TermValues& results) {
    const std::vector<int>& terms = passes_.reductions[pass];
    std::vector<Variable> totals;
    for (const int term : terms) totals.emplace_back(reduction(term).empty_total(1));
    builder_.loop(size(chunks), [&](Value chunk) {
      std::vector<Value> parts;
      if (variant_.phase == all_phases) {
        select_chunk(chunk);
        parts = reduce(pass, point, results);
      }
      for (std::size_t i = 0; i < terms.size(); ++i) {
        const Reduction one = reduction(terms[i]);
        const Value part = parts.empty()
                               ? one.load_total(one.partial_totals(builder_), row * size(chunks) + chunk)
                               : parts[i];
        totals[i].set(one.add_to_total(totals[i].get(), part));
      }
    });
    if (variant_.phase == all_phases) select_all_chunks();
    return values_of(totals);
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
  // Passes that follow each other find the row in cache, so rows stay whole if the threads can share them
  // evenly.
  const bool rereads = passes.count() + (passes.point_stores.empty() ? 0 : 1) > 1;
  const bool is_even = rows % threads == 0 || rows >= std::int64_t{4} * threads;
  const bool is_split = chunk_total > 1 && !(rereads && is_even);
  const std::int64_t per_task =
      is_split ? 1 : ceil_divide(rows, task_count(rows * (length + 16) * cost(form), threads));

  ScratchLayout<std::int64_t> scratch{0};
  const std::vector<std::vector<int>> kept = terms_worth_keeping(form, passes);
  // Whether the cache has room for a row, its result, what is kept of it, and the next row.
  const bool is_cached = length * 32 <= target.l2_bytes;
  const int home = is_cached ? -1 : find_home(fusion, passes, kept);
  if (!is_split && home < 0 && length <= longest_kept_row) {
    for (const std::vector<int>& terms : kept) {
      for (const int term : terms) scratch.take(length, kernel::register_type(form.terms[term].dtype));
    }
  }
  Lowering lowering;
  if (is_split) lowering.temporaries = partial_total_bytes(fusion, passes, chunk_total);
  for (int phase = is_split ? 0 : all_phases; phase <= (is_split ? passes.count() : all_phases); ++phase) {
    const Variant variant{phase, scratch.end > 0 || home >= 0, segments > 1 || form.reduced_rank > 1,
                          is_cached && !is_split, home};
    const bool has_chunks = is_split && (phase < passes.count() || !passes.point_stores.empty());
    lowering.launches.push_back(
        {detail::text("rows ", phase, variant.keeps, variant.segmented, variant.fetches, ' ', home),
         [&target, variant](const Form& same) { return RowNest(same, target, variant).emit(); },
         {rows, per_task, length, per_axis, segments, per_chunk, chunk_total},
         ceil_divide(rows, per_task) * (has_chunks ? chunk_total : 1),
         scratch.end});
  }
  return lowering;
}

}  // namespace frit::lower::cpu
