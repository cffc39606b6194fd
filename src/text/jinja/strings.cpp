#include "text/jinja/strings.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "io/utf8.hpp"
#include "text/unicode.hpp"

namespace frit::jinja {
namespace {

using utf8::Character;
using utf8::first_character;
using utf8::last_character;

constexpr std::size_t npos = std::string_view::npos;

/// Python counts four separators that Unicode does not.
bool is_space(char32_t code) { return tokenizer::is_white_space(code) || (code >= 0x1C && code <= 0x1F); }

Character character_at(std::string_view text, Ends end) {
  return end == Ends::left ? first_character(text) : last_character(text);
}

/// Removes `size` bytes from one end of `text`, and gives them.
std::string_view cut(std::string_view& text, Ends end, std::size_t size) {
  const std::string_view part = text.substr(end == Ends::left ? 0 : text.size() - size, size);
  text = text.substr(end == Ends::left ? size : 0, text.size() - size);
  return part;
}

/// Removes the characters at one end of `text` that satisfy `matches`, and gives them.
template <class Predicate>
std::string_view cut_while(std::string_view& text, Ends end, const Predicate& matches) {
  std::string_view rest = text;
  while (!rest.empty()) {
    const Character character = character_at(rest, end);
    if (!matches(character.code)) break;
    spend_bytes(character.size);
    cut(rest, end, character.size);
  }
  return cut(text, end, text.size() - rest.size());
}

void add_part(Items& parts, std::string_view part) {
  if (parts.size() == max_items) refuse("a list grows past ", max_items, " items");
  spend_steps(1);
  parts.emplace_back(part);
}

/// Each comparison is paid for, so that a search which nearly matches everywhere is bounded too.
bool matches_at(std::string_view text, std::string_view part, std::size_t offset) {
  const auto stop = std::mismatch(part.begin(), part.end(), text.begin() + offset).first;
  spend_bytes(static_cast<std::size_t>(stop - part.begin()) + 1);
  return stop == part.end();
}

utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

bool starts_word(Case to, char32_t previous) {
  if (to == Case::words) return is_space(previous) || std::u32string_view(U"-({[<").find(previous) != npos;
  return category(previous) < UTF8PROC_CATEGORY_LU || category(previous) > UTF8PROC_CATEGORY_LT;
}

}  // namespace

std::string_view take_character(std::string_view& text) {
  return cut(text, Ends::left, first_character(text).size);
}

std::int64_t count_characters(std::string_view text) {
  spend_bytes(text.size());
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string encode_character(char32_t code) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  if (!utf8proc_codepoint_valid(point)) refuse("no character has the code ", std::uint32_t{code});
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.data(), bytes.data() + utf8proc_encode_char(point, bytes.data())};
}

bool is_printable(char32_t code) {
  return code == ' ' || (category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS);
}

std::size_t search(std::string_view text, std::string_view part, std::size_t start) {
  for (std::size_t offset = start; offset + part.size() <= text.size(); ++offset) {
    if (matches_at(text, part, offset)) return offset;
  }
  return npos;
}

std::size_t search_back(std::string_view text, std::string_view part) {
  for (std::size_t end = text.size() + 1; end-- > part.size();) {
    if (matches_at(text, part, end - part.size())) return end - part.size();
  }
  return npos;
}

std::string_view strip(std::string_view text, Ends ends, const Value& characters) {
  const std::string* listed = characters.is(Type::none) ? nullptr : &characters.string();
  const auto is_stripped = [&](char32_t code) {
    return listed == nullptr ? is_space(code) : search(*listed, encode_character(code)) != npos;
  };
  if (ends != Ends::right) cut_while(text, Ends::left, is_stripped);
  if (ends != Ends::left) cut_while(text, Ends::right, is_stripped);
  return text;
}

Items split(std::string_view text, const Value& separator, std::int64_t most, Ends from) {
  Items parts;
  if (separator.is(Type::none)) {
    for (text = strip(text, from); !text.empty() && std::ssize(parts) != most; text = strip(text, from)) {
      add_part(parts, cut_while(text, from, [](char32_t code) { return !is_space(code); }));
    }
    if (!text.empty()) add_part(parts, text);
  } else {
    const std::string& mark = separator.string();
    if (mark.empty()) refuse("cannot split at an empty separator");
    while (std::ssize(parts) != most) {
      const std::size_t offset = from == Ends::left ? search(text, mark) : search_back(text, mark);
      if (offset == npos) break;
      add_part(parts, cut(text, from, from == Ends::left ? offset : text.size() - offset - mark.size()));
      cut(text, from, mark.size());
    }
    add_part(parts, text);
  }
  if (from == Ends::right) std::ranges::reverse(parts);
  return parts;
}

Items split_lines(std::string_view text) {
  constexpr std::u32string_view breaks = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  Items lines;
  while (!text.empty()) {
    add_part(lines, cut_while(text, Ends::left, [&](char32_t code) { return breaks.find(code) == npos; }));
    if (text.starts_with("\r\n")) text.remove_prefix(1);
    if (!text.empty()) take_character(text);
  }
  return lines;
}

std::string join(const Items& strings, std::string_view separator) {
  std::string result;
  for (const Value& part : strings) {
    if (&part != strings.data()) append(result, separator);
    append(result, part.string());
  }
  return result;
}

std::string replace(std::string_view text, std::string_view old, std::string_view with, std::int64_t most) {
  std::string result;
  for (std::int64_t count = 0; count != most; ++count) {
    const std::size_t offset = search(text, old);
    if (offset == npos) break;
    append(result, text.substr(0, offset));
    append(result, with);
    text.remove_prefix(offset + old.size());
    if (text.empty()) break;
    if (!old.empty()) continue;
    append(result, take_character(text));
  }
  append(result, text);
  return result;
}

std::string escape_html(std::string_view text) {
  constexpr std::string_view special = "&<>'\"";
  constexpr std::array<std::string_view, 5> entities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  std::string result;
  for (const char& byte : text) {
    const std::size_t index = special.find(byte);
    append(result, index == npos ? std::string_view(&byte, 1) : entities.at(index));
  }
  return result;
}

std::string change_case(std::string_view text, Case to) {
  std::string result;
  for (char32_t previous = 0; !text.empty();) {
    const char32_t code = first_character(take_character(text)).code;
    const bool is_titled = to == Case::title || to == Case::words;
    const bool is_capital = to == Case::upper || (to != Case::lower && result.empty()) ||
                            (is_titled && starts_word(to, previous));
    const bool is_full_capital = to == Case::upper || to == Case::words;
    const auto change = !is_capital       ? utf8proc_tolower
                        : is_full_capital ? utf8proc_toupper
                                          : utf8proc_totitle;
    if (is_capital && code == U'ß') {
      append(result, is_full_capital ? "SS" : "Ss");
    } else {
      append(result, encode_character(static_cast<char32_t>(change(static_cast<utf8proc_int32_t>(code)))));
    }
    previous = code;
  }
  return result;
}

}  // namespace frit::jinja
