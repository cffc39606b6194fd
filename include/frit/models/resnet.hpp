#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frit/models/load_options.hpp"
#include "frit/nn/convolution_layers.hpp"
#include "frit/nn/linear.hpp"
#include "frit/nn/normalization.hpp"
#include "frit/tree.hpp"

namespace frit::models {

/// A residual network with basic or bottleneck layers. Tensors have the names and layouts of the published
/// checkpoints, so `save` writes a file that `transformers` reads.
struct ResNet {
  /// A convolution and the batch norm after it.
  struct Unit {
    nn::Conv2d convolution;
    nn::BatchNorm normalization;
    FRIT_FIELDS(convolution, normalization)

    /// The convolution, and then the norm.
    Tensor operator()(const Tensor& x) const { return normalization(convolution(x)); }
  };

  /// Two or three units with a relu between each pair, and a residual connection around them.
  struct Block {
    std::optional<Unit> shortcut;  ///< Where the block changes the shape.
    std::vector<Unit> layer;
    FRIT_FIELDS(shortcut, layer)
  };

  /// The blocks of one resolution.
  struct Stage {
    std::vector<Block> layers;
    FRIT_FIELDS(layers)
  };

  /// The unit before the first pooling.
  struct Stem {
    Unit embedder;
    FRIT_FIELDS(embedder)
  };

  /// All the stages.
  struct Encoder {
    std::vector<Stage> stages;
    FRIT_FIELDS(stages)
  };

  /// Everything but the classifier.
  struct Backbone {
    Stem embedder;
    Encoder encoder;
    FRIT_FIELDS(embedder, encoder)
  };

  /// The mean of each channel.
  struct Pool {
    FRIT_FIELDS()
  };

  std::string activation = "relu";  ///< After the stem and each block, as `nn::activate` names it.
  Backbone resnet;
  std::pair<Pool, nn::Linear> classifier;  ///< Its tensors are empty handles if the checkpoint has none.
  FRIT_FIELDS(activation, resnet, classifier)

  /// Loads a folder or a Hugging Face name, in `nn::Mode::eval`.
  static ResNet load(const std::string& model, const LoadOptions& options = {});

  /// The last stage's output for `pixels` of [batch, channels, height, width], which may have any size.
  Tensor hidden_states(const Tensor& pixels) const;
  /// The logits, [batch, labels], of hidden states.
  Tensor head(const Tensor& hidden) const;
  /// The logits of `pixels`.
  Tensor operator()(const Tensor& pixels) const { return head(hidden_states(pixels)); }
};

}  // namespace frit::models
