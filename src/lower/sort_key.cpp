#include "lower/sort_key.hpp"

namespace frit::lower {

using kernel::Value;

DType sort_key_type(DType dtype) { return dtype.size_in_bytes() == 8 ? uint64 : uint32; }

Value sort_key(Value stored, DType dtype, bool descending, const kernel::Features& features) {
  const DType type = sort_key_type(dtype);
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - dtype.size_in_bits());
  const std::uint64_t sign = all / 2 + 1;
  const Value value = decode(stored, dtype, features);
  Value key = dtype.is_bool()
                  ? convert(value, type)
                  : (stored.dtype().is_float() ? bitcast(stored, type) : convert(stored, type)) & all;
  if (dtype.is_signed_int()) key = key ^ sign;
  if (dtype.is_float()) {
    key = select(value < 0, key ^ all, key | sign);
    key = select(value != value, all, key);  // NOLINT(misc-redundant-expression)
  }
  return descending ? key ^ all : key;
}

}  // namespace frit::lower
