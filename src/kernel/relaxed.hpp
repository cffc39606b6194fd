#pragma once

#include <cstdint>

namespace frit::kernel {

/// As the `immediate` of an f32 `add`, `subtract`, `multiply` or `divide`, it lets the device compute with as
/// little as f16's precision. A dialect may ignore it.
inline constexpr std::int64_t relaxed_precision = 1;

}  // namespace frit::kernel
