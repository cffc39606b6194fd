#include "text/pre_tokenizer.hpp"

#include <algorithm>
#include <array>

#include "io/utf8.hpp"
#include "text/byte_level.hpp"
#include "text/steps.hpp"
#include "text/unicode.hpp"

namespace frit::tokenizer {
namespace {

using io::Json;
using Step = PreTokenizer::Step;

/// How GPT-2 cuts words. Files say only `"use_regex": true`.
constexpr std::string_view byte_level_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// What becomes of the delimiters at which a piece is cut.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Json& behavior) {
  constexpr std::array<std::string_view, 5> names = {"Removed", "Isolated", "MergedWithPrevious",
                                                     "MergedWithNext", "Contiguous"};
  const auto found = std::ranges::find(names, behavior.string());
  if (found == names.end()) behavior.reject("is '", behavior.string(), "', which frit does not know");
  return static_cast<Behavior>(found - names.begin());
}

/// Whether a stretch stays in one piece with the stretch before it.
bool joins(Behavior behavior, bool after_delimiter, bool is_delimiter) noexcept {
  switch (behavior) {
    case Behavior::merged_with_previous: return is_delimiter && !after_delimiter;
    case Behavior::merged_with_next: return after_delimiter && !is_delimiter;
    case Behavior::contiguous: return is_delimiter == after_delimiter;
    default: return false;
  }
}

/// Gives the stretches of a text in order, each with whether it is a delimiter.
using Delimiters = std::function<void(std::string_view, const Pattern::TakeStretch&)>;

Delimiters matches_of(Pattern pattern, bool invert = false) {
  return [pattern = std::move(pattern), invert](std::string_view text, const Pattern::TakeStretch& take) {
    pattern.split(text, [&](std::string_view stretch, bool is_match) { take(stretch, is_match != invert); });
  };
}

Delimiters characters_that(bool (*is_delimiter)(char32_t)) {
  return [is_delimiter](std::string_view text, const Pattern::TakeStretch& take) {
    const char* done = text.data();
    const auto take_up_to = [&](const char* end) {
      if (done != end) take({done, end}, false);
    };
    utf8::for_each_character(text, [&](char32_t code, std::string_view character) {
      if (!is_delimiter(code)) return;
      take_up_to(character.data());
      take(character, true);
      done = character.data() + character.size();
    });
    take_up_to(text.data() + text.size());
  };
}

Step cut_at(Delimiters delimiters, Behavior behavior) {
  return [delimiters = std::move(delimiters), behavior](Piece piece, const TakePiece& take) {
    std::string_view open = piece.text.substr(0, 0);
    bool after_delimiter = false;
    const auto close = [&] {
      if (!open.empty() && !(behavior == Behavior::removed && after_delimiter)) take(piece.part(open));
    };
    delimiters(piece.text, [&](std::string_view stretch, bool is_delimiter) {
      if (joins(behavior, after_delimiter, is_delimiter)) {
        open = {open.data(), open.size() + stretch.size()};
      } else {
        close();
        open = stretch;
      }
      after_delimiter = is_delimiter;
    });
    close();
  };
}

/// Puts `prefix` before each piece that lacks it, or only before the first.
Step start_with(std::string prefix, bool only_first = false) {
  return [prefix = std::move(prefix), only_first](Piece piece, const TakePiece& take) {
    if (piece.text.starts_with(prefix) || (only_first && !piece.is_first)) return take(piece);
    take({std::string(prefix).append(piece.text), piece.is_first});
  };
}

void read_byte_level(const Json& step, std::vector<Step>& steps) {
  allow_byte_level_options(step);
  if (step["add_prefix_space"].boolean_or(true)) steps.push_back(start_with(" "));
  if (step["use_regex"].boolean_or(true)) {
    steps.push_back(cut_at(matches_of(Pattern::regex(byte_level_words)), Behavior::isolated));
  }
  steps.emplace_back(
      [](Piece piece, const TakePiece& take) { take({spell_bytes(piece.text), piece.is_first}); });
}

void read_metaspace(const Metaspace& options, std::vector<Step>& steps) {
  steps.emplace_back([space = options.replacement](Piece piece, const TakePiece& take) {
    take({utf8::replace_all(piece.text, " ", space), piece.is_first});
  });
  if (options.prepend != Metaspace::Prepend::never) {
    steps.push_back(start_with(options.replacement, options.prepend == Metaspace::Prepend::first));
  }
  if (options.split) {
    steps.push_back(cut_at(matches_of(Pattern::literal(options.replacement)), Behavior::merged_with_next));
  }
}

void read_step(const Json& step, std::vector<Step>& steps) {
  const std::string& type = step["type"].string();
  if (type == "ByteLevel") {
    read_byte_level(step, steps);
  } else if (type == "Metaspace") {
    read_metaspace(Metaspace(step), steps);
  } else if (type == "Split") {
    step.allow_only({"type", "pattern", "behavior", "invert"});
    steps.push_back(cut_at(matches_of(read_pattern(step["pattern"]), step["invert"].boolean_or(false)),
                           read_behavior(step["behavior"])));
  } else if (type == "Digits") {
    step.allow_only({"type", "individual_digits"});
    const bool individual = step["individual_digits"].boolean_or(false);
    steps.push_back(
        cut_at(characters_that(is_number), individual ? Behavior::isolated : Behavior::contiguous));
  } else if (type == "Punctuation") {
    step.allow_only({"type", "behavior"});
    const Behavior behavior =
        step["behavior"].is_null() ? Behavior::isolated : read_behavior(step["behavior"]);
    steps.push_back(cut_at(characters_that(is_punctuation), behavior));
  } else if (type == "WhitespaceSplit" || type == "Whitespace" || type == "BertPreTokenizer") {
    step.allow_only({"type"});
    steps.push_back(cut_at(characters_that(is_white_space), Behavior::removed));
    if (type == "Whitespace")
      steps.push_back(cut_at(characters_that(is_word_character), Behavior::contiguous));
    if (type == "BertPreTokenizer")
      steps.push_back(cut_at(characters_that(is_punctuation), Behavior::isolated));
  } else {
    reject_type(
        step,
        "BertPreTokenizer, ByteLevel, Digits, Metaspace, Punctuation, Split, Whitespace, WhitespaceSplit");
  }
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& part) {
  for (const Json& step : steps_of(part, "pretokenizers")) read_step(step, steps_);
}

void PreTokenizer::split(Piece piece, const TakePiece& take_word) const {
  // `entries[i]` passes a piece through the steps from `i` on.
  std::vector<TakePiece> entries(steps_.size() + 1);
  entries.back() = std::cref(take_word);
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    // The pieces are counted together, since steps that cut and lengthen them in turn keep each one short.
    entries[index] = [&, index, total = std::size_t{0}](Piece part) mutable {
      total += part.text.size();
      check_growth(piece.text.size(), total);
      steps_[index](part, entries[index + 1]);
    };
  }
  entries.front()(piece);
}

}  // namespace frit::tokenizer
