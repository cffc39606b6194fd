#include "frit/ops/creation.hpp"
#include "models/activations.hpp"
#include "models/vision_checkpoint.hpp"

namespace frit::models {
namespace {

std::vector<std::int64_t> sizes_or(const io::Json& list, std::vector<std::int64_t> fallback) {
  if (list.is_null()) return fallback;
  std::vector<std::int64_t> sizes;
  for (const io::Json& size : list.items()) sizes.push_back(size.integer(1, vision::max_size));
  return sizes;
}

struct UnitSizes {
  std::int64_t in, out, taps, stride;
};

ResNet::Unit take_unit(Weights& weights, const std::string& name, const UnitSizes& sizes) {
  ResNet::Unit unit;
  unit.convolution.weight =
      weights.take(name + ".convolution.weight", {sizes.out, sizes.in, sizes.taps, sizes.taps});
  unit.convolution.options = {.stride = sizes.stride, .padding = sizes.taps / 2};
  const auto take = [&](const char* part) {
    return weights.take(name + ".normalization." + part, {sizes.out});
  };
  nn::BatchNorm& norm = unit.normalization;
  norm.weight = take("weight");
  norm.bias = take("bias");
  norm.running_mean = take("running_mean");
  norm.running_var = take("running_var");
  // The momentum is fixed, so no result depends on this count.
  weights.skip(name + ".normalization.num_batches_tracked");
  norm.num_batches_tracked = full({}, 0, {}, norm.weight.device());
  norm.mode = nn::Mode::eval;
  return unit;
}

enum class BlockKind : std::uint8_t { basic, bottleneck, bottleneck_with_first_stride };

BlockKind read_block_kind(const io::Json& config) {
  const std::string type = config["layer_type"].string_or("bottleneck");
  if (type == "basic") return BlockKind::basic;
  if (type != "bottleneck") config["layer_type"].reject("is '", type, "', and neither basic nor bottleneck");
  return config["downsample_in_bottleneck"].boolean_or(false) ? BlockKind::bottleneck_with_first_stride
                                                              : BlockKind::bottleneck;
}

ResNet::Block take_block(Weights& weights, const std::string& name, BlockKind kind, std::int64_t in,
                         std::int64_t out, std::int64_t stride) {
  const std::int64_t neck = out / 4, first = kind == BlockKind::bottleneck ? 1 : stride;
  const std::vector<UnitSizes> units =
      kind == BlockKind::basic
          ? std::vector<UnitSizes>{{in, out, 3, stride}, {out, out, 3, 1}}
          : std::vector<UnitSizes>{{in, neck, 1, first}, {neck, neck, 3, stride / first}, {neck, out, 1, 1}};
  ResNet::Block block;
  if (in != out || stride != 1) block.shortcut = take_unit(weights, name + ".shortcut", {in, out, 1, stride});
  for (const UnitSizes& sizes : units)
    block.layer.push_back(take_unit(weights, detail::text(name, ".layer.", block.layer.size()), sizes));
  return block;
}

}  // namespace

/// A key that is left out has the value that it has in ResNet-50.
ResNet read_resnet(const Checkpoint& checkpoint) {
  const io::Json config = checkpoint.config();
  expect_model_type(config, "resnet");
  ResNet model{.activation = activation_name(config["hidden_act"].string_or("relu"))};
  const BlockKind kind = read_block_kind(config);
  const bool first_stage_strides = config["downsample_in_first_stage"].boolean_or(false);
  const std::vector<std::int64_t> widths = sizes_or(config["hidden_sizes"], {256, 512, 1024, 2048});
  const std::vector<std::int64_t> depths = sizes_or(config["depths"], {3, 4, 6, 3});
  if (depths.size() != widths.size())
    config["depths"].reject("has ", depths.size(), " stages, but hidden_sizes has ", widths.size());
  const std::int64_t channels = size_or(config["num_channels"], 3);
  std::int64_t width = size_or(config["embedding_size"], 64);

  Weights weights = checkpoint.weights("resnet.");
  model.resnet.embedder = {take_unit(weights, "embedder.embedder", {channels, width, 7, 2})};
  for (std::size_t stage = 0; stage < widths.size(); ++stage) {
    std::vector<ResNet::Block>& blocks = model.resnet.encoder.stages.emplace_back().layers;
    for (std::int64_t block = 0; block < depths[stage]; ++block) {
      const std::int64_t stride = block == 0 && (stage > 0 || first_stage_strides) ? 2 : 1;
      blocks.push_back(take_block(weights, detail::text("encoder.stages.", stage, ".layers.", block), kind,
                                  width, widths[stage], stride));
      width = widths[stage];
    }
  }
  model.classifier.second = vision::take_classifier(weights, "classifier.1", width, config);
  weights.expect_none_left("");
  return model;
}

ResNet ResNet::load(const std::string& model, const LoadOptions& options) {
  return read_resnet({model, options});
}

}  // namespace frit::models
