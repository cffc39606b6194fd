#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "frit/detail/small_vector.hpp"
#include "frit/dtype.hpp"

/// Kernel IR: typed single-assignment values, mutable variables, and structured control flow.
namespace frit::kernel {

/// A scalar, a vector or a pointer. Elements are bool, integers, f32 and f64. Bool lives only in registers,
/// and f16 and bf16 only as the operand or result of `convert` and `bitcast` on targets that have them.
struct Type {
  DType element;
  int lanes = 1;
  bool pointer = false;

  friend bool operator==(const Type&, const Type&) = default;
};

/// Unless noted, operands and result have one type. Integers wrap, and floats round as IEEE 754 says.
enum class Opcode : std::uint8_t {
  // Sources.
  parameter,   // The kernel's parameter number `immediate`.
  constant,    // The bits in `immediate`, in every lane.
  lane_index,  // 0, 1, 2... across the lanes.
  task_index,  // i64: which of the launch's tasks this is.
  // Arithmetic.
  add,
  subtract,
  multiply,
  divide,     // Integers truncate; a zero divisor and MIN / -1 are undefined.
  remainder,  // Integers only, likewise.
  fma,
  negate,  // Floats only, as are those down to `round`.
  abs,
  sqrt,
  floor,
  ceil,
  trunc,
  round,  // Ties to even.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // A count outside [0, width) gives an unspecified value.
  shift_right,  // Arithmetic for signed types.
  equal,        // Comparisons give bool. All but `not_equal` are false for NaN.
  not_equal,
  less,
  less_equal,
  select,   // (bool, T, T)
  convert,  // By value; bool is 0 or 1, and is never the result. A float out of an integer's range is
            // unspecified.
  bitcast,  // Between types of one total size, or between pointers.
  // Of two vectors of 8 i32, as unsigned and as signed bytes: 16 i16, each the sum of two neighbouring
  // products, which must fit. Only for targets with `Features::byte_dot`.
  byte_dot,
  // (16 f32, 16 i32, 16 i32), where each i32 holds two bf16: adds the high halves' product and then the low
  // ones', as `fma` would if subnormals were 0. Only for targets with `Features::bf16_dot`.
  bf16_dot,
  // Lanes.
  splat,
  extract,  // Lane `immediate`.
  insert,   // (vector, scalar) at lane `immediate`.
  shuffle,  // Picks from the lanes of two vectors by `Kernel::lists[immediate]`.
  any,      // Whether any lane of a bool vector is set.
  // Memory. Indices count elements, and are i64. A load or store whose `immediate` is 1 is at a multiple of
  // its size, or of `widest_access` if that is less.
  advance,  // (pointer, index)
  scratch,  // (byte offset): a pointer into memory that this task has to itself.
  array,    // A pointer to `immediate` elements that are private to this task.
  table,    // A pointer to constant elements, whose bits are `Kernel::lists[immediate]`.
  load,     // (pointer, index[, count]): consecutive elements. Lanes from `count` on are not read, and are 0.
  store,    // (pointer, index, value[, count])
  prefetch,  // (pointer, index), which need not be valid.
  atomic,    // (pointer, index, value) on a 32-bit integer, by the `Atomic` in `immediate`. Gives what was
             // there.
  // Variables.
  variable,  // (initial value)
  read,      // (variable)
  write,     // (variable, value)
  // Workgroups, on GPUs. Each task is one workgroup, all of whose threads run the kernel.
  thread_index,   // i32: which thread of the workgroup this is. Subgroups are runs of consecutive threads.
  shared,         // A pointer to `immediate` elements that the workgroup's threads share.
  barrier,        // Every thread of the workgroup reaches it, and then sees what the others wrote before it.
  subgroup_xor,   // (value): that of the thread whose index differs by xor `immediate`. All must reach it.
  subgroup_read,  // (value, i32 place): that of the thread at a place in the subgroup. Likewise.
  // Matrix units and what feeds them. Each is described by the function of its name in kernel/matrix.hpp.
  copy_async,
  commit_copies,
  await_copies,
  load_fragments,
  multiply_fragments,
  describe_tile,
  publish_tiles,
  begin_products,
  multiply_tiles,
  commit_products,
  await_products,
  pack_halves,
  quick_exp2,
  larger_number,
  // Control.
  loop,    // (begin, end, step > 0) over `blocks[0]`. Its value is the counter, a signed integer.
           // An `immediate` above 0 is how many times to unroll it.
  branch,  // (bool): `blocks[0]` if true, else `blocks[1]`.
  call,    // `Kernel::routines[immediate]`, on the operands.
};

/// What an `atomic` does. It orders no other access.
enum class Atomic : std::uint8_t { add, minimum, maximum, bit_and, bit_or, bit_xor, exchange };

/// In bytes.
inline constexpr int widest_access = 16;

struct OpcodeFacts {
  std::string_view name;
  bool has_value;
  bool pure;  ///< It depends on its operands alone, so it may be shared, moved and dropped.
};
const OpcodeFacts& facts(Opcode opcode);

/// The position of an instruction in `Kernel::instructions`, and so the name of its value.
using Id = int;

struct Instruction {
  Opcode opcode;
  Type type;
  detail::SmallVector<Id, 4> operands;
  std::int64_t immediate = 0;
  std::array<int, 2> blocks = {-1, -1};
};

/// Where a launch finds a kernel's argument.
enum class ParameterKind : std::uint8_t {
  buffer,  // A pointer.
  scalar,  // A user's number, bound at each run, as its stored bits.
  size,    // An i64 that is fixed by the plan.
};

struct Parameter {
  ParameterKind kind;
  int index;  ///< Among the launch's arguments of that kind.
  Type type;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// A function that is launched over tasks, or a routine that kernels call with its parameters in order.
/// Routines are compiled once and shared, which keeps the compilation of a template's many epilogues short.
struct Kernel {
  std::string name;
  bool is_routine = false;
  int workgroup_size = 0;  ///< Threads in each task, on a GPU.
  /// If above 0, registers are limited so that this many workgroups fit on one multiprocessor.
  int resident_workgroups = 0;
  std::vector<Parameter> parameters;
  std::vector<Instruction> instructions;
  std::vector<std::vector<Id>> blocks;  ///< The first is the body.
  std::vector<std::vector<std::int64_t>> lists;
  std::vector<std::shared_ptr<const Kernel>> routines;
};

/// The number that the bits of an integer or bool constant stand for. Those above its width are always 0.
std::int64_t integer_value(DType dtype, std::int64_t bits);

/// Where each `shared` array of a kernel starts, in bytes by its instruction, and the bytes of them all. An
/// array starts at a multiple of `widest_access`, and of the largest power of two up to 1024 that divides its
/// size.
struct SharedLayout {
  explicit SharedLayout(const Kernel& kernel);

  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
};

std::string to_string(const Type& type);
/// One instruction's line in the text form.
std::string to_string(const Kernel& kernel, Id id);
/// The text form.
std::string to_string(const Kernel& kernel);

/// Throws an `Error` that names the first instruction to break a rule above.
void verify(const Kernel& kernel);

/// Drops all that no store, atomic, prefetch, barrier or call depends on, save a routine's parameters, and
/// numbers the rest in program order.
Kernel remove_dead_code(Kernel kernel);

}  // namespace frit::kernel
