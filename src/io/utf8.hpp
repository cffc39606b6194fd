#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace frit::utf8 {

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

/// What stands at one end of a run of bytes.
struct Character {
  enum class State { whole, unfinished, invalid };

  State state;
  std::size_t size;  ///< Its bytes; if it is not whole, the most that could begin a character, or else 1.
  char32_t code;     ///< Its code point, if it is whole.

  bool is_whole() const noexcept { return state == State::whole; }
};

/// The first character of `bytes`, which are not empty.
Character first_character(std::string_view bytes) noexcept;
/// The last character of valid `text`, which is not empty.
Character last_character(std::string_view text) noexcept;

/// How many bytes at the start of `bytes` are valid UTF-8.
std::size_t valid_prefix_size(std::string_view bytes) noexcept;

/// Moves all but an unfinished last character from `pending` to `text`, with U+FFFD for what is invalid.
void move_finished_characters(std::string& pending, std::string& text);

/// `bytes` with U+FFFD for what is not valid UTF-8.
std::string with_replacements(std::string_view bytes);

void append_character(char32_t code, std::string& text);

/// Calls `take` with the code and the bytes of each character of valid `text`.
template <class Take>
void for_each_character(std::string_view text, const Take& take) {
  while (!text.empty()) {
    const Character next = first_character(text);
    take(next.code, text.substr(0, next.size));
    text.remove_prefix(next.size);
  }
}

/// `text` with `replacement` for each `target`, which is not empty.
std::string replace_all(std::string_view text, std::string_view target, std::string_view replacement);

}  // namespace frit::utf8
