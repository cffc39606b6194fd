// A stable sort of each row. Elements become unsigned keys with the same order. A short row ranks each key by
// counting, a vector at a time; a long one takes a radix pass for each byte in which its keys differ.

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/template.hpp"
#include "lower/sort_key.hpp"

namespace frit::lower::cpu {
namespace {

constexpr std::int64_t longest_counted_row = 96;
constexpr int digits = 256;

enum Size : std::uint8_t { row_count, rows_per_task };

template <class Size>
struct Scratch {
  Scratch(DType dtype, DType place, Size length, Size zero) {
    ScratchLayout<Size> layout{zero};
    counts = layout.take(zero + digits * dtype.size_in_bytes(), place);
    keys = layout.take(length * 2, sort_key_type(dtype));
    places = layout.take(length * 2, place);
    results = layout.take(length, int64);
    bytes = layout.end;
  }

  Size counts, keys, places, results, bytes;
};

class Sort : Template {
 public:
  // `place` is the integer type that numbers a row's elements.
  Sort(const Form& form, const Target& target, bool by_radix, DType place)
      : Template(form, target),
        by_radix_(by_radix),
        place_(place),
        x_(operand(0)),
        key_(sort_key_type(x_.dtype())),
        length_(x_.extent(-1)),
        at_(x_.dtype(), place, length_, builder_.index(0)),
        keys_(builder_.scratch(key_, at_.keys)),
        places_(builder_.scratch(place, at_.places)) {}

  kernel::Kernel emit() {
    const Value first = builder_.task_index() * size(rows_per_task);
    for_positions(builder_, x_.outer_extents(1), first, min(first + size(rows_per_task), size(row_count)),
                  [&](Value row, const std::vector<Value>& indices) { sort_row(row, x_.at(indices)); });
    return builder_.finish();
  }

 private:
  void sort_row(Value row, Value source) {
    const auto element = [&](Value place) { return load(source, place * x_.stride(-1)); };
    builder_.loop(length_, [&](Value i) {
      store(keys_, i, sort_key(element(i), x_.dtype(), form_.heavy->attributes[0] != 0, target_.features));
    });
    const Value order = by_radix_ ? order_by_radix() : order_by_counting();
    const bool wants_places = form_.heavy->attributes[1] != 0;
    const Value results = builder_.scratch(kernel::memory_type(form_.heavy->dtype), at_.results);
    builder_.loop(length_, [&](Value i) {
      const Value place = convert(load(order, i), int64);
      store(results, i, wants_places ? place : element(place));
    });
    finish_rows(row, 1, 0, length_, results, 0);
  }

  Value order_by_counting() {
    const int lanes = target_.vector_bytes / 4;
    builder_.loop(0, length_, lanes, [&](Value first) {
      const Value mine = load(keys_, first, lanes);
      const Value my_places = builder_.lane_index(int32, lanes) + convert(first, int32);
      const Variable ranks(splat(builder_.constant(int32, 0), lanes));
      builder_.loop(length_, [&](Value i) {
        const Value other = load(keys_, i);
        ranks.set(ranks.get() +
                  convert((other < mine) | ((other == mine) & (convert(i, int32) < my_places)), int32));
      });
      store(builder_.scratch(int32, at_.results), first, ranks.get());
    });
    builder_.loop(length_, [&](Value i) {
      store(places_, convert(load(builder_.scratch(int32, at_.results), i), int64), convert(i, place_));
    });
    return places_;
  }

  Value order_by_radix() {
    const int bytes = x_.dtype().size_in_bytes();
    const Value counts = builder_.scratch(place_, at_.counts);
    const auto digit = [&](Value key, Value byte) {
      return convert((key >> convert(byte * 8, key_)) & (digits - 1), int64) + byte * digits;
    };
    builder_.loop(0, digits * bytes, 8,
                  [&](Value i) { store(counts, i, splat(builder_.constant(place_, 0), 8)); });
    builder_.loop(length_, [&](Value i) {
      const Value key = load(keys_, i);
      for (int byte = 0; byte < bytes; ++byte) {
        const Value slot = digit(key, builder_.index(byte));
        store(counts, slot, load(counts, slot) + 1);
      }
      store(places_, i, convert(i, place_));
    });
    // Keys and places move between the halves of their arrays.
    const Variable half(builder_.index(0));
    builder_.loop(bytes, [&](Value byte) {
      const Value from = half.get();
      const Value to = length_ - from;
      builder_.branch(convert(load(counts, digit(load(keys_, from), byte)), int64) != length_, [&] {
        const Variable total(builder_.constant(place_, 0));
        builder_.loop(byte * digits, (byte + 1) * digits, 1, [&](Value slot) {
          const Value count = load(counts, slot);
          store(counts, slot, total.get());
          total.set(total.get() + count);
        });
        builder_.loop(from, from + length_, 1, [&](Value i) {
          const Value key = load(keys_, i);
          const Value rank = load(counts, digit(key, byte));
          store(counts, digit(key, byte), rank + 1);
          store(keys_, to + convert(rank, int64), key);
          store(places_, to + convert(rank, int64), load(places_, i));
        });
        half.set(to);
      });
    });
    return advance(places_, half.get());
  }

  bool by_radix_;
  DType place_;
  OperandView x_;
  DType key_;
  Value length_;
  Scratch<Value> at_;
  Value keys_, places_;
};

}  // namespace

Lowering lower_sort(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes x(fusion, 0);
  const std::int64_t length = x.extent(-1);
  const std::int64_t rows = fusion.parallel_points() / length;
  const bool by_radix = length > longest_counted_row;
  const DType place = length < std::int64_t{1} << 32 ? uint32 : uint64;
  const std::int64_t per_task = ceil_divide(rows, task_count(rows * length * 256, threads));
  return {
      {{detail::text("sort ", by_radix, place),
        [&target, by_radix, place](const Form& form) { return Sort(form, target, by_radix, place).emit(); },
        {rows, per_task},
        ceil_divide(rows, per_task),
        Scratch<std::int64_t>(x.dtype(), place, length, 0).bytes}}};
}

}  // namespace frit::lower::cpu
