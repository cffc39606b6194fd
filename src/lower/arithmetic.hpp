#pragma once

#include <cstdint>

namespace frit::lower {

constexpr std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) {
  return ceil_divide(a, multiple) * multiple;
}

}  // namespace frit::lower
