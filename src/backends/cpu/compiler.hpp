#pragma once

#include <memory>
#include <string>

namespace frit::cpu {

/// Turns MLIR text into an object file for this processor. It is slow to make, and serves one thread at a
/// time.
class Compiler {
 public:
  Compiler();
  ~Compiler();

  std::string compile(const std::string& mlir_text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// LLVM's name for this processor, and the features that it has.
const std::string& host_processor();

}  // namespace frit::cpu
