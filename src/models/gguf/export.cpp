#include "models/gguf/export.hpp"

#include <algorithm>
#include <limits>

#include "frit/ops.hpp"
#include "io/gguf.hpp"
#include "models/gguf/architecture.hpp"
#include "models/rotary_config.hpp"
#include "models/tables.hpp"

namespace frit::models {
namespace {

using io::Json;
using io::JsonNode;

constexpr std::int64_t max_size = std::numeric_limits<std::int32_t>::max();
constexpr std::uint32_t quantization_version = 2;

[[noreturn]] void reject_option(const Json& option) { option.reject("has a value that GGUF cannot express"); }

Json scaling_in(const Json& config) {
  return config[config["rope_scaling"].is_null() ? "rope_parameters" : "rope_scaling"];
}

std::string scaling_type(const Json& config) {
  const Json scaling = scaling_in(config);
  return scaling.is_null() ? "default" : scaling["rope_type"].string_or(scaling["type"].string_or("default"));
}

/// The configuration with what it leaves to `transformers` spelled out, once its options are checked.
JsonNode completed(const Json& json, const GgufArchitecture& architecture) {
  JsonNode config = json.node();
  const auto assume = [&](JsonNode member) {
    if (json[member.key].is_null()) config.set(std::move(member));
  };
  const auto expect = [&](std::string_view key, bool value) {
    if (json[key].boolean_or(value) != value) reject_option(json[key]);
  };
  if (architecture.is_gpt2()) {
    const Json activation = json["activation_function"];
    if (const std::string name = activation.string_or("gelu_new");
        name != "gelu_new" && name != "gelu_pytorch_tanh")
      reject_option(activation);
    expect("scale_attn_weights", true);
    expect("scale_attn_by_inverse_layer_idx", false);
    expect("add_cross_attention", false);
    assume({"n_inner", 4 * json["n_embd"].integer(1, max_size)});
    assume({"layer_norm_epsilon", 1e-5});
    return config;
  }
  if (json["hidden_act"].string_or("silu") != "silu") reject_option(json["hidden_act"]);
  assume({"num_key_value_heads", json["num_attention_heads"].integer(1, max_size)});
  assume({"head_dim", head_width_in(json)});
  assume({"rms_norm_eps", 1e-6});
  assume({"rope_theta", 10000.0});
  if (const Json scaling = scaling_in(json); !scaling.is_null() && !scaling["rope_theta"].is_null())
    config.set({"rope_theta", scaling["rope_theta"].number()});
  // llama.cpp gives these architectures no sliding window, and none is needed in a context that short.
  if (const Json window = json["sliding_window"];
      !window.is_null() && json["use_sliding_window"].boolean_or(architecture.model_type == "mistral")) {
    config.set({"max_position_embeddings",
                std::min(window.integer(1, max_size), json["max_position_embeddings"].integer(1, max_size))});
  }
  return config;
}

gguf::Metadata settings_of(const Json& config, const GgufArchitecture& architecture) {
  gguf::Metadata metadata{{"general.architecture", std::string(architecture.name)}};
  const auto at = [&](std::string_view key) -> gguf::Value& {
    return metadata[detail::text(architecture.name, '.', key)];
  };
  const auto copy = [&](const GgufSetting& row, const Json& number) {
    at(row.gguf) = row.is_whole ? gguf::Value(static_cast<std::uint32_t>(number.integer(1, max_size)))
                                : gguf::Value(static_cast<float>(number.number()));
  };
  for (const GgufSetting& row : gguf_settings) {
    if (!row.in(architecture).empty()) copy(row, config[row.in(architecture)]);
  }
  if (architecture.is_gpt2()) return metadata;
  for (const std::string_view key : gguf_head_widths)
    at(key) = static_cast<std::uint32_t>(head_width_in(config));
  if (const std::string type = scaling_type(config); type == "linear" || type == "yarn") {
    const Json scaling = scaling_in(config);
    at("rope.scaling.type") = type;
    for (const GgufSetting& row : gguf_scaling_settings) {
      if (row.llama == "factor" || !scaling[row.llama].is_null()) copy(row, scaling[row.llama]);
    }
    for (const char* key : {"attention_factor", "mscale", "mscale_all_dim"}) {
      if (!scaling[key].is_null()) reject_option(scaling[key]);
    }
    if (!scaling["truncate"].boolean_or(true)) reject_option(scaling["truncate"]);
  }
  return metadata;
}

/// Empty for what old checkpoints hold and no model needs: masks and frequencies.
std::string gguf_name(std::string name, const GgufArchitecture& architecture) {
  for (const std::string_view ending : {".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq"}) {
    if (name.ends_with(ending)) return "";
  }
  if (name.starts_with(architecture.prefix())) name.erase(0, architecture.prefix().size());
  const std::size_t last_dot = name.rfind('.'), start = architecture.layers().size();
  std::string module = name.substr(0, last_dot), layer;
  std::span<const GgufName> modules = gguf_outer_modules;
  if (const std::size_t dot = module.find('.', start);
      module.starts_with(architecture.layers()) && dot != module.npos) {
    layer = "blk." + module.substr(start, dot + 1 - start);
    module.erase(0, dot + 1);
    modules = gguf_layer_modules;
  }
  const auto found =
      std::ranges::find(modules, module, [&](const GgufName& row) { return row.in(architecture); });
  if (last_dot == name.npos || module.empty() || found == modules.end()) {
    detail::fail(ErrorKind::value, "convert: GGUF's ", architecture.name, " has no place for the tensor ",
                 name);
  }
  return detail::text(layer, found->gguf, name.substr(last_dot));
}

std::vector<io::PendingTensor> tensors_of(const Checkpoint& checkpoint, const Json& config,
                                          const GgufArchitecture& architecture, std::optional<DType> dtype) {
  const bool reorders = config["rope_interleaved"].boolean_or(false) != architecture.interleaved;
  const std::int64_t head_width = reorders ? head_width_in(config) : 0;
  std::vector<io::PendingTensor> pending;
  for (const auto& [name, stored] : checkpoint.tensors().tensors) {
    const std::string new_name = gguf_name(name, architecture);
    if (new_name.empty()) continue;
    const std::optional<int> axis = input_axis(architecture.model_type, name);
    const bool is_matrix = stored.ndim() == 2 && axis;
    const Tensor source = is_matrix && axis == 0 ? stored.mT() : stored;
    DType type = is_matrix ? dtype.value_or(stored.dtype()) : float32;
    if (type.is_quantized()) type = quantized_weight_dtype(type, name, source.shape(), 1);
    const auto make = [=, name = name, interleaved = architecture.interleaved] {
      return converted(reorders ? with_rotary_order(source, name, head_width, interleaved) : source, type, 1);
    };
    pending.push_back({{new_name, type, source.shape(), 1}, make});
  }
  // Of two tied tensors a checkpoint may keep the head alone, but GGUF needs the embedding.
  const auto named = [&](std::string_view name) {
    return std::ranges::find(pending, name, &io::PendingTensor::name);
  };
  if (named("token_embd.weight") == pending.end() && named("output.weight") != pending.end())
    named("output.weight")->name = "token_embd.weight";
  return pending;
}

}  // namespace

std::int64_t head_width_in(const Json& config) {
  if (!config["head_dim"].is_null()) return config["head_dim"].integer(2, 1 << 14);
  if (config["model_type"].string() == "qwen3") return 128;
  const std::int64_t width = config["hidden_size"].integer(1, max_size);
  return width / config["num_attention_heads"].integer((width >> 14) + 1, width / 2);
}

Tensor with_rotary_order(const Tensor& x, std::string_view name, std::int64_t head_width, bool interleaved) {
  if (name.find(".q_") == name.npos && name.find(".k_") == name.npos) return x;
  if (x.ndim() == 0 || head_width % 2 != 0 || x.shape(0) % head_width != 0)
    detail::fail(ErrorKind::value, "convert: ", name, " is ", x.shape(), ", which is no heads of ",
                 head_width);
  const std::int64_t groups = interleaved ? 2 : head_width / 2;
  const Tensor rows = reshape(arange(x.shape(0), {}, x.device()), {-1, groups, head_width / groups});
  return take(x, reshape(rows.mT(), {-1}), 0);
}

std::vector<float> rotary_factors(const Json& config) {
  const auto frequencies = [&](const JsonNode& node) {
    Llama::Config result{.context_length = config["max_position_embeddings"].integer(1, max_size)};
    read_rotary(Json(node, "config.json"), head_width_in(config), result);
    return result.rotary_frequencies;
  };
  const auto scaled = frequencies(config.node());
  const auto plain = frequencies({.value = JsonNode::Object{{config["rope_theta"].node()}}});
  std::vector<float> factors(plain.size());
  std::ranges::transform(plain, scaled, factors.begin(), std::divides());
  return factors;
}

void export_gguf(const Checkpoint& checkpoint, const std::string& path, std::optional<DType> dtype) {
  if (const io::GgufType* type = io::find_gguf_type(dtype.value_or(float32));
      type == nullptr || !type->file_type)
    detail::fail(ErrorKind::type, "convert: a GGUF model cannot be ", dtype.value_or(float32));
  const GgufArchitecture& architecture = find_architecture(
      gguf_architectures, checkpoint.config()["model_type"], "frit writes these alone as GGUF");
  const JsonFile whole(checkpoint.name(), completed(checkpoint.config(), architecture));
  const Json config = whole.root();
  gguf::Metadata metadata = settings_of(config, architecture);
  metadata.merge(tokenizer_metadata(checkpoint, config["vocab_size"].integer(1, 1 << 22)));
  const std::vector<float> factors = architecture.is_gpt2() ? std::vector<float>() : rotary_factors(config);
  const bool has_factors = !config["rope_factors"].is_null() || scaling_type(config) == "llama3";
  if (has_factors && (architecture.name != "llama" || metadata.contains("llama.rope.scaling.type")))
    reject_option(scaling_in(config));

  std::vector<io::PendingTensor> tensors = tensors_of(checkpoint, config, architecture, dtype);
  const auto sample = std::ranges::find(tensors, "blk.0.ffn_up.weight", &io::PendingTensor::name);
  const io::GgufType* type =
      io::find_gguf_type(dtype.value_or(sample != tensors.end() ? sample->dtype : float32));
  if (type != nullptr && type->file_type) metadata["general.file_type"] = *type->file_type;
  metadata["general.quantization_version"] = quantization_version;
  if (has_factors) {
    tensors.push_back(
        {{std::string(gguf_rope_factors), float32, {std::ssize(factors)}}, [&] { return asarray(factors); }});
  }
  io::write_gguf(path, std::move(tensors), metadata);
}

}  // namespace frit::models
