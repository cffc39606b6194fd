#pragma once

#include <concepts>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernel/ir.hpp"

namespace frit::kernel {

class Builder;

/// A value in the kernel that is being built. Where a scalar meets a vector it is spread over the lanes.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, Id id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  Id id() const { return id_; }
  Type type() const;
  DType dtype() const { return type().element; }
  int lanes() const { return type().lanes; }

 private:
  Builder* builder_ = nullptr;
  Id id_ = -1;
};

/// A value, or a host number that takes the element type of the value beside it.
class Operand {
 public:
  Operand(Value value);
  template <std::integral T>
  Operand(T number) : integer_(static_cast<std::int64_t>(number)), real_(static_cast<double>(number)) {}
  template <std::floating_point T>
  Operand(T number) : real_(number), is_real_(true) {}

  /// The value, or none for a host number.
  Value value() const { return value_; }
  Value as(Builder& builder, DType dtype) const;

 private:
  Value value_;
  std::int64_t integer_ = 0;
  double real_ = 0;
  bool is_real_ = false;
};

/// A mutable value. It keeps the type that it starts with.
class Variable {
 public:
  Variable() = default;
  explicit Variable(Value initial);

  Value get() const;
  void set(const Operand& value) const;

 private:
  Value slot_;
};

/// Builds one kernel. Equal pure instructions are shared, and each is placed outside every loop that its
/// operands allow (but never outside a branch), so callers need not hoist anything.
class Builder {
 public:
  explicit Builder(std::string name, bool is_routine = false);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Runs the passes and the verifier, and gives the kernel up.
  Kernel finish();

  // Parameters. Asking twice for one gives the same value. A routine takes them in the order first asked for.
  Value parameter(const Parameter& parameter);
  Value buffer(int index, DType element) {
    return parameter({ParameterKind::buffer, index, {element, 1, true}});
  }
  Value scalar(int index, DType dtype) { return parameter({ParameterKind::scalar, index, {dtype}}); }
  Value size(int index) { return parameter({ParameterKind::size, index, {int64}}); }

  Value constant(DType dtype, const Operand& number) { return number.as(*this, dtype); }
  Value constant_bits(Type type, std::uint64_t bits);
  Value index(const Operand& number) { return constant(int64, number); }
  Value lane_index(DType dtype, int lanes) { return emit(Opcode::lane_index, {dtype, lanes}, {}); }
  Value task_index() { return emit(Opcode::task_index, {int64}, {}); }

  Value scratch(DType element, const Operand& byte_offset);
  Value array(DType element, std::int64_t count) {
    return emit(Opcode::array, {element, 1, true}, {}, count);
  }
  Value table(DType element, std::vector<std::int64_t> bits);

  /// Makes each task a workgroup of `size` threads. For `resident`, see `Kernel::resident_workgroups`.
  void set_workgroup(int size, int resident = 0) {
    kernel_.workgroup_size = size;
    kernel_.resident_workgroups = resident;
  }
  Value thread_index() { return emit(Opcode::thread_index, {int32}, {}); }
  Value shared(DType element, std::int64_t count) {
    return emit(Opcode::shared, {element, 1, true}, {}, count);
  }
  void barrier() { emit(Opcode::barrier, {bool_}, {}); }

  /// Runs `body` for each counter from `begin` up to `end`. Counters are i64 unless a bound is another signed
  /// type. An `unroll` above 0 asks a GPU's compiler for that many copies of the body.
  void loop(const Operand& begin, const Operand& end, const Operand& step,
            const std::function<void(Value)>& body, int unroll = 0);
  void loop(const Operand& end, const std::function<void(Value)>& body) { loop(0, end, 1, body); }
  void branch(Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});
  /// Calls a routine. Host numbers take the types of its parameters.
  void call(const std::shared_ptr<const Kernel>& routine, std::span<const Operand> arguments);
  void call(const std::shared_ptr<const Kernel>& routine, std::initializer_list<Operand> arguments) {
    call(routine, std::span(arguments.begin(), arguments.size()));
  }

  /// Appends any instruction. With `movable` an impure one is shared and hoisted as if it were pure.
  Value emit(Opcode opcode, Type type, std::span<const Value> operands, std::int64_t immediate = 0,
             bool movable = false);
  Value emit(Opcode opcode, Type type, std::initializer_list<Value> operands, std::int64_t immediate = 0,
             bool movable = false) {
    return emit(opcode, type, std::span(operands.begin(), operands.size()), immediate, movable);
  }
  int add_list(std::vector<std::int64_t> list);
  const Instruction& instruction(Value value) const { return kernel_.instructions[value.id()]; }

 private:
  struct Scope {
    int block;
    int outermost;  // The depth to which pure instructions may rise from here: that of the nearest branch.
  };

  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  int depth_of(Value value) const;
  Id define(Instruction instruction, int block);
  Id add(Instruction instruction, int depth);
  int build_block(bool is_branch, const std::function<void()>& body);

  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::vector<int> homes_;         // For each instruction, the block in which its value is visible.
  std::vector<int> block_depths_;  // For each block, its place in `scopes_`, or -1 once it is closed.
  std::unordered_multimap<std::uint64_t, Id> shared_;  // By hash.
};

// At least one operand of each function is a `Value`.

Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator%(const Operand& a, const Operand& b);
Value operator&(const Operand& a, const Operand& b);
Value operator|(const Operand& a, const Operand& b);
Value operator^(const Operand& a, const Operand& b);
Value operator<<(const Operand& a, const Operand& b);
Value operator>>(const Operand& a, const Operand& b);
Value operator==(const Operand& a, const Operand& b);
Value operator!=(const Operand& a, const Operand& b);
Value operator<(const Operand& a, const Operand& b);
Value operator<=(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value operator>=(const Operand& a, const Operand& b);
Value operator-(Value a);
/// Flips every bit; for bool, "not".
Value operator~(Value a);

/// a * b + c; floats round once.
Value fma(const Operand& a, const Operand& b, const Operand& c);
/// Each i32 lane of `a` and `b` holds two i16. Gives the sum of their two products, which wraps.
Value pair_dot(Value a, Value b);
Value select(Value condition, const Operand& a, const Operand& b);
/// a < b ? a : b, and a > b ? a : b. They give `b` if either is NaN, and are one instruction on most
/// machines.
Value min(const Operand& a, const Operand& b);
Value max(const Operand& a, const Operand& b);
/// a / b rounded up, for positive integers.
Value divide_up(const Operand& a, const Operand& b);

Value abs(Value a);
Value sqrt(Value a);
Value floor(Value a);
Value ceil(Value a);
Value trunc(Value a);
Value round(Value a);
/// By value. To bool it is `a != 0`.
Value convert(Value a, DType dtype);
/// The same bits. The lanes change with the element's size. A pointer keeps its address.
Value bitcast(Value a, DType dtype);

Value splat(Value a, int lanes);
/// A lane of a vector, or a scalar as it is.
Value extract(Value a, int lane);
/// A vector from scalars.
Value make_vector(std::span<const Value> lanes);
/// Lane i of the result is lane `picks[i]` of `a` followed by `b`.
Value shuffle(Value a, Value b, std::vector<std::int64_t> picks);
/// `count` lanes of `a`, from `first` on.
Value take_lanes(Value a, int first, int count);
Value any(Value condition);
/// Combines the halves of `a` until `lanes` are left.
Value fold_lanes(Value a, const std::function<Value(Value, Value)>& combine, int lanes = 1);

Value advance(Value pointer, const Operand& index);
/// `lanes` consecutive elements, or with `count` only that many of them.
Value load(Value pointer, const Operand& index, int lanes = 1, Value count = {});
/// The same, of memory that holds still and that is valid wherever the operands are: it may be shared and
/// hoisted.
Value load_invariant(Value pointer, const Operand& index, int lanes = 1, Value count = {});
/// An invariant load of one element for each lane of `indices`.
Value gather(Value pointer, Value indices);
void store(Value pointer, const Operand& index, Value value, Value count = {});
void prefetch(Value pointer, const Operand& index);
/// Changes one element, whatever other threads do to it, and gives what it was.
Value atomic(Atomic how, Value pointer, const Operand& index, const Operand& value);
/// Whole vectors at a multiple of their size, or of `widest_access` if that is less. A GPU moves other
/// vectors one element at a time.
Value load_aligned(Value pointer, const Operand& index, int lanes, bool invariant = false);
void store_aligned(Value pointer, const Operand& index, Value value);

/// `a` in the thread whose index differs from this one's by xor `mask`.
Value subgroup_xor(Value a, int mask);
/// `a` in the thread at `place` in this one's subgroup.
Value subgroup_read(Value a, const Operand& place);

}  // namespace frit::kernel
