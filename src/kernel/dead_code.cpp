#include <utility>

#include "kernel/ir.hpp"

namespace frit::kernel {
namespace {

constexpr Id none = -1;

/// The private array that `pointer` is known to point into.
Id array_under(const Kernel& kernel, Id pointer) {
  while (kernel.instructions[pointer].opcode == Opcode::advance)
    pointer = kernel.instructions[pointer].operands[0];
  return kernel.instructions[pointer].opcode == Opcode::array ? pointer : none;
}

/// For each instruction, whether anything outside the kernel could notice its absence.
std::vector<bool> find_live(const Kernel& kernel) {
  const auto count = static_cast<Id>(kernel.instructions.size());
  std::vector<bool> live(count);
  std::vector<Id> pending;
  const auto mark = [&](Id id) {
    if (id == none || live[id]) return;
    live[id] = true;
    pending.push_back(id);
  };

  std::vector<Id> parents(count, none);
  // Chains each variable or private array to its writes, which matter only if it does.
  std::vector<Id> next_write(count, none);
  for (Id id = 0; id < count; ++id) {
    const Instruction& instruction = kernel.instructions[id];
    for (const int block : instruction.blocks) {
      if (block < 0) continue;
      for (const Id child : kernel.blocks[block]) parents[child] = id;
    }
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::write) next_write[id] = std::exchange(next_write[instruction.operands[0]], id);
    if (const Id array = opcode == Opcode::store ? array_under(kernel, instruction.operands[0]) : none;
        array != none) {
      next_write[id] = std::exchange(next_write[array], id);
      continue;
    }
    if (!facts(opcode).has_value && opcode != Opcode::write && opcode != Opcode::branch) mark(id);
    if (opcode == Opcode::atomic) mark(id);
  }

  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    mark(parents[id]);
    mark(next_write[id]);
    for (const Id operand : kernel.instructions[id].operands) mark(operand);
  }
  return live;
}

/// Moves the live part of a kernel into a new one.
class Compactor {
 public:
  explicit Compactor(Kernel& old)
      : old_(old),
        live_(find_live(old)),
        new_ids_(old.instructions.size(), none),
        new_lists_(old.lists.size(), none) {}

  Kernel run() {
    new_.name = std::move(old_.name);
    new_.is_routine = old_.is_routine;
    new_.workgroup_size = old_.workgroup_size;
    new_.resident_workgroups = old_.resident_workgroups;
    new_.routines = std::move(old_.routines);
    new_.instructions.reserve(old_.instructions.size());
    if (old_.is_routine) new_.parameters = old_.parameters;
    move_block(0);
    return std::move(new_);
  }

 private:
  int move_block(int block) {
    const auto result = static_cast<int>(new_.blocks.size());
    new_.blocks.emplace_back();
    for (const Id id : old_.blocks[block]) {
      if (!live_[id]) continue;
      const auto new_id = static_cast<Id>(new_.instructions.size());
      new_ids_[id] = new_id;
      new_.blocks[result].push_back(new_id);
      new_.instructions.push_back(renumbered(old_.instructions[id]));
      for (std::size_t side = 0; side < 2; ++side) {
        const int inner = old_.instructions[id].blocks[side];
        if (inner >= 0) new_.instructions[new_id].blocks[side] = move_block(inner);
      }
    }
    return result;
  }

  Instruction renumbered(Instruction instruction) {
    for (Id& operand : instruction.operands) operand = new_ids_[operand];
    if (instruction.opcode == Opcode::parameter && !old_.is_routine) {
      new_.parameters.push_back(old_.parameters[instruction.immediate]);
      instruction.immediate = std::ssize(new_.parameters) - 1;
    } else if (instruction.opcode == Opcode::shuffle || instruction.opcode == Opcode::table) {
      int& list = new_lists_.at(instruction.immediate);
      if (list == none) {
        list = static_cast<int>(new_.lists.size());
        new_.lists.push_back(std::move(old_.lists[instruction.immediate]));
      }
      instruction.immediate = list;
    }
    return instruction;
  }

  Kernel& old_;
  Kernel new_;
  std::vector<bool> live_;
  std::vector<Id> new_ids_;
  std::vector<int> new_lists_;
};

}  // namespace

Kernel remove_dead_code(Kernel kernel) { return Compactor(kernel).run(); }

}  // namespace frit::kernel
