#include "kernel/emulation.hpp"
#include "kernel/emulation/pair.hpp"
#include "kernel/rewriter.hpp"

namespace frit::kernel {
namespace {

using emulation::Pair;

bool is_wide(DType dtype) { return dtype.is_int() && dtype.size_in_bytes() == 8; }

/// The words of `a` as memory holds them.
Value interleave(Pair a) {
  const int lanes = a.low.lanes();
  std::vector<std::int64_t> picks;
  for (int lane = 0; lane < lanes; ++lane) picks.insert(picks.end(), {lane, lanes + lane});
  return shuffle(a.low, a.high, std::move(picks));
}

Pair separate(Value words) {
  const auto alternate = [&](int first) {
    std::vector<std::int64_t> picks;
    for (int lane = first; lane < words.lanes(); lane += 2) picks.push_back(lane);
    return shuffle(words, words, std::move(picks));
  };
  return {alternate(0), alternate(1)};
}

/// A wide value's low word is what the rewriter binds.
class WideIntegers final : public Rewriter {
 public:
  explicit WideIntegers(const Kernel& kernel) : Rewriter(kernel), highs_(kernel.instructions.size()) {}

 private:
  void rewrite(Id id) override {
    const Instruction& it = old(id);
    switch (it.opcode) {
      case Opcode::advance:
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic: return rewrite_access(id);
      case Opcode::prefetch: return;
      default: break;
    }
    if (!is_wide(it.type.element)) {
      if (!it.type.pointer && !it.operands.empty() && is_wide(source(id))) return bind(id, from_wide(id));
      return copy(id);
    }
    if (it.type.pointer) return bind(id, pointer(id));
    if (it.opcode == Opcode::loop) return rewrite_loop(id);
    bind_pair(id, to_wide(id));
  }

  DType source(Id id) const { return old(old(id).operands[0]).type.element; }
  Pair pair(Id id, std::size_t position) const {
    return {operand(id, position), highs_[old(id).operands[position]]};
  }
  void bind_pair(Id id, Pair words) {
    bind(id, words.low);
    highs_[id] = words.high;
  }

  /// The instruction on one word of each wide operand, and on the others as they are.
  Value on_words(Id id, bool high) {
    const Instruction& it = old(id);
    std::vector<Value> operands;
    for (const Id operand : it.operands) {
      operands.push_back(high && highs_[operand] ? highs_[operand] : value(operand));
    }
    const std::int64_t immediate =
        it.opcode == Opcode::shuffle ? builder_.add_list(old_.lists[it.immediate]) : it.immediate;
    return builder_.emit(it.opcode, {uint32, it.type.lanes, it.type.pointer}, operands, immediate);
  }

  Pair to_wide(Id id) {
    const Instruction& it = old(id);
    const bool is_signed = it.type.element.is_signed_int();
    const Type words{uint32, it.type.lanes};
    switch (it.opcode) {
      case Opcode::parameter: {
        const Parameter& parameter = old_.parameters[it.immediate];
        return separate(builder_.parameter({parameter.kind, parameter.index, {uint32, 2}}));
      }
      case Opcode::constant:
        return {builder_.constant_bits(words, it.immediate),
                builder_.constant_bits(words, it.immediate >> 32)};
      case Opcode::lane_index: return emulation::extend(builder_.lane_index(uint32, words.lanes));
      case Opcode::task_index: return emulation::extend(convert(builder_.task_index(), uint32));
      case Opcode::add: return add(pair(id, 0), pair(id, 1));
      case Opcode::subtract: return subtract(pair(id, 0), pair(id, 1));
      case Opcode::multiply: return multiply(pair(id, 0), pair(id, 1));
      case Opcode::divide: return divide(pair(id, 0), pair(id, 1), is_signed);
      case Opcode::remainder:
        return subtract(pair(id, 0), multiply(divide(pair(id, 0), pair(id, 1), is_signed), pair(id, 1)));
      case Opcode::shift_left: return shift_left(pair(id, 0), operand(id, 1));
      case Opcode::shift_right: return shift_right(pair(id, 0), operand(id, 1), is_signed);
      case Opcode::convert:
        if (is_wide(source(id))) return pair(id, 0);
        return source(id).is_float() ? emulation::from_float(operand(id, 0))
                                     : emulation::extend(operand(id, 0));
      case Opcode::bitcast:
        return is_wide(source(id)) ? pair(id, 0) : separate(bitcast(operand(id, 0), uint32));
      default: return {on_words(id, false), on_words(id, true)};
    }
  }

  Value from_wide(Id id) const {
    const DType dtype = old(id).type.element;
    const bool is_signed = source(id).is_signed_int();
    const Pair a = pair(id, 0);
    switch (old(id).opcode) {
      case Opcode::equal: return equal(a, pair(id, 1));
      case Opcode::not_equal: return ~equal(a, pair(id, 1));
      case Opcode::less: return less(a, pair(id, 1), is_signed);
      case Opcode::less_equal: return ~less(pair(id, 1), a, is_signed);
      case Opcode::bitcast: return bitcast(interleave(a), dtype);
      default: return dtype.is_float() ? to_float(a, is_signed, dtype) : convert(a.low, dtype);
    }
  }

  Value pointer(Id id) {
    const Instruction& it = old(id);
    const Type type{uint32, 1, true};
    switch (it.opcode) {
      case Opcode::parameter: return builder_.buffer(old_.parameters[it.immediate].index, uint32);
      case Opcode::array:
      case Opcode::shared: return builder_.emit(it.opcode, type, {}, 2 * it.immediate);
      case Opcode::table: {
        std::vector<std::int64_t> words;
        for (const std::int64_t bits : old_.lists[it.immediate]) {
          words.insert(words.end(), {bits & 0xFFFF'FFFF, (bits >> 32) & 0xFFFF'FFFF});
        }
        return builder_.table(uint32, std::move(words));
      }
      case Opcode::bitcast: return bitcast(operand(id, 0), uint32);
      default: return on_words(id, false);
    }
  }

  void rewrite_access(Id id) {
    const Instruction& it = old(id);
    const bool wide = is_wide(it.type.element);
    const bool has_value = it.opcode == Opcode::store || it.opcode == Opcode::atomic;
    std::vector<Value> operands = {operand(id, 0)};
    for (std::size_t i = 1; i < it.operands.size(); ++i) {
      if (has_value && i == 2) {
        operands.push_back(wide ? interleave(pair(id, i)) : operand(id, i));
      } else {
        operands.push_back(convert(bitcast(operand(id, i), int32) * (wide ? 2 : 1), int64));
      }
    }
    const Type words{uint32, it.type.pointer ? 1 : 2 * it.type.lanes, it.type.pointer};
    const Value result = builder_.emit(it.opcode, wide ? words : it.type, operands, it.immediate);
    if (wide && it.opcode == Opcode::load) return bind_pair(id, separate(result));
    bind(id, result);
  }

  // It counts from 0 in one word, whatever the first value is.
  void rewrite_loop(Id id) {
    const Pair begin = pair(id, 0);
    const Pair end = pair(id, 1);
    const Value range = select(less(begin, end, true), bitcast(end.low - begin.low, int32), 0);
    builder_.loop(
        0, range, bitcast(operand(id, 2), int32),
        [&](Value counter) {
          bind_pair(id, add(begin, emulation::extend(bitcast(counter, uint32))));
          rewrite_block(old(id).blocks[0]);
        },
        static_cast<int>(old(id).immediate));
  }

  std::vector<Value> highs_;
};

}  // namespace

Kernel emulate_wide_integers(const Kernel& kernel) { return WideIntegers(kernel).run(); }

}  // namespace frit::kernel
