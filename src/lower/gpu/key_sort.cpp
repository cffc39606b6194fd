#include "lower/gpu/key_sort.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "frit/detail/message.hpp"

namespace frit::lower::gpu {
namespace {

// The keys that a workgroup holds: two for each thread.
constexpr std::int64_t smallest_tile = 512, largest_tile = 2048;

enum Size : std::uint8_t { row_count, row_length, run_bits };

kernel::Kernel emit_runs(Nest nest, const KeySort& sort) {
  kernel::Builder& builder = nest.builder;
  const DType place_type = nest.vectors.addressing.index;
  const int tile = 2 * nest.threads;
  const Value keys = builder.shared(sort.key, tile);
  const Value places = builder.shared(place_type, tile);
  const Value length = nest.size(row_length);
  const Value bits = nest.size(run_bits);
  const Value one = nest.index(1);
  const auto for_own_slots =
      [&](const std::function<void(Value slot, Value row, Value place, Value is_real)>& visit) {
        for (const Value slot : {nest.thread(), nest.thread() + nest.threads}) {
          const Value padded_length = (((length - 1) >> bits) + 1) << bits;
          const Value position = nest.task() * tile + slot;
          const Value row = position / padded_length;
          const Value place = position - row * padded_length;
          visit(slot, row, place, (row < nest.size(row_count)) & (place < length));
        }
      };

  // Padding has the greatest key and later places, so it stays at the end.
  for_own_slots([&](Value slot, Value row, Value place, Value is_real) {
    store(places, slot, place);
    builder.branch(
        is_real, [&] { store(keys, slot, sort.key_at(nest, row, place)); },
        [&] { store(keys, slot, builder.constant(sort.key, -1)); });
  });
  builder.barrier();
  builder.loop(
      0, bits, 1,
      [&](Value stage) {
        builder.loop(
            0, stage + 1, 1,
            [&](Value step) {
              const Value distance = one << (stage - step);
              const Value low = 2 * nest.thread() - (nest.thread() & (distance - 1));
              const Value high = low ^ select(step == 0, 2 * distance - 1, distance);
              const std::array key = {load(keys, low), load(keys, high)};
              const std::array place = {load(places, low), load(places, high)};
              builder.branch((key[1] < key[0]) | ((key[1] == key[0]) & (place[1] < place[0])), [&] {
                store(keys, low, key[1]);
                store(keys, high, key[0]);
                store(places, low, place[1]);
                store(places, high, place[0]);
              });
              builder.barrier();
            },
            1);
      },
      1);
  for_own_slots([&](Value slot, Value row, Value place, Value is_real) {
    builder.branch(is_real, [&] {
      store(nest.temporary(0, sort.key), row * length + place, load(keys, slot));
      store(nest.temporary(1, place_type), row * length + place, load(places, slot));
    });
  });
  return builder.finish();
}

kernel::Kernel emit_merge(Nest nest, DType key_type, Sorted from, Sorted to) {
  const DType place_type = nest.vectors.addressing.index;
  const Value position = nest.global_thread();
  const Value length = nest.size(row_length);
  const Value bits = nest.size(run_bits);
  nest.builder.branch(position < nest.size(row_count) * length, [&] {
    const Value keys = nest.temporary(from.keys, key_type);
    const Value key = load(keys, position);
    const Value run = nest.index(1) << bits;
    const Value place = position % length;
    const Value row_start = position - place;
    const Value other = min((place & -run) ^ run, length);
    const Value rank =
        rank_among(keys, row_start + other, min(run, length - other), bits + 1, key, (place & run) != 0);
    const Value destination = row_start + (place & ~run) + rank;
    store(nest.temporary(to.keys, key_type), destination, key);
    store(nest.temporary(to.places, place_type), destination,
          load(nest.temporary(from.places, place_type), position));
  });
  return nest.builder.finish();
}

}  // namespace

Vectors sorting_vectors(const Fusion& fusion) {
  constexpr std::int64_t most_narrow_points = 1 << 29;
  Vectors vectors = choose_vectors(fusion, fusion.form.rank() - 1, 1);
  if (fusion.points(0, fusion.form.rank()) > most_narrow_points) vectors.addressing.index = int64;
  return vectors;
}

Value rank_among(Value keys, Value first, Value count, Value bits, Value key, Value or_equal) {
  kernel::Builder& builder = keys.builder();
  const Variable rank(builder.constant(count.dtype(), 0));
  builder.loop(
      1, bits + 1, 1,
      [&](Value step) {
        const Value candidate = rank.get() + (builder.constant(count.dtype(), 1) << (bits - step));
        const Value other = load(keys, first + min(candidate, count) - 1);
        rank.set(select((candidate <= count) & ((other < key) | (or_equal & (other == key))), candidate,
                        rank.get()));
      },
      1);
  return rank.get();
}

Sorted add_sort(Lowering& lowering, const Target& target, const Vectors& vectors, const KeySort& sort) {
  const std::int64_t count = sort.rows * sort.length;
  const int slot_bytes = std::max(sort.key.size_in_bytes(), 4) + vectors.addressing.index.size_in_bytes();
  std::int64_t run = std::min(ceil_power_of_two(sort.length), largest_tile);
  while (run > smallest_tile && (run / 2 > target.max_workgroup || run * slot_bytes > target.shared_bytes))
    run /= 2;
  const auto sizes = [&] {
    return nest_sizes(sort.units,
                      {sort.rows, sort.length, std::countr_zero(static_cast<std::uint64_t>(run))});
  };
  const auto add_temporaries = [&] {
    lowering.temporaries.push_back(count * sort.key.size_in_bytes());
    lowering.temporaries.push_back(count * vectors.addressing.index.size_in_bytes());
  };
  const auto tile = static_cast<int>(std::max(run, smallest_tile));
  add_temporaries();
  lowering.launches.push_back(
      {detail::text("sort runs ", tile, to_string(vectors)),
       [=, &target](const Form& form) { return emit_runs({form, target, vectors, tile / 2}, sort); }, sizes(),
       ceil_divide(sort.rows * ceil_divide(sort.length, run) * run, tile)});
  Sorted from{0, 1};
  Sorted to{2, 3};
  if (run < sort.length) add_temporaries();
  for (; run < sort.length; run *= 2) {
    lowering.launches.push_back({detail::text("merge ", from.keys, to_string(vectors)),
                                 [=, &target, key = sort.key](const Form& form) {
                                   return emit_merge({form, target, vectors, usual_workgroup}, key, from, to);
                                 },
                                 sizes(), ceil_divide(count, usual_workgroup)});
    std::swap(from, to);
  }
  return from;
}

}  // namespace frit::lower::gpu
