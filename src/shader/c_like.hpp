#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/ir.hpp"

/// The printer for all C-like GPU languages. A vector becomes one scalar for each lane, so that moving lanes
/// about prints nothing, and a language needs no vector types. What differs between languages is a `Dialect`.
namespace frit::shader {

class Printer;

/// For each lane of a value, a name or a constant. A pointer has one, unless its dialect keeps more.
using Lanes = std::vector<std::string>;

/// The dtypes that a `Spelling` is for.
using DTypeFilter = bool (*)(DType);

inline bool is_bool(DType dtype) { return dtype.is_bool(); }
inline bool is_f16(DType dtype) { return dtype == float16; }
inline bool is_f32(DType dtype) { return dtype == float32; }
inline bool is_f64(DType dtype) { return dtype == float64; }

/// How one lane of an opcode is written. In `pattern`, $0 to $2 are the operands, $I is the immediate, $T is
/// the result's type, $U is the unsigned type that it wraps in, and $M is its width in bits less one.
struct Spelling {
  kernel::Opcode opcode;
  std::string_view pattern;
  DTypeFilter result = nullptr;   ///< If given, it must accept the result's dtype.
  DTypeFilter operand = nullptr;  ///< Likewise for the first operand's.
};

struct TypeName {
  DType dtype;
  std::string_view name;
  std::string_view literal;  ///< A constant, from its digits as $0.
};

struct Dialect {
  std::string_view name;
  std::span<const TypeName> types;
  /// The first that fits is taken. These are tried before the spellings that C itself has.
  std::span<const Spelling> spellings;
  /// Declarations, from a type as $0, a name as $1 and a value as $2.
  std::string_view constant = "const $0 $1 = $2;";
  std::string_view variable = "$0 $1 = $2;";
  std::string_view pointer = "$0* const $1 = $2;";
  /// What goes before the declaration of a float.
  std::string_view float_qualifier;
  /// A loop's head, from the counter's type and name, its first value, end and step.
  std::string_view loop = "for ($0 $1 = $2; $1 < $3; $1 += $4) {";
  /// The line before a loop that is to be unrolled $0 times. Empty if there is no such thing.
  std::string_view unroll;

  /// What a file of these kernels starts with.
  std::string (*prelude)(std::span<const kernel::Kernel> kernels);
  /// Prints a kernel's head, up to its opening brace, and binds its parameters.
  void (*open)(Printer& printer, std::string_view symbol);
  /// Prints an instruction that no spelling can, and says whether it did. It is asked first.
  bool (*instruction)(Printer& printer, kernel::Id id);
};

/// `kernels` as one file. A kernel's symbol is its name, with a number after it if there are several.
std::string print(const Dialect& dialect, std::span<const kernel::Kernel> kernels);

/// What a kernel's function is called. Its bare name could be one of the language's own.
inline std::string function_name(std::string_view name) { return "frit_" + std::string(name); }

/// `items` with commas between them.
std::string join(std::span<const std::string> items);

/// One kernel that is being printed, as a dialect's hooks see it.
class Printer {
 public:
  Printer(const Dialect& dialect, const kernel::Kernel& kernel);

  std::string print(std::string_view symbol);

  const kernel::Kernel& kernel() const { return kernel_; }
  const kernel::Instruction& instruction(kernel::Id id) const { return kernel_.instructions[id]; }
  const Lanes& lanes(kernel::Id id) const { return values_[id]; }
  /// A scalar or a pointer.
  const std::string& scalar(kernel::Id id) const { return values_[id].front(); }
  std::string type(DType dtype) const;
  std::string constant(DType dtype, std::int64_t bits) const;
  /// Whether the kernel may write through the parameter that instruction `id` names.
  bool is_written(kernel::Id id) const;

  void line(std::string_view text);
  /// Makes `lanes` the value of an instruction.
  void bind(kernel::Id id, Lanes lanes) { values_[id] = std::move(lanes); }
  std::string new_name();
  /// Declares a constant that holds `expression`, and gives its name.
  std::string define(DType dtype, const std::string& expression);
  /// Likewise a variable, and a pointer to `dtype`.
  std::string define_variable(DType dtype, const std::string& expression);
  std::string define_pointer(DType dtype, const std::string& expression);
  /// The bits of `lanes` of `from`, as lanes of `to`. Lower lanes hold lower bits.
  Lanes regroup(const Lanes& lanes, DType from, DType to);

 private:
  const TypeName& type_name(DType dtype) const;
  std::string declare(std::string_view pattern, DType dtype, const std::string& expression);
  std::string spell(kernel::Opcode opcode, DType result, DType operand, const Lanes& operands,
                    std::int64_t immediate = 0) const;
  std::string reinterpret(const std::string& lane, DType from, DType to) const;

  void print_block(int block);
  void print_instruction(kernel::Id id);
  bool move_lanes(kernel::Id id);
  void print_by_lanes(kernel::Id id);
  void print_access(kernel::Id id);
  void print_loop(kernel::Id id);
  void print_branch(const kernel::Instruction& branch);

  const Dialect& dialect_;
  const kernel::Kernel& kernel_;
  std::vector<Lanes> values_;
  std::string text_;
  int depth_ = 0;
  int name_count_ = 0;
};

}  // namespace frit::shader
