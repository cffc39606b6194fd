#include "backends/cpu/mlir_lowering.hpp"

#include <llvm/IR/Module.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/ConversionTarget.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>
#include <mlir/Transforms/DialectConversion.h>

#include "frit/detail/message.hpp"

namespace frit::cpu {
namespace {

class Context : public mlir::MLIRContext {
 public:
  Context() : MLIRContext(Threading::DISABLED) {
    loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect, mlir::func::FuncDialect,
                mlir::LLVM::LLVMDialect, mlir::math::MathDialect, mlir::scf::SCFDialect,
                mlir::vector::VectorDialect>();
    mlir::registerBuiltinDialectTranslation(*this);
    mlir::registerLLVMDialectTranslation(*this);
  }
};

mlir::RewritePatternSet conversions(mlir::LLVMTypeConverter& types) {
  mlir::RewritePatternSet patterns(&types.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);
  return patterns;
}

}  // namespace

struct MlirLowering::State {
  State() { target.addLegalOp<mlir::ModuleOp>(); }

  Context context;
  mlir::LLVMTypeConverter types{&context};
  mlir::LLVMConversionTarget target{context};
  mlir::FrozenRewritePatternSet patterns{conversions(types)};
};

MlirLowering::MlirLowering() : state_(std::make_unique<State>()) {}
MlirLowering::~MlirLowering() = default;

std::unique_ptr<llvm::Module> MlirLowering::lower(const std::string& text, llvm::LLVMContext& llvm_context) {
  std::string messages;
  const mlir::ScopedDiagnosticHandler handler(&state_->context, [&](mlir::Diagnostic& diagnostic) {
    llvm::raw_string_ostream(messages) << '\n' << diagnostic.getLocation() << ": " << diagnostic;
  });

  // Kernel IR has been verified, and one conversion with no pass manager verifies nothing again.
  const mlir::ParserConfig config(&state_->context, /*verifyAfterParse=*/false);
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(text, config);
  std::unique_ptr<llvm::Module> result;
  if (module && mlir::succeeded(mlir::applyFullConversion(*module, state_->target, state_->patterns))) {
    result = mlir::translateModuleToLLVMIR(*module, llvm_context);
  }
  if (!result) detail::fail(ErrorKind::internal, "cpu: MLIR rejected a kernel:", messages);
  return result;
}

}  // namespace frit::cpu
