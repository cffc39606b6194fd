#include "models/vision_checkpoint.hpp"

#include <charconv>

namespace frit::models {

std::vector<std::string> read_labels(const io::Json& config) {
  std::vector<std::string> labels;
  if (config["id2label"].is_null()) {
    const std::int64_t count = size_or(config["num_labels"], 2, vision::max_size);
    for (std::int64_t label = 0; label < count; ++label) labels.push_back(detail::text("LABEL_", label));
    return labels;
  }
  const std::vector<io::Json> entries = config["id2label"].members();
  labels.resize(entries.size());
  for (const io::Json& entry : entries) {
    const std::string& key = entry.key();
    std::size_t index = labels.size();
    std::from_chars(key.data(), key.data() + key.size(), index);
    if (index >= labels.size() || key != std::to_string(index))
      entry.reject("should have a number below ", labels.size(), " for its key");
    labels[index] = entry.string();
  }
  return labels;
}

namespace vision {

ImageSize read_sides(const io::Json& sides) {
  const std::vector<io::Json> each = sides.is_array() ? sides.items() : std::vector{sides, sides};
  if (each.size() != 2) sides.reject("should be a number, or a height and a width");
  return {each[0].integer(1, max_size), each[1].integer(1, max_size)};
}

nn::Linear take_classifier(Weights& weights, const std::string& name, std::int64_t in,
                           const io::Json& config) {
  if (!weights.contains(name + ".weight")) return {};
  return take_linear(weights, name, in, std::ssize(read_labels(config)));
}

}  // namespace vision
}  // namespace frit::models
