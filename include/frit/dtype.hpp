#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace frit {

/// The families of element types, from lowest to highest in promotion. Quantized types do not promote.
enum class DTypeKind : std::uint8_t {
  boolean,
  unsigned_integer,
  signed_integer,
  quantized,
  floating,
  complex
};

class DType;

namespace detail {
/// From a quantized type to its place in `DType::all_quantized`, and back.
constexpr int scheme_number(DType dtype) noexcept;
constexpr DType scheme_dtype(int number) noexcept;
}  // namespace detail

/// An element type. Values are ordered and hashable.
class DType {
 public:
  enum class Code : std::uint8_t {
    // clang-format off
    boolean, u8, u16, u32, u64, i8, i16, i32, i64, f8e4m3, f8e5m2, f16, bf16, flex32, f32, f64, c64, c128,
    quantized
    // clang-format on
  };
  using enum Code;

  /// One row of the table of element types, for frit's own use.
  struct Facts {
    std::string_view name;       ///< The short name, such as `bf16`.
    std::string_view long_name;  ///< The long name, such as `bfloat16`.
    DTypeKind kind;
    std::uint8_t size;          ///< Bytes in storage; 0 if quantized, since elements then share bytes.
    std::uint8_t digits;        ///< Bits of precision, as `std::numeric_limits::digits`.
    std::int16_t min_exponent;  ///< The smallest normal float is 2 to this power.
    double max_float;           ///< The largest finite float, or each part's for a complex type.
    Code accumulator;           ///< What sums of this type accumulate in.
    Code matmul_precision;      ///< The narrowest type in which a matmul may multiply.
  };

  constexpr DType(Code code = Code::f32) noexcept : code_(code) {}

  /// Parses a short or long name, in any letter case.
  static DType parse(std::string_view name);
  /// Every element type that is not quantized.
  static std::span<const DType> all() noexcept;
  /// Every quantized type. `frit/ops/quantization.hpp` describes them.
  static std::span<const DType> all_quantized() noexcept;

  /// Its row of the table, for frit's own use.
  constexpr const Facts& facts() const noexcept;
  /// What `switch` takes, its short name, its kind and its size in storage, which is 0 if it is quantized.
  constexpr Code code() const noexcept { return code_; }
  constexpr std::string_view name() const noexcept { return is_quantized() ? scheme_name() : facts().name; }
  constexpr DTypeKind kind() const noexcept { return facts().kind; }
  constexpr int size_in_bytes() const noexcept { return facts().size; }
  constexpr int size_in_bits() const noexcept { return 8 * facts().size; }
  /// What its sums accumulate in, and the narrowest type in which a matmul may multiply it.
  constexpr DType accumulator() const noexcept { return facts().accumulator; }
  constexpr DType matmul_precision() const noexcept { return facts().matmul_precision; }

  /// Tests of its kind.
  constexpr bool is_bool() const noexcept { return kind() == DTypeKind::boolean; }
  constexpr bool is_unsigned_int() const noexcept { return kind() == DTypeKind::unsigned_integer; }
  constexpr bool is_signed_int() const noexcept { return kind() == DTypeKind::signed_integer; }
  constexpr bool is_int() const noexcept { return is_unsigned_int() || is_signed_int(); }
  /// Whether this is a real floating-point type.
  constexpr bool is_float() const noexcept { return kind() == DTypeKind::floating; }
  constexpr bool is_complex() const noexcept { return kind() == DTypeKind::complex; }
  constexpr bool is_quantized() const noexcept { return code_ == Code::quantized; }
  /// Whether this is a real or complex floating-point type, whose values have derivatives.
  constexpr bool is_inexact() const noexcept { return is_float() || is_complex(); }

  /// The type of each part of a complex type; any other type is its own.
  constexpr DType real() const noexcept {
    return code_ == c64 ? DType(f32) : code_ == c128 ? DType(f64) : *this;
  }

  /// Types are ordered as in `Code`.
  friend constexpr auto operator<=>(DType a, DType b) noexcept { return a.number() <=> b.number(); }
  friend constexpr bool operator==(DType a, DType b) noexcept { return a.number() == b.number(); }

 private:
  friend struct std::hash<DType>;
  friend constexpr int detail::scheme_number(DType dtype) noexcept;
  friend constexpr DType detail::scheme_dtype(int number) noexcept;

  constexpr int number() const noexcept { return static_cast<int>(code_) + scheme_; }
  std::string_view scheme_name() const noexcept;

  Code code_;
  std::uint8_t scheme_ = 0;
};

namespace detail {
constexpr int scheme_number(DType dtype) noexcept { return dtype.scheme_; }

constexpr DType scheme_dtype(int number) noexcept {
  DType dtype = DType::Code::quantized;
  dtype.scheme_ = static_cast<std::uint8_t>(number);
  return dtype;
}

inline constexpr std::array<DType::Facts, 19> dtype_table = [] {
  using enum DType::Code;
  using Kind = DTypeKind;
  constexpr double max32 = std::numeric_limits<float>::max();
  constexpr double max64 = std::numeric_limits<double>::max();
  // clang-format off
  return std::array<DType::Facts, 19>{{
      {"bool",   "bool",          Kind::boolean,          1,  1,     0, 0,            i64,  boolean},
      {"u8",     "uint8",         Kind::unsigned_integer, 1,  8,     0, 0,            u64,  u8},
      {"u16",    "uint16",        Kind::unsigned_integer, 2,  16,    0, 0,            u64,  u16},
      {"u32",    "uint32",        Kind::unsigned_integer, 4,  32,    0, 0,            u64,  u32},
      {"u64",    "uint64",        Kind::unsigned_integer, 8,  64,    0, 0,            u64,  u64},
      {"i8",     "int8",          Kind::signed_integer,   1,  7,     0, 0,            i64,  i8},
      {"i16",    "int16",         Kind::signed_integer,   2,  15,    0, 0,            i64,  i16},
      {"i32",    "int32",         Kind::signed_integer,   4,  31,    0, 0,            i64,  i32},
      {"i64",    "int64",         Kind::signed_integer,   8,  63,    0, 0,            i64,  i64},
      {"f8e4m3", "float8_e4m3fn", Kind::floating,         1,  4,    -6, 448,          f32,  f8e4m3},
      {"f8e5m2", "float8_e5m2",   Kind::floating,         1,  3,   -14, 57344,        f32,  f8e5m2},
      {"f16",    "float16",       Kind::floating,         2,  11,  -14, 65504,        f32,  f16},
      {"bf16",   "bfloat16",      Kind::floating,         2,  8,  -126, 0x1.FEp127,   f32,  bf16},
      {"flex32", "flex32",        Kind::floating,         4,  24, -126, max32,        f32,  f16},
      {"f32",    "float32",       Kind::floating,         4,  24, -126, max32,        f32,  f32},
      {"f64",    "float64",       Kind::floating,         8,  53, -1022, max64,       f64,  f64},
      {"c64",    "complex64",     Kind::complex,          8,  24, -126, max32,        c64,  c64},
      {"c128",   "complex128",    Kind::complex,          16, 53, -1022, max64,       c128, c128},
      {"quantized", "quantized",  Kind::quantized,        0,  0,     0, 0,            f32,  i8},
  }};
  // clang-format on
}();
}  // namespace detail

constexpr const DType::Facts& DType::facts() const noexcept {
  return detail::dtype_table[static_cast<std::size_t>(code_)];
}

/// The element types under their long names. That of `flex32` is `DType::flex32`.
inline constexpr DType bool_ = DType::boolean, uint8 = DType::u8, uint16 = DType::u16, uint32 = DType::u32,
                       uint64 = DType::u64, int8 = DType::i8, int16 = DType::i16, int32 = DType::i32,
                       int64 = DType::i64, float8_e4m3fn = DType::f8e4m3, float8_e5m2 = DType::f8e5m2,
                       float16 = DType::f16, bfloat16 = DType::bf16, float32 = DType::f32,
                       float64 = DType::f64, complex64 = DType::c64, complex128 = DType::c128;

/// The quantized types that are GGUF's block formats.
inline constexpr DType q8_0 = detail::scheme_dtype(0), q4_0 = detail::scheme_dtype(1),
                       q4_1 = detail::scheme_dtype(2), q5_0 = detail::scheme_dtype(3),
                       q5_1 = detail::scheme_dtype(4), q4_k = detail::scheme_dtype(5),
                       q5_k = detail::scheme_dtype(6), q6_k = detail::scheme_dtype(7),
                       mxfp4 = detail::scheme_dtype(8);

/// The element type with this short or long name.
inline DType dtype(std::string_view name) { return DType::parse(name); }

/// The short name of `dtype`.
inline std::string to_string(DType dtype) { return std::string(dtype.name()); }
std::ostream& operator<<(std::ostream& stream, DType dtype);

/// The type of an arithmetic result on `a` and `b`. Throws for `u64` with a signed type, and for a quantized
/// type with another.
DType promote(DType a, DType b);

}  // namespace frit

template <>
struct std::hash<frit::DType> {
  std::size_t operator()(frit::DType dtype) const noexcept {
    return static_cast<std::size_t>(dtype.number());
  }
};
