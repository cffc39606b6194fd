#pragma once

#include "frit/models/image_processor.hpp"
#include "frit/models/resnet.hpp"
#include "frit/models/vit.hpp"
#include "models/architectures.hpp"

/// The readers of image models, and what they share.
namespace frit::models {

ResNet read_resnet(const Checkpoint& checkpoint);
Vit read_vit(const Checkpoint& checkpoint);
ImageProcessor read_image_processor(const Checkpoint& checkpoint);

/// The name of each class, in order.
std::vector<std::string> read_labels(const io::Json& config);

namespace vision {

/// The largest side of an image, width of a stage, or count of labels without names.
inline constexpr std::int64_t max_size = 1 << 20;

/// One number for both sides, or a list of the height and the width.
ImageSize read_sides(const io::Json& sides);

/// A layer with an output for each label, or one without tensors if the checkpoint lacks it.
nn::Linear take_classifier(Weights& weights, const std::string& name, std::int64_t in,
                           const io::Json& config);

}  // namespace vision
}  // namespace frit::models
