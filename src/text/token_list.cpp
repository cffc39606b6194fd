#include "text/token_list.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/utf8.hpp"
#include "text/pipeline.hpp"

namespace frit::tokenizer {
namespace {

using Kind = TokenList::Kind;
using Model = TokenList::Model;

/// Finding a token's merges from scores takes time in the square of its size.
constexpr std::size_t max_spelling_size = 4096;

// A list leaves the steps to its family. These give each family's, in the words of a `tokenizer.json`.

constexpr std::string_view word_piece_steps = R"({"normalizer": {"type": "BertNormalizer"},
  "pre_tokenizer": {"type": "BertPreTokenizer"}, "decoder": {"type": "WordPiece"}})";

std::string sentence_piece_steps(bool add_prefix_space) {
  return detail::text(
      R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": ")",
      add_prefix_space ? "▁" : "", R"("},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
    "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "stop": 0, "start": )",
      add_prefix_space ? 1 : 0, "}]}}");
}

struct ByteLevelFamily {
  std::string_view name;
  std::string_view words = {};  ///< The expression that matches a word, if it is not GPT-2's.
  bool splits_digits = false;
  bool whole_words = false;
  bool composes = false;  ///< Whether text is put in NFC.
};

constexpr std::string_view llama_3_words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen_words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view tekken_words =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::array<ByteLevelFamily, 8> byte_level_families{{
    {.name = "gpt-2"},
    {.name = "smollm", .splits_digits = true},
    {.name = "llama-bpe", .words = llama_3_words, .whole_words = true},
    {.name = "llama3", .words = llama_3_words, .whole_words = true},
    {.name = "llama-v3", .words = llama_3_words, .whole_words = true},
    {.name = "qwen2", .words = qwen_words, .composes = true},
    {.name = "deepseek-r1-qwen", .words = qwen_words, .composes = true},
    {.name = "tekken", .words = tekken_words, .whole_words = true},
}};

std::string byte_level_steps(const ByteLevelFamily& family) {
  std::string cuts = family.splits_digits ? R"({"type": "Digits", "individual_digits": true}, )" : "";
  if (!family.words.empty()) {
    cuts +=
        detail::text(R"({"type": "Split", "behavior": "Isolated", "invert": false, "pattern": {"Regex": )",
                     io::quote_json(family.words), "}}, ");
  }
  return detail::text(
      R"({"normalizer": )", family.composes ? R"({"type": "NFC"})" : "null",
      R"(, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [)", cuts,
      R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": )",
      family.words.empty() ? "true" : "false",
      R"(}]}, "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true}})");
}

/// What tells one way of cutting words from another.
std::string describe_cuts(const io::Json& step) {
  if (step.is_null()) return "none";
  std::string text = step["type"].string();
  if (text == "Sequence") {
    text.clear();
    for (const io::Json& inner : step["pretokenizers"].items()) text += describe_cuts(inner);
    return text;
  }
  if (text == "Split") return text + step["behavior"].string() + step["pattern"]["Regex"].string_or("");
  if (text == "Digits") return detail::text(text, step["individual_digits"].boolean_or(false));
  return detail::text(text, step["add_prefix_space"].boolean_or(true), step["use_regex"].boolean_or(true));
}

class Builder {
 public:
  Builder(const TokenList& list, const std::string& source) : list_(list), source_(source) {}

  Pipeline build() && {
    read_vocabulary();
    const std::string steps = read_model();
    const io::JsonNode tree = io::parse_json(steps, source_);
    pipeline_.read_steps(io::Json(tree, source_));
    read_added_tokens();
    for (const Token token : list_.prefix) pipeline_.prefix.push_back(checked(token));
    for (const Token token : list_.suffix) pipeline_.suffix.push_back(checked(token));
    return std::move(pipeline_);
  }

  std::string write_json() && {
    read_vocabulary();
    const std::string steps = read_model();
    read_added_tokens();
    const bool scored = list_.model == Model::sentence_piece;
    const auto quoted = [&](Token token) { return io::quote_json(list_.spellings[checked(token)]); };
    const auto append = [](std::string& items, const auto&... parts) {
      items += detail::text(items.empty() ? "" : ",", parts...);
    };
    std::string vocabulary, added, merges, single, specials;
    for (Token token = 0; token < pipeline_.size; ++token) {
      append(vocabulary, quoted(token), ':', token);
      if (kind_of(token) < Kind::unknown || kind_of(token) > Kind::user_defined) continue;
      append(added, R"({"id":)", token, R"(,"content":)", quoted(token), R"(,"special":)",
             kind_of(token) == Kind::user_defined ? "false" : "true",
             R"(,"single_word":false,"lstrip":false,"rstrip":false,"normalized":false})");
    }
    std::vector<Merge> rules = scored ? scored_merges() : listed_merges();
    std::ranges::stable_sort(rules, {}, &Merge::rank);
    for (const Merge& rule : rules) append(merges, '[', quoted(rule.left), ',', quoted(rule.right), ']');
    const auto frame = [&](const std::vector<Token>& tokens) {
      for (const Token token : tokens) {
        append(single, R"({"SpecialToken":{"type_id":0,"id":)", quoted(token), "}}");
        append(specials, quoted(token), R"(:{"id":)", quoted(token), R"(,"ids":[)", token, R"(],"tokens":[)",
               quoted(token), "]}");
      }
    };
    frame(list_.prefix);
    append(single, R"({"Sequence":{"type_id":0,"id":"A"}})");
    frame(list_.suffix);
    const auto family = std::ranges::find(byte_level_families, list_.words, &ByteLevelFamily::name);
    const std::optional<Token> stand_in = scored ? unknown() : std::nullopt;
    return detail::text(steps.substr(0, steps.rfind('}')), R"(,"version":"1.0","added_tokens":[)", added,
                        R"(],"post_processor":{"type":"TemplateProcessing","single":[)", single,
                        R"(],"pair":[)", single,
                        R"(,{"Sequence":{"type_id":1,"id":"B"}}],"special_tokens":{)", specials,
                        R"(}},"model":{"type":"BPE",)",
                        scored                ? R"("byte_fallback":true,"fuse_unk":true,)"
                        : family->whole_words ? R"("ignore_merges":true,)"
                                              : "",
                        R"("unk_token":)", stand_in ? quoted(*stand_in) : "null", R"(,"vocab":{)", vocabulary,
                        R"(},"merges":[)", merges, "]}}\n");
  }

 private:
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    detail::fail(ErrorKind::value, source_, ": the tokenizer ", parts...);
  }

  Token checked(Token token) const {
    if (!pipeline_.vocabulary.contains(token)) reject("names token ", token, ", but has ", pipeline_.size);
    return token;
  }

  Kind kind_of(Token token) const { return list_.kinds.empty() ? Kind::normal : list_.kinds[token]; }

  void read_vocabulary() {
    const std::int64_t size = pipeline_.size = std::ssize(list_.spellings);
    if (size == 0 || size > max_token) reject("has ", size, " tokens, but must have from 1 to ", max_token);
    if (!list_.kinds.empty() && std::ssize(list_.kinds) != size) {
      reject("has ", size, " tokens, but ", list_.kinds.size(), " token types");
    }
    for (Token token = 0; token < size; ++token) {
      const std::string_view spelling = list_.spellings[token];
      if (spelling.size() > max_spelling_size)
        reject("spells token ", token, " in over ", max_spelling_size, " bytes");
      if (utf8::valid_prefix_size(spelling) < spelling.size())
        reject("spells token ", token, " in invalid UTF-8");
      if (!pipeline_.vocabulary.add(token, spelling)) reject("has '", spelling, "' twice");
    }
  }

  void read_added_tokens() {
    for (Token token = 0; token < pipeline_.size; ++token) {
      const Kind kind = kind_of(token);
      if (kind < Kind::normal || kind > Kind::byte) {
        reject("gives token ", token, " the unknown type ", static_cast<int>(kind));
      }
      if (kind != Kind::unknown && kind != Kind::control && kind != Kind::user_defined) continue;
      pipeline_.add({.id = token,
                     .content = std::string(list_.spellings[token]),
                     .special = kind != Kind::user_defined});
    }
  }

  /// Sets the model, and gives the steps that go with it.
  std::string read_model() {
    if (list_.model == Model::word_piece) {
      if (!unknown()) reject("is a WordPiece without an unknown token");
      pipeline_.model = WordPiece{.unknown = *unknown()};
      return std::string(word_piece_steps);
    }
    if (list_.model == Model::sentence_piece) {
      pipeline_.model =
          Bpe(scored_merges(), {.unknown = unknown(), .fuse_unknown = true, .byte_fallback = true});
      return sentence_piece_steps(list_.add_prefix_space);
    }
    const auto family = std::ranges::find(byte_level_families, list_.words, &ByteLevelFamily::name);
    if (family == byte_level_families.end()) {
      std::string known;
      for (const ByteLevelFamily& other : byte_level_families)
        known.append(known.empty() ? "" : ", ").append(other.name);
      reject("has the pre-tokenizer '", list_.words, "', but frit supports ", known);
    }
    pipeline_.model = Bpe(listed_merges(), {.unknown = std::nullopt, .whole_words = family->whole_words});
    return byte_level_steps(*family);
  }

  std::optional<Token> unknown() const {
    if (list_.unknown) return checked(*list_.unknown);
    const auto found = std::ranges::find(list_.kinds, Kind::unknown);
    return found == list_.kinds.end() ? std::nullopt : std::optional<Token>(found - list_.kinds.begin());
  }

  /// The rule that joins the two sides of `joined`, if all three are tokens.
  std::optional<Merge> merge_at(std::string_view joined, std::size_t cut, std::int32_t rank) const {
    const Vocabulary& vocabulary = pipeline_.vocabulary;
    const std::optional<Token> left = vocabulary.find(joined.substr(0, cut));
    const std::optional<Token> right = left ? vocabulary.find(joined.substr(cut)) : std::nullopt;
    const std::optional<Token> result = right ? vocabulary.find(joined) : std::nullopt;
    if (!result) return std::nullopt;
    return Merge{static_cast<std::int32_t>(*left), static_cast<std::int32_t>(*right),
                 static_cast<std::int32_t>(*result), rank};
  }

  std::vector<Merge> listed_merges() const {
    std::vector<Merge> merges;
    merges.reserve(list_.merges.size());
    std::string joined;
    for (const std::string_view line : list_.merges) {
      const std::size_t space = line.find(' ');
      if (space == line.npos) reject("should have two tokens in merge ", merges.size());
      const auto merge =
          merge_at(joined.assign(line).erase(space, 1), space, static_cast<std::int32_t>(merges.size()));
      if (!merge) reject("lacks a token that merge ", merges.size(), " needs");
      merges.push_back(*merge);
    }
    return merges;
  }

  /// Any two tokens that spell a third may join. Equal scores share a rank, so the leftmost goes first.
  std::vector<Merge> scored_merges() const {
    const std::vector<float>& scores = list_.scores;
    if (std::ssize(scores) != pipeline_.size)
      reject("has ", pipeline_.size, " tokens, but ", scores.size(), " scores");
    if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); }))
      reject("has a score that is NaN");
    std::vector<float> falling = scores;
    std::ranges::sort(falling, std::greater{});

    std::vector<Merge> merges;
    for (Token token = 0; token < pipeline_.size; ++token) {
      if (kind_of(token) != Kind::normal) continue;
      const auto rank = std::ranges::lower_bound(falling, scores[token], std::greater{}) - falling.begin();
      const std::string_view spelling = list_.spellings[token];
      for (std::size_t cut = 1; cut < spelling.size(); ++cut) {
        if (const auto merge = merge_at(spelling, cut, static_cast<std::int32_t>(rank)))
          merges.push_back(*merge);
      }
    }
    return merges;
  }

  const TokenList& list_;
  const std::string& source_;
  Pipeline pipeline_;
};

}  // namespace

std::string write_tokenizer_json(const TokenList& list, const std::string& source) {
  return Builder(list, source).write_json();
}

std::string byte_level_family(const io::Json& root) {
  const auto describe = [](const io::Json& json) {
    const io::Json normalizer = json["normalizer"];
    return describe_cuts(json["pre_tokenizer"]) + (normalizer.is_null() ? "" : normalizer["type"].string());
  };
  for (const ByteLevelFamily& family : byte_level_families) {
    const io::JsonNode steps = io::parse_json(byte_level_steps(family), "a family");
    if (describe({steps, "a family"}) == describe(root)) return std::string(family.name);
  }
  root["pre_tokenizer"].reject("is not, with its normalizer, one that has a name in GGUF");
}

Tokenizer make_tokenizer(const TokenList& list, const std::string& source) {
  return Pipeline::share(Builder(list, source).build());
}

}  // namespace frit::tokenizer
