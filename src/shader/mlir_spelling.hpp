#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "kernel/ir.hpp"

/// How MLIR writes the types, numbers and operations of kernel IR.
namespace frit::shader {

/// `parts` end to end. Being in braces they are evaluated in order, so each may print lines of its own.
std::string concatenate(std::initializer_list<std::string_view> parts);

/// In bits, of which a bool has one.
int mlir_width(DType dtype);
std::string mlir_type(kernel::Type type);

/// Floats are written as their bits, so that none is lost.
std::string mlir_literal(DType dtype, std::int64_t bits);
/// Such numbers in square brackets.
std::string mlir_list(DType dtype, std::span<const std::int64_t> list);

/// The NAME of an operation that is written `NAME operands : type`, for operands of `dtype`.
std::string_view mlir_operation(kernel::Opcode opcode, DType dtype);
/// What `llvm.atomicrmw` calls the operation of `atomic`.
std::string_view mlir_atomic(const kernel::Instruction& atomic);
/// The operation that converts by value, or nothing if the bits stay as they are.
std::string_view mlir_conversion(DType from, DType to);

}  // namespace frit::shader
