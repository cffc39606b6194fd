#include "frit/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "frit/detail/message.hpp"
#include "io/file.hpp"
#include "io/utf8.hpp"
#include "text/pipeline.hpp"
#include "text/unicode.hpp"

namespace frit {

using tokenizer::Pipeline;

Tokenizer Tokenizer::load(const std::string& path) {
  const std::string file_path = io::is_folder(path) ? path + "/tokenizer.json" : path;
  const io::MappedFile file(file_path);
  io::reject_placeholder(file.bytes(), file_path);
  return Pipeline::share(tokenizer::read_tokenizer_json(file.bytes(), file_path));
}

Tokenizer Tokenizer::from_json(std::string_view json) {
  return Pipeline::share(tokenizer::read_tokenizer_json(json, "tokenizer"));
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  if (const std::size_t valid = utf8::valid_prefix_size(text); valid < text.size()) {
    detail::fail(ErrorKind::value, "encode: the text is not valid UTF-8 at byte ", valid);
  }
  const Pipeline& pipeline = *pipeline_;
  const std::span<const Token> none;
  const std::span prefix = options.add_special_tokens ? pipeline.prefix : none;
  const std::span suffix = options.add_special_tokens ? pipeline.suffix : none;
  if (options.max_length && *options.max_length < std::ssize(prefix) + std::ssize(suffix)) {
    detail::fail(ErrorKind::value, "encode: max_length is ", *options.max_length, ", but must be at least ",
                 prefix.size() + suffix.size(), ", the number of special tokens around a text");
  }

  std::vector<Token> tokens(prefix.begin(), prefix.end());
  pipeline.encode(options.lowercase ? std::string_view(tokenizer::lowercase(text)) : text, tokens);
  if (options.max_length)
    tokens.resize(std::min<std::int64_t>(std::ssize(tokens), *options.max_length - std::ssize(suffix)));
  tokens.insert(tokens.end(), suffix.begin(), suffix.end());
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

TextStream::TextStream(Tokenizer tokenizer, const DecodeOptions& options)
    : tokenizer_(std::move(tokenizer)),
      options_(options),
      states_(tokenizer_.pipeline_->decoder.start(options.continues_text)) {}

TextStream::TextStream(const TextStream&) = default;
TextStream::TextStream(TextStream&&) noexcept = default;
TextStream& TextStream::operator=(const TextStream&) = default;
TextStream& TextStream::operator=(TextStream&&) noexcept = default;
TextStream::~TextStream() = default;

std::string TextStream::push(Token token) {
  const Pipeline& pipeline = *tokenizer_.pipeline_;
  if (const auto found = pipeline.added.find(token); found != pipeline.added.end()) {
    const tokenizer::AddedToken& added = found->second;
    if (added.special && options_.skip_special_tokens) return {};
    return pipeline.decoder.push(pipeline.spelling_of(added), states_);
  }
  if (!pipeline.vocabulary.contains(token)) {
    detail::fail(ErrorKind::index, "decode: token ", token, " is not in the vocabulary of ", pipeline.size);
  }
  return pipeline.decoder.push(std::string(pipeline.vocabulary.spelling(token)), states_);
}

std::string TextStream::finish() {
  const tokenizer::Decoder& decoder = tokenizer_.pipeline_->decoder;
  return decoder.finish(std::exchange(states_, decoder.start(options_.continues_text)));
}

}  // namespace frit
