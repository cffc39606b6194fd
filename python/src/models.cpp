#include "models.hpp"

#include <stop_token>

#include "frit/detail/message.hpp"
#include "frit/hub.hpp"
#include "frit/io.hpp"
#include "frit/models.hpp"
#include "frit/tokenizer.hpp"
#include "models_causal.hpp"

namespace frit::python {
namespace {

using models::KeyValueCache;
using models::LanguageModel;

constexpr int max_tree_depth = 500;

nb::handle progress_record, generation_record, tensor_info_record, file_info_record;

nb::object text_to_python(std::string_view text) { return nb::str(text.data(), text.size()); }

nb::object path_to_python(const std::string& path) {
  return checked(PyUnicode_DecodeFSDefaultAndSize(path.data(), static_cast<Py_ssize_t>(path.size())));
}

nb::handle read_callback(const Argument& argument) {
  if (argument.object.is_none()) return {};
  if (PyCallable_Check(argument.object.ptr()) == 0) argument.reject("a function or None");
  return argument.object;
}

/// Long calls run without the GIL, so their callbacks are where Ctrl-C is noticed.
void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

hub::Options read_hub_options(const nb::kwargs& keywords, const char* function) {
  hub::Options options;
  nb::handle on_progress;
  for (const auto [key, object] : keywords) {
    const Argument value{object, function, nb::borrow<nb::str>(key).c_str()};
    const std::string_view name = value.name;
    const auto set = [&](std::string_view option, auto& field, const auto& reader) {
      if (name == option && !object.is_none()) field = reader(value);
      return name == option;
    };
    const bool known = set("revision", options.revision, get<std::string_view>) ||
                       set("refresh", options.refresh, get<bool>) ||
                       set("offline", options.offline, get<bool>) || set("home", options.home, read_path) ||
                       set("cache_dir", options.cache_dir, read_path) ||
                       set("endpoint", options.endpoint, get<std::string_view>) ||
                       set("token", options.token, get<std::string_view>) ||
                       set("certificates", options.certificates, read_path) ||
                       set("timeout_seconds", options.timeout_seconds, get<int>) ||
                       set("on_progress", on_progress, read_callback);
    if (!known) detail::fail(ErrorKind::type, function, ": takes no keyword argument '", name, "'");
  }
  options.on_progress = [on_progress](const hub::Progress& progress) {
    const nb::gil_scoped_acquire gil;
    check_signals();
    if (!on_progress) return;
    on_progress(progress_record(text_to_python(progress.file), progress.bytes_done, progress.bytes_total));
  };
  return options;
}

models::LoadOptions read_load_options(nb::handle dtype, nb::handle device, const nb::kwargs& hub_options) {
  return {.dtype = get<MaybeDType>({dtype, "load", "dtype"}),
          .device = get<MaybeDevice>({device, "load", "device"}),
          .hub = read_hub_options(hub_options, "load")};
}

namespace {

void bind_hub(nb::module_ module) {
  progress_record = define_record(module, "Progress", "file: str, bytes_done: int, bytes_total: int",
                                  "How far a download has come.");
  module.def(
      "download",
      [](const nb::str& repository, const nb::str& file, const nb::kwargs& options) {
        return path_to_python(without_gil(hub::download, repository.c_str(), file.c_str(),
                                          read_hub_options(options, "download")));
      },
      nb::arg("repository"), nb::arg("file"), nb::arg("options"),
      "The path of a model's file, which is fetched unless it is cached. The options are revision, refresh, "
      "offline, home, cache_dir, endpoint, token, certificates, timeout_seconds and on_progress.");
  module.def(
      "find_cached",
      [](const nb::str& repository, const nb::str& file, const nb::kwargs& options) {
        const auto path =
            hub::find_cached(repository.c_str(), file.c_str(), read_hub_options(options, "find_cached"));
        return path ? path_to_python(*path) : nb::none();
      },
      nb::arg("repository"), nb::arg("file"), nb::arg("options"),
      "The path of a model's file if it is cached, else None. It takes the options of `download`.");
}

/// Appends the tensors of `tree` under their dotted paths. Anything that would be lost is an error.
void name_leaves(nb::handle tree, const std::string& path, int depth, detail::NamedTensors& tensors) {
  if (depth == max_tree_depth)
    detail::fail(ErrorKind::value, "save: the tree contains itself, or is too deep");
  const auto descend = [&](const auto& step, nb::handle part) {
    name_leaves(part, detail::text(path, path.empty() ? "" : ".", step), depth + 1, tensors);
  };
  if (const Tensor* tensor = find_tensor(tree)) {
    tensors.emplace_back(path, *tensor);
  } else if (PyDict_Check(tree.ptr())) {
    for (const auto [key, part] : nb::borrow<nb::dict>(tree)) {
      descend(get<std::string_view>({nb::str(key), "save", "a key"}), part);
    }
  } else if (is_list(tree)) {
    for (std::size_t index = 0; index < nb::len(tree); ++index) descend(index, tree[index]);
  } else if (nb::isinstance(tree, nb::module_::import_("frit.nn").attr("Module"))) {
    // All else in a module is a setting, which its constructor restores.
    name_leaves(nb::module_::import_("frit").attr("named_leaves")(tree), path, depth + 1, tensors);
  } else if (!tree.is_none()) {
    Argument{tree, "save", path.empty() ? "tree" : path.c_str()}.reject(
        "a tensor, or a dict, list or tuple of them");
  }
}

void save_tree(const Argument& path, const Argument& tree, const Argument& metadata,
               const std::optional<std::int64_t>& max_shard_bytes) {
  detail::NamedTensors tensors = read_named_tensors(tree.object);
  SaveOptions options{.max_shard_bytes = max_shard_bytes};
  if (PyDict_Check(metadata.object.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(metadata.object)) {
      options.metadata.emplace(get<std::string_view>(metadata.with(key)),
                               get<std::string_view>(metadata.with(value)));
    }
  } else if (!metadata.object.is_none()) {
    metadata.reject("a dict of strings");
  }
  without_gil(detail::save_leaves, read_path(path), std::move(tensors), std::move(options));
}

nb::object load_file(const Argument& path, MaybeDevice device) {
  const std::string file = read_path(path);
  std::map<std::string, Tensor> loaded = without_gil(load, file, device);
  if (loaded.size() == 1 && without_gil(inspect, file).format == "npy")
    return to_python(loaded.begin()->second);
  nb::dict tensors;
  for (auto& [name, tensor] : loaded) tensors[to_python(name)] = to_python(std::move(tensor));
  return tensors;
}

nb::object inspect_file(const Argument& path) {
  const FileInfo info = without_gil(inspect, read_path(path));
  nb::list tensors;
  for (const TensorInfo& tensor : info.tensors)
    tensors.append(tensor_info_record(to_python(tensor.name),
                                      tensor.dtype ? to_python(*tensor.dtype) : nb::none(),
                                      to_python(tensor.shape), tensor.bytes, to_python(tensor.dtype_name)));
  nb::dict metadata;
  for (const auto& [key, value] : info.metadata) metadata[to_python(key)] = to_python(value);
  return file_info_record(to_python(info.format), tensors, metadata);
}

void bind_files(nb::module_& module) {
  tensor_info_record =
      define_record(module, "TensorInfo",
                    "name: str, dtype: DType | None, shape: tuple[int, ...], bytes: int, dtype_name: str",
                    "A tensor in a file. Its dtype is None if frit has no such one.");
  file_info_record =
      define_record(module, "FileInfo", "format: str, tensors: list[TensorInfo], metadata: dict[str, str]",
                    "What `inspect` gives.");
  define(module, "load(path, device=None)",
         "The tensors of a safetensors, GGUF, .npz or PyTorch file or of an index of shards, by name; or the "
         "tensor of a .npy file. The file is mapped.",
         load_file);
  define(module, "load_tensor(path, device=None)", "The only tensor of a file.",
         [](const Argument& path, MaybeDevice device) {
           return without_gil(load_tensor, read_path(path), device);
         });
  define(module, "inspect(path)",
         "The format, the tensors and the metadata of a file, without reading its data.", inspect_file);
  define(
      module, "save(path, tree, *, metadata=None, max_shard_bytes=None)",
      "Writes the tensors of a tree, under their dotted paths, as a .safetensors, .gguf or .npz file, or as "
      "shards with a .safetensors.index.json; or one tensor as a .npy file.",
      save_tree);
}

void bind_tokenizer(nb::module_& module) {
  nb::class_<Tokenizer> type(module, "Tokenizer", nb::is_final(), "Turns text into tokens and back.");
  type.attr("__module__") = "frit";
  type.def_static(
      "load", [](nb::handle path) { return without_gil(Tokenizer::load, read_path({path, "load", "path"})); },
      nb::arg("path"), "Reads a tokenizer.json, or the one in a folder.");
  type.def_static(
      "from_json",
      [](nb::handle json) {
        return Tokenizer::from_json(get<std::string_view>({json, "from_json", "json"}));
      },
      nb::arg("json"), "Reads the content of a tokenizer.json.");
  type.def_prop_ro("size", &Tokenizer::size, "One more than the highest id.");
  define(type, "encode(self, /, text, *, add_special_tokens=True, max_length=None, lowercase=False)",
         "The tokens of a text, cut to max_length with the special tokens around it kept.",
         [](const Argument& self, std::string_view text, bool add_special_tokens,
            const std::optional<std::int64_t>& max_length, bool lowercase) {
           const Tokenizer& tokenizer = instance<Tokenizer>(self);
           return without_gil(
               [&] { return tokenizer.encode(text, {add_special_tokens, max_length, lowercase}); });
         });
  define(type, "decode(self, /, tokens, *, skip_special_tokens=False, continues_text=False)",
         "The text of a list of tokens.",
         [](const Argument& self, const std::vector<Token>& tokens, bool skip_special_tokens,
            bool continues_text) {
           return instance<Tokenizer>(self).decode(tokens, {skip_special_tokens, continues_text});
         });
  define(type, "find(self, /, spelling)", "The token that the vocabulary spells this way, or None.",
         [](const Argument& self, std::string_view spelling) {
           const std::optional<Token> token = instance<Tokenizer>(self).find(spelling);
           return token ? to_python(*token) : nb::none();
         });
  define(type, "contains(self, /, token)", "Whether this is one of its ids.",
         [](const Argument& self, Token token) { return instance<Tokenizer>(self).contains(token); });

  nb::class_<TextStream> stream(module, "TextStream", nb::is_final(), "Decodes tokens as they come.");
  stream.attr("__module__") = "frit";
  stream.def(
      "__init__",
      [](TextStream* self, const Tokenizer& tokenizer, bool skip, bool continues_text) {
        new (self) TextStream(tokenizer, {skip, continues_text});
      },
      nb::arg("tokenizer"), nb::kw_only(), nb::arg("skip_special_tokens") = false,
      nb::arg("continues_text") = false);
  define(stream, "push(self, /, token)", "The whole characters that a token completes.",
         [](const Argument& self, Token token) { return instance<TextStream>(self).push(token); });
  define(stream, "finish(self, /)", "The text that is still held back. The stream then starts anew.",
         [](const Argument& self) { return instance<TextStream>(self).finish(); });
}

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
  if (!cache.object.is_none()) options.cache = &instance<models::PromptCache>(cache);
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

  nb::class_<models::PromptCache> cache(module, "PromptCache", nb::is_final(),
                                        "Keeps a request's work for the next.");
  cache.attr("__module__") = "frit.models";
  cache.def(nb::init<>());
  cache.def_prop_ro(
      "tokens", [](const models::PromptCache& self) { return to_python(self.tokens()); },
      "The tokens whose work it holds.");
  cache.def("clear", &models::PromptCache::clear, "Forgets its tokens, and frees their memory.");
  cache.def("__copy__", [](const models::PromptCache& self) { return self; });

  nb::class_<LanguageModel> type(module, "LanguageModel", nb::is_final(), "A network with its tokenizer.");
  type.attr("__module__") = "frit.models";
  type.def_static(
      "load",
      [](nb::handle model, nb::handle dtype, nb::handle device, const nb::kwargs& hub_options) {
        const models::LoadOptions options = read_load_options(dtype, device, hub_options);
        return without_gil(LanguageModel::load, read_path({model, "load", "model"}), options);
      },
      nb::arg("model"), nb::kw_only(), nb::arg("dtype") = nb::none(), nb::arg("device") = nb::none(),
      nb::arg("hub_options"),
      "Loads a folder or a Hugging Face name. It also takes the options of `frit.hub.download`.");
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

detail::NamedTensors read_named_tensors(nb::handle tree) {
  detail::NamedTensors tensors;
  name_leaves(tree, "", 0, tensors);
  return tensors;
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
