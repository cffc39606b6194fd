#include "kernel/matrix.hpp"

#include "frit/detail/message.hpp"

namespace frit::kernel {
namespace {

void emit_statement(Builder& builder, Opcode opcode, std::initializer_list<Value> operands = {},
                    std::int64_t immediate = 0) {
  builder.emit(opcode, {bool_}, operands, immediate);
}

}  // namespace

bool has_matrix_product(DType element) {
  return element == float16 || element == bfloat16 || element == int8 || element == DType::flex32;
}

MatrixProduct MatrixProduct::of(const Instruction& instruction) {
  const std::int64_t bits = instruction.immediate;
  return {static_cast<DType::Code>(bits & 0xFF), static_cast<int>(bits >> 10), (bits >> 8 & 1) != 0,
          (bits >> 9 & 1) != 0};
}

std::int64_t MatrixProduct::immediate() const {
  return static_cast<int>(element.code()) | int{a_by_depth} << 8 | int{b_by_depth} << 9 | columns << 10;
}

std::string to_string(const MatrixProduct& product) {
  return detail::text(product.element, " columns ", product.columns, product.a_by_depth ? " a_by_depth" : "",
                      product.b_by_depth ? " b_by_depth" : "");
}

void copy_async(Value destination, Value source, const Operand& bytes) {
  Builder& builder = destination.builder();
  emit_statement(builder, Opcode::copy_async, {destination, source, builder.constant(int32, bytes)});
}

void commit_copies(Builder& builder) { emit_statement(builder, Opcode::commit_copies); }

void await_copies(Builder& builder, int pending) {
  emit_statement(builder, Opcode::await_copies, {}, pending);
}

Value load_fragments(Value line, bool transposed) {
  return line.builder().emit(Opcode::load_fragments, {uint32, 4}, {line}, transposed ? 1 : 0);
}

void multiply_fragments(DType element, Value sums, Value a, Value b) {
  emit_statement(sums.builder(), Opcode::multiply_fragments, {sums, a, b},
                 MatrixProduct{element}.immediate());
}

Value describe_tile(Value start, int panel_bytes) {
  return start.builder().emit(Opcode::describe_tile, {uint64}, {start}, panel_bytes);
}

void publish_tiles(Builder& builder) { emit_statement(builder, Opcode::publish_tiles); }

void begin_products(Value sums) { emit_statement(sums.builder(), Opcode::begin_products, {sums}); }

void multiply_tiles(const MatrixProduct& product, Value sums, Value a, Value b, bool keep) {
  Builder& builder = sums.builder();
  emit_statement(builder, Opcode::multiply_tiles, {sums, a, b, builder.constant(bool_, keep)},
                 product.immediate());
}

void commit_products(Builder& builder) { emit_statement(builder, Opcode::commit_products); }

void await_products(Value sums, int pending) {
  emit_statement(sums.builder(), Opcode::await_products, {sums}, pending);
}

Value pack_halves(DType dtype, Value low, Value high) {
  return low.builder().emit(Opcode::pack_halves, {uint32}, {low, high}, MatrixProduct{dtype}.immediate());
}

Value quick_exp2(Value x) { return x.builder().emit(Opcode::quick_exp2, {float32}, {x}); }

Value larger_number(Value a, Value b) { return a.builder().emit(Opcode::larger_number, {float32}, {a, b}); }

}  // namespace frit::kernel
