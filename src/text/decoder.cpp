#include "text/decoder.hpp"

#include <array>
#include <utility>

#include "io/utf8.hpp"
#include "text/byte_level.hpp"
#include "text/steps.hpp"

namespace frit::tokenizer {
namespace {

using io::Json;
using Step = Decoder::Step;
using Pieces = Step::Pieces;

/// A step that rewrites each piece, knowing whether it is the first.
Step rewrite(std::function<std::string(std::string, bool)> change) {
  return {[change = std::move(change)](std::string piece, DecoderState& state, Pieces& output) {
    output.push_back(change(std::move(piece), std::exchange(state.at_start, false)));
  }};
}

Step byte_level() {
  return {[](const std::string& piece, DecoderState& state, Pieces& output) {
            append_spelled_bytes(piece, state.held);
            utf8::move_finished_characters(state.held, output.emplace_back());
          },
          [](DecoderState& state, Pieces& output) {
            if (!state.held.empty()) output.emplace_back(utf8::replacement_character);
          }};
}

/// One invalid byte turns a whole run of byte tokens into U+FFFD, one each, so a run is held until it ends.
Step byte_fallback() {
  const auto end_run = [](DecoderState& state, Pieces& output) {
    if (utf8::valid_prefix_size(state.held) < state.held.size()) {
      output.insert(output.end(), state.held.size(), std::string(utf8::replacement_character));
    } else if (!state.held.empty()) {
      output.push_back(state.held);
    }
    state.held.clear();
  };
  return {[end_run](std::string piece, DecoderState& state, Pieces& output) {
            if (const std::optional<char> byte = fallback_byte(piece)) return state.held.push_back(*byte);
            end_run(state, output);
            output.push_back(std::move(piece));
          },
          end_run};
}

constexpr std::array<std::array<std::string_view, 2>, 11> word_piece_cleanups{{
    {" .", "."},
    {" ?", "?"},
    {" !", "!"},
    {" ,", ","},
    {" ' ", "'"},
    {" n't", "n't"},
    {" 'm", "'m"},
    {" do not", " don't"},
    {" 's", "'s"},
    {" 've", "'ve"},
    {" 're", "'re"},
}};

Step word_piece(const std::string& continuation, bool cleans_up) {
  return rewrite([=](std::string piece, bool is_first) {
    if (!is_first) piece = piece.starts_with(continuation) ? piece.substr(continuation.size()) : ' ' + piece;
    if (!cleans_up) return piece;
    for (const auto [spaced, tight] : word_piece_cleanups) {
      if (piece.find(spaced) != piece.npos) piece = utf8::replace_all(piece, spaced, tight);
    }
    return piece;
  });
}

/// Drops copies of one character from the ends of a text.
struct Strip {
  std::string character;
  std::int64_t leading, trailing;  ///< The most to drop at each end.

  /// Takes the next part of the text, and holds back the copies that may turn out to end it.
  std::string operator()(std::string_view part, DecoderState& state) const {
    for (; state.at_start && state.stripped < leading && part.starts_with(character); ++state.stripped) {
      part.remove_prefix(character.size());
    }
    if (!part.empty()) state.at_start = false;
    std::string_view kept = state.held.append(part);
    for (std::int64_t count = 0; count < trailing && kept.ends_with(character); ++count) {
      kept.remove_suffix(character.size());
    }
    std::string text(kept);
    state.held.erase(0, text.size());
    return text;
  }
};

Step read_strip(const Json& step, bool is_fused) {
  step.allow_only({"type", "content", "start", "stop"});
  const Strip strip{read_character(step["content"]), step["start"].integer(0, INT64_MAX),
                    step["stop"].integer(0, INT64_MAX)};
  return {[=](const std::string& piece, DecoderState& state, Pieces& output) {
    if (!is_fused) state = {};
    output.push_back(strip(piece, state));
  }};
}

/// Reads a step that needs each of its pieces whole.
Step read_piecewise(const Json& step) {
  const std::string& type = step["type"].string();
  if (type == "ByteLevel") {
    allow_byte_level_options(step);
    return byte_level();
  }
  if (type == "ByteFallback") {
    step.allow_only({"type"});
    return byte_fallback();
  }
  if (type == "WordPiece") {
    step.allow_only({"type", "prefix", "cleanup"});
    return word_piece(step["prefix"].string_or("##"), step["cleanup"].boolean_or(true));
  }
  if (type == "Metaspace") {
    return rewrite([options = Metaspace(step)](const std::string& piece, bool is_first) {
      const bool was_prepended = is_first && options.prepend != Metaspace::Prepend::never;
      return utf8::replace_all(piece, options.replacement, was_prepended ? "" : " ");
    });
  }
  if (type == "Replace") {
    step.allow_only({"type", "pattern", "content"});
    return rewrite([pattern = read_pattern(step["pattern"]), content = step["content"].string()](
                       const std::string& piece, bool) { return pattern.replace(piece, content); });
  }
  reject_type(step, "ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Strip, WordPiece");
}

/// Gives `step` the whole text as one piece, at the end.
Step on_whole_text(Step step) {
  return {[](const std::string& part, DecoderState& state, Pieces&) { state.held += part; },
          [step = std::move(step)](DecoderState& state, Pieces& output) {
            step.push(std::exchange(state.held, {}), state, output);
            if (step.finish) step.finish(state, output);
          }};
}

}  // namespace

Decoder::Decoder(const Json& part) {
  if (part.is_null()) {
    steps_.push_back(
        rewrite([](const std::string& piece, bool is_first) { return is_first ? piece : ' ' + piece; }));
  }
  // Once a step has fused the pieces into one, what passes between steps is the parts of that one.
  bool is_fused = false;
  for (const Json& step : steps_of(part, "decoders")) {
    const std::string& type = step["type"].string();
    if (type == "Fuse") {
      step.allow_only({"type"});
    } else if (type == "Strip") {
      steps_.push_back(read_strip(step, is_fused));
    } else {
      steps_.push_back(is_fused ? on_whole_text(read_piecewise(step)) : read_piecewise(step));
    }
    if (type == "ByteLevel" && steps_.size() == 1 && !is_fused) is_byte_level_ = true;
    if (type == "ByteLevel" || type == "Fuse") is_fused = true;
  }
}

std::vector<DecoderState> Decoder::start(bool continues_text) const {
  return std::vector<DecoderState>(steps_.size(), {.held = {}, .at_start = !continues_text});
}

std::string Decoder::push(std::string spelling, std::vector<DecoderState>& states) const {
  return run({std::move(spelling)}, states, false);
}

std::string Decoder::finish(std::vector<DecoderState> states) const { return run({}, states, true); }

std::string Decoder::run(Pieces pieces, std::vector<DecoderState>& states, bool is_end) const {
  std::size_t original_size = pieces.empty() ? 0 : pieces.front().size();
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    original_size += states[index].held.size();
    Pieces output;
    for (std::string& piece : pieces) steps_[index].push(std::move(piece), states[index], output);
    if (is_end && steps_[index].finish) steps_[index].finish(states[index], output);
    for (const std::string& piece : output) check_growth(original_size, piece.size());
    pieces = std::move(output);
  }
  std::string text;
  for (const std::string& piece : pieces) text += piece;
  return text;
}

}  // namespace frit::tokenizer
