#include "kernel/uniformity.hpp"

#include <algorithm>
#include <utility>

namespace frit::kernel {
namespace {

class Uniformity {
 public:
  explicit Uniformity(const Kernel& kernel) : kernel_(kernel), varies_(kernel.instructions.size()) {}

  // A write late in a loop reaches a read early in it, so passes repeat until nothing changes.
  Id run() {
    while (std::exchange(changed_, false) && divergent_ < 0) visit(0, false);
    return divergent_;
  }

 private:
  void mark(Id id) {
    changed_ |= !varies_[id];
    varies_[id] = true;
  }

  void visit(int block, bool is_divergent) {
    using enum Opcode;
    for (const Id id : kernel_.blocks[block]) {
      const Instruction& it = kernel_.instructions[id];
      const bool exchanges = it.opcode == subgroup_xor || it.opcode == subgroup_read;
      if ((exchanges || it.opcode == barrier) && is_divergent && divergent_ < 0) divergent_ = id;
      if (it.opcode == thread_index || it.opcode == array || it.opcode == atomic ||
          std::ranges::any_of(it.operands, [&](Id operand) { return varies_[operand]; })) {
        mark(id);
      }
      if (it.opcode == write && (varies_[id] || is_divergent)) mark(it.operands[0]);
      for (const int inner : it.blocks) {
        if (inner >= 0) visit(inner, is_divergent || varies_[id]);
      }
    }
  }

  const Kernel& kernel_;
  std::vector<bool> varies_;
  bool changed_ = true;
  Id divergent_ = -1;
};

}  // namespace

Id find_divergent_meeting(const Kernel& kernel) { return Uniformity(kernel).run(); }

}  // namespace frit::kernel
