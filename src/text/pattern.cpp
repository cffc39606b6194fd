#include "text/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <string>

#include "frit/detail/message.hpp"
#include "io/utf8.hpp"
#include "text/steps.hpp"

namespace frit::tokenizer {
namespace {

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string error_text(int code) {
  std::array<char, 256> buffer{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(buffer.data()), buffer.size());
  return buffer.data();
}

/// Tokenizer files are written for Oniguruma, where `\s` is Unicode's White_Space. PCRE2's also takes U+180E.
std::string with_unicode_spaces(std::string_view expression) {
  std::string result;
  bool escaped = false;
  for (const char letter : expression) {
    if (escaped && (letter == 's' || letter == 'S')) {
      result += letter == 's' ? "p{White_Space}" : "P{White_Space}";
    } else {
      result += letter;
    }
    escaped = !escaped && letter == '\\';
  }
  return result;
}

}  // namespace

Pattern Pattern::regex(std::string_view expression) {
  return {with_unicode_spaces(expression), PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C};
}

Pattern Pattern::literal(std::string_view text) { return {text, PCRE2_LITERAL}; }

Pattern::Pattern(std::string_view expression, unsigned options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(
      pcre2_compile(code_units(expression), expression.size(), options | PCRE2_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code_) detail::fail(ErrorKind::value, error_text(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // If this fails, matching is only slower.
}

void Pattern::split(std::string_view text, const TakeStretch& take) const {
  if (text.empty()) return;
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) detail::fail(ErrorKind::memory, "encode: out of memory");

  std::size_t done = 0, from = 0;
  bool has_matched = false;
  const auto search = [&](unsigned options) {
    return pcre2_match(code_.get(), code_units(text), text.size(), from, options | PCRE2_NO_UTF_CHECK,
                       match.get(), nullptr);
  };
  while (true) {
    int status = search(0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) detail::fail(ErrorKind::value, "encode: cannot split the text: ", error_text(status));

    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    if (has_matched && bounds[1] == done) {  // An empty match right after another does not count.
      if (from == text.size()) break;
      from += utf8::first_character(text.substr(from)).size;
      continue;
    }
    if (bounds[0] > done) take(text.substr(done, bounds[0] - done), false);
    take(text.substr(bounds[0], bounds[1] - bounds[0]), true);
    from = done = bounds[1];
    has_matched = true;
  }
  if (done < text.size()) take(text.substr(done), false);
}

std::string Pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  split(text, [&](std::string_view stretch, bool is_match) {
    result += is_match ? replacement : stretch;
    check_growth(text.size(), result.size());
  });
  return result;
}

}  // namespace frit::tokenizer
