#include "runtime/footprint.hpp"

#include <span>
#include <unordered_set>

#include "lower/custom/script.hpp"

namespace frit::runtime {
namespace {

// A loaded kernel has pages of its own for code and for constants, and a linker's or a driver's records.
constexpr std::size_t least_kernel_bytes = std::size_t{20} << 10;
constexpr std::size_t code_bytes_per_instruction = 8;
// A GPU's back end keeps its own form of each launch.
constexpr std::size_t copies_of_launch = 2;

std::size_t bytes_of(const auto& items) { return std::span(items).size_bytes(); }

// Calls nest only as deeply as the functions that made them.
std::size_t unseen_bytes(const graph::Program& program, std::unordered_set<const void*>& seen) {
  std::size_t bytes = bytes_of(program.instructions) + bytes_of(program.inputs) + bytes_of(program.outputs) +
                      bytes_of(program.fixed_scalars);
  for (const graph::Instruction& instruction : program.instructions) {
    if (instruction.callee && seen.insert(instruction.callee.get()).second)
      bytes += unseen_bytes(*instruction.callee, seen);
    const auto* script = dynamic_cast<const lower::custom::Script*>(instruction.rule.get());
    if (script != nullptr && seen.insert(script).second) bytes += bytes_of(script->actions);
  }
  return bytes;
}

}  // namespace

std::size_t footprint(const graph::Program& program) {
  std::unordered_set<const void*> seen;
  return unseen_bytes(program, seen);
}

std::size_t footprint(const device::CommandList& list) {
  std::size_t bytes = bytes_of(list.commands);
  for (const device::Launch& launch : list.commands) bytes += bytes_of(launch.arguments);
  return sizeof(list) + copies_of_launch * bytes;
}

std::size_t footprint(const kernel::Kernel& kernel) {
  return least_kernel_bytes + code_bytes_per_instruction * kernel.instructions.size();
}

}  // namespace frit::runtime
