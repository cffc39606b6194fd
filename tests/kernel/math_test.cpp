#include "kernel/math/math.hpp"

#include <gtest/gtest.h>

#include "support/math_accuracy.hpp"

namespace frit::testing {
namespace {

Operands sample_operands(const MathFunction& function, DType dtype) {
  std::mt19937_64 random(1);
  return join(edge_operands(dtype, function.arity()), random_math_operands(function, dtype, 4000, random));
}

std::vector<Number> compute(ScalarOp op, DType dtype, const std::vector<std::vector<Number>>& numbers) {
  Operands operands(numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    for (const Number number : numbers[i]) operands[i].push_back(code_of(number, dtype));
  }
  std::vector<Number> results;
  for (const Code code : ElementKernel(op, dtype, dtype)(operands)) results.push_back(value_of(code, dtype));
  return results;
}

class EachFunction : public ::testing::TestWithParam<MathFunction> {};

INSTANTIATE_TEST_SUITE_P(Math, EachFunction, ::testing::ValuesIn(math_functions),
                         [](const auto& test) { return std::string(facts(test.param.op).name); });

TEST_P(EachFunction, IsWithinItsBoundAndHasTheSpecialValuesOfC) {
  const MathFunction& function = GetParam();
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    // A narrow float adds one rounding to the error in f32.
    const double bound = dtype.size_in_bits() == 16 ? 0.5 + std::ldexp(4, dtype.facts().digits - 24) : 4;
    const Operands operands = sample_operands(function, dtype);
    WorstError worst;
    worst.measure(function, dtype, operands, ElementKernel(function.op, dtype, dtype)(operands));
    EXPECT_LE(worst.ulp, bound) << dtype << " at " << std::hexfloat << worst.x << ", " << worst.y;
  }
}

TEST_P(EachFunction, GivesTheSameResultAloneAsAmongOtherLanes) {
  const MathFunction& function = GetParam();
  for (const DType dtype : {float32, float64}) {
    const Operands operands = sample_operands(function, dtype);
    const Codes alone = ElementKernel(function.op, dtype, dtype, {.lanes = 1})(operands);
    const Codes together = ElementKernel(function.op, dtype, dtype)(operands);
    for (std::size_t i = 0; i < alone.size(); ++i) {
      ASSERT_PRED2(is_same, value_of(alone[i], dtype), value_of(together[i], dtype)) << dtype << " " << i;
    }
  }
}

TEST_P(EachFunction, ComputesF32WithoutF64) {
  kernel::Builder builder("function");
  const kernel::Value buffer = builder.buffer(0, float32);
  const std::vector operands(GetParam().arity(), load(buffer, 0, 8));
  store(buffer, 0, kernel::apply(GetParam().op, float32, float32, operands, {}));
  for (const kernel::Instruction& instruction : builder.finish().instructions) {
    ASSERT_NE(instruction.type.element, float64);
    ASSERT_NE(instruction.type.element, uint64);
  }
}

TEST(Math, ReducesTheAnglesNearestToMultiplesOfHalfPi) {
  // The closest that any f32 and any f64 come, from Muller's "Elementary Functions".
  for (const auto& [dtype, angle] : {std::pair(float32, std::ldexp(16367173.0L, 72)),
                                     std::pair(float64, std::ldexp(6381956970095103.0L, 797))}) {
    ASSERT_LT(std::abs(std::cos(angle)), std::ldexp(1.0L, -4 - dtype.facts().digits));
    EXPECT_LE(ulp_error(compute(ScalarOp::cos, dtype, {{angle}})[0], std::cos(angle), dtype), 4);
    EXPECT_LE(ulp_error(compute(ScalarOp::tan, dtype, {{angle}})[0], std::tan(angle), dtype), 4);
  }
}

TEST(Math, TanhAndErfReachOneAndNeverPassIt) {
  std::vector<Number> inputs;
  for (int i = 0; i <= 20'000; ++i) inputs.push_back(2 + i * 0.001L);
  for (const ScalarOp op : {ScalarOp::tanh, ScalarOp::erf}) {
    for (const DType dtype : {float32, float64}) {
      const std::vector<Number> results = compute(op, dtype, {inputs});
      EXPECT_EQ(std::ranges::max(results), 1);
      EXPECT_EQ(compute(op, dtype, {{22, -22, 1e30}}), (std::vector<Number>{1, -1, 1}));
    }
  }
}

TEST(Math, PowersOfIntegersThatFitAreExact) {
  for (const DType dtype : {float32, float64}) {
    std::vector<Number> bases, exponents, powers;
    for (int base = -300; base <= 300; ++base) {
      Number power = 1;
      for (int exponent = 0; exponent < 60 && nearest_float(power, dtype) == power;
           ++exponent, power *= base) {
        if (std::abs(power) > 0x1p60L) break;
        bases.push_back(base);
        exponents.push_back(exponent);
        powers.push_back(power);
      }
    }
    EXPECT_EQ(compute(ScalarOp::pow, dtype, {bases, exponents}), powers);
  }
}

TEST(Math, LogarithmsOfPowersOfTheirBaseAreExact) {
  for (const auto& [op, base] : {std::pair(ScalarOp::log2, 2), std::pair(ScalarOp::log10, 10)}) {
    for (const DType dtype : {float32, float64}) {
      std::vector<Number> powers, exponents;
      for (int exponent = -30; exponent <= 30; ++exponent) {
        powers.push_back(std::pow(static_cast<Number>(base), exponent));
        exponents.push_back(exponent);
      }
      EXPECT_EQ(compute(op, dtype, {powers}), exponents) << dtype;
    }
  }
}

TEST(Math, ExpAndCosOfZeroAreOne) {
  for (const ScalarOp op : {ScalarOp::exp, ScalarOp::cos, ScalarOp::cosh}) {
    for (const DType dtype : {float32, float64}) EXPECT_EQ(compute(op, dtype, {{0}})[0], 1);
  }
}

TEST(Math, ExpNonpositiveFollowsExpDownToTheNormalNumbersAndEndsAtZero) {
  for (const DType dtype : {float32, float64}) {
    const ElementKernel kernel([](auto operands) { return kernel::math::exp_nonpositive(operands[0]); },
                               {dtype}, dtype);
    const Number least_normal = std::ldexp(1.0L, dtype.facts().min_exponent);
    Codes inputs;
    for (int i = 0; i < 20'000; ++i) inputs.push_back(code_of(std::log(least_normal) * i / 19'000, dtype));
    const Codes results = kernel({inputs});
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Number x = value_of(inputs[i], dtype);
      if (std::exp(x) < least_normal && results[i] == 0) continue;
      ASSERT_LE(ulp_error(value_of(results[i], dtype), std::exp(x), dtype),
                4 - (dtype == float32 ? x / 20 : 0))
          << x;
    }
    const Codes ends =
        kernel({{0, code_of(-infinity, dtype), code_of(-1e30, dtype), code_of(not_a_number, dtype)}});
    EXPECT_EQ(value_of(ends[0], dtype), 1);
    EXPECT_EQ(ends[1], 0);
    EXPECT_EQ(ends[2], 0);
    EXPECT_TRUE(std::isnan(value_of(ends[3], dtype)));
  }
}

}  // namespace
}  // namespace frit::testing
