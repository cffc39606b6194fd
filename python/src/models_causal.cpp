#include "models_causal.hpp"

#include "frit/models/gpt2.hpp"
#include "frit/models/llama.hpp"
#include "models.hpp"
#include "models_fields.hpp"

namespace frit::python {
namespace {

template <class Network>
nb::object load_fields(nb::handle model, nb::handle dtype, nb::handle device, const nb::kwargs& hub_options) {
  return fields_of(load_model<Network>(model, dtype, device, hub_options));
}

template <class Network>
Network read_network(const Argument& network) {
  Network result;
  read_into(result, network);
  return result;
}

}  // namespace

void bind_causal_networks(nb::module_ module) {
  const auto define_loader = [&](const char* name, auto loader) {
    module.def(name, loader, nb::arg("model"), nb::arg("dtype").none(), nb::arg("device").none(),
               nb::arg("hub_options"));
  };
  define_loader("_load_gpt2", load_fields<models::Gpt2>);
  define_loader("_load_llama", load_fields<models::Llama>);
}

models::LanguageModel join_network(const Argument& network, const Tokenizer& tokenizer,
                                   const std::vector<Token>& end_tokens,
                                   const std::optional<models::ChatTemplate>& chat_template) {
  if (nb::hasattr(network.object, "wte"))
    return {read_network<models::Gpt2>(network), tokenizer, end_tokens, chat_template};
  return {read_network<models::Llama>(network), tokenizer, end_tokens, chat_template};
}

}  // namespace frit::python
