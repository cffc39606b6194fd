#include "kernel/ir.hpp"

#include <algorithm>

#include "dtype/sizes.hpp"

namespace frit::kernel {
namespace {

constexpr OpcodeFacts pure(std::string_view name) { return {name, true, true}; }
constexpr OpcodeFacts impure(std::string_view name) { return {name, true, false}; }
constexpr OpcodeFacts statement(std::string_view name) { return {name, false, false}; }

// clang-format off
constexpr std::array opcode_table = {
    pure("parameter"), pure("constant"), pure("lane_index"), pure("task_index"),
    pure("add"), pure("subtract"), pure("multiply"), pure("divide"), pure("remainder"), pure("fma"),
    pure("negate"), pure("abs"), pure("sqrt"), pure("floor"), pure("ceil"), pure("trunc"), pure("round"),
    pure("bit_and"), pure("bit_or"), pure("bit_xor"), pure("shift_left"), pure("shift_right"),
    pure("equal"), pure("not_equal"), pure("less"), pure("less_equal"),
    pure("select"), pure("convert"), pure("bitcast"), pure("byte_dot"), pure("bf16_dot"),
    pure("splat"), pure("extract"), pure("insert"), pure("shuffle"), pure("any"),
    pure("advance"), pure("scratch"), impure("array"), pure("table"),
    impure("load"), statement("store"), statement("prefetch"), impure("atomic"),
    impure("variable"), impure("read"), statement("write"),
    pure("thread_index"), impure("shared"), statement("barrier"), impure("subgroup_xor"), impure("subgroup_read"),
    statement("copy_async"), statement("commit_copies"), statement("await_copies"),
    impure("load_fragments"), statement("multiply_fragments"),
    pure("describe_tile"), statement("publish_tiles"), statement("begin_products"), statement("multiply_tiles"),
    statement("commit_products"), statement("await_products"),
    impure("pack_halves"), pure("quick_exp2"), pure("larger_number"),
    impure("loop"), statement("branch"), statement("call"),
};
// clang-format on
static_assert(opcode_table.size() == static_cast<std::size_t>(Opcode::call) + 1);

}  // namespace

const OpcodeFacts& facts(Opcode opcode) { return opcode_table[static_cast<std::size_t>(opcode)]; }

std::int64_t integer_value(DType dtype, std::int64_t bits) {
  const int spare = 64 - dtype.size_in_bits();
  return dtype.is_signed_int() ? bits << spare >> spare : bits;
}

SharedLayout::SharedLayout(const Kernel& kernel) : offsets(kernel.instructions.size()) {
  for (std::size_t id = 0; id < offsets.size(); ++id) {
    const Instruction& array = kernel.instructions[id];
    if (array.opcode != Opcode::shared) continue;
    const std::int64_t size = array.immediate * array.type.element.size_in_bytes();
    const std::int64_t alignment = std::clamp<std::int64_t>(size & -size, widest_access, 1024);
    offsets[id] = round_up(bytes, alignment);
    bytes = offsets[id] + size;
  }
}

}  // namespace frit::kernel
