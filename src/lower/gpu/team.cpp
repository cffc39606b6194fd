#include "lower/gpu/team.hpp"

#include <algorithm>
#include <bit>

#include "frit/detail/message.hpp"
#include "lower/passes.hpp"

namespace frit::lower::gpu {
namespace {

enum Size : std::uint8_t { row_count, row_length, tile_count, chunks_in_row, chunk_length };

int members_in_subgroup(const Form& form, const Target& target, const Teams& teams) {
  return std::clamp(target.subgroup_size / (form.along_reduced ? 1 : teams.rows), 1, teams.members);
}

}  // namespace

std::string to_string(const Teams& teams) {
  return detail::text(' ', teams.rows, 'x', teams.members, 'x', teams.unroll, teams.split ? " split" : "",
                      to_string(teams.vectors));
}

RowShape::RowShape(const Fusion& fusion) : rows(fusion.parallel_points()), length(fusion.reduced_points()) {
  constexpr int most_lanes = 8;  // Totals are often wider than elements.
  const Form& form = fusion.form;
  vectors = choose_vectors(fusion, (form.along_reduced ? form.rank() : form.parallel_rank) - 1, most_lanes);
  (form.along_reduced ? length : rows) /= vectors.lanes;
}

Teams make_teams(const Form& form, const Target& target, const RowShape& shape, std::int64_t members,
                 int unroll, int shared_bytes) {
  // Each member reads the total of every subgroup in its team.
  constexpr int most_subgroups = 32, least_threads = 32;
  members = std::min<std::int64_t>(
      {members, target.max_workgroup, std::int64_t{most_subgroups} * target.subgroup_size});
  // Where barriers are dear, threads share a row only if they would otherwise be idle.
  if (target.is_software)
    members = std::min(members, ceil_divide(usual_workgroup, ceil_power_of_two(shape.rows)));
  members = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(members)));
  // Without subgroups a team is never larger than that, and the others beside a lone row would be idle.
  const bool lacks_company =
      target.subgroup_size == 1 && members == least_threads && shape.rows * members < usual_workgroup;
  const bool is_alone = form.along_reduced && (members > least_threads || lacks_company);
  Teams teams{shape.vectors, is_alone ? 1 : usual_workgroup / static_cast<int>(members),
              static_cast<int>(members), unroll};
  const auto bytes = [&] {
    const int subgroups = teams.members / members_in_subgroup(form, target, teams);
    const int lanes = form.along_reduced ? 1 : shape.vectors.lanes;
    return subgroups == 1 ? 0 : std::int64_t{subgroups} * teams.rows * lanes * shared_bytes;
  };
  while (2 * bytes() > target.shared_bytes)
    (teams.rows > 1 && teams.rows * teams.members > least_threads ? teams.rows : teams.members) /= 2;
  return teams;
}

Combination totalling(const Target& target, ScalarOp op, DType dtype) {
  return {op, target.compute_capability > 0 ? total_type(op, dtype) : kernel::register_type(dtype)};
}

int most_column_members(const RowShape& shape) {
  const std::int64_t neighbours = shape.vectors.lanes > 1 ? 16 : 32;
  return usual_workgroup / static_cast<int>(std::min(neighbours, ceil_power_of_two(shape.rows)));
}

Chunks::Chunks(const Target& target, const RowShape& shape, const Teams& teams, bool each_reads_all)
    : tiles(ceil_divide(shape.rows, teams.rows)) {
  constexpr int least_steps = 4;  // Less than this in a row is not worth another launch.
  const std::int64_t steps = ceil_divide(shape.length, teams.step());
  const std::int64_t wanted = resident_threads(target) / (std::int64_t{teams.rows} * teams.members) / tiles;
  count = wanted < 4 || steps <= least_steps ? 1 : std::min(wanted, steps / 2);
  while (each_reads_all && count > 1 && count * count > shape.length) count /= 2;
  // Short chunks bound the error of totals in f32, and the steps that a driver may count.
  constexpr int most_narrow_steps = 256;
  if (target.compute_capability == 0) count = std::max(count, ceil_divide(steps, most_narrow_steps));
  length = ceil_divide(steps, count) * teams.step();
  count = ceil_divide(shape.length, length);
}

std::vector<std::int64_t> team_sizes(const Fusion& fusion, const RowShape& shape, const Chunks& chunks) {
  return nest_sizes(count_units(fusion, shape.vectors),
                    {shape.rows, shape.length, chunks.tiles, chunks.count, chunks.length});
}

TeamNest::TeamNest(const Form& form, const Target& target, const Teams& teams)
    : Nest(form, target, teams.vectors, teams.rows * teams.members),
      teams(teams),
      stride_(form.along_reduced ? 1 : teams.rows),
      per_subgroup_(members_in_subgroup(form, target, teams)),
      subgroups_(teams.members / per_subgroup_) {
  chunk = teams.split ? task() / size(tile_count) : index(0);
  chunk_count = teams.split ? size(chunks_in_row) : index(1);
  tile_ = task() - chunk * size(tile_count);
  member = thread() >> std::countr_zero(static_cast<unsigned>(stride_)) & (teams.members - 1);
  place_in_tile_ = row_of(thread());
  const Value position = tile_ * teams.rows + place_in_tile_;
  has_row = teams.rows == 1 ? builder.constant(bool_, true) : position < size(row_count);
  row_position_ = select(has_row, position, size(row_count) - 1);
  row = at_parallel(row_position_);
  begin = chunk * size(chunk_length);
  end = teams.split ? begin + min(size(chunk_length), size(row_length) - begin) : size(row_length);
}

Value TeamNest::row_of(Value thread) {
  if (teams.rows == 1) return index(0);
  return form.along_reduced ? thread >> std::countr_zero(static_cast<unsigned>(teams.members))
                            : thread & (teams.rows - 1);
}

Value TeamNest::fold_unit(Combination how, Value value) const {
  return fold_lanes(
      splat(value, vectors.lanes), [&](Value a, Value b) { return combine(how, a, b); }, row_lanes());
}

// A thread that repeats the last row must have read it before the row's own team overwrites it. A barrier or
// a shuffle sees to that, so threads that neither would reach do nothing.
void TeamNest::unless_idle(const std::function<void()>& work) {
  if (subgroups_ > 1) return work();
  const Value subgroup_has_row =
      tile_ * teams.rows + row_of(thread() & -target.subgroup_size) < size(row_count);
  builder.branch(teams.members == 1 ? has_row : subgroup_has_row, work);
}

Value TeamNest::butterfly(Combination how, Value value, int count) const {
  for (int distance = 1; distance < count; distance *= 2) {
    value = combine(how, value, subgroup_xor(value, distance * stride_));
  }
  return value;
}

Value TeamNest::shared_place(const Operand& subgroup) const {
  return (subgroup.as(member.builder(), member.dtype()) * teams.rows + place_in_tile_) * row_lanes();
}

Value TeamNest::share(Combination how, Value value, Value is_writer) {
  const Value array =
      builder.shared(kernel::memory_type(how.dtype), std::int64_t{subgroups_} * teams.rows * row_lanes());
  builder.branch(is_writer, [&] {
    store_aligned(array, shared_place(member / per_subgroup_), encode(value, how.dtype, target.features));
  });
  return array;
}

Value TeamNest::load_row_value(Combination how, Value pointer, Value place) const {
  return decode(load_aligned(pointer, place, row_lanes()), how.dtype, target.features);
}

std::vector<Value> TeamNest::combine_team(const std::vector<Combination>& how, std::vector<Value> values) {
  for (std::size_t i = 0; i < how.size(); ++i) values[i] = butterfly(how[i], values[i], per_subgroup_);
  if (subgroups_ == 1) return values;
  for (std::size_t i = 0; i < how.size(); ++i)
    values[i] = share(how[i], values[i], (member & (per_subgroup_ - 1)) == 0);
  builder.barrier();
  const int readers = std::min(per_subgroup_, subgroups_);
  for (std::size_t i = 0; i < how.size(); ++i) {
    Value total;
    for (int first = 0; first < subgroups_; first += readers) {
      const Value part = load_row_value(how[i], values[i], shared_place((member & (readers - 1)) + first));
      total = total ? combine(how[i], total, part) : part;
    }
    values[i] = butterfly(how[i], total, readers);
  }
  return values;
}

TeamNest::Prefix TeamNest::scan_team(Combination how, Value value) {
  const Value place = member & (per_subgroup_ - 1);
  const auto earlier = [&](Value of, int distance) {
    const Value source = (builder.thread_index() - distance * stride_) & (target.subgroup_size - 1);
    return select(place >= distance, subgroup_read(of, source), identity(how));
  };
  for (int distance = 1; distance < per_subgroup_; distance *= 2)
    value = combine(how, earlier(value, distance), value);
  Prefix prefix{per_subgroup_ == 1 ? identity(how) : earlier(value, 1), value};
  if (subgroups_ == 1) {
    const Value last = (builder.thread_index() | (per_subgroup_ - 1) * stride_) & (target.subgroup_size - 1);
    if (per_subgroup_ > 1) prefix.total = subgroup_read(value, last);
    return prefix;
  }
  const Value array = share(how, value, place == per_subgroup_ - 1);
  builder.barrier();
  Value before = identity(how);
  prefix.total = identity(how);
  for (int subgroup = 0; subgroup < subgroups_; ++subgroup) {
    before = select(member >= subgroup * per_subgroup_, prefix.total, before);
    prefix.total = combine(how, prefix.total, load_row_value(how, array, shared_place(subgroup)));
  }
  builder.barrier();  // The next step writes the array again.
  prefix.before = combine(how, before, prefix.before);
  return prefix;
}

Value TeamNest::total_place(Value of_chunk) {
  return form.along_reduced ? row_position_ * chunk_count + of_chunk
                            : (of_chunk * size(row_count) + row_position_) * row_lanes();
}

void TeamNest::store_total(int number, Combination how, Value total) {
  builder.branch(has_row & (member == 0), [&] {
    store_aligned(temporary(number, kernel::memory_type(how.dtype)), total_place(chunk),
                  encode(total, how.dtype, target.features));
  });
}

Value TeamNest::load_totals(int number, Combination how, Value count) {
  constexpr int loads_in_flight = 4;
  const Value totals = temporary(number, kernel::memory_type(how.dtype));
  const Variable sum(identity(how));
  builder.loop(
      member, count, teams.members,
      [&](Value other) { sum.set(combine(how, sum.get(), load_row_value(how, totals, total_place(other)))); },
      loads_in_flight);
  return sum.get();
}

}  // namespace frit::lower::gpu
