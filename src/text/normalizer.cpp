#include "text/normalizer.hpp"

#include <algorithm>
#include <array>

#include "io/utf8.hpp"
#include "text/steps.hpp"
#include "text/unicode.hpp"

namespace frit::tokenizer {
namespace {

using io::Json;

std::string without(std::string_view text, bool (*is_dropped)(char32_t)) {
  std::string result;
  utf8::for_each_character(text, [&](char32_t code, std::string_view character) {
    if (!is_dropped(code)) result += character;
  });
  return result;
}

/// Drops control characters and U+FFFD, and turns all white space into plain spaces.
std::string clean(std::string_view text) {
  std::string result;
  utf8::for_each_character(text, [&](char32_t code, std::string_view character) {
    const bool is_layout = code == '\t' || code == '\n' || code == '\r';
    if (character == utf8::replacement_character || (is_control(code) && !is_layout)) return;
    result += is_white_space(code) ? " " : character;
  });
  return result;
}

/// The blocks of CJK ideographs, with the bounds that `tokenizers` gives them.
constexpr std::array<std::array<char32_t, 2>, 7> ideographs{{
    {0x3400, 0x4DBF},
    {0x4E00, 0x9FFF},
    {0xF900, 0xFAFF},
    {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F},
    {0x2B920, 0x2CEAF},
    {0x2F800, 0x2FA1F},
}};

std::string space_ideographs(std::string_view text) {
  std::string result;
  utf8::for_each_character(text, [&](char32_t code, std::string_view character) {
    if (std::ranges::any_of(ideographs, [&](auto block) { return code >= block[0] && code <= block[1]; })) {
      result.append(" ").append(character).append(" ");
    } else {
      result += character;
    }
  });
  return result;
}

std::string unaccent(std::string_view text) { return without(in_normal_form(text, {}), is_nonspacing_mark); }

}  // namespace

Normalizer::Normalizer(const Json& part) {
  for (const Json& step : steps_of(part, "normalizers")) read_step(step);
}

void Normalizer::read_step(const Json& step) {
  const std::string& type = step["type"].string();
  if (type == "BertNormalizer") {
    read_bert_steps(step);
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    step.allow_only({"type"});
    const NormalForm form{.composed = type.ends_with('C'), .compatibility = type.starts_with("NFK")};
    steps_.emplace_back([form](std::string_view text) { return in_normal_form(text, form); });
  } else if (type == "Lowercase") {
    step.allow_only({"type"});
    steps_.emplace_back(lowercase);
  } else if (type == "StripAccents") {
    step.allow_only({"type"});
    steps_.emplace_back([](std::string_view text) { return without(text, is_mark); });
  } else if (type == "Strip") {
    step.allow_only({"type", "strip_left", "strip_right"});
    steps_.emplace_back(
        [left = step["strip_left"].boolean(), right = step["strip_right"].boolean()](std::string_view text) {
          if (left) text = without_leading_space(text);
          return std::string(right ? without_trailing_space(text) : text);
        });
  } else if (type == "Prepend") {
    step.allow_only({"type", "prepend"});
    steps_.emplace_back([prefix = step["prepend"].string()](std::string_view text) {
      return text.empty() ? std::string() : std::string(prefix).append(text);
    });
  } else if (type == "Replace") {
    step.allow_only({"type", "pattern", "content"});
    steps_.emplace_back([pattern = read_pattern(step["pattern"]), content = step["content"].string()](
                            std::string_view text) { return pattern.replace(text, content); });
  } else {
    reject_type(step,
                "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Prepend, Replace, Strip, StripAccents");
  }
}

void Normalizer::read_bert_steps(const Json& step) {
  step.allow_only({"type", "clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowers = step["lowercase"].boolean_or(true);
  if (step["clean_text"].boolean_or(true)) steps_.emplace_back(clean);
  if (step["handle_chinese_chars"].boolean_or(true)) steps_.emplace_back(space_ideographs);
  if (step["strip_accents"].boolean_or(lowers)) steps_.emplace_back(unaccent);
  if (lowers) steps_.emplace_back(lowercase);
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) {
    result = step(result);
    check_growth(text.size(), result.size());
  }
  return result;
}

}  // namespace frit::tokenizer
