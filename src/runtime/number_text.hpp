#pragma once

#include <array>
#include <charconv>
#include <string>

namespace frit::runtime {

/// `number` with this many digits after the point, whatever the locale.
inline std::string fixed(double number, int decimals) {
  std::array<char, 400> digits{};
  char* const first = digits.data();
  return {first, std::to_chars(first, first + digits.size(), number, std::chars_format::fixed, decimals).ptr};
}

/// A time in the unit that suits it, such as `12.3 ms`.
inline std::string duration_text(double seconds) {
  if (seconds >= 1) return fixed(seconds, 2) + " s";
  if (seconds >= 1e-3) return fixed(seconds * 1e3, 2) + " ms";
  return fixed(seconds * 1e6, 2) + " us";
}

}  // namespace frit::runtime
