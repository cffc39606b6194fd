#include <algorithm>
#include <array>
#include <chrono>

#include "frit/eval.hpp"
#include "frit/models/language_model.hpp"
#include "frit/ops.hpp"
#include "models/sampler.hpp"

namespace frit::models {
namespace {

using Clock = std::chrono::steady_clock;

/// Plans are cached by shape, so requests of about one length share theirs if their caches are of one size.
std::int64_t capacity_for(std::int64_t positions, std::int64_t context_length) {
  constexpr std::int64_t step = 64;
  return std::min((positions / step + 1) * step, context_length);
}

double rate(std::size_t count, double seconds) {
  return seconds > 0 ? static_cast<double>(count) / seconds : 0;
}

/// Collects the tokens and text of a request, and decides when it is over.
class Transcript {
 public:
  Transcript(const LanguageModel& model, std::span<const Token> prompt, const GenerateOptions& options)
      : tokenizer_(model.tokenizer()),
        options_(options),
        end_tokens_(options.end_tokens ? *options.end_tokens : model.end_tokens()),
        // The last token is never fed back, so it needs no position.
        room_(model.context_length() - std::ssize(prompt) + 1),
        stream_(tokenizer_),
        result_{.prompt_tokens = {prompt.begin(), prompt.end()}} {}

  /// The most positions that the request can feed to the model.
  std::int64_t positions() const {
    return std::ssize(result_.prompt_tokens) + std::clamp<std::int64_t>(options_.max_tokens, 1, room_) - 1;
  }

  bool goes_on() {
    if (!reason_) reason_ = reason_to_end();
    return !reason_;
  }

  void add(Token token, Clock::duration time) {
    (result_.tokens.empty() ? result_.prefill_seconds : result_.decode_seconds) +=
        std::chrono::duration<double>(time).count();
    result_.tokens.push_back(token);

    std::string text;
    if (std::ranges::find(end_tokens_, token) != end_tokens_.end()) {
      reason_ = StopReason::end_token;
    } else if (tokenizer_.contains(token)) {  // A network's vocabulary is often padded past its tokenizer's.
      text = stream_.push(token);
    }
    if (!goes_on()) text += stream_.finish();
    result_.text += text;
    if (options_.on_token) options_.on_token(token, text);
  }

  Generation finish() {
    result_.stop_reason = *reason_;
    return std::move(result_);
  }

 private:
  std::optional<StopReason> reason_to_end() const {
    if (std::ssize(result_.tokens) == options_.max_tokens) return StopReason::max_tokens;
    if (std::ssize(result_.tokens) == room_) return StopReason::context_full;
    if (options_.stop.stop_requested()) return StopReason::stopped;
    return std::nullopt;
  }

  const Tokenizer& tokenizer_;
  const GenerateOptions& options_;
  const std::vector<Token>& end_tokens_;
  std::int64_t room_;
  TextStream stream_;
  Generation result_;
  std::optional<StopReason> reason_;
};

}  // namespace

HostBuffer LanguageModel::next_logits(const Tensor& tokens, KeyValueCache& cache) const {
  const Tensor last = slice(network_->hidden_states(tokens, &cache), 1, {.start = -1});
  const Tensor scores = astype(network_->head(last), float32);
  eval(scores, cache);
  return scores.to_host();
}

Generation LanguageModel::generate(std::string_view prompt, const GenerateOptions& options) const {
  return generate(tokenizer_.encode(prompt), options);
}

Generation LanguageModel::generate(std::span<const Token> prompt, const GenerateOptions& options) const {
  if (options.max_tokens < 0) {
    detail::fail(ErrorKind::value, "generate: max_tokens must not be negative, but is ", options.max_tokens);
  }
  Sampler sampler(options);
  Tensor input = batch_of(prompt, "generate");
  Transcript transcript(*this, prompt, options);
  KeyValueCache cache(capacity_for(transcript.positions(), context_length()));
  while (transcript.goes_on()) {
    const Clock::time_point start = Clock::now();
    const Token token = sampler.choose(next_logits(input, cache).as<float>());
    input = batch_of(std::array{token}, "generate");
    transcript.add(token, Clock::now() - start);
  }
  return transcript.finish();
}

double Generation::prefill_tokens_per_s() const { return rate(prompt_tokens.size(), prefill_seconds); }

double Generation::decode_tokens_per_s() const {
  return tokens.empty() ? 0 : rate(tokens.size() - 1, decode_seconds);
}

std::string to_string(StopReason reason) {
  constexpr std::array names = {"end_token", "max_tokens", "context_full", "stopped"};
  return names.at(static_cast<std::size_t>(reason));
}

}  // namespace frit::models
