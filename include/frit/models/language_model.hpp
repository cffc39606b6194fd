#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/models/chat_template.hpp"
#include "frit/models/generation.hpp"
#include "frit/models/load_options.hpp"
#include "frit/nn/key_value_cache.hpp"
#include "frit/tensor.hpp"
#include "frit/tokenizer.hpp"
#include "frit/tree.hpp"

namespace frit::models {

using nn::KeyValueCache;

/// A tree of weights that predicts each token from those before it. `Gpt2` documents the members. One
/// that takes its positions from `KeyValueCache::positions` and reads no tensor may also set `compilable`:
/// its decoding step is then compiled, and a batch of prompts runs together and not one after another.
template <class Network>
concept CausalNetwork = requires(const Network& network, const Tensor& x, KeyValueCache* cache) {
  { network.hidden_states(x, cache) } -> std::convertible_to<Tensor>;
  { network.head(x) } -> std::convertible_to<Tensor>;
  { network.vocabulary_size() } -> std::convertible_to<std::int64_t>;
  { network.context_length() } -> std::convertible_to<std::int64_t>;
};

/// A network of any architecture, with its tokenizer. Copies are cheap, and any number of threads may share
/// one.
class LanguageModel {
 public:
  /// Loads a folder or a Hugging Face name. `config.json` tells the architecture.
  static LanguageModel load(const std::string& model, const LoadOptions& options = {});

  /// Joins a network that you have built or changed to a tokenizer, the tokens that end a text, and the
  /// template with which it chats.
  template <CausalNetwork Network>
  LanguageModel(Network network, Tokenizer tokenizer, std::vector<Token> end_tokens = {},
                std::optional<ChatTemplate> chat_template = {})
      : network_(std::make_shared<const Holder<Network>>(std::move(network))),
        step_(compile_step(network_.get())),
        tokenizer_(std::move(tokenizer)),
        end_tokens_(std::move(end_tokens)),
        chat_template_(std::move(chat_template)) {}

  /// Its tokenizer, and the tokens that end a text.
  const Tokenizer& tokenizer() const noexcept { return tokenizer_; }
  const std::vector<Token>& end_tokens() const noexcept { return end_tokens_; }
  /// The template that it was loaded or made with, if any.
  const std::optional<ChatTemplate>& chat_template() const noexcept { return chat_template_; }
  /// How many logits a position has.
  std::int64_t vocabulary_size() const { return network_->vocabulary_size(); }
  /// The most tokens that it takes.
  std::int64_t context_length() const { return network_->context_length(); }
  /// Those of its first weight.
  DType dtype() const { return network_->first_weight.dtype(); }
  Device device() const { return network_->first_weight.device(); }

  /// The logits at every position, [batch, length, vocabulary], for `tokens` of [batch, length]. With a
  /// `cache` they follow the positions that it holds, and are added to it.
  Tensor logits(const Tensor& tokens, KeyValueCache* cache = nullptr) const;
  /// The same for one sequence: [length, vocabulary].
  Tensor logits(std::span<const Token> tokens, KeyValueCache* cache = nullptr) const;

  /// Continues `prompt`. Throws if it is empty or longer than the context.
  Generation generate(std::string_view prompt, const GenerateOptions& options = {}) const;
  Generation generate(std::span<const Token> prompt, const GenerateOptions& options = {}) const;
  /// Continues several prompts of any lengths at once. Each gives what it gives alone, up to rounding.
  std::vector<Generation> generate_batch(const std::vector<std::string>& prompts,
                                         const GenerateOptions& options = {}) const;
  std::vector<Generation> generate_batch(const std::vector<std::vector<Token>>& prompts,
                                         const GenerateOptions& options = {}) const;

 private:
  class Request;
  /// From a token for each sequence to the logits of the tokens after them.
  using Step = std::function<Tensor(const Tensor& tokens, KeyValueCache& cache)>;

  struct AnyNetwork {
    virtual ~AnyNetwork() = default;
    virtual Tensor hidden_states(const Tensor& tokens, KeyValueCache* cache) const = 0;
    /// The hidden states of some positions, the last among them.
    virtual Tensor final_states(const Tensor& tokens, KeyValueCache* cache) const = 0;
    virtual Tensor head(const Tensor& hidden) const = 0;
    virtual std::int64_t vocabulary_size() const = 0;
    virtual std::int64_t context_length() const = 0;
    /// Adds `tokens` to `cache`, and gives in f32 the logits of the token after each sequence.
    Tensor next_logits(const Tensor& tokens, KeyValueCache& cache) const;

    Tensor first_weight;
    bool compilable = false;
  };

  template <class Network>
  struct Holder final : AnyNetwork {
    explicit Holder(Network held) : network(std::move(held)) {
      first_weight = first_of(tree_leaves(network));
      if constexpr (requires { Network::compilable; }) compilable = Network::compilable;
    }
    Tensor hidden_states(const Tensor& tokens, KeyValueCache* cache) const override {
      return network.hidden_states(tokens, cache);
    }
    Tensor final_states(const Tensor& tokens, KeyValueCache* cache) const override {
      if constexpr (requires { network.last_token_state(tokens, cache); }) {
        return network.last_token_state(tokens, cache);
      } else {
        return network.hidden_states(tokens, cache);
      }
    }
    Tensor head(const Tensor& hidden) const override { return network.head(hidden); }
    std::int64_t vocabulary_size() const override { return network.vocabulary_size(); }
    std::int64_t context_length() const override { return network.context_length(); }

    Network network;
  };

  static Tensor first_of(const std::vector<Tensor>& weights);
  static Step compile_step(const AnyNetwork* network);
  /// Errors name `operation`.
  void check_prompt(std::span<const Token> tokens, std::string_view operation) const;

  std::shared_ptr<const AnyNetwork> network_;
  Step step_;
  Tokenizer tokenizer_;
  std::vector<Token> end_tokens_;
  std::optional<ChatTemplate> chat_template_;
};

}  // namespace frit::models
