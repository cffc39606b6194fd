// The nest whose vectors run along the innermost parallel axis. A task takes a block of those columns in some
// of the outer rows. Reductions keep a total for each column in scratch, and take a few lines at a time, a
// line being one place on the reduced axes, so that memory is read in a few long streams.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/totals.hpp"

namespace frit::lower::cpu {
namespace {

constexpr int lines_per_group = 8;
constexpr std::int64_t widest_reducing_block = 1024;

enum Size : std::uint8_t {
  row_count,
  rows_per_task,
  block_width,
  block_count,
  groups_per_axis,
  group_count,
  groups_per_chunk,
  chunks,
  line_count
};

class ColumnNest {
 public:
  ColumnNest(const Form& form, const Target& target, int phase)
      : form_(form),
        phase_(phase),
        axis_(form.parallel_rank - 1),
        builder_(name(form)),
        body_(builder_, form, target.features),
        passes_(form),
        vectors_(choose_vectors(form, target)),
        totals_(form.terms.size()) {
    // Totals are twice as wide as their terms, and more of them would not fit in registers.
    if (form.reduced_rank > 0 && form.stores[0].index < 0) vectors_.unroll = std::min(vectors_.unroll, 2);
    ScratchLayout<Value> scratch{builder_.index(0)};
    for (const std::vector<int>& terms : passes_.reductions) {
      for (const int term : terms) {
        totals_[term] =
            builder_.scratch(reduction(term).stored_type(), scratch.take(size(block_width), float64));
      }
    }
  }

  kernel::Kernel emit() {
    Value task = builder_.task_index();
    first_group_ = builder_.index(0);
    last_group_ = size(group_count);
    if (phase_ != all_phases) {
      const bool has_chunks = phase_ < passes_.count() || !passes_.point_stores.empty();
      chunk_ = has_chunks ? task % size(chunks) : builder_.index(0);
      if (has_chunks) task = task / size(chunks);
      first_group_ = chunk_ * size(groups_per_chunk);
      last_group_ = min(first_group_ + size(groups_per_chunk), last_group_);
    }
    const Value row_block = axis_ == 0 ? builder_.index(0) : task / size(block_count);
    begin_ = (task - row_block * size(block_count)) * size(block_width);
    end_ = min(begin_ + size(block_width), builder_.size(axis_));
    if (axis_ == 0) {
      emit_row(builder_.index(0), body_.origin());
    } else {
      const Value first = row_block * size(rows_per_task);
      for_positions(builder_, extents(builder_, 0, axis_), first,
                    min(first + size(rows_per_task), size(row_count)),
                    [&](Value row, const std::vector<Value>& indices) {
                      emit_row(row, place(body_.origin(), 0, indices));
                    });
    }
    return builder_.finish();
  }

 private:
  Value size(Size which) { return builder_.size(first_launch_size(form_) + which); }
  Reduction reduction(int term) const { return {body_, form_, passes_, term}; }

  // `body(point, column)`, where `column` counts from the start of the block.
  void for_columns(const Point& row, Vectors vectors, const std::function<void(const Point&, Value)>& body) {
    if (vectors.lanes == 1) {
      return for_elements(form_, body_, row, axis_, begin_, end_,
                          [&](const Point& here, Value index) { body(here, index - begin_); });
    }
    for_vectors(builder_, begin_, end_, vectors, [&](Value index, int lanes, Value count) {
      body(row.along(axis_, index, lanes, count), index - begin_);
    });
  }

  // For what is done once for each column, and so is not worth an unmasked loop.
  void for_columns_once(const Point& row, const std::function<void(const Point&, Value)>& body) {
    for_columns(row, {vectors_.lanes, 0}, body);
  }

  // `body(point, first, last)`: the group is the lines [first, last) of the innermost reduced axis.
  void for_groups(const Point& row, const std::function<void(const Point&, Value, Value)>& body) {
    std::vector<Value> digits = extents(builder_, form_.parallel_rank, form_.rank());
    const Value length = std::exchange(digits.back(), size(groups_per_axis));
    for_positions(builder_, digits, first_group_, last_group_, [&](Value, const std::vector<Value>& indices) {
      const Value first = indices.back() * lines_per_group;
      body(place(row, form_.parallel_rank, indices), first, min(first + lines_per_group, length));
    });
  }

  // The results of the passes before `pass`.
  TermValues results(int pass, const Point& point, Value column) {
    TermValues values = body_.no_values();
    for (int earlier = 0; earlier < pass; ++earlier) {
      for (const int term : passes_.reductions[earlier]) {
        values[term] = reduction(term).result(reduction(term).load_total(totals_[term], column, point.lanes));
      }
    }
    return values;
  }

  Value partial_index(Value chunk, Value row, const Point& point) {
    return (chunk * size(row_count) + row) * builder_.size(axis_) + point.indices[axis_];
  }

  void emit_row(Value row, const Point& point) {
    for (int pass = 0; pass < passes_.count(); ++pass) {
      const std::vector<int>& terms = passes_.reductions[pass];
      for_columns_once(point, [&](const Point& here, Value column) {
        for (const int term : terms) {
          reduction(term).store_total(totals_[term], column, reduction(term).empty_total(here.lanes));
        }
      });
      phase_ == all_phases || phase_ == pass ? reduce(pass, point) : combine_chunks(terms, row, point);
      if (phase_ != pass) continue;
      for_columns_once(point, [&](const Point& here, Value column) {
        for (const int term : terms) {
          const Reduction one = reduction(term);
          one.store_total(one.partial_totals(builder_), partial_index(chunk_, row, here),
                          one.load_total(totals_[term], column, here.lanes), here.count);
        }
      });
      return;
    }
    if (!passes_.row_stores.empty()) {
      const auto write = [&] {
        for_columns(point, vectors_, [&](const Point& here, Value column) {
          TermValues values = results(passes_.count(), here, column);
          body_.write(passes_.row_stores, here, values);
        });
      };
      chunk_ ? builder_.branch(chunk_ == 0, write) : write();
    }
    if (passes_.point_stores.empty()) return;
    if (form_.stores[0].mode == Store::Mode::scan) return scan(point);
    if (form_.ordered) return scatter(point);
    for_groups(point, [&](const Point& outer, Value first, Value last) {
      for_columns(outer, vectors_, [&](const Point& here, Value column) {
        const TermValues known = results(passes_.count(), here, column);
        builder_.loop(first, last, 1, [&](Value line) {
          TermValues values = known;
          body_.write(passes_.point_stores, here.at(form_.rank() - 1, line), values);
        });
      });
    });
  }

  void reduce(int pass, const Point& point) {
    const std::vector<int>& terms = passes_.reductions[pass];
    for_groups(point, [&](const Point& outer, Value first, Value last) {
      for_columns(outer, vectors_, [&](const Point& here, Value column) {
        const TermValues known = results(pass, here, column);
        std::vector<Variable> runs;
        for (const int term : terms) runs.emplace_back(reduction(term).empty_run(here.lanes));
        builder_.loop(first, last, 1, [&](Value line) {
          TermValues values = known;
          for (std::size_t i = 0; i < terms.size(); ++i) {
            const Reduction one = reduction(terms[i]);
            const Value value = body_.evaluate(one.operand(), here.at(form_.rank() - 1, line), values);
            runs[i].set(one.add_to_run(runs[i].get(), value));
          }
        });
        for (std::size_t i = 0; i < terms.size(); ++i) add_to_column(terms[i], column, runs[i].get());
      });
    });
  }

  void add_to_column(int term, Value column, Value value) {
    const Reduction one = reduction(term);
    one.store_total(totals_[term], column,
                    one.add_to_total(one.load_total(totals_[term], column, value.lanes()), value));
  }

  void combine_chunks(const std::vector<int>& terms, Value row, const Point& point) {
    builder_.loop(size(chunks), [&](Value chunk) {
      for_columns(point, {vectors_.lanes, 1}, [&](const Point& here, Value column) {
        for (const int term : terms) {
          const Reduction one = reduction(term);
          add_to_column(term, column,
                        one.load_total(one.partial_totals(builder_), partial_index(chunk, row, here),
                                       here.lanes, here.count));
        }
      });
    });
  }

  // Line by line, so that an index which a whole line shares is checked once.
  void scatter(const Point& point) {
    const auto emit_line = [&](Value, const std::vector<Value>& indices) {
      const Point line = place(point, form_.parallel_rank, indices);
      const Value next_target = target_of_next_line(line);
      for_columns(line, vectors_, [&](const Point& here, Value column) {
        fetch_ahead(form_, body_, here, form_.rank() - 1);
        if (next_target && !here.count) prefetch_lanes(advance(next_target, column), here.lanes);
        TermValues values = body_.no_values();
        body_.write(passes_.point_stores, here, values);
      });
    };
    for_positions(builder_, extents(builder_, form_.parallel_rank, form_.rank()), 0, size(line_count),
                  emit_line);
  }

  // Where the block goes in the line after `line`, if it stays in one piece. The processor cannot foresee
  // that.
  Value target_of_next_line(const Point& line) {
    const Store& target = form_.stores[0];
    const Access& access = form_.accesses[target.access];
    if (target.index < 0 || access.steps[axis_] != Step::one || varies_along(form_, axis_)[target.index])
      return {};
    const int last = form_.rank() - 1;
    const Point next = line.at(axis_, begin_).at(last, min(line.indices[last] + 1, builder_.size(last) - 1));
    TermValues values = body_.no_values();
    const Value index = body_.evaluate(target.index, next, values);
    return advance(body_.address(access, next), index * builder_.size(access.extra()));
  }

  void scan(const Point& point) {
    const Store& target = form_.stores[0];
    const DType dtype = form_.terms[target.term].dtype;
    const DType wide = total_type(target.op, dtype);
    const Value carries = builder_.scratch(kernel::memory_type(wide), 0);
    const auto as = [](Value value, DType type) {
      return value.dtype() == type ? value : convert(value, type);
    };
    for_columns_once(point, [&](const Point& here, Value column) {
      store(carries, column, kernel::encode(splat(body_.identity(target.op, wide), here.lanes), wide, {}));
    });
    for_groups(point, [&](const Point& outer, Value first, Value last) {
      for_columns(outer, vectors_, [&](const Point& here, Value column) {
        const Variable carry(kernel::decode(load(carries, column, here.lanes), wide, {}));
        builder_.loop(first, last, 1, [&](Value line) {
          const Point there = here.at(form_.rank() - 1, line);
          TermValues values = body_.no_values();
          const Value value = body_.evaluate(target.term, there, values);
          carry.set(body_.combine(target.op, wide, carry.get(), as(value, wide)));
          values[target.term] = as(carry.get(), value.dtype());
          body_.write(passes_.point_stores, there, values);
        });
        store(carries, column, kernel::encode(carry.get(), wide, {}));
      });
    });
  }

  const Form& form_;
  int phase_;
  int axis_;
  Builder builder_;
  Body body_;
  Passes passes_;
  Vectors vectors_;
  std::vector<Value> totals_;  // For each reduction, its columns' totals in scratch.
  Value chunk_, first_group_, last_group_, begin_, end_;
};

// Whether some buffer runs across the columns and not along them, so that only narrow blocks reuse its lines.
bool transposes(const Fusion& fusion) {
  const int axis = fusion.form.parallel_rank - 1;
  return axis > 0 && std::ranges::any_of(fusion.form.accesses, [&](const Access& access) {
           const std::int64_t along = std::abs(fusion.sizes[access.stride(axis)]);
           const std::int64_t across = std::abs(fusion.sizes[access.stride(axis - 1)]);
           return access.buffer >= 0 && across != 0 && across < along;
         });
}

}  // namespace

Lowering lower_columns(const Fusion& fusion, const Target& target, int threads) {
  constexpr std::int64_t column_unit = 64;
  const Form& form = fusion.form;
  const Passes passes(form);
  const std::int64_t columns = fusion.sizes[form.parallel_rank - 1];
  const std::int64_t rows = fusion.parallel_points() / columns;
  const std::int64_t lines = fusion.reduced_points();
  const std::int64_t innermost = form.reduced_rank > 0 ? fusion.sizes[form.rank() - 1] : 1;
  const std::int64_t per_axis = ceil_divide(innermost, lines_per_group);
  const std::int64_t groups = lines / innermost * per_axis;

  const std::int64_t widest = form.reduced_rank > 0 ? widest_reducing_block
                              : transposes(fusion)  ? column_unit
                                                    : columns;
  std::int64_t blocks = ceil_divide(columns, widest);
  const std::int64_t per_chunk =
      ceil_divide(groups, form.ordered ? 1 : chunk_count(rows * blocks, lines, ceil_divide(columns, blocks)));
  const std::int64_t chunk_total = ceil_divide(groups, per_chunk);
  const bool is_split = chunk_total > 1;
  std::int64_t tasks = task_count(rows * (columns + 8) * lines * cost(form), threads);
  // Narrow blocks of a reduction read memory in short pieces, so they are cut only to occupy every thread.
  if (form.reduced_rank > 0 && rows * blocks < tasks) tasks = std::min<std::int64_t>(tasks, threads);
  blocks = std::max(blocks,
                    is_split ? std::min<std::int64_t>(tasks, threads) / (rows * chunk_total) : tasks / rows);
  const std::int64_t width = round_up(ceil_divide(columns, blocks), column_unit);
  blocks = ceil_divide(columns, width);
  std::int64_t per_task = is_split ? 1 : ceil_divide(rows, ceil_divide(tasks, blocks));
  if (!is_split && transposes(fusion)) per_task = std::min<std::int64_t>(per_task, 512);

  ScratchLayout<std::int64_t> scratch{0};
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::reduce) scratch.take(width, float64);
  }
  if (form.ordered) scratch.take(width, float64);
  Lowering lowering;
  if (is_split) lowering.temporaries = partial_total_bytes(fusion, passes, chunk_total);
  for (int phase = is_split ? 0 : all_phases; phase <= (is_split ? passes.count() : all_phases); ++phase) {
    const bool has_chunks = is_split && (phase < passes.count() || !passes.point_stores.empty());
    lowering.launches.push_back(
        {detail::text("columns ", phase),
         [&target, phase](const Form& same) { return ColumnNest(same, target, phase).emit(); },
         {rows, per_task, width, blocks, per_axis, groups, per_chunk, chunk_total, lines},
         ceil_divide(rows, per_task) * blocks * (has_chunks ? chunk_total : 1),
         scratch.end});
  }
  return lowering;
}

}  // namespace frit::lower::cpu
