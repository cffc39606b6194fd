#include "frit/models/image_classifier.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "frit/nn/functions.hpp"
#include "frit/ops.hpp"
#include "models/tables.hpp"
#include "models/vision_checkpoint.hpp"

namespace frit::models {
namespace {

struct Architecture {
  std::string_view model_type;
  ImageClassifier::Network (*read)(const Checkpoint&);
};

const nn::Linear& classifier_of(const ResNet& network) { return network.classifier.second; }
const nn::Linear& classifier_of(const Vit& network) { return network.classifier; }

template <auto read>
ImageClassifier::Network read_network(const Checkpoint& checkpoint) {
  auto network = read(checkpoint);
  if (!classifier_of(network).weight.defined())
    checkpoint.config().reject("describes a backbone: the checkpoint has no classifier");
  return network;
}

constexpr auto architectures = std::to_array<Architecture>({
    {"resnet", read_network<read_resnet>},
    {"vit", read_network<read_vit>},
});

bool is_multi_label(const io::Json& problem_type) {
  const std::string type = problem_type.string_or("single_label_classification");
  if (type == "multi_label_classification") return true;
  if (type != "single_label_classification")
    problem_type.reject("is '", type, "', which is no classification");
  return false;
}

std::vector<Prediction> likeliest(std::span<const float> scores, const std::vector<std::string>& labels,
                                  std::int64_t top) {
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); }))
    detail::fail(ErrorKind::value, "classify: the logits are not finite; a wider dtype may help");
  std::vector<std::int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t index) { return std::pair(-scores[index], index); });
  order.resize(std::min(top, std::ssize(order)));
  std::vector<Prediction> predictions;
  for (const std::int64_t index : order) predictions.push_back({labels[index], scores[index], index});
  return predictions;
}

}  // namespace

ImageClassifier ImageClassifier::load(const std::string& model, const LoadOptions& options) {
  // The small files come first, so that what cannot run is refused before its weights are fetched.
  const Checkpoint checkpoint(model, options);
  const Architecture& architecture = find_architecture(architectures, checkpoint.config()["model_type"],
                                                       "frit classifies images with these alone");
  const bool multi_label = is_multi_label(checkpoint.config()["problem_type"]);
  std::vector<std::string> labels = read_labels(checkpoint.config());
  ImageProcessor processor = read_image_processor(checkpoint);
  return {architecture.read(checkpoint),
          std::move(processor),
          std::move(labels),
          {multi_label, options.device.value_or(Device())}};
}

ImageClassifier::ImageClassifier(Network network, ImageProcessor processor, std::vector<std::string> labels,
                                 const ClassifierOptions& options)
    : network_(std::move(network)),
      processor_(std::move(processor)),
      labels_(std::move(labels)),
      multi_label_(options.multi_label || labels_.size() == 1),
      device_(options.device) {}

Tensor ImageClassifier::logits(const Tensor& pixels) const {
  Tensor result = network_(pixels.to(device_));
  if (result.ndim() != 2 || result.shape() != Shape{pixels.shape(0), std::ssize(labels_)}) {
    detail::fail(ErrorKind::value, "ImageClassifier: has ", labels_.size(), " labels, but its network gives ",
                 result.shape(), " for pixels of ", pixels.shape());
  }
  return result;
}

std::vector<Prediction> ImageClassifier::classify(const Tensor& image, std::int64_t top) const {
  return classify(std::span(&image, 1), top)[0];
}

std::vector<std::vector<Prediction>> ImageClassifier::classify(std::span<const Tensor> images,
                                                               std::int64_t top) const {
  if (top < 1) detail::fail(ErrorKind::value, "classify: top must be at least 1, but is ", top);
  std::vector<std::vector<Prediction>> results;
  std::vector<Tensor> batch;
  const auto run_batch = [&] {
    const Tensor raw = astype(logits(stack(batch)), float32);
    const std::vector<float> scores = (multi_label_ ? sigmoid(raw) : nn::softmax(raw)).to_vector<float>();
    for (std::size_t row = 0; row < batch.size(); ++row)
      results.push_back(
          likeliest(std::span(scores).subspan(row * labels_.size(), labels_.size()), labels_, top));
    batch.clear();
  };
  for (const Tensor& image : images) {
    Tensor pixels = processor_(image).to(device_);
    if (batch.size() == batch_size || (!batch.empty() && batch[0].shape() != pixels.shape())) run_batch();
    batch.push_back(std::move(pixels));
  }
  if (!batch.empty()) run_batch();
  return results;
}

}  // namespace frit::models
