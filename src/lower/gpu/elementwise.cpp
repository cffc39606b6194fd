// Fusions with no reduced axes. Neighbouring threads take neighbouring vectors. Where an access runs across
// them, as in a transposition, each subgroup takes a patch instead, so that both ways it uses whole sectors
// of memory.

#include <algorithm>
#include <cstdlib>

#include "frit/detail/message.hpp"
#include "lower/gpu/nest.hpp"

namespace frit::lower::gpu {
namespace {

constexpr int sector_bytes = 32;
// A workgroup's tile has this many elements across the vectors, and the rest of its threads along them.
constexpr int tile_height = 32;
constexpr int tile_width = usual_workgroup / tile_height;

enum Size : std::uint8_t { unit_count, inner_units };

// An axis along which memory runs for some access that is strided along the innermost.
struct Crossing {
  int axis = -1;
  int run = 0;  // The threads of a subgroup that lie along it.
};

Crossing find_crossing(const Fusion& fusion) {
  const int inner = fusion.form.rank() - 1;
  for (const Access& access : fusion.form.accesses) {
    const int bytes = access.dtype.size_in_bytes();
    if (access.buffer < 0 || std::abs(fusion.sizes[access.stride(inner)]) * bytes < sector_bytes) continue;
    for (int axis = 0; axis < inner; ++axis) {
      if (fusion.sizes[access.stride(axis)] == 1 &&
          std::min(fusion.sizes[axis], fusion.sizes[inner]) >= tile_height / 2) {
        return {axis, std::clamp(sector_bytes / bytes, 8, 16)};
      }
    }
  }
  return {};
}

kernel::Kernel emit_flat(Nest nest, int unroll) {
  const Value first = nest.task() * (nest.threads * unroll) + nest.thread();
  const Value end = nest.size(unit_count);
  nest.builder.branch(first < end, [&] {
    std::vector<Point> points;
    for (const Value position : Nest::spread(first, unroll, nest.threads, end))
      points.push_back(nest.at_parallel(position));
    nest.write(nest.all_stores(), points, std::vector(unroll, nest.body.no_values()));
  });
  return nest.builder.finish();
}

kernel::Kernel emit_tiled(Nest nest, int unroll, Crossing crossing) {
  std::vector<Value> units = nest.unflatten(nest.task(), 0, nest.form.rank());
  const Value thread = nest.thread();
  const Value across = (thread & (crossing.run - 1)) + thread / (crossing.run * tile_width) * crossing.run;
  units[crossing.axis] = units[crossing.axis] * tile_height + across;
  const Value first = units.back() * (tile_width * unroll) + (thread / crossing.run & (tile_width - 1));
  const Value end = nest.size(inner_units);
  nest.builder.branch(
      (first < end) & (units[crossing.axis] < nest.as_index(nest.builder.size(crossing.axis))), [&] {
        std::vector<Point> points;
        for (const Value unit : Nest::spread(first, unroll, tile_width, end)) {
          units.back() = unit;
          points.push_back(nest.at_units(nest.body.origin(), 0, units));
        }
        nest.write(nest.all_stores(), points, std::vector(unroll, nest.body.no_values()));
      });
  return nest.builder.finish();
}

}  // namespace

Lowering lower_elementwise(const Fusion& fusion, const Target& target) {
  constexpr int elements_in_flight = 8;  // For each thread, once there are threads enough.
  constexpr int costly_body = 200;
  const Vectors vectors = choose_vectors(fusion, fusion.form.rank() - 1);
  std::vector<std::int64_t> units = count_units(fusion, vectors);
  const std::int64_t count = fusion.parallel_points() / vectors.lanes;
  const bool is_large = count >= 2 * resident_threads(target) && cost(fusion.form) < costly_body;
  const int unroll = is_large ? std::max(1, elements_in_flight / vectors.lanes) : 1;
  const std::int64_t inner = units.back();
  const Crossing crossing = find_crossing(fusion);
  std::int64_t tasks = ceil_divide(count, std::int64_t{usual_workgroup} * unroll);
  if (crossing.axis >= 0) {
    units[crossing.axis] = ceil_divide(units[crossing.axis], tile_height);
    units.back() = ceil_divide(inner, std::int64_t{tile_width} * unroll);
    tasks = element_count(Shape(units));
  }
  const auto emit = [=, &target](const Form& form) {
    return crossing.axis < 0 ? emit_flat({form, target, vectors, usual_workgroup}, unroll)
                             : emit_tiled({form, target, vectors, usual_workgroup}, unroll, crossing);
  };
  return {{{detail::text("elementwise ", unroll, ' ', crossing.axis, ' ', crossing.run, to_string(vectors)),
            emit, nest_sizes(units, {count, inner}), tasks}}};
}

}  // namespace frit::lower::gpu
