#pragma once

#include <optional>
#include <span>

#include "kernel/builder.hpp"

namespace frit::kernel {

/// The number in every lane of `value`, if it is an integer or bool constant.
std::optional<std::int64_t> known_integer(Value value);

/// A simpler value that equals the given pure instruction, or none. Float arithmetic is never folded.
Value fold(Opcode opcode, Type type, std::span<const Value> operands);

}  // namespace frit::kernel
