#include "frit/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "io/shards.hpp"
#include "io/tensor_files.hpp"
#include "models/gguf/export.hpp"

namespace frit {
namespace {

using io::JsonNode;

/// What a model's folder may hold beside its configuration, its tokenizer.json and its weights.
constexpr auto other_files = std::to_array<std::string_view>(
    {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
     "tokenizer.json", "preprocessor_config.json", "modules.json", "sentence_bert_config.json",
     "config_sentence_transformers.json", "1_Pooling/config.json"});

/// `make` gives a tensor like `stored`.
io::PendingTensor as_dtype(io::TensorHeader stored, const std::function<Tensor()>& make,
                           std::optional<DType> dtype, std::optional<int> axis) {
  if (!dtype || !(stored.dtype.is_float() || stored.dtype.is_quantized())) return {stored, make};
  stored.dtype = dtype->is_quantized()
                     ? models::quantized_weight_dtype(*dtype, stored.name, stored.shape, axis)
                     : *dtype;
  stored.quantized_axis = axis.value_or(1);
  return {stored, [=] { return models::converted(make(), stored.dtype, stored.quantized_axis); }};
}

void convert_tensors(const io::TensorFile& file, const std::string& output, const ConvertOptions& options) {
  std::vector<io::PendingTensor> tensors;
  for (const io::StoredTensor& stored : file.stored())
    tensors.push_back(as_dtype(stored, [&] { return file.borrow(stored, {}); }, options.dtype, 1));
  gguf::Metadata metadata = io::holds_metadata(output) ? file.metadata() : gguf::Metadata();
  // `transformers` refuses metadata that does not say this.
  if (file.format() == "pytorch" && io::holds_metadata(output)) metadata["format"] = "pt";
  if (!output.ends_with(".gguf"))
    std::erase_if(metadata,
                  [](const auto& entry) { return !std::holds_alternative<std::string>(entry.second); });
  io::write_tensor_file(output, std::move(tensors), metadata, options.max_shard_bytes);
}

/// `transformers` takes no list of factors, so it is given the scaling of Llama 3 that makes them.
void replace_rope_factors(JsonNode& config, const io::Json& original) {
  const std::vector<io::Json> factors = original["rope_factors"].items();
  config.erase("rope_factors");
  config.set({"rope_scaling", JsonNode::Object{{{"rope_type", std::string("llama3")},
                                                {"factor", factors.empty() ? 1 : factors.back().number()},
                                                {"low_freq_factor", 1.0},
                                                {"high_freq_factor", 4.0},
                                                {"original_max_position_embeddings", std::int64_t{8192}}}}});
  const auto agree = [](const io::Json& stored, double made) {
    return std::abs(stored.number() / made - 1) < 1e-4;
  };
  if (!std::ranges::equal(factors, models::rotary_factors({config, "config.json"}), agree))
    original["rope_factors"].reject("are not those of Llama 3, and config.json can express no others");
}

void write_weights(const std::string& folder, std::vector<io::PendingTensor> tensors,
                   std::optional<std::int64_t> max_shard_bytes) {
  const std::string whole = folder + "model.safetensors";
  io::create_parent_folders(folder);
  io::write_tensor_file(max_shard_bytes ? detail::text(folder, "model", io::index_ending) : whole,
                        std::move(tensors), {{"format", "pt"}}, max_shard_bytes);
  // Readers would prefer an older whole file to the new shards.
  if (max_shard_bytes && io::file_size(whole) && std::remove(whole.c_str()) != 0)
    io::fail_with_errno("remove", whole);
}

void export_folder(const models::Checkpoint& checkpoint, const std::string& folder,
                   const ConvertOptions& options) {
  const std::optional<DType> dtype = options.dtype;
  const io::Json original = checkpoint.config();
  JsonNode config = original.node();
  const bool interleaved = original["rope_interleaved"].boolean_or(false);
  const std::int64_t head_width = interleaved ? models::head_width_in(original) : 0;
  config.erase("rope_interleaved");
  if (!original["rope_factors"].is_null()) replace_rope_factors(config, original);
  if (dtype) {
    config.erase("torch_dtype");
    config.set({"dtype",
                std::string(
                    (dtype->is_quantized() || dtype == DType::flex32 ? float32 : *dtype).facts().long_name)});
  }

  std::vector<io::PendingTensor> tensors;
  for (const auto& [name, stored] : checkpoint.tensors().tensors) {
    const auto make = [=, name = name, stored = stored] {
      return interleaved ? models::with_rotary_order(stored, name, head_width, false) : stored;
    };
    tensors.push_back(as_dtype(io::TensorHeader::of(name, stored), make, dtype,
                               models::input_axis(original["model_type"].string_or(""), name)));
  }
  // The weights go first: they are what fills a disk, and the folder is then still as it was.
  write_weights(folder, std::move(tensors), options.max_shard_bytes);
  if (checkpoint.is_gguf()) {
    io::write_whole(folder + "tokenizer.json", checkpoint.tokenizer_json());
    io::write_whole(folder + "tokenizer_config.json", io::write_json(checkpoint.tokenizer_config().node()));
  }
  for (const std::string_view name : other_files) {
    if (const auto path = checkpoint.fetch_optional_file(name))
      io::write_whole(detail::text(folder, name), io::MappedFile(*path).bytes());
  }
  io::write_whole(folder + "config.json", io::write_json(config));
}

}  // namespace

void convert(const std::string& input, const std::string& output, const ConvertOptions& options) {
  if (output.empty()) detail::fail(ErrorKind::value, "convert: the output's name is empty");
  if (options.dtype && !options.dtype->is_float() && !options.dtype->is_quantized())
    detail::fail(ErrorKind::type, "convert: the dtype should be floating or quantized, and not ",
                 *options.dtype);
  if (options.max_shard_bytes && io::names_tensor_file(output) && !output.ends_with(io::index_ending)) {
    detail::fail(ErrorKind::value, "convert: with max_shard_bytes the output should be a folder or end in ",
                 io::index_ending, ", but is '", output, "'");
  }
  const bool to_tensors = io::names_tensor_file(output) && !output.ends_with(".gguf");
  if (io::file_size(input) || (io::names_tensor_file(input) && !input.ends_with(".gguf"))) {
    const io::TensorFile file(input);
    if (to_tensors || !file.is_gguf() || !file.metadata().contains("tokenizer.ggml.model"))
      return convert_tensors(file, output, options);
  }
  if (to_tensors) {
    const std::string absent =
        io::is_folder(input) ? "" : detail::text("there is no file '", input, "', and ");
    detail::fail(ErrorKind::value, "convert: ", absent, "a model becomes a .gguf file or a folder, and not '",
                 output, "'");
  }
  const models::Checkpoint checkpoint(input, {.dtype = options.dtype, .hub = options.hub});
  if (output.ends_with(".gguf")) return models::export_gguf(checkpoint, output, options.dtype);
  export_folder(checkpoint, output.ends_with('/') ? output : output + '/', options);
}

}  // namespace frit
