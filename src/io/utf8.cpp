#include "io/utf8.hpp"

#include <utf8proc.h>

#include <array>

namespace frit::utf8 {
namespace {

bool is_continuation(char byte) noexcept { return (byte & 0xC0) == 0x80; }

}  // namespace

// utf8proc's decoder cannot tell an unfinished character from an invalid one, which streaming needs.
Character first_character(std::string_view bytes) noexcept {
  using enum Character::State;
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {whole, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {invalid, 1, 0};

  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> size);
  for (std::size_t index = 1; index < size; ++index) {
    if (index == bytes.size()) return {unfinished, index, 0};
    const auto byte = static_cast<unsigned char>(bytes[index]);
    if (byte < lowest || byte > highest) return {invalid, index, 0};
    code = code << 6 | (byte & 0x3FU);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {whole, size, code};
}

Character last_character(std::string_view text) noexcept {
  std::size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  return first_character(text.substr(start));
}

std::size_t valid_prefix_size(std::string_view bytes) noexcept {
  std::size_t size = 0;
  while (size < bytes.size()) {
    const Character next = first_character(bytes.substr(size));
    if (!next.is_whole()) break;
    size += next.size;
  }
  return size;
}

void move_finished_characters(std::string& pending, std::string& text) {
  std::string_view rest = pending;
  while (!rest.empty()) {
    const Character next = first_character(rest);
    if (next.state == Character::State::unfinished) break;
    text += next.is_whole() ? rest.substr(0, next.size) : replacement_character;
    rest.remove_prefix(next.size);
  }
  pending.erase(0, pending.size() - rest.size());
}

std::string with_replacements(std::string_view bytes) {
  std::string pending(bytes), text;
  move_finished_characters(pending, text);
  if (!pending.empty()) text += replacement_character;
  return text;
}

void append_character(char32_t code, std::string& text) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

std::string replace_all(std::string_view text, std::string_view target, std::string_view replacement) {
  std::string result;
  for (std::size_t found = text.find(target); found != text.npos; found = text.find(target)) {
    result.append(text.substr(0, found)).append(replacement);
    text.remove_prefix(found + target.size());
  }
  return result.append(text);
}

}  // namespace frit::utf8
