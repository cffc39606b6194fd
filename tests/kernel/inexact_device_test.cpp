// Shader languages let a device round an fma twice, and miss a quotient by a few units of the last place.
// These tests run kernels on the CPU with those faults written in.

#include <gtest/gtest.h>

#include "kernel/exact_division.hpp"
#include "support/math_accuracy.hpp"

namespace frit::testing {
namespace {

using kernel::Opcode;
using kernel::Value;

constexpr std::size_t samples = 50'000;

/// Moves each quotient and square root that is a normal number by up to 6 ulp.
class DivisionSpoiler final : public kernel::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(kernel::Id id) override {
    copy(id);
    const bool divides = old(id).opcode == Opcode::divide || old(id).opcode == Opcode::sqrt;
    if (!divides || old(id).type.element != float32) return;
    const Value exact = value(id);
    const Value bits = bitcast(exact, uint32);
    const Value spoiled = bitcast(bits + (bits * 2654435761U >> 16) % 13 - 6, float32);
    bind(id, select((abs(exact) > 1e-37) & (abs(exact) < 1e38), spoiled, exact));
  }
};

kernel::Kernel spoil_divisions(const kernel::Kernel& kernel) { return DivisionSpoiler(kernel).run(); }

kernel::Kernel spoil_rounded_divisions(const kernel::Kernel& kernel) {
  return spoil_divisions(kernel::round_divisions(kernel));
}

std::size_t count_differences(const Codes& a, const Codes& b, DType dtype) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    count += is_same(value_of(a[i], dtype), value_of(b[i], dtype)) ? 0 : 1;
  return count;
}

TEST(InexactDevice, MathFunctionsKeepTheirBoundWithoutAnExactFma) {
  for (const MathFunction& function : math_functions) {
    for (const DType dtype : {float32, float64}) {
      std::mt19937_64 random(1);
      const Operands operands =
          join(edge_operands(dtype, function.arity()), random_math_operands(function, dtype, 4000, random));
      WorstError worst;
      worst.measure(function, dtype, operands,
                    ElementKernel(function.op, dtype, dtype, with_split_fma)(operands));
      EXPECT_LE(worst.ulp, 4) << facts(function.op).name << ' ' << dtype << " at " << std::hexfloat << worst.x
                              << ", " << worst.y;
    }
  }
}

// The processor's own fma is the judge.
TEST(InexactDevice, FmaRoundsOnceWhereverTheResultIsNormal) {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    std::mt19937_64 random(1);
    Operands operands = random_operands(dtype, 3, samples, random);
    // Addends that cancel the product, and those of any size near it.
    for (std::size_t i = 0; i < samples / 2; ++i) {
      const Number product = value_of(operands[0][i], dtype) * value_of(operands[1][i], dtype);
      const int shift = static_cast<int>(random() % 180) - 120;
      operands[2][i] =
          code_of(i % 4 == 0 ? -product : std::ldexp(product * random_unit(random), shift), dtype);
    }
    // 1.5 (1 + epsilon) is a tie, which the smallest addend must decide.
    const Code one = code_of(1, dtype);
    const Code three_halves = code_of(1.5, dtype);
    operands = join(operands, {{three_halves, three_halves}, {one + 1, one + 1}, {1, sign_code(dtype) + 1}});
    for (const Code edge : edge_codes(dtype)) {
      Operands triples = edge_operands(dtype, 2);
      triples.emplace_back(triples[0].size(), edge);
      operands = join(std::move(operands), triples);
    }
    const Codes expected = ElementKernel(ScalarOp::fma, dtype, dtype)(operands);
    const Codes results = ElementKernel(ScalarOp::fma, dtype, dtype, with_split_fma)(operands);
    const Number least_normal = std::ldexp(1.0L, dtype.facts().min_exponent);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Number exact = value_of(expected[i], dtype);
      const Number result = value_of(results[i], dtype);
      const bool is_near_subnormal = std::abs(exact) <= least_normal && ulp_error(result, exact, dtype) <= 1;
      ASSERT_TRUE(is_same(result, exact) || (is_near_subnormal && result != exact))
          << dtype << std::hex << ' ' << operands[0][i] << ' ' << operands[1][i] << ' ' << operands[2][i];
    }
  }
}

TEST(InexactDevice, RemaindersAreTheSameWithoutAnExactFma) {
  for (const ScalarOp op : {ScalarOp::remainder, ScalarOp::floor_divide}) {
    for (const DType dtype : {float32, float64}) {
      std::mt19937_64 random(1);
      const Operands operands = join(edge_operands(dtype, 2), random_operands(dtype, 2, samples, random));
      EXPECT_EQ(count_differences(ElementKernel(op, dtype, dtype, with_split_fma)(operands),
                                  ElementKernel(op, dtype, dtype)(operands), dtype),
                0);
    }
  }
}

TEST(InexactDevice, QuotientsAndRootsCanBeRoundedCorrectly) {
  for (const ScalarOp op : {ScalarOp::divide, ScalarOp::sqrt}) {
    std::mt19937_64 random(1);
    const int arity = facts(op).arity;
    const Operands operands =
        join(edge_operands(float32, arity), random_operands(float32, arity, samples, random));
    const Codes expected = ElementKernel(op, float32, float32)(operands);
    const auto faults = [&](kernel::Kernel (*pass)(const kernel::Kernel&)) {
      return count_differences(ElementKernel(op, float32, float32, {.pass = pass})(operands), expected,
                               float32);
    };
    EXPECT_GT(faults(spoil_divisions), samples / 4);
    EXPECT_EQ(faults(spoil_rounded_divisions), 0) << facts(op).name;
  }
}

}  // namespace
}  // namespace frit::testing
