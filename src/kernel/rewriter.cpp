#include "kernel/rewriter.hpp"

namespace frit::kernel {

Rewriter::Rewriter(const Kernel& old)
    : old_(old), builder_(old.name, old.is_routine), values_(old.instructions.size()) {
  builder_.set_workgroup(old.workgroup_size, old.resident_workgroups);
}

Kernel Rewriter::run() {
  rewrite_block(0);
  return builder_.finish();
}

void Rewriter::rewrite_block(int block) {
  for (const Id id : old_.blocks[block]) rewrite(id);
}

void Rewriter::copy(Id id) {
  const Instruction& it = old(id);
  std::vector<Value> operands;
  for (const Id operand : it.operands) operands.push_back(values_[operand]);
  switch (it.opcode) {
    case Opcode::parameter: return bind(id, builder_.parameter(old_.parameters[it.immediate]));
    case Opcode::shuffle:
    case Opcode::table:
      return bind(id,
                  builder_.emit(it.opcode, it.type, operands, builder_.add_list(old_.lists[it.immediate])));
    case Opcode::loop:
      return builder_.loop(
          operands[0], operands[1], operands[2],
          [&](Value counter) {
            bind(id, counter);
            rewrite_block(it.blocks[0]);
          },
          static_cast<int>(it.immediate));
    case Opcode::branch:
      return builder_.branch(
          operands[0], [&] { rewrite_block(it.blocks[0]); }, [&] { rewrite_block(it.blocks[1]); });
    case Opcode::call:
      return builder_.call(old_.routines[it.immediate],
                           std::vector<Operand>(operands.begin(), operands.end()));
    default: return bind(id, builder_.emit(it.opcode, it.type, operands, it.immediate));
  }
}

}  // namespace frit::kernel
