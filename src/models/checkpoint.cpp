#include "models/checkpoint.hpp"

#include <algorithm>
#include <array>

#include "frit/detail/clean_text.hpp"
#include "io/file.hpp"
#include "io/gguf.hpp"
#include "io/hub_cache.hpp"
#include "io/tensor_files.hpp"
#include "models/gguf/model.hpp"

namespace frit::models {
namespace {

/// The first of these that a model has holds its weights, or lists their shards.
constexpr auto weights_files =
    std::to_array<std::string_view>({"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                     "pytorch_model.bin.index.json"});

/// Settles the device and checks the dtype, so that a mistake in either shows before a long download.
LoadOptions checked(LoadOptions options) {
  if (!options.device) options.device = Device();
  if (options.dtype && !is_weight_dtype(*options.dtype)) {
    detail::fail(ErrorKind::type, "a model computes in a float type of 16 bits or more, and not in ",
                 *options.dtype);
  }
  if (options.dtype && !options.device->supports(*options.dtype)) {
    detail::fail(ErrorKind::type, "device ", *options.device, " cannot compute in ", *options.dtype);
  }
  return options;
}

/// Null unless `model` is a file.
std::shared_ptr<const GgufModel> open_gguf(const std::string& model) {
  if (!io::file_size(model) && (!model.ends_with(".gguf") || io::is_folder(model))) return nullptr;
  const io::MappedFile file(model);
  io::reject_placeholder(file.bytes(), model);
  if (!file.bytes().starts_with(io::gguf_magic)) {
    detail::fail(ErrorKind::value, "model '", model,
                 "' is a file; give the folder that holds it and config.json, or a GGUF file");
  }
  return std::make_shared<const GgufModel>(model);
}

bool names_folder(const std::string& model) {
  if (io::is_folder(model)) return true;
  if (!hub::is_repository_name(model)) {
    detail::fail(
        ErrorKind::not_found, "model '", model,
        "' was not found: there is no such folder, and it is not a Hugging Face name such as owner/model");
  }
  return false;
}

}  // namespace

JsonFile::JsonFile(std::string path) : path_(std::move(path)) {
  const io::MappedFile file(path_);
  io::reject_placeholder(file.bytes(), path_);
  tree_ = io::parse_json(file.bytes(), path_);
}

Checkpoint::Checkpoint(std::string model, LoadOptions options)
    : model_(std::move(model)),
      options_(checked(std::move(options))),
      gguf_(open_gguf(model_)),
      is_folder_(!gguf_ && names_folder(model_)),
      config_(gguf_ ? JsonFile(model_, gguf_->config()) : JsonFile(file("config.json"))) {
  options_.hub.refresh = false;  // The other files come from the commit that this one came from.
  if (const io::Json scheme = config()["quantization_config"]; !scheme.is_null()) {
    scheme.reject("is set, but frit loads quantized weights only from GGUF and from its own files");
  }
}

Tokenizer Checkpoint::tokenizer() const {
  return gguf_ ? tokenizer::make_tokenizer(gguf_->token_list(), model_)
               : Tokenizer::load(file("tokenizer.json"));
}

std::string Checkpoint::tokenizer_json() const {
  if (gguf_) return tokenizer::write_tokenizer_json(gguf_->token_list(), model_);
  return std::string(io::MappedFile(file("tokenizer.json")).bytes());
}

io::Json Checkpoint::tokenizer_config() const {
  if (tokenizer_config_) return tokenizer_config_->root();
  if (gguf_) return tokenizer_config_.emplace(model_, gguf_->tokenizer_config()).root();
  const auto path = fetch_optional_file("tokenizer_config.json");
  io::JsonNode tree{.value = io::JsonNode::Object()};
  if (path) tree = JsonFile(*path).root().node();
  auto* object = std::get_if<io::JsonNode::Object>(&tree.value);
  if (const auto jinja = fetch_optional_file("chat_template.jinja"); jinja && object != nullptr) {
    object->members.insert(object->members.begin(),
                           {"chat_template", detail::clean_text(io::MappedFile(*jinja).bytes())});
  }
  return tokenizer_config_.emplace(path.value_or(model_), std::move(tree)).root();
}

std::string Checkpoint::file(std::string_view name) const {
  if (!is_folder_ && !gguf_) return hub::download(model_, name, options_.hub);
  if (auto path = optional_file(name)) return *std::move(path);
  detail::fail(ErrorKind::not_found, "model '", model_, "' has no file ", name);
}

bool Checkpoint::has_cached_weights() const {
  return !is_folder_ && !gguf_ && std::ranges::any_of(weights_files, [&](std::string_view name) {
    return hub::find_cached(model_, name, options_.hub).has_value();
  });
}

std::optional<std::string> Checkpoint::optional_file(std::string_view name) const {
  return has_cached_weights() ? hub::find_cached(model_, name, options_.hub) : fetch_optional_file(name);
}

std::optional<std::string> Checkpoint::fetch_optional_file(std::string_view name) const {
  if (gguf_) return std::nullopt;
  if (is_folder_) {
    std::string path = detail::text(model_, model_.ends_with('/') ? "" : "/", name);
    return io::file_size(path) ? std::optional(std::move(path)) : std::nullopt;
  }
  try {
    return hub::download(model_, name, options_.hub);
  } catch (const Error& error) {
    // A model that is in the cache starts without the network.
    if (error.kind() != ErrorKind::not_found && !(error.kind() == ErrorKind::io && has_cached_weights()))
      throw;
    return std::nullopt;
  }
}

std::string Checkpoint::weights_path() const {
  for (const std::string_view name : weights_files) {
    if (auto path = optional_file(name)) return *std::move(path);
  }
  return file(weights_files.front());  // For its error.
}

Weights::Source Checkpoint::tensors() const {
  Weights::Source source{gguf_ ? model_ : weights_path(), config()["model_type"].string_or("gpt2")};
  const auto find_shard = [&](const std::string& name) { return file(name); };
  source.tensors = gguf_ ? gguf_->tensors(options_.device)
                         : io::TensorFile(source.path, find_shard).borrow_all(options_.device);
  source.mixes_dtypes = is_gguf();
  return source;
}

Weights Checkpoint::weights(std::string_view optional_prefix) const {
  return {tensors(), optional_prefix, options_.dtype};
}

}  // namespace frit::models
