#include "frit/dtype.hpp"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "frit/detail/message.hpp"
#include "frit/element.hpp"

namespace frit {
namespace {

using detail::fail;

bool equal_ignoring_case(std::string_view text, std::string_view lower) {
  return std::equal(text.begin(), text.end(), lower.begin(), lower.end(),
                    [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

DType promote_integers(DType unsigned_type, DType signed_type) {
  for (const DType wider : {signed_type, int16, int32, int64}) {
    if (wider.size_in_bytes() > unsigned_type.size_in_bytes()) return wider;
  }
  fail(ErrorKind::type, "cannot promote ", unsigned_type, " and ", signed_type,
       ": no integer type holds both");
}

}  // namespace

std::span<const DType> DType::all() noexcept {
  static constexpr auto every = [] {
    std::array<DType, detail::dtype_table.size() - 1> result;
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = static_cast<Code>(i);
    return result;
  }();
  return every;
}

DType DType::parse(std::string_view name) {
  for (const DType dtype : all()) {
    if (equal_ignoring_case(name, dtype.name()) || equal_ignoring_case(name, dtype.facts().long_name))
      return dtype;
  }
  for (const DType dtype : all_quantized()) {
    if (equal_ignoring_case(name, dtype.name())) return dtype;
  }
  std::string names;
  for (const DType dtype : all()) {
    names += detail::text(names.empty() ? "" : ", ", dtype);
    if (dtype.name() != dtype.facts().long_name) names += detail::text(" (", dtype.facts().long_name, ")");
  }
  for (const DType dtype : all_quantized().first(detail::scheme_number(mxfp4) + 1))
    names += detail::text(", ", dtype);
  fail(ErrorKind::value, "cannot parse '", name, "' as a dtype; the names are ", names,
       ", and q{8,4,2}_{tensor,channel,block32,block64,block128,block256} with or without _affine");
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << dtype.name(); }

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (a.is_quantized() || b.is_quantized())
    fail(ErrorKind::type, "cannot promote ", a, " and ", b, ": dequantize a quantized tensor first");
  // The table is ordered by kind, and within a kind by size.
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low.is_unsigned_int() && high.is_signed_int()) return promote_integers(low, high);
  if (low == float64 && high == complex64) return complex128;
  // Two floats of one size each hold values that the other lacks, but for flex32 and f32.
  if (low.is_float() && high.is_float() && low.size_in_bytes() == high.size_in_bytes()) return float32;
  return high;
}

bool can_cast(DType from, DType to) {
  if (from.is_quantized() || to.is_quantized()) return from == to;
  if ((from == uint64 && to.is_signed_int()) || (to == uint64 && from.is_signed_int())) return false;
  return promote(from, to) == to;
}

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype.is_bool();
  if (kind == "signed integer") return dtype.is_signed_int();
  if (kind == "unsigned integer") return dtype.is_unsigned_int();
  if (kind == "integral") return dtype.is_int();
  if (kind == "real floating") return dtype.is_float();
  if (kind == "complex floating") return dtype.is_complex();
  if (kind == "numeric") return !dtype.is_bool() && !dtype.is_quantized();
  fail(ErrorKind::value, "isdtype: '", kind, "' is not a kind of dtype; the kinds are bool, signed integer, ",
       "unsigned integer, integral, real floating, complex floating and numeric");
}

FloatInfo finfo(DType dtype) {
  const DType real = dtype.real();
  if (!real.is_float()) fail(ErrorKind::type, "finfo: ", dtype, " is not a floating-point type");
  const DType::Facts& facts = real.facts();
  return {.bits = real.size_in_bits(),
          .eps = std::ldexp(1.0, 1 - facts.digits),
          .max = facts.max_float,
          .min = -facts.max_float,
          .smallest_normal = std::ldexp(1.0, facts.min_exponent),
          .dtype = real};
}

IntInfo iinfo(DType dtype) {
  if (!dtype.is_int()) fail(ErrorKind::type, "iinfo: ", dtype, " is not an integer type");
  const std::uint64_t max = ~std::uint64_t{0} >> (64 - dtype.facts().digits);
  return {.bits = dtype.size_in_bits(),
          .max = max,
          .min = dtype.is_signed_int() ? static_cast<std::int64_t>(~max) : 0,
          .dtype = dtype};
}

}  // namespace frit
