#include "json_output.hpp"

#include <iostream>
#include <nlohmann/json.hpp>

#include "frit/stats.hpp"

namespace frit::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) {
  std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

Json dtypes_where(Device device, bool DTypeSupport::* ability, std::span<const DType> among = DType::all()) {
  Json names = Json::array();
  for (const DType dtype : among) {
    if (device.support(dtype).*ability) names.push_back(dtype.name());
  }
  return names;
}

}  // namespace

void print_json(const models::Generation& generation) {
  print({{"text", generation.text},
         {"tokens", generation.tokens},
         {"prompt_tokens", generation.prompt_tokens},
         {"stop_reason", to_string(generation.stop_reason)},
         {"prefill_tokens_per_s", generation.prefill_tokens_per_s()},
         {"decode_tokens_per_s", generation.decode_tokens_per_s()},
         {"kernels_compiled", stats().kernels_compiled},
         {"compile_seconds", stats().compile_seconds}});
}

void print_json(const FileInfo& info) {
  Json tensors = Json::array();
  for (const auto& [name, dtype, shape, bytes, dtype_name] : info.tensors) {
    tensors.push_back({{"name", name},
                       {"dtype", dtype_name},
                       {"shape", std::vector(shape.begin(), shape.end())},
                       {"bytes", bytes}});
  }
  print({{"format", info.format}, {"tensors", tensors}, {"metadata", info.metadata}});
}

void print_json(const std::vector<Device>& devices) {
  Json list = Json::array();
  for (const Device device : devices) {
    const DeviceDefaults defaults = device.defaults();
    list.push_back({{"name", device.name()},
                    {"description", device.description()},
                    {"store", dtypes_where(device, &DTypeSupport::store)},
                    {"compute", dtypes_where(device, &DTypeSupport::compute)},
                    {"matmul_hardware", dtypes_where(device, &DTypeSupport::matmul_hardware)},
                    {"quantized", dtypes_where(device, &DTypeSupport::compute, DType::all_quantized())},
                    {"defaults",
                     {{"floating", defaults.floating.name()},
                      {"integer", defaults.integer.name()},
                      {"bool_storage", defaults.bool_storage.name()},
                      {"quantized", defaults.quantized.name()}}}});
  }
  print(list);
}

void print_json(const std::vector<std::string>& images,
                const std::vector<std::vector<models::Prediction>>& predictions) {
  Json list = Json::array();
  for (std::size_t image = 0; image < images.size(); ++image) {
    Json classes = Json::array();
    for (const auto& [label, score, index] : predictions[image])
      classes.push_back({{"label", label}, {"score", score}, {"index", index}});
    list.push_back({{"image", images[image]}, {"predictions", classes}});
  }
  print(list);
}

void print_json(Device device, const std::vector<Throughput>& peaks) {
  Json list = Json::array();
  for (const Throughput& peak : peaks) {
    const ThroughputKey& key = peak.key;
    list.push_back({{"device", device.name()},
                    {"kind", to_string(key.kind)},
                    {"dtype", key.has_dtype() ? Json(key.dtype.name()) : Json()},
                    {"bytes", key.has_bytes() ? Json(key.bytes) : Json()},
                    {"count", peak.count},
                    {"seconds", peak.seconds},
                    {"per_second", peak.per_second()}});
  }
  print(list);
}

}  // namespace frit::cli
