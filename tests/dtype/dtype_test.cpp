#include <bit>
#include <cmath>
#include <set>
#include <unordered_set>

#include "support/tensors.hpp"

namespace frit {
namespace {

using test::fails;

static_assert(dtype_of<bool> == bool_ && dtype_of<long long> == int64 && dtype_of<unsigned short> == uint16);
static_assert(dtype_of<bf16> == bfloat16 && dtype_of<flex32> == DType::flex32);
static_assert(dtype_of<std::complex<double>> == complex128);
static_assert(FloatElement<f8e5m2> && !FloatElement<int> && IntElement<std::int8_t> && !IntElement<bool>);
static_assert(MatmulElement<f16> && !MatmulElement<bool> && BoolStorage<std::uint32_t> &&
              !BoolStorage<float>);
static_assert(true_value<std::uint8_t> == 1 && false_value<std::uint32_t> == 0);
static_assert(sizeof(f16) == 2 && sizeof(f8e4m3) == 1 && sizeof(flex32) == 4);

TEST(DType, ParsesShortAndLongNamesInAnyCase) {
  EXPECT_EQ(dtype("BF16"), bfloat16);
  EXPECT_EQ(dtype("Float8_E4M3FN"), float8_e4m3fn);
  for (const DType type : DType::all()) EXPECT_EQ(dtype(to_string(type)), type);
  EXPECT_THAT([] { dtype("x"); }, fails("cannot parse 'x' as a dtype"));
  EXPECT_THAT([] { dtype(""); }, fails("bf16 (bfloat16)"));
}

TEST(DType, IsOrderedAndHashable) {
  EXPECT_EQ(std::set(DType::all().begin(), DType::all().end()).size(), 18);
  EXPECT_EQ(std::unordered_set(DType::all().begin(), DType::all().end()).size(), 18);
}

TEST(DType, PromotesEitherWayRound) {
  for (const auto& [a, b, expected] : std::vector<std::array<const char*, 3>>{{"bool", "u8", "u8"},
                                                                              {"u8", "i8", "i16"},
                                                                              {"u16", "i32", "i32"},
                                                                              {"u32", "i8", "i64"},
                                                                              {"i64", "f16", "f16"},
                                                                              {"f16", "bf16", "f32"},
                                                                              {"flex32", "f32", "f32"},
                                                                              {"flex32", "bf16", "flex32"},
                                                                              {"f8e4m3", "f8e5m2", "f32"},
                                                                              {"f8e5m2", "f16", "f16"},
                                                                              {"f64", "c64", "c128"},
                                                                              {"i64", "c64", "c64"}}) {
    EXPECT_EQ(promote(dtype(a), dtype(b)), dtype(expected)) << a << " + " << b;
    EXPECT_EQ(promote(dtype(b), dtype(a)), dtype(expected)) << b << " + " << a;
  }
  EXPECT_THAT([] { promote(int8, uint64); }, fails("u64 and i8"));
  EXPECT_FALSE(can_cast(uint64, int64));
}

TEST(DType, ReportsLimits) {
  EXPECT_EQ(finfo(float16).eps, 0x1p-10);
  EXPECT_EQ(finfo(complex64).max, std::numeric_limits<float>::max());
  EXPECT_EQ(finfo(float64).smallest_normal, std::numeric_limits<double>::min());
  EXPECT_EQ(iinfo(int16).min, -32768);
  EXPECT_EQ(iinfo(uint64).max, std::numeric_limits<std::uint64_t>::max());
  EXPECT_THAT([] { finfo(int8); }, fails("i8 is not a floating-point type"));
}

TEST(NarrowFloats, HaveTheStandardBits) {
  EXPECT_EQ(f16(-2).bits, 0xC000);
  EXPECT_EQ(f16(0x1p-24).bits, 1);
  EXPECT_EQ(f16(65504).bits, 0x7BFF);
  EXPECT_EQ(f8e4m3(448).bits, 0x7E);
  EXPECT_EQ(f8e5m2(57344).bits, 0x7B);
  for (std::uint32_t bits = 0; bits <= 0x7F80; ++bits) {
    ASSERT_EQ(detail::widen_float(bits, bfloat16), std::bit_cast<float>(bits << 16));
  }
}

TEST(NarrowFloats, RoundEveryMidpointToEven) {
  for (const DType type : {float8_e4m3fn, float8_e5m2, float16, bfloat16}) {
    for (std::uint16_t code = 0; detail::widen_float(code, type) < finfo(type).max; ++code) {
      const double middle =
          (double{detail::widen_float(code, type)} + detail::widen_float(code + 1, type)) / 2;
      ASSERT_EQ(detail::narrow_float(middle, type), code + code % 2) << type;
      ASSERT_EQ(detail::narrow_float(std::nextafter(middle, 0), type), code) << type;
      ASSERT_EQ(detail::narrow_float(std::nextafter(middle, HUGE_VAL), type), code + 1) << type;
    }
  }
}

TEST(NarrowFloats, OverflowToInfinityOrNaN) {
  EXPECT_EQ(f16(65519.9), 65504.0F);
  EXPECT_EQ(f16(65520), HUGE_VALF);
  EXPECT_EQ(bf16(-1e300), -HUGE_VALF);
  EXPECT_EQ(f8e4m3(464), 448.0F);
  EXPECT_TRUE(std::isnan(float{f8e4m3(465)}));
}

TEST(Scalar, ConvertsAsAstypeDoes) {
  EXPECT_EQ(Scalar(3e9).to<std::int32_t>(), 2147483647);
  EXPECT_EQ(Scalar(-1e30).to<std::int64_t>(), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(Scalar(-2.9).to<std::uint8_t>(), 0);
  EXPECT_EQ(Scalar(std::nan("")).to<std::int64_t>(), 0);
  EXPECT_EQ(Scalar(300).to<std::uint8_t>(), 44);
  // Through a double, the last bit would be lost and the rest would be a tie.
  EXPECT_EQ(Scalar((1LL << 60) + (1LL << 36) + 1).to<float>(), 0x1.000002p60F);
  EXPECT_FALSE(Scalar(-1).fits(uint64));
  EXPECT_FALSE(Scalar(1ULL << 63).fits(int64));
  EXPECT_TRUE(Scalar(-128).fits(int8));
}

}  // namespace
}  // namespace frit
