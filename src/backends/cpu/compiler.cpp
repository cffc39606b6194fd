#include "backends/cpu/compiler.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>

#include <algorithm>

#include "backends/cpu/mlir_lowering.hpp"
#include "frit/detail/message.hpp"

namespace frit::cpu {
namespace {

// The options are those of this library's own copy of LLVM.
void switch_off(llvm::StringRef name) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(0, name, "false");
}

bool start_llvm() {
  // The machine combiner turns unrolled integer sums into trees, which no longer fit the registers.
  switch_off("x86-machine-combiner");
#if defined(__x86_64__)
  // The scheduler hoists an unrolled tile's loads until its sums spill, and these cores reorder by
  // themselves.
  switch_off("enable-misched");
#endif
  return llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Processor& processor) {
  [[maybe_unused]] static const bool failed = start_llvm();
  const std::string& triple = processor.triple;
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr)
    detail::fail(ErrorKind::device, "cpu: LLVM cannot compile for ", triple, ": ", error);

  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, processor.name, processor.features, options, llvm::Reloc::PIC_,
                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

}  // namespace

struct Compiler::State {
  MlirLowering lowering;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream{object};
  llvm::legacy::PassManager passes;
};

Compiler::Compiler(const Processor& processor) : state_(std::make_unique<State>()) {
  state_->machine = make_machine(processor);
  state_->context.setDiscardValueNames(true);
  llvm::TargetMachine& machine = *state_->machine;
  llvm::legacy::PassManager& passes = state_->passes;
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  // Kernels arrive vectorised, unrolled and hoisted, so little is left to do before code generation.
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  if (machine.addPassesToEmitFile(passes, state_->stream, nullptr, llvm::CodeGenFileType::ObjectFile)) {
    detail::fail(ErrorKind::device, "cpu: LLVM cannot write object files for ", processor.name);
  }
}

Compiler::~Compiler() = default;

std::string Compiler::compile(const std::string& mlir_text) {
  const std::unique_ptr<llvm::Module> module = state_->lowering.lower(mlir_text, state_->context);
  module->setTargetTriple(state_->machine->getTargetTriple().str());
  module->setDataLayout(state_->machine->createDataLayout());
  for (llvm::Function& function : *module) {
    function.setDoesNotThrow();
    // Without a frame pointer LLVM cannot align the stack, and spilled vectors straddle cache lines.
    function.addFnAttr("frame-pointer", "all");
  }
  state_->object.clear();
  state_->passes.run(*module);
  return std::string(state_->object);
}

const Processor& host_processor() {
  static const Processor host = [] {
    std::vector<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      features.push_back((feature.getValue() ? '+' : '-') + feature.getKey().str());
    }
    std::ranges::sort(features);
    return Processor{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(),
                     llvm::join(features, ",")};
  }();
  return host;
}

}  // namespace frit::cpu
