#pragma once

#include <vector>

#include "kernel/builder.hpp"

namespace frit::kernel {

/// A pass that builds a new kernel from an old one, an instruction at a time. The builder folds, shares and
/// hoists what the pass emits.
class Rewriter {
 public:
  explicit Rewriter(const Kernel& old);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  Kernel run();

 protected:
  /// Emits what stands for an old instruction, and binds its value if it has one.
  virtual void rewrite(Id id) { copy(id); }

  /// Emits it as it was, on its operands' new values. The blocks of a loop or a branch are rewritten.
  void copy(Id id);
  void rewrite_block(int block);

  const Instruction& old(Id id) const { return old_.instructions[id]; }
  Value value(Id id) const { return values_[id]; }
  /// The new value of an old instruction's operand.
  Value operand(Id id, std::size_t position) const { return values_[old(id).operands[position]]; }
  void bind(Id id, Value value) { values_[id] = value; }

  const Kernel& old_;
  Builder builder_;

 private:
  std::vector<Value> values_;
};

}  // namespace frit::kernel
