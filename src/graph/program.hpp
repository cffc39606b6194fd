#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/operation.hpp"

namespace frit::graph {

struct Program;

/// What a transform attaches to a `bundle`. The layers below only carry it along.
class Rule {
 public:
  virtual ~Rule() = default;
};

/// One operation of a `Program`.
struct Instruction {
  Operation operation;
  detail::SmallVector<int, 4> inputs;  ///< Positions of earlier instructions.
  int binding = -1;                    ///< Of `input` and `scalar`: its place among the bound values.
  std::shared_ptr<const Program> callee;
  std::shared_ptr<const Rule> rule;
};

/// What is known of a program's input before it is bound.
struct ProgramInput {
  static constexpr int best_alignment = 16;

  Strides strides;
  bool donated = false;  ///< Its whole buffer may be overwritten.
  /// On a GPU, a power of two up to 16 that the address of its first element is a multiple of.
  int alignment = best_alignment;
};

struct ProgramOutput {
  int instruction = 0;
  /// False if the value is wanted only when it reaches memory anyway.
  bool required = true;
};

/// A graph laid out in an order that can be run, apart from any data.
struct Program {
  std::vector<Instruction> instructions;
  std::vector<ProgramInput> inputs;
  int scalar_count = 0;
  /// The last of the scalars, which a callee brought with it. In a callee they are all of them.
  std::vector<std::uint64_t> fixed_scalars;
  std::vector<ProgramOutput> outputs;
  std::uint64_t identity = 0;  ///< Of a callee: a number that no other program has had.
};

/// `program` with each `call` replaced by its callee's instructions, and without its bundles.
Program inline_calls(Program program);

}  // namespace frit::graph
