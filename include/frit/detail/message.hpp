#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "frit/error.hpp"

namespace frit::detail {

template <class Part>
void append_text(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<const Part&, std::string_view> || std::is_same_v<Part, char>) {
    text += part;
  } else {
    using std::to_string;
    text += to_string(part);
  }
}

/// Joins strings, numbers and anything with a `to_string`.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  (append_text(result, parts), ...);
  return result;
}

/// Throws an `Error` whose message is `text(parts...)`.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, text(parts...));
}

}  // namespace frit::detail
