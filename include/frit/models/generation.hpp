#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "frit/nn/key_value_cache.hpp"
#include "frit/tokenizer.hpp"

namespace frit::models {

/// What a model has computed in a caller's last request. Of the next prompt, the part that starts as those
/// tokens do is not processed again. It grows as needed, and serves one request at a time.
class PromptCache {
 public:
  /// The tokens whose keys and values it holds.
  const std::vector<Token>& tokens() const noexcept { return tokens_; }
  /// Forgets them, and frees their memory.
  void clear() { *this = {}; }

 private:
  friend class LanguageModel;

  std::weak_ptr<const void> network_;
  std::vector<Token> tokens_;
  nn::KeyValueCache layers_{1};
};

/// How text is generated. By default each token is the likeliest one.
struct GenerateOptions {
  /// The most new tokens: by default 64, and 1,024 in a `Conversation`.
  std::optional<std::int64_t> max_tokens = {};
  double temperature = 0;  ///< Above 0, tokens are drawn from the softmax of the logits divided by it.
  std::int64_t top_k = 0;  ///< Above 0, they are drawn from that many of the likeliest.
  double top_p = 1;        ///< Of those, from the fewest whose probabilities add up to this.
  std::optional<std::uint64_t> seed = {};  ///< Makes the draws repeatable.
  /// The tokens that end the text; by default the model's. With none, it runs to `max_tokens`.
  std::optional<std::vector<Token>> end_tokens = {};
  /// Called on the caller's thread with each new token and the whole characters that it adds to the text.
  std::function<void(Token token, std::string_view text)> on_token = {};
  /// Ends generation before the next step. What has been generated is returned.
  std::stop_token stop = {};
  /// Keeps this request's work for the next. It is for single prompts.
  PromptCache* cache = nullptr;
  /// As `on_token`, with the place of the token's prompt in a batch.
  std::function<void(std::size_t prompt, Token token, std::string_view text)> on_batch_token = {};
  /// Whether the new text runs on from the prompt. If not, it is decoded as the start of a text.
  bool continues_text = true;
};

/// Why generation ended.
enum class StopReason {
  end_token,     ///< The model gave an end token.
  max_tokens,    ///< It gave as many tokens as were asked for.
  context_full,  ///< Its context holds no more.
  stopped,       ///< A stop was requested.
};

/// The name of `reason`, as the enum spells it.
std::string to_string(StopReason reason);

/// What one request gave.
struct Generation {
  std::string text;           ///< The new text, without the prompt and the end token.
  std::vector<Token> tokens;  ///< The new tokens, with the end token if there was one.
  std::vector<Token> prompt_tokens;
  StopReason stop_reason = StopReason::max_tokens;
  double prefill_seconds = 0;      ///< Until the first new token.
  double decode_seconds = 0;       ///< For all the others. Time in `on_token` does not count.
  std::int64_t cached_tokens = 0;  ///< Those of the prompt that a `PromptCache` already held.

  /// The prompt's other tokens over `prefill_seconds`, or 0 if no token was generated.
  double prefill_tokens_per_s() const;
  /// The tokens after the first over `decode_seconds`, or 0 if there are none.
  double decode_tokens_per_s() const;
};

}  // namespace frit::models
