#pragma once

#include "frit/models/language_model.hpp"
#include "module.hpp"

/// Between the C++ `Llama` and `Gpt2` and the Python ones, which are trees of modules under the same names.
namespace frit::python {

/// Adds the functions that load each as nested dicts and lists of its fields.
void bind_causal_networks(nb::module_ module);
/// A model whose network has the attributes of a Python one.
models::LanguageModel join_network(const Argument& network, const Tokenizer& tokenizer,
                                   const std::vector<Token>& end_tokens,
                                   const std::optional<models::ChatTemplate>& chat_template);

}  // namespace frit::python
