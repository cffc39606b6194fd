// Stores at computed indices, whose repeats must take effect in order. Where rows are short or plentiful, one
// thread walks each. Otherwise the indices are sorted, and one thread applies each run of equal ones. Neither
// needs an atomic, so every run gives the same bits. Where a driver limits a thread's steps, each launch
// takes one span of the sorted row.

#include <algorithm>
#include <bit>

#include "frit/detail/message.hpp"
#include "lower/gpu/key_sort.hpp"

namespace frit::lower::gpu {
namespace {

constexpr DType key_type = uint64;

enum Size : std::uint8_t { row_count, row_length, length_bits, span_start, span_length };

// For each parallel axis, whether the index changes along it.
std::vector<bool> axes_of_index(const Form& form) {
  std::vector<bool> axes(form.parallel_rank);
  std::vector<bool> needed(form.terms.size());
  needed[form.stores[0].index] = true;
  for (std::size_t i = needed.size(); i-- > 0;) {
    if (!needed[i]) continue;
    const Term& term = form.terms[i];
    for (const int operand : term.operands) needed[operand] = true;
    for (int axis = 0; axis < form.parallel_rank && term.access >= 0; ++axis) {
      if (form.accesses[term.access].steps[axis] != Step::zero) axes[axis] = true;
    }
  }
  return axes;
}

kernel::Kernel emit_walk(Nest nest) {
  const Value position = nest.global_thread();
  nest.builder.branch(position < nest.size(row_count), [&] {
    const Point row = nest.at_parallel(position);
    nest.builder.loop(
        0, nest.size(row_length), 1,
        [&](Value place) {
          nest.write(nest.all_stores(), {nest.at_reduced(row, place)}, {nest.body.no_values()});
        },
        1);
  });
  return nest.builder.finish();
}

Value key_at(Nest& nest, Value row, Value place) {
  TermValues values = nest.body.no_values();
  const Point point = nest.at_reduced(nest.at_parallel(row), place);
  return convert(nest.body.evaluate(nest.form.stores[0].index, point, values), key_type);
}

// Where the sorted keys of the row at `point` start.
Value first_key(Nest& nest, const Point& point) {
  const std::vector<bool> axes = axes_of_index(nest.form);
  Value row = nest.index(0);
  for (int axis = 0; axis < nest.form.parallel_rank; ++axis) {
    if (axes[axis]) row = row * nest.as_index(nest.builder.size(axis)) + point.indices[axis];
  }
  return row * nest.size(row_length);
}

void apply_run(Nest& nest, Sorted sorted, const Point& row, Value rank) {
  constexpr int updates_in_flight = 4;
  kernel::Builder& builder = nest.builder;
  const Store& store = nest.form.stores[0];
  const Value keys = nest.temporary(sorted.keys, key_type);
  const Value here = first_key(nest, row) + rank;
  const Value key = load(keys, here);
  const Value later = nest.size(span_start) + nest.size(span_length) - rank - 1;
  const auto apply = [&](Value at) {
    TermValues values = nest.body.no_values();
    values[store.index] = convert(key, int64);
    const Value place = load(nest.temporary(sorted.places, rank.dtype()), at);
    nest.write(nest.all_stores(), {nest.at_reduced(row, place)}, {values});
  };
  const Value is_last = (later == 0) | (load(keys, here + min(later, 1)) != key);
  if (store.mode == Store::Mode::set) return builder.branch(is_last, [&] { apply(here); });
  builder.branch((rank == nest.size(span_start)) | (load(keys, here - min(rank, 1)) != key), [&] {
    const Variable count(nest.index(1));
    builder.branch(~is_last, [&] {
      count.set(
          rank_among(keys, here, later + 1, nest.size(length_bits), key, builder.constant(bool_, true)));
    });
    builder.loop(here, here + count.get(), 1, apply, updates_in_flight);
  });
}

kernel::Kernel emit_runs(Nest nest, Sorted sorted) {
  const Value position = nest.global_thread();
  const Value rows = nest.size(row_count);
  const Value length = nest.size(span_length);
  nest.builder.branch(position < rows * length, [&] {
    const bool along_row = nest.form.along_reduced;
    apply_run(nest, sorted, nest.at_parallel(along_row ? position / length : position % rows),
              nest.size(span_start) + (along_row ? position % length : position / rows));
  });
  return nest.builder.finish();
}

}  // namespace

Lowering lower_scatter(const Fusion& fusion, const Target& target) {
  constexpr std::int64_t short_row = 32;
  const Form& form = fusion.form;
  const std::vector<bool> axes = axes_of_index(form);
  const Vectors scalars = sorting_vectors(fusion);
  Vectors vectors = choose_vectors(fusion, form.parallel_rank - 1, axes.back() ? 1 : 4);
  vectors.addressing.index = scalars.addressing.index;
  const std::int64_t rows = fusion.parallel_points() / vectors.lanes;
  const std::int64_t length = fusion.reduced_points();
  const std::int64_t longest_span = target.max_loop_steps / 2;
  const auto sizes = [&](std::int64_t start, std::int64_t span) {
    return nest_sizes(
        count_units(fusion, vectors),
        {rows, length, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(length))), start, span});
  };
  // A processor's core walks a row faster than it sorts one.
  if (length <= short_row ||
      ((target.is_software || 4 * rows >= resident_threads(target)) && length <= longest_span)) {
    return {{{"scatter" + to_string(vectors),
              [=, &target](const Form& form) { return emit_walk({form, target, vectors, usual_workgroup}); },
              sizes(0, length), ceil_divide(rows, usual_workgroup)}}};
  }

  // Rows that have the same indices are sorted once.
  KeySort sort{key_type, 1, length, count_units(fusion, scalars), key_at};
  for (int axis = 0; axis < form.parallel_rank; ++axis) {
    if (!axes[axis]) sort.units[axis] = 1;
    sort.rows *= sort.units[axis];
  }
  Lowering lowering;
  const Sorted sorted = add_sort(lowering, target, scalars, sort);
  for (std::int64_t start = 0, span = 0; start < length; start += span) {
    span = std::min(length - start, longest_span);
    lowering.launches.push_back({detail::text("scatter runs ", sorted.keys, to_string(vectors)),
                                 [=, &target](const Form& form) {
                                   return emit_runs({form, target, vectors, usual_workgroup}, sorted);
                                 },
                                 sizes(start, span), ceil_divide(rows * span, usual_workgroup)});
  }
  return lowering;
}

}  // namespace frit::lower::gpu
