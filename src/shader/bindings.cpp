#include "shader/bindings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <unordered_map>

#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "kernel/rewriter.hpp"

namespace frit::shader {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Kernel;
using kernel::Opcode;
using kernel::ParameterKind;
using kernel::Value;
using kernel::Variable;

bool is_access(Opcode opcode) {
  return opcode == Opcode::load || opcode == Opcode::store || opcode == Opcode::atomic;
}

int log2_of(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

/// A pointer, as an array and a count of that array's elements.
struct Place {
  Id array = -1;
  Value offset;  // i64 if the array has several windows, else i32.
};

/// Consecutive elements of an array, to be read or written.
struct Run {
  Place place;
  int lanes = 1;
  bool is_aligned = false;
  Value count;
};

class ArrayBinder : kernel::Rewriter {
 public:
  ArrayBinder(const Kernel& kernel, const Variant& variant)
      : Rewriter(kernel),
        variant_(variant),
        parameters_(kernel.parameters.size()),
        places_(kernel.instructions.size()) {}

  Kernel bind_all() {
    for (Id id = 0; id < std::ssize(old_.instructions); ++id) {
      if (old(id).opcode == Opcode::parameter) parameters_[old(id).immediate] = id;
    }
    choose_elements();
    bind_parameters();
    if (variant_.is_folded) {
      builder_.branch(convert(builder_.task_index(), uint32) < word(0), [&] { rewrite_block(0); });
    } else {
      rewrite_block(0);
    }
    return builder_.finish();
  }

 private:
  BufferUse use(std::int64_t position) const {
    return variant_.uses.empty() ? BufferUse{static_cast<int>(position)} : variant_.uses[position];
  }

  Id owner(Id array) const {
    return old(array).opcode == Opcode::parameter ? parameters_[use(old(array).immediate).owner] : array;
  }

  // The type of an array is the narrowest by which it is accessed, and among those an atomic's.
  void choose_elements() {
    for (const Instruction& access : old_.instructions) {
      if (!is_access(access.opcode)) continue;
      const DType dtype = access.type.element;
      DType& chosen = elements_.try_emplace(owner(array_of(old_, access.operands[0])), dtype).first->second;
      const int spare = chosen.size_in_bytes() - dtype.size_in_bytes();
      if (spare > 0 || (spare == 0 && access.opcode == Opcode::atomic)) chosen = dtype;
    }
  }

  DType element(Id array) const {
    const auto found = elements_.find(array);
    return found == elements_.end() || old(array).opcode == Opcode::table ? old(array).type.element
                                                                          : found->second;
  }

  Value word(int number) { return builder_.scalar(number, uint32); }

  Value argument(int position, DType dtype) {
    const Value low = word(2 * position + 2);
    if (dtype.size_in_bytes() < 4) return convert(low, dtype);
    if (dtype.size_in_bytes() == 4) return bitcast(low, dtype);
    const Value whole = bitcast(kernel::make_vector(std::array{low, word(2 * position + 3)}), dtype);
    low_words_[whole.id()] = bitcast(low, int32);
    return whole;
  }

  void bind_parameters() {
    int binding = 0;
    for (int position = 0; position < std::ssize(parameters_); ++position) {
      const Id id = parameters_[position];
      if (old_.parameters[position].kind != ParameterKind::buffer) {
        bind(id, argument(position, old(id).type.element));
        continue;
      }
      const Id array = owner(id);
      for (int window = 0; array == id && window < use(position).windows; ++window) {
        windows_[id].push_back(builder_.buffer(binding++, element(id)));
      }
      const Value bytes = argument(position, windows_[array].size() > 1 ? int64 : int32);
      places_[id] = {array, bytes >> log2_of(element(array).size_in_bytes())};
    }
  }

  // The low half of an i64. Sums and products are made again in 32 bits, so that the wide ones may die.
  Value narrow(Value wide, int depth = 6) {
    if (const auto found = low_words_.find(wide.id()); found != low_words_.end()) return found->second;
    const Instruction it = builder_.instruction(wide);
    const auto part = [&](int position) { return Value(builder_, it.operands[position]); };
    if (it.opcode == Opcode::convert && part(0).dtype().is_int() && part(0).dtype().size_in_bytes() <= 4) {
      return convert(part(0), int32);
    }
    if (depth == 0 ||
        (it.opcode != Opcode::add && it.opcode != Opcode::subtract && it.opcode != Opcode::multiply)) {
      return convert(wide, int32);
    }
    return builder_.emit(it.opcode, {int32}, {narrow(part(0), depth - 1), narrow(part(1), depth - 1)});
  }

  // How many of an array's elements make one of `dtype`.
  int parts(Id array, DType dtype) const {
    const int count = dtype.size_in_bytes() / element(array).size_in_bytes();
    if (count == 0) fail("an array of ", element(array), " cannot be indexed as ", dtype);
    return count;
  }

  // Where the first two operands of an instruction point.
  Place locate(Id id) {
    const Place& base = places_[old(id).operands[0]];
    const Value index = base.offset.dtype() == int32 ? narrow(operand(id, 1)) : operand(id, 1);
    const int bytes = old(id).type.element.size_in_bytes();
    const int own_bytes = element(base.array).size_in_bytes();
    return {base.array, base.offset + (bytes < own_bytes ? index >> log2_of(own_bytes / bytes)
                                                         : index * (bytes / own_bytes))};
  }

  void rewrite(Id id) override {
    const Instruction& it = old(id);
    if (it.opcode == Opcode::parameter || it.opcode == Opcode::prefetch) return;
    if (it.opcode == Opcode::atomic) return rewrite_atomic(id);
    if (is_access(it.opcode)) return rewrite_access(id);
    if (it.type.pointer) return rewrite_pointer(id);
    const bool narrows = it.opcode == Opcode::convert && it.type.lanes == 1 && it.type.element.is_int() &&
                         it.type.element.size_in_bytes() <= 4 && operand(id, 0).dtype() == int64;
    if (narrows) return bind(id, convert(narrow(operand(id, 0)), it.type.element));
    copy(id);
  }

  void rewrite_pointer(Id id) {
    const Instruction& it = old(id);
    switch (it.opcode) {
      case Opcode::advance: places_[id] = locate(id); return;
      case Opcode::bitcast: places_[id] = places_[it.operands[0]]; return;
      case Opcode::table: copy(id); break;
      case Opcode::array:
      case Opcode::shared: {
        const int size = element(id).size_in_bytes();
        const std::int64_t count = ceil_divide(it.immediate * it.type.element.size_in_bytes(), size);
        bind(id, builder_.emit(it.opcode, {element(id), 1, true}, {}, std::max<std::int64_t>(count, 1)));
        break;
      }
      default:
        fail("a pointer cannot come from `", facts(it.opcode).name, "` in a language without pointers");
    }
    windows_[id] = {value(id)};
    places_[id] = {id, builder_.constant(int32, 0)};
  }

  // Runs `access(array, index)` on the window that holds `place`, and gives its result if it has a type.
  Value in_window(const Place& place, const std::optional<kernel::Type>& type,
                  const std::function<Value(Value, Value)>& access) {
    const std::vector<Value>& windows = windows_.at(place.array);
    if (windows.size() == 1) return access(windows[0], convert(place.offset, int64));
    const std::int64_t length = variant_.window_bytes / element(place.array).size_in_bytes();
    const Value number = convert(place.offset >> log2_of(length), int32);
    const Value index = convert(narrow(place.offset) & (length - 1), int64);
    const Variable result = type ? Variable(builder_.constant_bits(*type, 0)) : Variable();
    for (std::size_t window = 0; window < windows.size(); ++window) {
      builder_.branch(number == window, [&] {
        const Value value = access(windows[window], index);
        if (type) result.set(value);
      });
    }
    return type ? result.get() : Value();
  }

  // Loads `run`, or stores `stored` there.
  Value access(const Run& run, Value stored) {
    const kernel::Type type{element(run.place.array), run.lanes};
    return in_window(run.place, stored ? std::nullopt : std::optional(type), [&](Value array, Value index) {
      std::vector<Value> operands = {array, index};
      if (stored) operands.push_back(stored);
      if (run.count) operands.push_back(run.count);
      return builder_.emit(stored ? Opcode::store : Opcode::load, type, operands, run.is_aligned ? 1 : 0);
    });
  }

  // Likewise, in pieces none of which can cross from one window into the next.
  Value access_in_pieces(const Run& run, Value stored) {
    const DType dtype = element(run.place.array);
    const int step = run.is_aligned ? std::min(run.lanes, kernel::widest_access / dtype.size_in_bytes()) : 1;
    std::vector<Value> lanes;
    for (int first = 0; first < run.lanes; first += step) {
      const Run piece{{run.place.array, run.place.offset + first}, step, run.is_aligned};
      const Variable loaded(builder_.constant_bits({dtype, step}, 0));
      builder_.branch(run.count ? first < run.count : builder_.constant(bool_, true), [&] {
        if (!stored) return loaded.set(access(piece, {}));
        access(piece, step == 1 ? extract(stored, first) : take_lanes(stored, first, step));
      });
      const Value values = loaded.get();
      for (int lane = 0; lane < step; ++lane) lanes.push_back(extract(values, lane));
    }
    return kernel::make_vector(lanes);
  }

  void rewrite_access(Id id) {
    const Instruction& it = old(id);
    const bool is_load = it.opcode == Opcode::load;
    const Place place = locate(id);
    const int ratio = parts(place.array, it.type.element);
    const bool is_counted = it.operands.size() > (is_load ? 2 : 3);
    const Run run{place, it.type.lanes * ratio, it.immediate != 0 || (it.type.lanes == 1 && ratio > 1),
                  is_counted ? operand(id, it.operands.size() - 1) * ratio : Value()};
    const Value stored = is_load ? Value() : bitcast(operand(id, 2), element(place.array));
    const bool may_cross = run.lanes > 1 && windows_.at(place.array).size() > 1;
    const Value result = may_cross ? access_in_pieces(run, stored) : access(run, stored);
    if (is_load) bind(id, bitcast(result, it.type.element));
  }

  void rewrite_atomic(Id id) {
    const Instruction& it = old(id);
    const Place place = locate(id);
    if (element(place.array) != it.type.element) {
      fail("an atomic of ", it.type.element, " is in an array that is also used as ", element(place.array));
    }
    bind(id, in_window(place, it.type, [&](Value array, Value index) {
           return builder_.emit(Opcode::atomic, it.type, {array, index, operand(id, 2)}, it.immediate);
         }));
  }

  [[noreturn]] void fail(const auto&... words) const {
    detail::fail(ErrorKind::device, "kernel ", old_.name, ": ", words...);
  }

  const Variant& variant_;
  std::vector<Id> parameters_;  // The instruction of each.
  std::vector<Place> places_;   // Of each old pointer.
  // By old array, its type and its new arrays.
  std::unordered_map<Id, DType> elements_;
  std::unordered_map<Id, std::vector<Value>> windows_;
  std::unordered_map<Id, Value> low_words_;  // Of the new values of 64-bit arguments.
};

}  // namespace

std::size_t argument_bytes(const Kernel& kernel) { return (kernel.parameters.size() / 2 + 1) * 16; }

Kernel bind_arrays(const Kernel& kernel, const Variant& variant) {
  return ArrayBinder(kernel, variant).bind_all();
}

Id array_of(const Kernel& kernel, Id pointer) {
  while (kernel.instructions[pointer].opcode == Opcode::advance ||
         kernel.instructions[pointer].opcode == Opcode::bitcast) {
    pointer = kernel.instructions[pointer].operands[0];
  }
  return pointer;
}

std::vector<ArrayUse> find_array_uses(const Kernel& kernel) {
  std::vector<ArrayUse> uses(kernel.instructions.size());
  for (const Instruction& access : kernel.instructions) {
    if (!is_access(access.opcode)) continue;
    ArrayUse& use = uses[array_of(kernel, access.operands[0])];
    use.is_read |= access.opcode != Opcode::store;
    use.is_written |= access.opcode != Opcode::load;
  }
  return uses;
}

}  // namespace frit::shader
