#include "frit/models/language_model.hpp"

#include <array>

#include "frit/compile.hpp"
#include "frit/ops.hpp"
#include "models/architectures.hpp"
#include "models/chat_template.hpp"
#include "models/end_tokens.hpp"
#include "models/tables.hpp"

namespace frit::models {
namespace {

struct Architecture {
  std::string_view model_type;
  LanguageModel (*read)(const Checkpoint&, const LoadOptions&, Tokenizer, std::vector<Token>);
};

LanguageModel gpt2(const Checkpoint& checkpoint, const LoadOptions& /*options*/, Tokenizer tokenizer,
                   std::vector<Token> end_tokens) {
  return {read_gpt2(checkpoint), std::move(tokenizer), std::move(end_tokens)};
}

LanguageModel llama(const Checkpoint& checkpoint, const LoadOptions& options, Tokenizer tokenizer,
                    std::vector<Token> end_tokens) {
  return {read_llama(checkpoint, options), std::move(tokenizer), std::move(end_tokens)};
}

constexpr auto architectures = std::to_array<Architecture>({
    {"gpt2", gpt2},
    {"llama", llama},
    {"mistral", llama},
    {"qwen2", llama},
    {"qwen3", llama},
});

}  // namespace

LanguageModel LanguageModel::load(const std::string& model, const LoadOptions& options) {
  // The small files come first, so that what cannot run is refused before its weights are fetched.
  const Checkpoint checkpoint(model, options);
  const Architecture& architecture = find_architecture(architectures, checkpoint.config()["model_type"],
                                                       "frit generates text with these alone");
  std::optional<ChatTemplate> chat_template = read_chat_template(checkpoint);
  LanguageModel loaded =
      architecture.read(checkpoint, options, checkpoint.tokenizer(), read_end_tokens(checkpoint));
  loaded.chat_template_ = std::move(chat_template);
  return loaded;
}

Tensor LanguageModel::AnyNetwork::next_logits(const Tensor& tokens, KeyValueCache& cache) const {
  return astype(head(slice(final_states(tokens, &cache), 1, {.start = -1})), float32);
}

Tensor LanguageModel::first_of(const std::vector<Tensor>& weights) {
  if (weights.empty())
    detail::fail(ErrorKind::value, "LanguageModel: the network names no tensor in FRIT_FIELDS");
  return weights.front();
}

LanguageModel::Step LanguageModel::compile_step(const AnyNetwork* network) {
  const auto step = [network](const Tensor& tokens, KeyValueCache& cache) {
    return network->next_logits(tokens, cache);
  };
  if (!network->compilable) return step;
  const auto compiled = compile(step);
  return [=](const Tensor& tokens, KeyValueCache& cache) {
    Tensor scores;
    cache.with_length_as_data(tokens.device(), [&] { scores = compiled(tokens, cache); });
    return scores;
  };
}

void LanguageModel::check_prompt(std::span<const Token> tokens, std::string_view operation) const {
  const auto count = static_cast<std::int64_t>(tokens.size());
  if (count == 0)
    detail::fail(ErrorKind::value, operation, ": the prompt is empty; it needs at least one token");
  if (count > context_length()) {
    detail::fail(ErrorKind::value, operation, ": the prompt has ", count,
                 " tokens, which is longer than the model's context of ", context_length());
  }
  const std::int64_t limit = vocabulary_size();
  for (const Token token : tokens) {
    if (token < 0 || token >= limit) {
      detail::fail(ErrorKind::index, operation, ": token ", token, " is outside the model's vocabulary of ",
                   limit);
    }
  }
}

Tensor LanguageModel::logits(const Tensor& tokens, KeyValueCache* cache) const {
  return network_->head(network_->hidden_states(tokens, cache));
}

Tensor LanguageModel::logits(std::span<const Token> tokens, KeyValueCache* cache) const {
  check_prompt(tokens, "logits");
  return squeeze(logits(asarray(tokens, Shape{1, std::ssize(tokens)}, device()), cache), 0);
}

}  // namespace frit::models
