#include "shader/c_like.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "frit/detail/message.hpp"
#include "shader/bindings.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

bool is_int(DType dtype) { return dtype.is_int(); }

// Signed overflow is undefined in C, and small types are promoted to signed ones, so integers go through $U.
constexpr auto c_spellings = std::to_array<Spelling>({
    {Opcode::add, "$T($U($0) + $U($1))", is_int},
    {Opcode::subtract, "$T($U($0) - $U($1))", is_int},
    {Opcode::multiply, "$T($U($0) * $U($1))", is_int},
    {Opcode::shift_left, "$T($U($0) << ($1 & $M))"},
    {Opcode::shift_right, "$0 >> ($1 & $M)"},
    {Opcode::add, "$0 + $1"},
    {Opcode::subtract, "$0 - $1"},
    {Opcode::multiply, "$0 * $1"},
    {Opcode::divide, "$0 / $1"},
    {Opcode::remainder, "$0 % $1"},
    {Opcode::fma, "fma($0, $1, $2)"},
    {Opcode::negate, "-$0"},
    {Opcode::abs, "fabs($0)"},
    {Opcode::sqrt, "sqrt($0)"},
    {Opcode::floor, "floor($0)"},
    {Opcode::ceil, "ceil($0)"},
    {Opcode::trunc, "trunc($0)"},
    {Opcode::round, "rint($0)"},
    {Opcode::bit_and, "$0 & $1"},
    {Opcode::bit_or, "$0 | $1"},
    {Opcode::bit_xor, "$0 ^ $1"},
    {Opcode::equal, "$0 == $1"},
    {Opcode::not_equal, "$0 != $1"},
    {Opcode::less, "$0 < $1"},
    {Opcode::less_equal, "$0 <= $1"},
    {Opcode::select, "$0 ? $1 : $2"},
    {Opcode::convert, "$T($0)"},
    {Opcode::bitcast, "$T($0)"},
    {Opcode::advance, "$0 + $1"},
    {Opcode::load, "$0[$1]"},
    {Opcode::store, "$0[$1] = $2"},
    {Opcode::read, "$0"},
    {Opcode::write, "$0 = $1"},
});

DType unsigned_of_size(int bytes) {
  return std::array{uint8, uint16, uint32, uint64}[std::countr_zero(unsigned(bytes))];
}

/// The shortest digits that read back as `number`. None unless it is normal or zero: compilers may not take
/// others.
template <class Float>
std::string float_digits(Float number) {
  if (!std::isnormal(number) && number != 0) return {};
  std::array<char, 32> buffer{};
  const std::string digits(buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string replace_marks(std::string_view pattern, const auto& replacement) {
  std::string result;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      result += replacement(pattern[++i]);
    } else {
      result += pattern[i];
    }
  }
  return result;
}

/// `pattern` with $0, $1... replaced by `arguments`.
std::string substitute(std::string_view pattern, std::span<const std::string> arguments) {
  return replace_marks(pattern, [&](char mark) { return arguments[mark - '0']; });
}

}  // namespace

std::string join(std::span<const std::string> items) {
  std::string result;
  for (const std::string& item : items) result += result.empty() ? item : ", " + item;
  return result;
}

std::string print(const Dialect& dialect, std::span<const kernel::Kernel> kernels) {
  std::string result = dialect.prelude(kernels);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    result += '\n';
    result += Printer(dialect, kernels[i])
                  .print(kernels.size() == 1 ? kernels[i].name : text(kernels[i].name, '_', i));
  }
  return result;
}

Printer::Printer(const Dialect& dialect, const kernel::Kernel& kernel)
    : dialect_(dialect), kernel_(kernel), values_(kernel.instructions.size()) {}

std::string Printer::print(std::string_view symbol) {
  dialect_.open(*this, symbol);
  print_block(0);
  line("}");
  return std::move(text_);
}

const TypeName& Printer::type_name(DType dtype) const {
  const auto found = std::ranges::find(dialect_.types, dtype, &TypeName::dtype);
  if (found == dialect_.types.end()) detail::fail(ErrorKind::type, dialect_.name, " has no type for ", dtype);
  return *found;
}

std::string Printer::type(DType dtype) const { return std::string(type_name(dtype).name); }

std::string Printer::constant(DType dtype, std::int64_t bits) const {
  if (dtype.is_bool()) return bits != 0 ? "true" : "false";
  const DType raw = unsigned_of_size(dtype.size_in_bytes());
  const std::int64_t integer = kernel::integer_value(dtype, bits);
  std::string digits;
  if (dtype == float32) {
    digits = float_digits(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  } else if (dtype == float64) {
    digits = float_digits(std::bit_cast<double>(bits));
  } else if (dtype == raw) {
    digits = std::to_string(static_cast<std::uint64_t>(bits));
  } else if (dtype.is_int() && integer != std::int64_t{-1} << (dtype.size_in_bits() - 1)) {
    digits = std::to_string(integer);
  }
  if (digits.empty()) return reinterpret(constant(raw, bits), raw, dtype);
  const std::string literal = substitute(type_name(dtype).literal, {&digits, 1});
  return literal.front() == '-' ? '(' + literal + ')' : literal;
}

bool Printer::is_written(Id id) const {
  return std::ranges::any_of(kernel_.instructions, [&](const Instruction& store) {
    if (store.opcode != Opcode::store && store.opcode != Opcode::atomic) return false;
    const Id pointer = array_of(kernel_, store.operands[0]);
    const Opcode source = instruction(pointer).opcode;
    return pointer == id || source == Opcode::select || source == Opcode::read;
  });
}

void Printer::line(std::string_view text) {
  text_.append(std::size_t{2} * depth_, ' ');
  text_ += text;
  text_ += '\n';
}

std::string Printer::new_name() { return 'v' + std::to_string(name_count_++); }

std::string Printer::declare(std::string_view pattern, DType dtype, const std::string& expression) {
  std::string name = new_name();
  line(text(dtype.is_float() ? dialect_.float_qualifier : "",
            substitute(pattern, std::array{type(dtype), name, expression})));
  return name;
}

std::string Printer::define(DType dtype, const std::string& expression) {
  return declare(dialect_.constant, dtype, expression);
}

std::string Printer::define_variable(DType dtype, const std::string& expression) {
  return declare(dialect_.variable, dtype, expression);
}

std::string Printer::define_pointer(DType dtype, const std::string& expression) {
  return declare(dialect_.pointer, dtype, expression);
}

std::string Printer::spell(Opcode opcode, DType result, DType operand, const Lanes& operands,
                           std::int64_t immediate) const {
  const auto fits = [&](const Spelling& spelling) {
    return spelling.opcode == opcode && (spelling.result == nullptr || spelling.result(result)) &&
           (spelling.operand == nullptr || spelling.operand(operand));
  };
  for (const std::span<const Spelling> table : {dialect_.spellings, std::span<const Spelling>(c_spellings)}) {
    const auto found = std::ranges::find_if(table, fits);
    if (found == table.end()) continue;
    return replace_marks(found->pattern, [&](char mark) {
      switch (mark) {
        case 'I': return std::to_string(immediate);
        case 'T': return type(result);
        case 'U': return type(result.size_in_bytes() == 8 ? uint64 : uint32);
        case 'M': return std::to_string(result.size_in_bits() - 1);
        default: return operands[mark - '0'];
      }
    });
  }
  detail::fail(ErrorKind::internal, "kernel ", kernel_.name, ": ", dialect_.name, " has no ",
               facts(opcode).name, " of ", result);
}

std::string Printer::reinterpret(const std::string& lane, DType from, DType to) const {
  return from == to ? lane : spell(Opcode::bitcast, to, from, {lane});
}

Lanes Printer::regroup(const Lanes& lanes, DType from, DType to) {
  if (from == to) return lanes;
  const DType raw_from = unsigned_of_size(from.size_in_bytes());
  const DType raw_to = unsigned_of_size(to.size_in_bytes());
  const int from_bits = from.size_in_bits();
  const int to_bits = to.size_in_bits();
  Lanes result;
  for (int bit = 0; bit < from_bits * std::ssize(lanes); bit += to_bits) {
    std::string raw;
    for (int part = 0; part < to_bits; part += from_bits) {
      std::string piece = reinterpret(lanes[(bit + part) / from_bits], from, raw_from);
      if (bit % from_bits != 0) piece += text(" >> ", bit % from_bits);
      if (raw_from != raw_to) piece = spell(Opcode::convert, raw_to, raw_from, {piece});
      raw += part == 0 ? piece : text(" | ", piece, " << ", part);
    }
    result.push_back(define(to, reinterpret(raw, raw_to, to)));
  }
  return result;
}

void Printer::print_block(int block) {
  ++depth_;
  for (const Id id : kernel_.blocks[block]) {
    if (!dialect_.instruction(*this, id) && !move_lanes(id)) print_instruction(id);
  }
  --depth_;
}

// The instructions that need no statement.
bool Printer::move_lanes(Id id) {
  const Instruction& it = instruction(id);
  const DType dtype = it.type.element;
  Lanes& result = values_[id];
  switch (it.opcode) {
    case Opcode::parameter: break;
    case Opcode::constant: result.assign(it.type.lanes, constant(dtype, it.immediate)); break;
    case Opcode::lane_index:
      for (int lane = 0; lane < it.type.lanes; ++lane) {
        result.push_back(spell(Opcode::convert, dtype, int32, {std::to_string(lane)}));
      }
      break;
    case Opcode::splat: result.assign(it.type.lanes, scalar(it.operands[0])); break;
    case Opcode::extract: result = {lanes(it.operands[0])[it.immediate]}; break;
    case Opcode::insert:
      result = lanes(it.operands[0]);
      result[it.immediate] = scalar(it.operands[1]);
      break;
    case Opcode::shuffle: {
      const auto count = std::ssize(lanes(it.operands[0]));
      for (const std::int64_t pick : kernel_.lists[it.immediate]) {
        result.push_back(lanes(it.operands[pick / count])[pick % count]);
      }
      break;
    }
    default: return false;
  }
  return true;
}

void Printer::print_instruction(Id id) {
  const Instruction& it = instruction(id);
  switch (it.opcode) {
    case Opcode::loop: return print_loop(id);
    case Opcode::branch: return print_branch(it);
    case Opcode::load:
    case Opcode::store: return print_access(id);
    case Opcode::prefetch: return;
    case Opcode::bitcast:
      return bind(id,
                  regroup(lanes(it.operands[0]), instruction(it.operands[0]).type.element, it.type.element));
    case Opcode::variable:
      for (const std::string& lane : lanes(it.operands[0])) {
        values_[id].push_back(define_variable(it.type.element, lane));
      }
      return;
    case Opcode::any: {
      std::string expression;
      for (const std::string& lane : lanes(it.operands[0]))
        expression += expression.empty() ? lane : " || " + lane;
      return bind(id, {define(bool_, expression)});
    }
    default: return print_by_lanes(id);
  }
}

void Printer::print_by_lanes(Id id) {
  const Instruction& it = instruction(id);
  const DType dtype = it.type.element;
  const DType from = it.operands.empty() ? dtype : instruction(it.operands[0]).type.element;
  std::string previous;
  for (int lane = 0; lane < it.type.lanes; ++lane) {
    Lanes operands;
    for (const Id operand : it.operands)
      operands.push_back(lanes(operand)[lanes(operand).size() > 1 ? lane : 0]);
    std::string expression = spell(it.opcode, dtype, from, operands, it.immediate);
    if (!facts(it.opcode).has_value) {
      line(expression + ';');
    } else if (expression == previous) {
      values_[id].push_back(values_[id].back());
    } else {
      values_[id].push_back(it.type.pointer ? define_pointer(dtype, expression) : define(dtype, expression));
    }
    previous = std::move(expression);
  }
}

void Printer::print_access(Id id) {
  const Instruction& it = instruction(id);
  const DType dtype = it.type.element;
  const bool is_load = it.opcode == Opcode::load;
  const bool is_partial = it.operands.size() > (is_load ? 2 : 3);
  for (int lane = 0; lane < it.type.lanes; ++lane) {
    Lanes operands = {scalar(it.operands[0]), scalar(it.operands[1])};
    if (lane > 0) operands[1] += text(" + ", lane);
    if (!is_load) operands.push_back(lanes(it.operands[2])[lane]);
    const std::string access = spell(it.opcode, dtype, dtype, operands);
    const std::string guard = is_partial ? text("if (", lane, " < ", scalar(it.operands.back()), ") ") : "";
    if (!is_load) {
      line(is_partial ? text(guard, "{ ", access, "; }") : access + ';');
    } else if (is_partial) {
      values_[id].push_back(define_variable(dtype, constant(dtype, 0)));
      line(text(guard, "{ ", values_[id].back(), " = ", access, "; }"));
    } else {
      values_[id].push_back(define(dtype, access));
    }
  }
}

void Printer::print_loop(Id id) {
  const Instruction& loop = instruction(id);
  if (loop.immediate > 0 && !dialect_.unroll.empty()) {
    line(substitute(dialect_.unroll, std::array{std::to_string(loop.immediate)}));
  }
  bind(id, {new_name()});
  line(substitute(dialect_.loop, std::array{type(loop.type.element), scalar(id), scalar(loop.operands[0]),
                                            scalar(loop.operands[1]), scalar(loop.operands[2])}));
  print_block(loop.blocks[0]);
  line("}");
}

void Printer::print_branch(const Instruction& branch) {
  line(text("if (", scalar(branch.operands[0]), ") {"));
  print_block(branch.blocks[0]);
  if (!kernel_.blocks[branch.blocks[1]].empty()) {
    line("} else {");
    print_block(branch.blocks[1]);
  }
  line("}");
}

}  // namespace frit::shader
