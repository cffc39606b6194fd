#include "kernel/subgroups.hpp"

#include <algorithm>
#include <map>

#include "kernel/rewriter.hpp"

namespace frit::kernel {
namespace {

bool is_exchange(const Instruction& instruction) {
  return instruction.opcode == Opcode::subgroup_xor || instruction.opcode == Opcode::subgroup_read;
}

class SubgroupEmulator final : public Rewriter {
 public:
  SubgroupEmulator(const Kernel& kernel, int subgroup_size)
      : Rewriter(kernel), last_place_(subgroup_size - 1) {
    std::map<DType, std::int64_t> most_lanes;
    for (const Instruction& instruction : kernel.instructions) {
      if (!is_exchange(instruction)) continue;
      std::int64_t& lanes = most_lanes[shared_type(instruction.type.element)];
      lanes = std::max<std::int64_t>(lanes, instruction.type.lanes);
    }
    for (const auto& [dtype, lanes] : most_lanes)
      mailboxes_[dtype] = builder_.shared(dtype, lanes * kernel.workgroup_size);
  }

 private:
  void rewrite(Id id) override {
    const Instruction& it = old(id);
    if (!is_exchange(it)) return copy(id);
    const Value thread = builder_.thread_index();
    const Value source = it.opcode == Opcode::subgroup_xor
                             ? thread ^ (it.immediate & last_place_)
                             : (thread & ~last_place_) | (operand(id, 1) & last_place_);
    const Value mailbox = mailboxes_.at(shared_type(it.type.element));
    store(mailbox, thread * it.type.lanes, convert(operand(id, 0), mailbox.dtype()));
    builder_.barrier();
    bind(id, convert(load(mailbox, source * it.type.lanes, it.type.lanes), it.type.element));
    builder_.barrier();  // The next exchange writes the same places.
  }

  int last_place_;
  std::map<DType, Value> mailboxes_;
};

}  // namespace

Kernel emulate_subgroups(const Kernel& kernel, int subgroup_size) {
  if (std::ranges::none_of(kernel.instructions, is_exchange)) return kernel;
  return SubgroupEmulator(kernel, subgroup_size).run();
}

DType shared_type(DType dtype) { return dtype.size_in_bytes() < 4 ? int32 : dtype; }

}  // namespace frit::kernel
