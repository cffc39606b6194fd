#include "lower/gpu/nest.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "frit/detail/message.hpp"

namespace frit::lower::gpu {

Vectors choose_vectors(const Fusion& fusion, int axis, int most_lanes) {
  std::vector<int> runs;  // The accesses that run along the axis.
  int lanes = most_lanes;
  for (int number = 0; number < std::ssize(fusion.form.accesses); ++number) {
    const Access& access = fusion.form.accesses[number];
    if (access.buffer < 0 || access.rank() <= axis || access.steps[axis] != Step::one) continue;
    runs.push_back(number);
    lanes = std::min(lanes, kernel::widest_access / access.dtype.size_in_bytes());
  }
  const auto gains = [&](int access) { return is_aligned(fusion, access, axis, lanes); };
  while (lanes > 1 && (fusion.sizes[axis] % lanes != 0 || std::ranges::none_of(runs, gains))) lanes /= 2;
  return {axis, lanes, find_addressing(fusion, axis, lanes)};
}

std::string to_string(const Vectors& vectors) {
  return detail::text(' ', vectors.lanes, " along ", vectors.axis, to_string(vectors.addressing));
}

std::vector<std::int64_t> count_units(const Fusion& fusion, const Vectors& vectors) {
  std::vector<std::int64_t> units(fusion.sizes.begin(), fusion.sizes.begin() + fusion.form.rank());
  units[vectors.axis] /= vectors.lanes;
  return units;
}

// For n below 2^31, n / d is (n * multiplier) >> shift: see Granlund and Montgomery, "Division by invariant
// integers using multiplication", theorem 4.2.
std::vector<std::int64_t> nest_sizes(const std::vector<std::int64_t>& units,
                                     std::initializer_list<std::int64_t> own) {
  std::vector<std::int64_t> sizes;
  for (const std::int64_t divisor : units) {
    const int shift =
        31 + std::min(std::countr_zero(static_cast<std::uint64_t>(ceil_power_of_two(divisor))), 31);
    sizes.insert(sizes.end(), {divisor, ceil_divide(std::int64_t{1} << shift, divisor), shift});
  }
  sizes.insert(sizes.end(), own);
  return sizes;
}

Nest::Nest(const Form& form, const Target& target, const Vectors& vectors, int threads)
    : form(form),
      target(target),
      vectors(vectors),
      threads(threads),
      builder(name(form)),
      body(builder, form, target.features, vectors.addressing) {
  builder.set_workgroup(threads);
}

std::vector<Value> Nest::unflatten(Value position, int first, int last) {
  std::vector<Value> units(last - first);
  const auto widen = [](Value value) { return convert(convert(value, uint32), uint64); };
  for (int axis = last - 1; axis > first; --axis) {
    const int place = numbers_per_axis * axis;
    const Value divisor = as_index(launch_size(place));
    const Value quotient =
        position.dtype() == int64
            ? position / divisor
            : as_index(widen(position) * widen(launch_size(place + 1)) >> widen(launch_size(place + 2)));
    units[axis - first] = position - quotient * divisor;
    position = quotient;
  }
  units[0] = position;
  return units;
}

Point Nest::at_units(Point point, int first, const std::vector<Value>& units) const {
  for (int axis = first; axis < first + std::ssize(units); ++axis) {
    const Value unit = units[axis - first];
    point =
        axis == vectors.axis ? point.along(axis, unit * vectors.lanes, vectors.lanes) : point.at(axis, unit);
  }
  return point;
}

std::vector<Value> Nest::spread(Value first, int count, int step, Value end) {
  std::vector<Value> positions = {first};
  for (int i = 1; i < count; ++i)
    positions.push_back(select(first + i * step < end, first + i * step, first));
  return positions;
}

void Nest::write(const std::vector<int>& stores, const std::vector<Point>& points,
                 std::vector<TermValues> values) const {
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (const int store : stores) body.evaluate(form.stores[store].term, points[i], values[i]);
  }
  for (std::size_t i = 0; i < points.size(); ++i) body.write(stores, points[i], values[i]);
}

std::vector<int> Nest::all_stores() const {
  std::vector<int> stores(form.stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  return stores;
}

}  // namespace frit::lower::gpu
