#pragma once

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace frit::cpu {

/// Turns MLIR text into LLVM IR. It is slow to make, and serves one thread at a time.
class MlirLowering {
 public:
  MlirLowering();
  ~MlirLowering();

  std::unique_ptr<llvm::Module> lower(const std::string& text, llvm::LLVMContext& llvm_context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frit::cpu
