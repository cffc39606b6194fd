#include <gtest/gtest.h>

#include "frit/error.hpp"
#include "support/element_kernel.hpp"

namespace frit::testing {
namespace {

using enum ScalarOp;
using Oracle = std::function<Number(Number, Number, Number)>;
// Wide enough that only products of two u64 wrap.
__extension__ using Wide = __int128;

constexpr std::array narrow_floats = {float8_e4m3fn, float8_e5m2, float16, bfloat16};

std::vector<DType> dtypes_where(bool (*accepts)(DType)) {
  std::vector<DType> dtypes;
  std::ranges::copy_if(DType::all(), std::back_inserter(dtypes), accepts);
  return dtypes;
}

std::vector<DType> integers() {
  return dtypes_where([](DType dtype) { return dtype.is_int(); });
}
std::vector<DType> floats() {
  return dtypes_where([](DType dtype) { return dtype.is_float(); });
}
std::vector<DType> reals() {
  return dtypes_where([](DType dtype) { return !dtype.is_complex(); });
}

/// f16 is computed both with the processor's conversions and without.
std::vector<kernel::Features> features_for(DType from, DType to) {
  if (from != float16 && to != float16) return {{}};
  return {{}, device::host_target().features};
}

Operands sample_operands(DType dtype, int arity) {
  std::mt19937_64 random(1);
  return join(edge_operands(dtype, arity), random_operands(dtype, arity, 2000, random));
}

/// Checks that `op` gives the value of `oracle`, rounded to `to`.
void expect_results(ScalarOp op, DType from, DType to, const Oracle& oracle, Operands operands = {}) {
  if (operands.empty()) operands = sample_operands(from, facts(op).arity);
  for (const kernel::Features& features : features_for(from, to)) {
    const Codes results = ElementKernel(op, from, to, {.features = features})(operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto operand = [&](std::size_t k) {
        return k < operands.size() ? value_of(operands[k][i], from) : 0;
      };
      const Number exact = oracle(operand(0), operand(1), operand(2));
      const Number expected = to.is_float() ? nearest_float(exact, to) : value_of(code_of(exact, to), to);
      ASSERT_PRED2(is_same, value_of(results[i], to), expected)
          << facts(op).name << " from " << from << " to " << to << " of " << std::hexfloat << operand(0)
          << ", " << operand(1) << ", " << operand(2);
    }
  }
}

void expect_integers(ScalarOp op, Wide (*oracle)(Wide, Wide)) {
  for (const DType dtype : integers()) {
    expect_results(op, dtype, dtype, [&](Number a, Number b, Number) {
      return static_cast<Number>(static_cast<Code>(oracle(static_cast<Wide>(a), static_cast<Wide>(b))));
    });
  }
}

Wide wrapping_product(Wide a, Wide b) { return Code{static_cast<Code>(a) * static_cast<Code>(b)}; }

Wide floored_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

TEST(Integers, ArithmeticWraps) {
  expect_integers(add, [](Wide a, Wide b) { return a + b; });
  expect_integers(subtract, [](Wide a, Wide b) { return a - b; });
  expect_integers(multiply, wrapping_product);
  expect_integers(negative, [](Wide a, Wide) { return -a; });
  expect_integers(ScalarOp::abs, [](Wide a, Wide) { return a < 0 ? -a : a; });
  expect_integers(maximum, [](Wide a, Wide b) { return std::max(a, b); });
  expect_integers(minimum, [](Wide a, Wide b) { return std::min(a, b); });
}

TEST(Integers, DivisionFloorsAndGivesZeroForAZeroDivisor) {
  expect_integers(floor_divide, [](Wide a, Wide b) { return b == 0 ? 0 : floored_quotient(a, b); });
  expect_integers(ScalarOp::remainder,
                  [](Wide a, Wide b) { return b == 0 ? 0 : a - b * floored_quotient(a, b); });
}

Wide wrapping_power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? wrapping_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const Wide root = wrapping_power(base, exponent / 2);
  return wrapping_product(wrapping_product(root, root), exponent % 2 == 0 ? 1 : base);
}

TEST(Integers, PowersWrapAndReciprocalsTruncate) { expect_integers(ScalarOp::pow, wrapping_power); }

TEST(Integers, LongAndNegativeShiftsDropEveryBit) {
  expect_integers(shift_left,
                  [](Wide a, Wide b) { return b < 0 || b >= 64 ? 0 : wrapping_product(a, Wide{1} << b); });
  expect_integers(shift_right, [](Wide a, Wide b) { return a >> (b < 0 || b > 64 ? 64 : b); });
}

TEST(Integers, BitwiseOperationsActOnTwosComplement) {
  expect_integers(bitwise_and, [](Wide a, Wide b) { return a & b; });
  expect_integers(bitwise_or, [](Wide a, Wide b) { return a | b; });
  expect_integers(bitwise_xor, [](Wide a, Wide b) { return a ^ b; });
  expect_integers(bitwise_invert, [](Wide a, Wide) { return ~a; });
}

TEST(Bools, FollowTheirTruthTables) {
  const Operands pairs = {{0, 0, 1, 1}, {0, 1, 0, 1}};
  const auto table = [&](ScalarOp op) { return ElementKernel(op, bool_, bool_)(pairs); };
  EXPECT_EQ(table(bitwise_and), (Codes{0, 0, 0, 1}));
  EXPECT_EQ(table(minimum), (Codes{0, 0, 0, 1}));
  EXPECT_EQ(table(bitwise_or), (Codes{0, 1, 1, 1}));
  EXPECT_EQ(table(maximum), (Codes{0, 1, 1, 1}));
  EXPECT_EQ(table(bitwise_xor), (Codes{0, 1, 1, 0}));
  EXPECT_EQ(ElementKernel(bitwise_invert, bool_, bool_)({{0, 1, 2, 255}}), (Codes{1, 0, 0, 0}));
}

TEST(Elements, CompareByValue) {
  for (const DType dtype : reals()) {
    expect_results(equal, dtype, bool_, [](Number a, Number b, Number) { return a == b; });
    expect_results(not_equal, dtype, bool_, [](Number a, Number b, Number) { return a != b; });
    expect_results(less, dtype, bool_, [](Number a, Number b, Number) { return a < b; });
    expect_results(less_equal, dtype, bool_, [](Number a, Number b, Number) { return a <= b; });
  }
}

TEST(Elements, WherePicksByItsCondition) {
  for (const DType dtype : reals()) {
    EXPECT_EQ(ElementKernel(where, dtype, dtype)({{1, 0, 1, 0}, {1, 1, 0, 0}, {0, 0, 1, 1}}),
              (Codes{1, 0, 0, 1}));
  }
}

TEST(Elements, AScalarOperandActsAsIfItWereInEveryLane) {
  const auto check = [](ScalarOp op, DType dtype) {
    for (const int position : {0, 1}) {
      const auto body = [&](std::span<const kernel::Value> operands) {
        std::array pair = {operands[0], operands[1]};
        pair[position] = extract(pair[position], 0);
        return kernel::apply(op, dtype, dtype, pair, {});
      };
      Operands operands = sample_operands(dtype, 2);
      Codes& shared = operands[position];
      for (std::size_t i = 0; i < shared.size(); ++i) shared[i] = shared[i - i % ElementOptions().lanes];
      const Codes expected = ElementKernel(op, dtype, dtype)(operands);
      const Codes results = ElementKernel(body, {dtype, dtype}, dtype)(operands);
      for (std::size_t i = 0; i < results.size(); ++i) {
        ASSERT_PRED2(is_same, value_of(results[i], dtype), value_of(expected[i], dtype)) << facts(op).name;
      }
    }
  };
  for (const ScalarOp op : {floor_divide, ScalarOp::remainder, ScalarOp::pow}) {
    check(op, int32);
    check(op, float32);
  }
  for (const ScalarOp op : {ScalarOp::nextafter, ScalarOp::hypot, ScalarOp::atan2}) check(op, bfloat16);
  check(random_bits, uint64);
}

TEST(Elements, AnOperationOnTheWrongKindNamesBoth) {
  try {
    const ElementKernel kernel(ScalarOp::exp, int32, int32);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "exp: kernels do not compute it on i32");
  }
}

/// `double` is f64 itself, and has over twice the bits of the others, so rounding its result again does no
/// harm.
template <class Function>
void expect_floats(ScalarOp op, Function function) {
  for (const DType dtype : floats()) {
    expect_results(op, dtype, dtype, [&](Number a, Number b, Number) -> Number {
      return function(static_cast<double>(a), static_cast<double>(b));
    });
  }
}

TEST(Floats, ArithmeticIsCorrectlyRounded) {
  expect_floats(add, std::plus());
  expect_floats(subtract, std::minus());
  expect_floats(multiply, std::multiplies());
  expect_floats(divide, std::divides());
  expect_floats(ScalarOp::sqrt, [](double a, double) { return std::sqrt(a); });
}

TEST(Floats, SignsAndRoundingAreExact) {
  expect_floats(negative, [](double a, double) { return -a; });
  expect_floats(ScalarOp::abs, [](double a, double) { return std::abs(a); });
  expect_floats(ScalarOp::copysign, [](double a, double b) { return std::copysign(a, b); });
  expect_floats(ScalarOp::floor, [](double a, double) { return std::floor(a); });
  expect_floats(ScalarOp::ceil, [](double a, double) { return std::ceil(a); });
  expect_floats(ScalarOp::trunc, [](double a, double) { return std::trunc(a); });
  expect_floats(ScalarOp::round, [](double a, double) { return std::rint(a); });
}

TEST(Floats, MaximumAndMinimumSpreadNan) {
  expect_floats(maximum, [](double a, double b) { return std::isnan(b) || b > a ? b : a; });
  expect_floats(minimum, [](double a, double b) { return std::isnan(b) || b < a ? b : a; });
}

TEST(Floats, MaximumWithAConstantIsTheSameAsWithAValue) {
  const Codes inputs = edge_codes(float32);
  for (const double number : {0.0, -0.0, 1.5, std::nan("")}) {
    for (const int position : {0, 1}) {
      const auto body = [&](std::span<const kernel::Value> operands) {
        std::array pair = {operands[0], operands[0]};
        pair[position] = operands[0].builder().constant(float32, number);
        return kernel::apply(maximum, float32, float32, pair, {});
      };
      Operands operands = {inputs, inputs};
      operands[position].assign(inputs.size(), code_of(number, float32));
      const Codes expected = ElementKernel(maximum, float32, float32)(operands);
      const Codes results = ElementKernel(body, {float32}, float32)({inputs});
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_PRED2(is_same, value_of(results[i], float32), value_of(expected[i], float32));
      }
    }
  }
}

TEST(Floats, FmaRoundsOnce) {
  for (const DType dtype : floats()) {
    std::mt19937_64 random(1);
    const auto oracle = [&](Number a, Number b, Number c) -> Number {
      if (dtype == float64)
        return std::fma(static_cast<double>(a), static_cast<double>(b), static_cast<double>(c));
      // The product is exact. What the sum loses only matters at a tie, which a step towards it breaks.
      const Number product = a * b;
      const Number sum = product + c;
      const Number lost = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
      const bool may_be_tie = std::isfinite(sum) && sum == static_cast<double>(sum);
      return may_be_tie && lost != 0 ? std::nextafter(sum, lost * infinity) : sum;
    };
    // 1.5 (1 + epsilon) is a tie, which the smallest addend must decide.
    const Code factor = code_of(std::sqrt(dtype.facts().max_float), dtype) >>
                        (dtype.facts().digits - 1) << (dtype.facts().digits - 1);
    const Code one_and_half = code_of(1.5, dtype);
    const Operands ties = {{one_and_half, one_and_half}, {factor + 1, factor + 1}, {1, sign_code(dtype) + 1}};
    expect_results(ScalarOp::fma, dtype, dtype, oracle,
                   join(ties, random_operands(dtype, 3, 20'000, random)));
  }
}

TEST(Floats, NextafterStepsByOneValueOfItsOwnDtype) {
  for (const DType dtype : floats()) {
    expect_results(ScalarOp::nextafter, dtype, dtype, [&](Number a, Number b, Number) {
      if (std::isnan(a) || std::isnan(b)) return not_a_number;
      if (a == b) return b;
      if (std::isinf(a)) return std::copysign<Number>(dtype.facts().max_float, a);
      const Number just_past = std::nextafter(a, b);
      const Number step = std::ldexp(1.0L, last_bit_exponent(just_past, dtype));
      return std::copysign(a < b ? a + step : a - step, just_past);
    });
  }
}

template <class T>
T python_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

template <class T>
T python_floor_divide(T a, T b) {
  if (b == 0 || std::isinf(a) || std::isinf(b)) return std::floor(a / b);
  const T rest = std::fmod(a, b);
  const T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(T{0}, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > T{0.5} ? 1 : 0);
}

TEST(Floats, DivideWithRemainderAsPythonDoes) {
  for (const DType dtype : floats()) {
    const auto in_registers = [&](float (*in_f32)(float, float), double (*in_f64)(double, double)) {
      return [=](Number a, Number b, Number) -> Number {
        if (dtype == float64) return in_f64(static_cast<double>(a), static_cast<double>(b));
        return in_f32(static_cast<float>(a), static_cast<float>(b));
      };
    };
    expect_results(ScalarOp::remainder, dtype, dtype, in_registers(python_remainder, python_remainder));
    expect_results(floor_divide, dtype, dtype, in_registers(python_floor_divide, python_floor_divide));
  }
}

Number cast_value(Number value, DType from, DType to) {
  if (to.is_bool()) return value != 0 ? 1 : 0;
  if (!from.is_float() || to.is_float()) return value;
  const Number limit = std::ldexp(1.0L, to.facts().digits);
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), to.is_signed_int() ? -limit : 0, limit - 1);
}

void expect_cast(DType from, DType to, const Codes& codes) {
  expect_results(cast, from, to, [&](Number a, Number, Number) { return cast_value(a, from, to); }, {codes});
}

TEST(Casts, WrapSaturateOrRoundBetweenEveryPairOfDtypes) {
  for (const DType from : reals()) {
    Codes codes = sample_operands(from, 1)[0];
    for (const int power : {7, 8, 15, 16, 31, 32, 63, 64}) {
      for (const Code code :
           {code_of(std::ldexp(1.0L, power), from), code_of(std::ldexp(-1.0L, power), from)}) {
        for (const Code near : {code - 1, code, code + 1}) codes.push_back(near & code_mask(from));
      }
    }
    for (const DType to : reals()) expect_cast(from, to, codes);
  }
}

TEST(Casts, WidenEveryNarrowFloatExactly) {
  for (const DType dtype : narrow_floats) expect_cast(dtype, float32, all_codes(dtype));
}

TEST(Casts, RoundOnceAroundEveryTieOfANarrowFloat) {
  for (const DType to : narrow_floats) {
    for (const DType from : {float32, float64, int32, uint32, int64, uint64}) {
      Codes codes;
      for (const Code code : all_codes(to)) {
        const Number value = value_of(code, to);
        if (!std::isfinite(value)) continue;
        const Number tie = value + std::copysign(std::ldexp(0.5L, last_bit_exponent(value, to)), value);
        if (from.is_int() && (tie != std::trunc(tie) || std::abs(tie) > 0x1p64L)) continue;
        const Code middle = code_of(tie, from);
        for (const Code near : {middle - 1, middle, middle + 1}) codes.push_back(near & code_mask(from));
      }
      expect_cast(from, to, codes);
    }
  }
}

TEST(Casts, EncodeRoundsAnF32ThatWasNotRoundedBefore) {
  const Operands operands = sample_operands(float32, 1);
  for (const DType dtype : narrow_floats) {
    for (const kernel::Features& features : features_for(dtype, dtype)) {
      const Codes results =
          ElementKernel([](auto x) { return x[0]; }, {float32}, dtype, {.features = features})(operands);
      for (std::size_t i = 0; i < results.size(); ++i) {
        ASSERT_PRED2(is_same, value_of(results[i], dtype),
                     nearest_float(value_of(operands[0][i], float32), dtype));
      }
    }
  }
}

TEST(Casts, BitcastKeepsEveryBitEvenOfANan) {
  for (const DType from : reals()) {
    const Codes codes = from.size_in_bits() <= 16 ? all_codes(from) : sample_operands(from, 1)[0];
    for (const DType to : reals()) {
      if (from.is_bool() || to.is_bool() || from.size_in_bits() != to.size_in_bits()) continue;
      for (const kernel::Features& features : features_for(from, to)) {
        EXPECT_TRUE(ElementKernel(bitcast, from, to, {.features = features})({codes}) == codes)
            << from << " to " << to;
      }
    }
  }
}

TEST(RandomBits, MatchTheKnownAnswersOfRandom123) {
  const Codes keys = {0, ~Code{0}, 0x03707344'13198A2E};
  const Codes counters = {0, ~Code{0}, 0x85A308D3'243F6A88};
  EXPECT_EQ(ElementKernel(random_bits, uint64, uint64)({keys, counters}),
            (Codes{0x99BA4EFE'6B200159, 0xBB002BE7'1CB996FC, 0x483DF7A0'C4923A9C}));
}

}  // namespace
}  // namespace frit::testing
