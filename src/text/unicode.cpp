#include "text/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "io/utf8.hpp"

namespace frit::tokenizer {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) noexcept {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= first && category <= last;
}

int combining_class(utf8proc_int32_t code) noexcept { return utf8proc_get_property(code)->combining_class; }

Codes decompose(std::string_view text, bool compatibility) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  Codes codes;
  codes.reserve(text.size());
  utf8::for_each_character(text, [&](char32_t code, std::string_view) {
    std::array<utf8proc_int32_t, 32> parts;  // The longest decomposition, that of U+FDFA, has 18.
    const utf8proc_ssize_t count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(),
                                                           parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  return codes;
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(Codes& codes) {
  for (auto start = codes.begin(); start != codes.end();) {
    start = std::find_if(start, codes.end(), combining_class);
    const auto end = std::find_if_not(start, codes.end(), combining_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, combining_class);
    start = end;
  }
}

void compose(Codes& codes) {
  // This vowel composes with nothing, but utf8proc 2.8 drops it after a syllable, so it starts a new stretch.
  constexpr utf8proc_int32_t hangul_o_yae = 0x11A7;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  Codes composed;
  for (auto start = codes.begin(); start != codes.end();) {
    const auto end = std::find(start + 1, codes.end(), hangul_o_yae);
    composed.insert(composed.end(), start, start + utf8proc_normalize_utf32(&*start, end - start, options));
    start = end;
  }
  codes = std::move(composed);
}

}  // namespace

bool is_white_space(char32_t code) noexcept {
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t code) noexcept {
  const bool is_joiner = code == 0x200C || code == 0x200D;
  const bool is_enclosed_letter =
      (code >= 0x24B6 && code <= 0x24E9) || (code >= 0x1F130 && code <= 0x1F149) ||
      (code >= 0x1F150 && code <= 0x1F169) || (code >= 0x1F170 && code <= 0x1F189);
  return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || is_joiner || is_enclosed_letter;
}

bool is_number(char32_t code) noexcept {
  return has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_punctuation(char32_t code) noexcept {
  return has_category(code, UTF8PROC_CATEGORY_PC, code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_mark(char32_t code) noexcept {
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_nonspacing_mark(char32_t code) noexcept {
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

bool is_control(char32_t code) noexcept {
  return has_category(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_white_space(utf8::last_character(text).code))
    text.remove_suffix(utf8::last_character(text).size);
  return text;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(utf8::first_character(text).code)) {
    text.remove_prefix(utf8::first_character(text).size);
  }
  return text;
}

std::string lowercase(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  utf8::for_each_character(text, [&](char32_t code, std::string_view) {
    utf8::append_character(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)), result);
    if (code == U'İ')
      utf8::append_character(U'\u0307', result);  // The one letter that lowers to two: i and a dot.
  });
  return result;
}

std::string in_normal_form(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  Codes codes = decompose(text, form.compatibility);
  order_marks(codes);
  if (form.composed) compose(codes);
  std::string result;
  result.reserve(text.size());
  for (const utf8proc_int32_t code : codes) utf8::append_character(code, result);
  return result;
}

}  // namespace frit::tokenizer
