#include "frit/tokenizer.hpp"

#include "frit/detail/message.hpp"
#include "io/file.hpp"
#include "text/byte_level.hpp"
#include "text/pipeline.hpp"
#include "text/utf8.hpp"

namespace frit {
namespace {

using tokenizer::Pipeline;
using tokenizer::PreTokenizer;

/// Passes `piece` through `steps`, and encodes the words that come out.
void encode_piece(const Pipeline& pipeline, std::span<const PreTokenizer> steps, std::string_view piece,
                  std::vector<Token>& tokens) {
  if (steps.empty()) return pipeline.model.encode(piece, pipeline.vocabulary, tokens);

  const PreTokenizer& step = steps.front();
  std::string spaced;
  if (step.add_prefix_space && !piece.starts_with(' ')) {
    spaced = detail::text(' ', piece);
    piece = spaced;
  }
  const auto pass_on = [&](std::string_view part) {
    if (step.byte_level)
      return encode_piece(pipeline, steps.subspan(1), tokenizer::spell_bytes(part), tokens);
    encode_piece(pipeline, steps.subspan(1), part, tokens);
  };
  step.pattern ? step.pattern->split(piece, pass_on) : pass_on(piece);
}

}  // namespace

Tokenizer Tokenizer::load(const std::string& path) {
  const std::string file_path = io::is_folder(path) ? path + "/tokenizer.json" : path;
  const io::MappedFile file(file_path);
  io::reject_placeholder(file.bytes(), file_path);
  return Tokenizer(std::make_shared<Pipeline>(tokenizer::read_tokenizer_json(file.bytes(), file_path)));
}

Tokenizer Tokenizer::from_json(std::string_view json) {
  return Tokenizer(std::make_shared<Pipeline>(tokenizer::read_tokenizer_json(json, "tokenizer")));
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  if (const std::size_t valid = tokenizer::valid_prefix_size(text); valid < text.size()) {
    detail::fail(ErrorKind::value, "encode: the text is not valid UTF-8 at byte ", valid);
  }
  const Pipeline& pipeline = *pipeline_;
  std::vector<Token> tokens;
  if (options.add_special_tokens) tokens = pipeline.prefix;
  pipeline.raw_tokens.encode(text, tokens, [&](std::string_view stretch) {
    pipeline.normalized_tokens.encode(stretch, tokens, [&](std::string_view plain) {
      encode_piece(pipeline, pipeline.pre_tokenizers, plain, tokens);
    });
  });
  if (options.add_special_tokens) tokens.insert(tokens.end(), pipeline.suffix.begin(), pipeline.suffix.end());
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, const DecodeOptions& options) const {
  TextStream stream(*this, options);
  std::string text;
  for (const Token token : tokens) text += stream.push(token);
  return text += stream.finish();
}

std::int64_t Tokenizer::size() const noexcept { return pipeline_->size; }

std::optional<Token> Tokenizer::find(std::string_view spelling) const {
  for (const auto& [id, token] : pipeline_->added) {
    if (token.content == spelling) return id;
  }
  return pipeline_->vocabulary.find(spelling);
}

bool Tokenizer::contains(Token token) const noexcept { return pipeline_->contains(token); }

std::string TextStream::push(Token token) {
  const Pipeline& pipeline = *tokenizer_.pipeline_;
  if (const auto added = pipeline.added.find(token); added != pipeline.added.end()) {
    if (!(added->second.special && options_.skip_special_tokens)) pending_ += added->second.content;
  } else if (pipeline.vocabulary.contains(token)) {
    tokenizer::append_spelled_bytes(pipeline.vocabulary.spelling(token), pending_);
  } else {
    detail::fail(ErrorKind::index, "decode: token ", token, " is not in the vocabulary of ", pipeline.size);
  }
  std::string text;
  tokenizer::move_finished_characters(pending_, text);
  return text;
}

std::string TextStream::finish() {
  const bool unfinished = !pending_.empty();
  pending_.clear();
  return std::string(unfinished ? tokenizer::replacement_character : "");
}

}  // namespace frit
