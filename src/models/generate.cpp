#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "frit/eval.hpp"
#include "frit/models/language_model.hpp"
#include "frit/ops.hpp"
#include "models/sampler.hpp"

namespace frit::models {
namespace {

using Clock = std::chrono::steady_clock;

/// The most tokens of a batch's prompts that go through the network at once. It bounds the activations.
constexpr std::int64_t chunk_tokens = 512;
constexpr std::int64_t default_max_tokens = 64;
/// The most room that a cache starts with beyond its prompt.
constexpr std::int64_t first_room = 512;

double rate(std::size_t count, double seconds) {
  return seconds > 0 ? static_cast<double>(count) / seconds : 0;
}

/// Collects the tokens and text of a request, and decides when it is over.
class Transcript {
 public:
  Transcript(const LanguageModel& model, std::span<const Token> prompt, std::size_t place,
             const GenerateOptions& options)
      : tokenizer_(model.tokenizer()),
        options_(options),
        end_tokens_(options.end_tokens ? *options.end_tokens : model.end_tokens()),
        max_tokens_(options.max_tokens.value_or(default_max_tokens)),
        // The last token is never fed back, so it needs no position.
        room_(model.context_length() - std::ssize(prompt) + 1),
        place_(place),
        sampler_(options),
        stream_(tokenizer_, {.continues_text = options.continues_text}),
        result_{.prompt_tokens = {prompt.begin(), prompt.end()}} {}

  const std::vector<Token>& prompt() const { return result_.prompt_tokens; }
  /// The most new tokens that it can feed back to the model.
  std::int64_t most_steps() const { return std::clamp<std::int64_t>(max_tokens_, 1, room_) - 1; }
  Token choose(std::span<const float> logits) { return sampler_.choose(logits); }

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
    if (options_.on_batch_token) options_.on_batch_token(place_, token, text);
  }

  Generation finish() {
    result_.stop_reason = *reason_;
    return std::move(result_);
  }

 private:
  std::optional<StopReason> reason_to_end() const {
    if (std::ssize(result_.tokens) == max_tokens_) return StopReason::max_tokens;
    if (std::ssize(result_.tokens) == room_) return StopReason::context_full;
    if (options_.stop.stop_requested()) return StopReason::stopped;
    return std::nullopt;
  }

  const Tokenizer& tokenizer_;
  const GenerateOptions& options_;
  const std::vector<Token>& end_tokens_;
  std::int64_t max_tokens_;
  std::int64_t room_;
  std::size_t place_;
  Sampler sampler_;
  TextStream stream_;
  Generation result_;
  std::optional<StopReason> reason_;
};

}  // namespace

/// Prompts that run together. The shorter ones are filled up at their start, so that all end in one place.
class LanguageModel::Request {
 public:
  Request(const LanguageModel& model, std::span<const std::vector<Token>> prompts, std::size_t first_place,
          const GenerateOptions& options, PromptCache& cache)
      : model_(model), kept_(cache), batch_(std::ssize(prompts)) {
    transcripts_.reserve(prompts.size());
    for (const std::vector<Token>& prompt : prompts) {
      transcripts_.emplace_back(model, prompt, first_place++, options);
      longest_ = std::max(longest_, std::ssize(prompt));
      most_steps_ = std::max(most_steps_, transcripts_.back().most_steps());
    }
  }

  void run(std::vector<Generation>& results) {
    std::int64_t cached = 0;
    std::vector<Token> tokens(batch_);
    std::vector<Transcript*> running;
    for (bool first = true;; first = false) {
      running.clear();
      for (Transcript& transcript : transcripts_) {
        if (transcript.goes_on()) running.push_back(&transcript);
      }
      if (running.empty()) break;
      const Clock::time_point start = Clock::now();
      if (first) cached = prepare_cache();
      const HostBuffer logits = (first ? read_prompts() : feed(tokens, true)).to_host();
      const std::span<const float> all = logits.as<float>();
      const std::size_t width = all.size() / tokens.size();
      for (Transcript* transcript : running) {
        const std::size_t row = transcript - transcripts_.data();
        tokens[row] = transcript->choose(all.subspan(row * width, width));
      }
      const Clock::duration time = Clock::now() - start;
      for (Transcript* transcript : running) transcript->add(tokens[transcript - transcripts_.data()], time);
    }
    for (Transcript& transcript : transcripts_)
      results.emplace_back(transcript.finish()).cached_tokens = cached;
  }

 private:
  /// Leaves in the cache only what the prompt starts with, and gives that count.
  std::int64_t prepare_cache() {
    if (kept_.network_.lock() != model_.network_) kept_.clear();
    kept_.network_ = model_.network_;
    std::vector<std::int32_t> padding;
    for (const Transcript& transcript : transcripts_)
      padding.push_back(static_cast<std::int32_t>(longest_ - std::ssize(transcript.prompt())));
    if (std::ranges::max(padding) > 0) kept_.layers_ = KeyValueCache(1, asarray(padding, model_.device()));

    // The last token is always fed, since no logits are kept.
    const std::span<const Token> prompt =
        std::span(transcripts_[0].prompt()).first(transcripts_[0].prompt().size() - 1);
    kept_.tokens_.erase(std::ranges::mismatch(kept_.tokens_, prompt).in1, kept_.tokens_.end());
    kept_.layers_.truncate(std::ssize(kept_.tokens_));
    make_room(longest_ + std::min(most_steps_, first_room));
    return std::ssize(kept_.tokens_);
  }

  /// Plans are cached by shape, so requests of about one length share theirs if their caches are of one size.
  void make_room(std::int64_t positions) {
    constexpr std::int64_t step = 64;
    KeyValueCache& cache = kept_.layers_;
    if (positions <= cache.capacity()) return;
    const std::int64_t wanted = (std::max(positions, cache.capacity() * 3 / 2) + step - 1) / step * step;
    cache.reserve(std::min(wanted, std::max(model_.context_length(), longest_ + most_steps_)));
  }

  Tensor read_prompts() {
    const std::int64_t chunk = std::max<std::int64_t>(chunk_tokens / batch_, 1);
    for (std::int64_t start = std::ssize(kept_.tokens_);; start += chunk) {
      const std::int64_t end = std::min(start + chunk, longest_);
      std::vector<Token> tokens;
      for (const Transcript& transcript : transcripts_) {
        const std::int64_t filler = longest_ - std::ssize(transcript.prompt());
        for (std::int64_t place = start; place < end; ++place)
          tokens.push_back(transcript.prompt()[std::max<std::int64_t>(place - filler, 0)]);
      }
      Tensor logits = feed(tokens, end == longest_);
      if (end == longest_) return logits;
    }
  }

  /// Adds as many `tokens` to each sequence, and gives the logits of the next ones.
  Tensor feed(const std::vector<Token>& tokens, bool needs_logits) try {
    KeyValueCache& cache = kept_.layers_;
    const Tensor input = asarray(tokens, Shape{batch_, std::ssize(tokens) / batch_}, model_.device());
    make_room(cache.length() + input.shape(1));
    const bool decodes = input.shape(1) == 1 && cache.length() > 0;
    const std::int64_t end = cache.length() + input.shape(1);
    Tensor logits = decodes ? model_.step_(input, cache) : model_.network_->next_logits(input, cache);
    if (!needs_logits) logits = Tensor();
    eval(logits, cache);
    // A network that keeps nothing in the cache leaves nothing to reuse.
    if (batch_ == 1 && cache.length() == end)
      kept_.tokens_.insert(kept_.tokens_.end(), tokens.begin(), tokens.end());
    return logits;
  } catch (...) {
    kept_.clear();
    throw;
  }

  const LanguageModel& model_;
  PromptCache& kept_;
  std::int64_t batch_;
  std::int64_t longest_ = 0;
  std::int64_t most_steps_ = 0;
  std::vector<Transcript> transcripts_;
};

Generation LanguageModel::generate(std::string_view prompt, const GenerateOptions& options) const {
  return generate(tokenizer_.encode(prompt), options);
}

Generation LanguageModel::generate(std::span<const Token> prompt, const GenerateOptions& options) const {
  return generate_batch(std::vector<std::vector<Token>>{{prompt.begin(), prompt.end()}}, options).front();
}

std::vector<Generation> LanguageModel::generate_batch(const std::vector<std::string>& prompts,
                                                      const GenerateOptions& options) const {
  std::vector<std::vector<Token>> encoded;
  encoded.reserve(prompts.size());
  for (const std::string& prompt : prompts) encoded.push_back(tokenizer_.encode(prompt));
  return generate_batch(encoded, options);
}

std::vector<Generation> LanguageModel::generate_batch(const std::vector<std::vector<Token>>& prompts,
                                                      const GenerateOptions& options) const {
  if (options.max_tokens && *options.max_tokens < 0) {
    detail::fail(ErrorKind::value, "generate: max_tokens must not be negative, but is ", *options.max_tokens);
  }
  if (options.cache != nullptr && prompts.size() > 1)
    detail::fail(ErrorKind::value, "generate: a cache serves one prompt, and there are ", prompts.size());
  for (const std::vector<Token>& prompt : prompts) check_prompt(prompt, "generate");

  std::vector<Generation> results;
  const std::size_t together = network_->compilable ? prompts.size() : 1;
  for (std::size_t first = 0; first < prompts.size(); first += together) {
    PromptCache own;
    Request(*this, std::span(prompts).subspan(first, together), first, options,
            options.cache != nullptr ? *options.cache : own)
        .run(results);
  }
  return results;
}

double Generation::prefill_tokens_per_s() const {
  return rate(prompt_tokens.size() - cached_tokens, prefill_seconds);
}

double Generation::decode_tokens_per_s() const {
  return tokens.empty() ? 0 : rate(tokens.size() - 1, decode_seconds);
}

std::string to_string(StopReason reason) {
  constexpr std::array names = {"end_token", "max_tokens", "context_full", "stopped"};
  return names.at(static_cast<std::size_t>(reason));
}

}  // namespace frit::models
