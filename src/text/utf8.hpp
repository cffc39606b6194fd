#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace frit::tokenizer {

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

bool is_white_space(char32_t code) noexcept;
/// Whether it is a letter, a mark, a digit or a connector such as `_`.
bool is_word_character(char32_t code) noexcept;

}  // namespace frit::tokenizer
