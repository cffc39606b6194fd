#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace frit::kernel {

/// The elementwise primitives. Operands share one dtype, which is also the result's, but where noted.
/// Each rounds to its dtype. Complex values pass only through `where`, `real`, `imag` and `complex`.
enum class ScalarOp : std::uint8_t {
  // clang-format off
  // Integers (which wrap) and floats. `maximum` and `minimum` also take bool, and spread NaN.
  add, subtract, multiply, floor_divide, remainder, pow, maximum, minimum, negative, abs,
  // Floats. `round` takes ties to even.
  divide, fma, sqrt, floor, ceil, round, trunc, copysign, nextafter, hypot, atan2,
  exp, expm1, log, log1p, log2, log10, sin, cos, tan, asin, acos, atan,
  sinh, cosh, tanh, asinh, acosh, atanh, erf,
  // Any real dtype or bool; the result is bool.
  equal, not_equal, less, less_equal,
  // Integers and bool; shifts take integers only.
  bitwise_and, bitwise_or, bitwise_xor, bitwise_invert, shift_left, shift_right,
  // where(bool, T, T) gives T.
  where,
  // From one real dtype or bool to another: by value, or (at one size, without bool) by bits.
  cast, bitcast,
  // The parts of a complex value, and a complex value from its parts.
  real, imag, complex,
  // random_bits(u64 key, u64 counter) gives u64: Threefry-2x32 with 20 rounds, low words first.
  random_bits,
  // clang-format on
};

struct ScalarOpFacts {
  std::string_view name;
  int arity;
  int cost;  ///< Roughly, machine instructions. It decides between recomputing a value and storing it.
};

// clang-format off
inline constexpr auto scalar_op_table = std::to_array<ScalarOpFacts>({
    {"add", 2, 1}, {"subtract", 2, 1}, {"multiply", 2, 1}, {"floor_divide", 2, 48}, {"remainder", 2, 30},
    {"pow", 2, 116}, {"maximum", 2, 3}, {"minimum", 2, 3}, {"negative", 1, 1}, {"abs", 1, 1},
    {"divide", 2, 6}, {"fma", 3, 1}, {"sqrt", 1, 8}, {"floor", 1, 1}, {"ceil", 1, 1}, {"round", 1, 1},
    {"trunc", 1, 1}, {"copysign", 2, 3}, {"nextafter", 2, 14}, {"hypot", 2, 26}, {"atan2", 2, 31},
    {"exp", 1, 17}, {"expm1", 1, 19}, {"log", 1, 32}, {"log1p", 1, 39}, {"log2", 1, 33}, {"log10", 1, 35},
    {"sin", 1, 32}, {"cos", 1, 32}, {"tan", 1, 38}, {"asin", 1, 24}, {"acos", 1, 27}, {"atan", 1, 23},
    {"sinh", 1, 34}, {"cosh", 1, 25}, {"tanh", 1, 20}, {"asinh", 1, 64}, {"acosh", 1, 57}, {"atanh", 1, 56},
    {"erf", 1, 23},
    {"equal", 2, 1}, {"not_equal", 2, 1}, {"less", 2, 1}, {"less_equal", 2, 1},
    {"bitwise_and", 2, 1}, {"bitwise_or", 2, 1}, {"bitwise_xor", 2, 1}, {"bitwise_invert", 1, 1},
    {"shift_left", 2, 4}, {"shift_right", 2, 4},
    {"where", 3, 1},
    {"cast", 1, 1}, {"bitcast", 1, 0},
    {"real", 1, 0}, {"imag", 1, 0}, {"complex", 2, 0},
    {"random_bits", 2, 120},
});
// clang-format on
static_assert(scalar_op_table.size() == static_cast<std::size_t>(ScalarOp::random_bits) + 1);

constexpr const ScalarOpFacts& facts(ScalarOp op) { return scalar_op_table[static_cast<std::size_t>(op)]; }

}  // namespace frit::kernel
