#include "text/steps.hpp"

#include "io/utf8.hpp"

namespace frit::tokenizer {
namespace {

using io::Json;

constexpr std::size_t max_steps = 32;
constexpr std::size_t max_growth = 256;

// The parser's limit on nesting bounds the recursion.
void append_steps(const Json& part, std::string_view list, std::vector<Json>& steps) {
  if (part["type"].string() == "Sequence") {
    part.allow_only({"type", list});
    for (const Json& step : part[list].items()) append_steps(step, list, steps);
    return;
  }
  if (steps.size() == max_steps) part.reject("is over the limit of ", max_steps, " steps");
  steps.push_back(part);
}

}  // namespace

std::vector<Json> steps_of(const Json& part, std::string_view list) {
  std::vector<Json> steps;
  if (!part.is_null()) append_steps(part, list, steps);
  return steps;
}

void reject_type(const Json& step, std::string_view supported) {
  step.reject("is of type '", step["type"].string(), "', but frit supports ", supported, " and Sequence");
}

void check_growth(std::size_t original_size, std::size_t size) {
  if (size <= max_growth * (original_size + 1)) return;
  detail::fail(ErrorKind::value, "the tokenizer's steps turn ", original_size, " bytes into ", size,
               ", over the limit of ", max_growth, " times as many");
}

Pattern read_pattern(const Json& pattern) {
  pattern.allow_only({"String", "Regex"});
  const bool is_literal = pattern["Regex"].is_null();
  const std::string text = pattern[is_literal ? "String" : "Regex"].string();
  try {
    return is_literal ? Pattern::literal(text) : Pattern::regex(text);
  } catch (const Error& error) {
    pattern.reject("is not a regular expression that frit can read: ", error.what());
  }
}

std::string read_character(const Json& character) {
  const std::string& text = character.string();
  if (text.empty() || utf8::first_character(text).size != text.size()) {
    character.reject("is '", text, "', but should be one character");
  }
  return text;
}

void allow_byte_level_options(const Json& step) {
  step.allow_only({"type", "add_prefix_space", "trim_offsets", "use_regex"});
}

Metaspace::Metaspace(const Json& step)
    : replacement(read_character(step["replacement"])), split(step["split"].boolean_or(true)) {
  // Early files have `add_prefix_space` for the scheme, and repeat the replacement as `str_rep`.
  step.allow_only({"type", "replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
  const std::string scheme = step["prepend_scheme"].string_or("always");
  if (scheme == "never" || !step["add_prefix_space"].boolean_or(true)) {
    prepend = Prepend::never;
  } else if (scheme == "first") {
    prepend = Prepend::first;
  } else if (scheme != "always") {
    step["prepend_scheme"].reject("is '", scheme, "', but should be always, first or never");
  }
}

}  // namespace frit::tokenizer
