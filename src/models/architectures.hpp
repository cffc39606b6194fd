#pragma once

#include "frit/models/bert.hpp"
#include "frit/models/gpt2.hpp"
#include "frit/models/llama.hpp"
#include "models/checkpoint.hpp"

/// One reader for each architecture. It checks the configuration before it asks for the weights.
namespace frit::models {

/// The largest size that a configuration may give.
inline constexpr std::int64_t max_size = std::int64_t{1} << 30;

inline std::int64_t size_or(const io::Json& size, std::int64_t fallback, std::int64_t most = max_size) {
  return size.is_null() ? fallback : size.integer(1, most);
}

/// Throws if `config` is that of another architecture.
inline void expect_model_type(const io::Json& config, const std::string& expected) {
  if (const io::Json type = config["model_type"]; type.string_or(expected) != expected)
    type.reject("is '", type.string(), "', and not ", expected);
}

/// The layer whose tensors are `name`.weight, of [out, in], and `name`.bias.
inline nn::Linear take_linear(Weights& weights, const std::string& name, std::int64_t in, std::int64_t out,
                              bool has_bias = true) {
  nn::Linear layer;
  layer.weight = weights.take(name + ".weight", {out, in});
  if (has_bias) layer.bias = weights.take(name + ".bias", {out});
  return layer;
}

/// Throws unless `read_bert` supports its options.
void check_bert(const io::Json& config);
Bert read_bert(const Checkpoint& checkpoint);
Gpt2 read_gpt2(const Checkpoint& checkpoint);
Llama read_llama(const Checkpoint& checkpoint, const LoadOptions& options);

}  // namespace frit::models
