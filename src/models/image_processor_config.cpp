// Reads preprocessor_config.json. What a key means, and its value when it is left out, depend on the kind of
// processor.

#include <algorithm>

#include "models/resample.hpp"
#include "models/tables.hpp"
#include "models/vision_checkpoint.hpp"

namespace frit::models {
namespace {

struct Kind {
  std::string_view name;        // What its classes' names start with.
  std::string_view model_type;  // The architecture that has it, if the file names no class.
  std::int64_t size;
  std::string_view resample;
  bool crops;
  bool uses_crop_pct;  // Then `size` is the shortest edge of the result.
};

constexpr auto kinds = std::to_array<Kind>({
    {"ViT", "vit", 224, "bilinear", false, false},
    {"DeiT", "deit", 256, "bicubic", true, false},
    {"ConvNext", "resnet", 384, "bicubic", false, true},
});

constexpr ImageSize usual_crop{224, 224};
/// From this size on, ConvNeXt's processor stretches an image and does not crop it.
constexpr std::int64_t stretched_size = 384;

const Kind& find_kind(const io::Json& json, const io::Json& model_type) {
  const io::Json type =
      json[json["image_processor_type"].is_null() ? "feature_extractor_type" : "image_processor_type"];
  for (const Kind& kind : kinds) {
    for (const char* ending : {"ImageProcessor", "FeatureExtractor"}) {
      if (type.is_null() ? model_type.string() == kind.model_type
                         : type.string().starts_with(detail::text(kind.name, ending)))
        return kind;
    }
  }
  const io::Json& culprit = type.is_null() ? model_type : type;
  culprit.reject("is '", culprit.string(),
                 "', but frit has these image processors alone:", listed(kinds, &Kind::name));
}

ImageSize read_size(const io::Json& size) {
  if (!size.is_object()) return vision::read_sides(size);
  for (const io::Json& side : size.members()) {
    if (!side.is_null() && side.key() != "height" && side.key() != "width")
      side.reject("is set, which frit does not support here");
  }
  return {size["height"].integer(1, vision::max_size), size["width"].integer(1, vision::max_size)};
}

std::int64_t read_shortest_edge(const io::Json& size) {
  if (!size.is_object()) return size.integer(1, vision::max_size);
  for (const io::Json& side : size.members()) {
    if (!side.is_null() && side.key() != "shortest_edge")
      side.reject("is set, where shortest_edge should be alone");
  }
  return size["shortest_edge"].integer(1, vision::max_size);
}

void read_resizing(const io::Json& json, const Kind& kind, ImageProcessor& processor) {
  const io::Json size = json["size"];
  if (!kind.uses_crop_pct) {
    const bool keeps_proportions =
        size.is_object() ? !size["shortest_edge"].is_null()
                         : !size.is_null() && !size.is_array() && !json["default_to_square"].boolean_or(true);
    if (keeps_proportions) {
      processor.shortest_edge = read_shortest_edge(size);
    } else {
      processor.size = size.is_null() ? ImageSize{kind.size, kind.size} : read_size(size);
    }
    return;
  }
  const std::int64_t edge = size.is_null() ? kind.size : read_shortest_edge(size);
  if (edge >= stretched_size) {
    processor.size = {edge, edge};
    return;
  }
  const double fraction = json["crop_pct"].is_null() ? 0.875 : json["crop_pct"].number();
  if (fraction < 0.1 || fraction > 10) json["crop_pct"].reject("is ", fraction, ", and not from 0.1 to 10");
  processor.shortest_edge = static_cast<std::int64_t>(static_cast<double>(edge) / fraction);
  processor.crop_size = {edge, edge};
}

std::array<double, 3> read_channels(const io::Json& numbers) {
  if (numbers.is_null()) return {0.5, 0.5, 0.5};
  const std::vector<io::Json> each = numbers.is_array() ? numbers.items() : std::vector(3, numbers);
  if (each.size() != 3) numbers.reject("has ", each.size(), " numbers, but an image has 3 channels");
  return {each[0].number(), each[1].number(), each[2].number()};
}

}  // namespace

ImageProcessor read_image_processor(const Checkpoint& checkpoint) {
  const JsonFile file(checkpoint.file("preprocessor_config.json"));
  const io::Json json = file.root();
  const Kind& kind = find_kind(json, checkpoint.config()["model_type"]);
  json.allow_only({"image_processor_type", "feature_extractor_type", "do_resize", "size", "default_to_square",
                   "resample", "crop_pct", "do_center_crop", "crop_size", "do_rescale", "rescale_factor",
                   "do_normalize", "image_mean", "image_std", "do_pad",
                   // These change no value.
                   "pad_size", "do_convert_rgb", "data_format", "input_data_format", "device",
                   "return_tensors", "disable_grouping", "processor_class", "_processor_class",
                   "_valid_processor_keys"});
  if (json["do_pad"].boolean_or(false)) json["do_pad"].reject("is set, which frit does not support");

  ImageProcessor processor{.resample = std::string(kind.resample)};
  if (const io::Json number = json["resample"]; !number.is_null()) {
    processor.resample = filter_name(number.integer(0, vision::max_size));
    if (processor.resample.empty())
      number.reject("is ", number.integer(0, vision::max_size),
                    ", but frit has the filters from 0 to 5 alone");
  }
  if (json["do_resize"].boolean_or(true)) read_resizing(json, kind, processor);
  if (json["do_center_crop"].boolean_or(kind.crops)) {
    const ImageSize crop =
        json["crop_size"].is_null() && kind.crops ? usual_crop : read_size(json["crop_size"]);
    if (processor.crop_size.value_or(crop) != crop)
      json["crop_size"].reject("asks for a second crop after that of crop_pct, which frit does not support");
    processor.crop_size = crop;
  }
  if (!json["rescale_factor"].is_null()) processor.rescale_factor = json["rescale_factor"].number();
  if (!json["do_rescale"].boolean_or(true)) processor.rescale_factor = 1;
  if (json["do_normalize"].boolean_or(true)) {
    processor.image_mean = read_channels(json["image_mean"]);
    processor.image_std = read_channels(json["image_std"]);
    if (std::ranges::count(processor.image_std, 0.0) != 0) json["image_std"].reject("has a 0");
  }
  return processor;
}

ImageProcessor ImageProcessor::load(const std::string& model, const hub::Options& options) {
  return read_image_processor({model, {.hub = options}});
}

}  // namespace frit::models
