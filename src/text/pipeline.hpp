#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/added_tokens.hpp"
#include "text/bpe.hpp"
#include "text/pattern.hpp"
#include "text/vocabulary.hpp"

namespace frit::tokenizer {

/// One step in cutting a text into words. Each step works on the pieces that the one before gave.
struct PreTokenizer {
  bool add_prefix_space = false;   ///< First, a piece that does not start with a space gets one.
  std::optional<Pattern> pattern;  ///< Then it is cut at both ends of each match.
  bool byte_level = false;         ///< Then each part's bytes are spelled as characters.
};

/// All that a `tokenizer.json` describes, in the order in which a text meets it.
struct Pipeline {
  AddedTokenFinder raw_tokens;
  AddedTokenFinder normalized_tokens;
  std::vector<PreTokenizer> pre_tokenizers;
  Vocabulary vocabulary;
  Bpe model;
  std::vector<Token> prefix;  ///< The special tokens that go before a text.
  std::vector<Token> suffix;  ///< Those that go after it.

  std::unordered_map<Token, AddedToken> added;
  std::int64_t size = 0;

  bool contains(Token token) const noexcept { return vocabulary.contains(token) || added.contains(token); }
};

/// Reads the content of a `tokenizer.json`. `source` names it in errors.
Pipeline read_tokenizer_json(std::string_view json, const std::string& source);

}  // namespace frit::tokenizer
