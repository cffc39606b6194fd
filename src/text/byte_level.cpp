#include "text/byte_level.hpp"

#include <array>
#include <charconv>

#include "io/utf8.hpp"

namespace frit::tokenizer {
namespace {

/// Printable Latin-1 bytes stand for themselves. The other 68 take the codes from 256 up, in order.
constexpr std::array<char32_t, 256> code_of_byte = [] {
  std::array<char32_t, 256> codes{};
  char32_t next = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = printable ? byte : next++;
  }
  return codes;
}();

/// -1 for a code that spells no byte.
constexpr std::array<std::int16_t, 256 + 68> byte_of_code = [] {
  std::array<std::int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  for (std::int16_t byte = 0; byte < 256; ++byte) bytes[code_of_byte[byte]] = byte;
  return bytes;
}();

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const char32_t code = code_of_byte[static_cast<unsigned char>(byte)];
    if (code < 0x80) {
      spelling += static_cast<char>(code);
    } else {
      spelling += static_cast<char>(0xC0 | code >> 6);
      spelling += static_cast<char>(0x80 | (code & 0x3F));
    }
  }
  return spelling;
}

void append_spelled_bytes(std::string_view spelling, std::string& bytes) {
  const std::size_t start = bytes.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const utf8::Character next = utf8::first_character(rest);
    if (next.code >= byte_of_code.size() || byte_of_code[next.code] < 0) {
      bytes.replace(start, bytes.npos, spelling);
      return;
    }
    bytes += static_cast<char>(byte_of_code[next.code]);
    rest.remove_prefix(next.size);
  }
}

std::string fallback_spelling(char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {'<', '0', 'x', digits[byte >> 4 & 15], digits[byte & 15], '>'};
}

std::optional<char> fallback_byte(std::string_view spelling) noexcept {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace frit::tokenizer
