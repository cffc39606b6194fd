#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/models/bert.hpp"
#include "frit/tokenizer.hpp"

namespace frit::models {

/// The steps around a network that turn a text into one vector.
struct SentencePipeline {
  /// How the tokens' states are pooled: `cls`, `max`, `mean`, `mean_sqrt_len_tokens`, `weightedmean` or
  /// `lasttoken`. The results of several are joined.
  std::vector<std::string> pooling = {"mean"};
  bool normalize = false;  ///< Whether each vector is scaled to length 1.
  /// The most tokens of a text that count, special ones included. The network's context limits it too.
  std::optional<std::int64_t> max_length = {};
  bool lowercase = false;   ///< Whether a text is put in lower case before the tokenizer sees it.
  std::string prompt = {};  ///< What is put before each text.
};

/// How texts are embedded.
struct EmbedOptions {
  std::int64_t batch_size = 32;  ///< The most texts that go through the network at once.
};

/// Turns texts into vectors, as `sentence-transformers` does. Copies are cheap, and any number of threads may
/// share one.
class SentenceEncoder {
 public:
  /// Loads a folder or a Hugging Face name. `modules.json` gives the pipeline; without it, states are
  /// averaged.
  static SentenceEncoder load(const std::string& model, const LoadOptions& options = {});

  /// Joins a network that you have built or changed to a tokenizer.
  SentenceEncoder(Bert network, Tokenizer tokenizer, SentencePipeline pipeline = {});

  /// The parts that it is made of.
  const Bert& network() const noexcept;
  const Tokenizer& tokenizer() const noexcept;
  /// Its `max_length` is always set.
  const SentencePipeline& pipeline() const noexcept;
  /// How many numbers an embedding has.
  std::int64_t width() const;

  /// The tokens of `text` that the network sees.
  std::vector<Token> tokenize(std::string_view text) const;

  /// A row for each text, [texts, width], on the network's device. Half types give f32.
  Tensor embed(std::span<const std::string> texts, const EmbedOptions& options = {}) const;
  /// The same for what `tokenize` gives. Throws if a sequence is empty, or longer than the network's context.
  Tensor embed(std::span<const std::vector<Token>> sequences, const EmbedOptions& options = {}) const;
  /// The embedding of one text: [width].
  Tensor embed(std::string_view text) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace frit::models
