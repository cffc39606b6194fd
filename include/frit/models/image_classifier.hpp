#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "frit/compile.hpp"
#include "frit/models/image_processor.hpp"
#include "frit/models/load_options.hpp"
#include "frit/tensor.hpp"

namespace frit::models {

/// A class that an image may belong to.
struct Prediction {
  std::string label;
  double score = 0;        ///< Its probability.
  std::int64_t index = 0;  ///< Its place among the labels.
};

/// How a network of one's own is joined to the rest.
struct ClassifierOptions {
  /// Whether each score is the sigmoid of its own logit, as it is with one label. If not, they are a softmax.
  bool multi_label = false;
  Device device = {};  ///< Where the network is given its pixels.
};

/// A network of any architecture, with its preprocessing and its labels. Any number of threads may share one.
class ImageClassifier {
 public:
  /// From pixels of [batch, 3, height, width] to logits of [batch, labels]: a `ResNet`, a `Vit` or your own.
  using Network = std::function<Tensor(const Tensor&)>;

  /// Loads a folder or a Hugging Face name. `config.json` tells the architecture.
  static ImageClassifier load(const std::string& model, const LoadOptions& options = {});

  /// Joins a network, which is compiled, to the rest.
  ImageClassifier(Network network, ImageProcessor processor, std::vector<std::string> labels,
                  const ClassifierOptions& options = {});

  /// What prepares its images, the name of each class, and where its network runs.
  const ImageProcessor& processor() const noexcept { return processor_; }
  const std::vector<std::string>& labels() const noexcept { return labels_; }
  Device device() const noexcept { return device_; }

  /// The logits, [batch, labels], of a batch of what `processor` gives.
  Tensor logits(const Tensor& pixels) const;

  /// The `top` likeliest classes of an image such as `load_image` gives, from the likeliest down.
  std::vector<Prediction> classify(const Tensor& image, std::int64_t top = 5) const;
  /// The same for each of some images, which run in batches.
  std::vector<std::vector<Prediction>> classify(std::span<const Tensor> images, std::int64_t top = 5) const;

  /// The most images that `classify` runs at once, for frit's own use.
  static constexpr std::size_t batch_size = 8;

 private:
  Compiled<Network> network_;
  ImageProcessor processor_;
  std::vector<std::string> labels_;
  bool multi_label_;
  Device device_;
};

}  // namespace frit::models
