#include <algorithm>
#include <bit>

#include "dtype/sizes.hpp"
#include "kernel/emulation.hpp"
#include "kernel/rewriter.hpp"

namespace frit::kernel {
namespace {

bool is_small(DType dtype) { return dtype.is_int() && dtype.size_in_bytes() < 4; }
DType widened(DType small) { return small.is_signed_int() ? int32 : uint32; }
int per_word(DType small) { return 4 / small.size_in_bytes(); }
int log2_size(DType dtype) { return std::countr_zero(static_cast<unsigned>(dtype.size_in_bytes())); }
std::uint32_t mask(DType small) { return (1U << small.size_in_bits()) - 1; }

/// The value of `small` that the low bits of `word` hold. Every register is kept in this form.
Value wrap(Value word, DType small) {
  const int spare = 32 - small.size_in_bits();
  const Value bits = bitcast(word, widened(small));
  return small.is_signed_int() ? bits << spare >> spare : bits & mask(small);
}

Value low_bits(Value element, DType small) {
  return small.is_signed_int() ? bitcast(element, uint32) & mask(small) : element;
}

/// The bits of `elements` of `dtype` as u32 words, of which the last need not be full.
Value pack(Value elements, DType dtype) {
  if (!is_small(dtype)) return bitcast(elements, uint32);
  std::vector<Value> words;
  for (int lane = 0; lane < elements.lanes(); ++lane) {
    const int place = lane % per_word(dtype);
    const Value bits = low_bits(extract(elements, lane), dtype) << (place * dtype.size_in_bits());
    if (place == 0) {
      words.push_back(bits);
    } else {
      words.back() = words.back() | bits;
    }
  }
  return make_vector(words);
}

Value unpack(Value words, Type type) {
  const DType dtype = type.element;
  if (!is_small(dtype)) return bitcast(words, dtype);
  std::vector<Value> elements(type.lanes);
  for (int lane = 0; lane < type.lanes; ++lane) {
    const Value word = extract(words, lane / per_word(dtype));
    elements[lane] = wrap(word >> (lane % per_word(dtype) * dtype.size_in_bits()), dtype);
  }
  return make_vector(elements);
}

/// Where an element is: which word, and at which bit of it.
struct Place {
  Place(Value element, DType small)
      : word(element >> (2 - log2_size(small))),
        bit(bitcast(element & (per_word(small) - 1), uint32) * small.size_in_bits()) {}

  Value word, bit;
};

/// A pointer to small integers becomes one to words, and an offset from there in elements.
class SmallIntegers final : public Rewriter {
 public:
  explicit SmallIntegers(const Kernel& kernel) : Rewriter(kernel), offsets_(kernel.instructions.size()) {}

 private:
  void rewrite(Id id) override {
    const Instruction& it = old(id);
    const bool casts_small = it.opcode == Opcode::bitcast && is_small(source(id));
    if (!is_small(it.type.element) && !casts_small) return rewrite_other(id);
    if (it.type.pointer) return rewrite_pointer(id);
    if (it.opcode == Opcode::loop) return copy(id);
    if (it.opcode == Opcode::store) return rewrite_store(id);
    bind(id, compute(id));
  }

  void rewrite_other(Id id) {
    if (old(id).opcode != Opcode::convert) return copy(id);
    bind(id, convert(operand(id, 0), old(id).type.element));
  }

  DType source(Id id) const { return old(old(id).operands[0]).type.element; }
  Value offset(Id id, std::size_t position) const { return offsets_[old(id).operands[position]]; }
  Value index(Id id, std::size_t position) const { return convert(operand(id, position), int32); }

  /// The instruction with another type. With `on_offsets` it takes those of its pointers.
  Value retyped(Id id, Type type, bool on_offsets = false) {
    const Instruction& it = old(id);
    std::vector<Value> operands;
    for (const Id operand : it.operands) {
      operands.push_back(on_offsets && offsets_[operand] ? offsets_[operand] : value(operand));
    }
    return builder_.emit(it.opcode, type, operands, it.immediate);
  }

  Value compute(Id id) {
    const Instruction& it = old(id);
    const DType dtype = it.type.element;
    const Type wide{widened(dtype), it.type.lanes};
    switch (it.opcode) {
      case Opcode::parameter:
        return wrap(builder_.scalar(old_.parameters[it.immediate].index, uint32), dtype);
      case Opcode::constant: return builder_.constant_bits(wide, integer_value(dtype, it.immediate));
      case Opcode::add:
      case Opcode::subtract:
      case Opcode::multiply:
      case Opcode::shift_left: return wrap(retyped(id, wide), dtype);
      case Opcode::convert: {
        const Value converted = convert(operand(id, 0), wide.element);
        return source(id).is_int() ? wrap(converted, dtype) : converted;
      }
      case Opcode::bitcast:
        if (source(id).size_in_bytes() == dtype.size_in_bytes()) return wrap(operand(id, 0), dtype);
        return unpack(pack(operand(id, 0), source(id)), it.type);
      case Opcode::shuffle: return shuffle(operand(id, 0), operand(id, 1), old_.lists[it.immediate]);
      case Opcode::load: return rewrite_load(id);
      default: return retyped(id, wide);
    }
  }

  void rewrite_pointer(Id id) {
    const Instruction& it = old(id);
    const DType dtype = it.type.element;
    const Type words{uint32, 1, true};
    offsets_[id] = builder_.constant(int32, 0);
    switch (it.opcode) {
      case Opcode::parameter: return bind(id, builder_.buffer(old_.parameters[it.immediate].index, uint32));
      case Opcode::array:
      case Opcode::shared:
        return bind(id, builder_.emit(it.opcode, words, {}, (it.immediate * dtype.size_in_bytes() + 3) / 4));
      case Opcode::table: return bind(id, packed_table(old_.lists[it.immediate], dtype));
      case Opcode::advance: offsets_[id] = offset(id, 0) + index(id, 1); return bind(id, operand(id, 0));
      case Opcode::bitcast: return cast_pointer(id);
      case Opcode::prefetch: return;
      default: offsets_[id] = retyped(id, {int32}, true); return bind(id, retyped(id, words));
    }
  }

  Value packed_table(const std::vector<std::int64_t>& elements, DType dtype) {
    const int count = per_word(dtype);
    std::vector<std::int64_t> words(ceil_divide(std::ssize(elements), count));
    for (std::size_t i = 0; i < elements.size(); ++i) {
      words[i / count] |= (elements[i] & mask(dtype)) << (i % count * dtype.size_in_bits());
    }
    return builder_.table(uint32, std::move(words));
  }

  void cast_pointer(Id id) {
    const DType dtype = old(id).type.element;
    if (!is_small(dtype)) {
      offsets_[id] = {};
      return bind(id, bitcast(advance(operand(id, 0), Place(offset(id, 0), source(id)).word), dtype));
    }
    if (is_small(source(id))) {
      const int finer = log2_size(source(id)) - log2_size(dtype);
      offsets_[id] = finer >= 0 ? offset(id, 0) << finer : offset(id, 0) >> -finer;
    }
    bind(id, bitcast(operand(id, 0), uint32));
  }

  static bool is_whole_words(const Instruction& access) {
    return access.immediate != 0 && access.type.lanes % per_word(access.type.element) == 0;
  }

  /// Runs `access` on the place of each lane that a load or store reaches. `count` is where that operand is.
  void for_each_place(Id id, std::size_t count, const std::function<void(int, const Place&)>& access) {
    const Instruction& it = old(id);
    const Value first = offset(id, 0) + index(id, 1);
    for (int lane = 0; lane < it.type.lanes; ++lane) {
      const Value is_reached =
          it.operands.size() > count ? lane < index(id, count) : builder_.constant(bool_, 1);
      builder_.branch(is_reached, [&] { access(lane, Place(first + lane, it.type.element)); });
    }
  }

  Value rewrite_load(Id id) {
    const Instruction& it = old(id);
    const DType dtype = it.type.element;
    const Value words = operand(id, 0);
    if (is_whole_words(it)) {
      const Place place(offset(id, 0) + index(id, 1), dtype);
      return unpack(load_aligned(words, place.word, it.type.lanes / per_word(dtype)), it.type);
    }
    const auto element = [&](const Place& place) {
      return wrap(load(words, place.word) >> place.bit, dtype);
    };
    std::vector<Value> elements(it.type.lanes);
    if (it.operands.size() == 2) {
      for_each_place(id, 2, [&](int lane, const Place& place) { elements[lane] = element(place); });
      return make_vector(elements);
    }
    std::vector<Variable> slots(it.type.lanes);
    for (Variable& slot : slots) slot = Variable(builder_.constant(widened(dtype), 0));
    for_each_place(id, 2, [&](int lane, const Place& place) { slots[lane].set(element(place)); });
    std::ranges::transform(slots, elements.begin(), &Variable::get);
    return make_vector(elements);
  }

  bool is_private(Id pointer) const {
    const Opcode opcode = old(pointer).opcode;
    if (opcode == Opcode::advance || opcode == Opcode::bitcast) return is_private(old(pointer).operands[0]);
    return opcode == Opcode::array;
  }

  void rewrite_store(Id id) {
    const Instruction& it = old(id);
    const DType dtype = it.type.element;
    const Value words = operand(id, 0);
    if (is_whole_words(it)) {
      return store_aligned(words, Place(offset(id, 0) + index(id, 1), dtype).word,
                           pack(operand(id, 2), dtype));
    }
    for_each_place(id, 3, [&](int lane, const Place& place) {
      const Value bits = low_bits(extract(operand(id, 2), lane), dtype) << place.bit;
      const Value others = ~(mask(dtype) << place.bit);
      if (is_private(it.operands[0]))
        return store(words, place.word, (load(words, place.word) & others) | bits);
      // Neither step undoes the other, so threads that store one value to one element agree.
      atomic(Atomic::bit_and, words, place.word, others | bits);
      atomic(Atomic::bit_or, words, place.word, bits);
    });
  }

  std::vector<Value> offsets_;
};

}  // namespace

Kernel emulate_small_integers(const Kernel& kernel) { return SmallIntegers(kernel).run(); }

}  // namespace frit::kernel
