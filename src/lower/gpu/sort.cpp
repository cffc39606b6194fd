// A stable sort of each row. Elements become unsigned keys with the same order, and a last launch gives the
// epilogue the places that the sorted keys came from, or the elements there.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/gpu/key_sort.hpp"
#include "lower/sort_key.hpp"

namespace frit::lower::gpu {
namespace {

enum Size : std::uint8_t { point_count };

const Access& input(const Form& form) { return form.accesses[form.heavy->operands[0]]; }

// The input's element, as it is stored.
Value element(Nest& nest, Value row, Value place) {
  const Access& x = input(nest.form);
  const auto size = [&](int number) { return nest.as_index(nest.builder.size(number)); };
  Value offset = place * size(x.stride(x.rank() - 1));
  for (int axis = x.rank() - 2; axis >= 0; --axis) {
    const Value outer = axis == 0 ? nest.index(0) : row / size(x.extent(axis));
    offset = offset + (row - outer * size(x.extent(axis))) * size(x.stride(axis));
    row = outer;
  }
  return load(nest.body.address(x, {}), offset);
}

Value key_at(Nest& nest, Value row, Value place) {
  return sort_key(element(nest, row, place), input(nest.form).dtype, nest.form.heavy->attributes[0] != 0,
                  nest.target.features);
}

kernel::Kernel emit_epilogue(Nest nest, Sorted sorted) {
  const Form& form = nest.form;
  const Access& x = input(form);
  const Value position = nest.global_thread();
  nest.builder.branch(position < nest.size(point_count), [&] {
    const Value place = load(nest.temporary(sorted.places, position.dtype()), position);
    const Value row = position / nest.as_index(nest.builder.size(x.extent(x.rank() - 1)));
    TermValues values = nest.body.no_values();
    values[std::ranges::find(form.terms, Term::Kind::heavy, &Term::kind) - form.terms.begin()] =
        form.heavy->attributes[1] != 0 ? convert(place, int64)
                                       : decode(element(nest, row, place), x.dtype, nest.target.features);
    nest.write(nest.all_stores(), {nest.at_parallel(position)}, {values});
  });
  return nest.builder.finish();
}

}  // namespace

Lowering lower_sort(const Fusion& fusion, const Target& target) {
  const Access& x = input(fusion.form);
  const std::int64_t count = fusion.parallel_points();
  const std::int64_t length = fusion.sizes[x.extent(x.rank() - 1)];
  const Vectors vectors = sorting_vectors(fusion);
  const std::vector<std::int64_t> units = count_units(fusion, vectors);
  Lowering lowering;
  const Sorted sorted =
      add_sort(lowering, target, vectors, {sort_key_type(x.dtype), count / length, length, units, key_at});
  lowering.launches.push_back({detail::text("sort epilogue ", sorted.places, to_string(vectors)),
                               [=, &target](const Form& form) {
                                 return emit_epilogue({form, target, vectors, usual_workgroup}, sorted);
                               },
                               nest_sizes(units, {count}), ceil_divide(count, usual_workgroup)});
  return lowering;
}

}  // namespace frit::lower::gpu
