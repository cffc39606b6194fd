#include "models.hpp"

#include <stop_token>

#include "frit/detail/message.hpp"
#include "frit/models.hpp"
#include "frit/tokenizer.hpp"
#include "models_causal.hpp"

namespace frit::python {
namespace {

using models::KeyValueCache;
using models::LanguageModel;
using GuardedCache = Guarded<models::PromptCache>;

nb::handle generation_record;

nb::object generation_to_python(const models::Generation& result) {
  return generation_record(to_python(result.text), to_python(result.tokens), to_python(result.prompt_tokens),
                           to_python(to_string(result.stop_reason)), result.prefill_seconds,
                           result.decode_seconds, result.prefill_tokens_per_s(), result.decode_tokens_per_s(),
                           result.cached_tokens);
}

std::vector<Token> read_prompt(const LanguageModel& model, const Argument& prompt) {
  if (PyUnicode_Check(prompt.object.ptr())) return model.tokenizer().encode(get<std::string_view>(prompt));
  if (!is_list(prompt.object)) prompt.reject("a string or a list of tokens");
  return get<std::vector<Token>>(prompt);
}

template <bool is_batch>
nb::object generate(const Argument& self, const Argument& prompt, std::int64_t max_tokens, double temperature,
                    std::int64_t top_k, double top_p, const std::optional<Scalar>& seed,
                    const std::optional<std::vector<Token>>& end_tokens, const Argument& on_token,
                    const Argument& stop, const Argument& cache, bool continues_text) {
  const LanguageModel& model = instance<LanguageModel>(self);
  std::vector<std::vector<Token>> prompts;
  for (const Argument& one : is_batch ? get<std::vector<Argument>>(prompt) : std::vector{prompt})
    prompts.push_back(read_prompt(model, one));
  models::GenerateOptions options{.max_tokens = max_tokens,
                                  .temperature = temperature,
                                  .top_k = top_k,
                                  .top_p = top_p,
                                  .end_tokens = end_tokens,
                                  .continues_text = continues_text};
  const auto kept = cache.object.is_none() ? nullptr : instance<GuardedCache>(cache).claim();
  options.cache = kept.get();
  return run_request(options, seed, on_token, stop, is_batch,
                     [&](const models::GenerateOptions& all) { return model.generate_batch(prompts, all); });
}

Tensor logits(const Argument& self, const Argument& tokens, const Argument& cache) {
  const LanguageModel& model = instance<LanguageModel>(self);
  KeyValueCache* held = cache.object.is_none() ? nullptr : &instance<KeyValueCache>(cache);
  if (const Tensor* batch = find_tensor(tokens.object)) return model.logits(*batch, held);
  return model.logits(get<std::vector<Token>>(tokens), held);
}

void bind_language_model(nb::handle module) {
  generation_record = define_record(
      module, "Generation",
      "text: str, tokens: list[int], prompt_tokens: list[int], stop_reason: str, prefill_seconds: float, "
      "decode_seconds: float, prefill_tokens_per_s: float, decode_tokens_per_s: float, cached_tokens: int",
      "The new text and tokens of a request, why it ended, and how long it took.");

  nb::class_<GuardedCache> cache(module, "PromptCache", nb::is_final(),
                                 "Keeps a request's work for the next.");
  cache.attr("__module__") = "frit.models";
  cache.def(nb::init<>());
  cache.def_prop_ro(
      "tokens", [](GuardedCache& self) { return to_python(self.idle().tokens()); },
      "The tokens whose work it holds.");
  cache.def(
      "clear", [](GuardedCache& self) { self.idle().clear(); },
      "Forgets its tokens, and frees their memory.");
  cache.def("__copy__", [](GuardedCache& self) { return GuardedCache{self.idle()}; });

  nb::class_<LanguageModel> type(module, "LanguageModel", nb::is_final(), "A network with its tokenizer.");
  type.attr("__module__") = "frit.models";
  define_load(type);
  type.def(
      "__init__",
      [](LanguageModel* self, nb::handle network, const Tokenizer& tokenizer, nb::handle end_tokens,
         nb::handle chat_template) {
        new (self) LanguageModel(
            join_network({network, "LanguageModel", "network"}, tokenizer,
                         get<std::vector<Token>>({end_tokens, "LanguageModel", "end_tokens"}),
                         read_chat_template({chat_template, "LanguageModel", "chat_template"})));
      },
      nb::arg("network"), nb::arg("tokenizer"), nb::arg("end_tokens") = nb::tuple(),
      nb::arg("chat_template") = nb::none(),
      "Joins a `Llama` or a `Gpt2`, as it is now, to a tokenizer, its end tokens and its chat template.");
  type.def_prop_ro("tokenizer", &LanguageModel::tokenizer, "Its tokenizer.");
  type.def_prop_ro(
      "end_tokens", [](const LanguageModel& self) { return to_python(self.end_tokens()); },
      "The tokens that end a text.");
  type.def_prop_ro(
      "chat_template",
      [](const LanguageModel& self) {
        return self.chat_template() ? nb::cast(*self.chat_template(), nb::rv_policy::copy) : nb::none();
      },
      "How it lays out a conversation, or None.");
  type.def_prop_ro("vocabulary_size", &LanguageModel::vocabulary_size, "How many logits a position has.");
  type.def_prop_ro("context_length", &LanguageModel::context_length, "The most positions that it takes.");
  type.def_prop_ro(
      "dtype", [](const LanguageModel& self) { return to_python(self.dtype()); },
      "The dtype of its weights.");
  type.def_prop_ro(
      "device", [](const LanguageModel& self) { return to_python(self.device()); },
      "Where its weights live.");
  define(type, "logits(self, /, tokens, cache=None)",
         "The logits at every position of a list of tokens, or of a tensor of [batch, length].", logits);
  define(type,
         "generate(self, /, prompt, *, max_tokens=64, temperature=0.0, top_k=0, top_p=1.0, seed=None, "
         "end_tokens=None, on_token=None, stop=None, cache=None, continues_text=True)",
         "Continues a text or a list of tokens. `on_token(token, text)` streams it; `stop` is a "
         "threading.Event; `cache` is a PromptCache.",
         generate<false>);
  define(type,
         "generate_batch(self, /, prompts, *, max_tokens=64, temperature=0.0, top_k=0, top_p=1.0, seed=None, "
         "end_tokens=None, on_batch_token=None, stop=None, cache=None, continues_text=True)",
         "Continues several prompts at once. `on_batch_token(place, token, text)` streams them.",
         generate<true>);
}

}  // namespace

nb::object run_request(models::GenerateOptions options, const std::optional<Scalar>& seed,
                       const Argument& on_token, const Argument& stop, bool is_batch,
                       const Request& request) {
  const nb::handle callback = read_callback(on_token);
  if (!stop.object.is_none() && !nb::hasattr(stop.object, "is_set")) stop.reject("a threading.Event or None");

  std::stop_source stop_source;
  const auto poll_stop = [&] {
    if (!stop.object.is_none() && nb::bool_(stop.object.attr("is_set")())) stop_source.request_stop();
  };
  options.stop = stop_source.get_token();
  if (seed && !(seed->is_int() && seed->fits(uint64))) {
    detail::fail(ErrorKind::value, "generate: seed must be an integer from 0 to 2**64 - 1, but is ", *seed);
  }
  if (seed) options.seed = seed->to<std::uint64_t>();
  options.on_batch_token = [&](std::size_t place, Token token, std::string_view text) {
    const nb::gil_scoped_acquire gil;
    check_signals();
    if (callback)
      is_batch ? callback(place, token, text_to_python(text)) : callback(token, text_to_python(text));
    poll_stop();
  };
  poll_stop();

  nb::list records;
  for (const models::Generation& result : without_gil([&] { return request(options); }))
    records.append(generation_to_python(result));
  return is_batch ? nb::object(records) : nb::object(records[0]);
}

void bind_models(nb::module_& module) {
  bind_files(module);
  bind_gguf(module);
  bind_onnx(module.def_submodule("_onnx"));
  bind_tokenizer(module);
  bind_hub(module.def_submodule("_hub"));
  bind_language_model(module.def_submodule("_models"));
  bind_chat(module.def_submodule("_models"));
  bind_causal_networks(module.def_submodule("_models"));
}

}  // namespace frit::python
