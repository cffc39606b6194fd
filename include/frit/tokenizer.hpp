#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace frit {

namespace tokenizer {
struct DecoderState;
struct Pipeline;
}  // namespace tokenizer

/// The id of a token. A vector of them becomes a tensor of indices as it is.
using Token = std::int64_t;

/// How text becomes tokens.
struct EncodeOptions {
  bool add_special_tokens = true;  ///< Whether to add what the tokenizer puts around a text, if anything.
  /// The most tokens to give. The end of the text is dropped, and the special tokens around it are kept.
  std::optional<std::int64_t> max_length = {};
  bool lowercase = false;  ///< Whether to put the text in lower case first.
};

/// How tokens become text.
struct DecodeOptions {
  bool skip_special_tokens = false;  ///< Whether to leave out tokens such as `<|endoftext|>`.
  bool continues_text = false;  ///< Whether other text comes before, so that a first word keeps its space.
};

/// Turns UTF-8 text into tokens and back. Copies are cheap, and any number of threads may share one.
class Tokenizer {
 public:
  /// Reads a `tokenizer.json`, or the one in a folder. An option that frit lacks is an error that names it.
  static Tokenizer load(const std::string& path);
  /// The same, from the content of such a file.
  static Tokenizer from_json(std::string_view json);

  /// The tokens of `text`. Throws if it is not valid UTF-8.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// The text of `tokens`. Bytes that form no character become U+FFFD.
  std::string decode(std::span<const Token> tokens, const DecodeOptions& options = {}) const;

  /// One more than the highest id.
  std::int64_t size() const noexcept;
  /// The token that the vocabulary spells as `spelling`, if there is one.
  std::optional<Token> find(std::string_view spelling) const;
  /// Whether `token` is an id of this tokenizer.
  bool contains(Token token) const noexcept;

 private:
  friend class TextStream;
  friend struct tokenizer::Pipeline;
  explicit Tokenizer(std::shared_ptr<const tokenizer::Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  std::shared_ptr<const tokenizer::Pipeline> pipeline_;
};

/// Decodes tokens as they come. Each piece holds whole characters, and the pieces join to what `decode`
/// gives.
class TextStream {
 public:
  explicit TextStream(Tokenizer tokenizer, const DecodeOptions& options = {});
  TextStream(const TextStream&);
  TextStream(TextStream&&) noexcept;
  TextStream& operator=(const TextStream&);
  TextStream& operator=(TextStream&&) noexcept;
  ~TextStream();

  /// The text that `token` completes. It is empty while later tokens could still change it.
  std::string push(Token token);
  /// The text that is still held back, with U+FFFD for an unfinished character. The stream then starts anew.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::vector<tokenizer::DecoderState> states_;
};

}  // namespace frit
