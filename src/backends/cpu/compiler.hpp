#pragma once

#include <memory>
#include <string>

namespace frit::cpu {

/// A processor, in LLVM's words.
struct Processor {
  std::string triple;
  std::string name;
  std::string features;
};

const Processor& host_processor();

/// Turns MLIR text into an object file. It is slow to make, and serves one thread at a
/// time.
class Compiler {
 public:
  /// For a processor of another family than the host's, the program must link and start LLVM's code
  /// generator.
  explicit Compiler(const Processor& processor = host_processor());
  ~Compiler();

  std::string compile(const std::string& mlir_text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frit::cpu
