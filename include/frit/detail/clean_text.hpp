#pragma once

#include <string>
#include <string_view>

/// What editors add to text files, for the library and the program to take out alike.
namespace frit::detail {

inline std::string_view without_byte_order_mark(std::string_view text) noexcept {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  if (text.starts_with(mark)) text.remove_prefix(mark.size());
  return text;
}

/// `text` with no byte-order mark and with LF for each CRLF.
inline std::string clean_text(std::string_view text) {
  std::string clean;
  for (text = without_byte_order_mark(text); !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) clean += text.front();
  }
  return clean;
}

}  // namespace frit::detail
