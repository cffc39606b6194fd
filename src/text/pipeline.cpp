#include "text/pipeline.hpp"

#include <algorithm>

#include "io/utf8.hpp"
#include "text/byte_level.hpp"

namespace frit::tokenizer {

Tokenizer Pipeline::share(Pipeline pipeline) {
  return Tokenizer(std::make_shared<Pipeline>(std::move(pipeline)));
}

void Pipeline::read_steps(const io::Json& root) {
  normalizer = Normalizer(root["normalizer"]);
  pre_tokenizer = PreTokenizer(root["pre_tokenizer"]);
  decoder = Decoder(root["decoder"]);
}

void Pipeline::add(const AddedToken& token) {
  added[token.id] = token;
  size = std::max(size, token.id + 1);
  AddedToken sought = token;
  if (token.normalized) sought.content = normalizer(token.content);
  if (!sought.content.empty()) (token.normalized ? normalized_tokens : raw_tokens).add(std::move(sought));
}

void Pipeline::encode(std::string_view text, std::vector<Token>& tokens) const {
  const TakePiece encode_word = [&](Piece word) {
    std::visit([&](const auto& chosen) { chosen.encode(word.text, vocabulary, tokens); }, model);
  };
  raw_tokens.encode(text, tokens, [&](std::string_view stretch) {
    const std::string normalized = normalizer(stretch);
    // A text whose first character the normalizer drops has no piece that starts where it does.
    const bool is_first = stretch.data() == text.data() &&
                          !normalizer(text.substr(0, utf8::first_character(text).size)).empty();
    const Piece whole{normalized, is_first};
    normalized_tokens.encode(normalized, tokens, [&](std::string_view plain) {
      pre_tokenizer.split(whole.part(plain), encode_word);
    });
  });
}

std::string Pipeline::spelling_of(const AddedToken& token) const {
  const std::string text = token.normalized ? normalizer(token.content) : token.content;
  return decoder.is_byte_level() ? spell_bytes(text) : text;
}

}  // namespace frit::tokenizer
