#include "text/word_piece.hpp"

#include "io/utf8.hpp"

namespace frit::tokenizer {
namespace {

bool append_pieces(std::string_view word, std::string_view continuation, const Vocabulary& vocabulary,
                   std::vector<Token>& tokens) {
  std::string candidate;
  for (std::string_view prefix; !word.empty(); prefix = continuation) {
    // No piece is longer than the longest spelling, which keeps the time linear in the word's length.
    candidate.assign(prefix).append(word.substr(0, vocabulary.longest()));
    std::optional<Token> token;
    while (candidate.size() > prefix.size()) {
      token = vocabulary.find(candidate);  // Spellings are valid UTF-8, so none ends inside a character.
      if (token) break;
      candidate.pop_back();
    }
    if (!token) return false;
    tokens.push_back(*token);
    word.remove_prefix(candidate.size() - prefix.size());
  }
  return true;
}

}  // namespace

void WordPiece::encode(std::string_view word, const Vocabulary& vocabulary,
                       std::vector<Token>& tokens) const {
  std::int64_t characters = 0;
  utf8::for_each_character(word, [&](char32_t, std::string_view) { ++characters; });
  const std::size_t start = tokens.size();
  if (characters <= max_characters && append_pieces(word, continuation, vocabulary, tokens)) return;
  tokens.resize(start);
  tokens.push_back(unknown);
}

}  // namespace frit::tokenizer
