#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "frit/dtype.hpp"
#include "frit/hub.hpp"

namespace frit {

/// How `convert` reads and writes.
struct ConvertOptions {
  /// What float tensors become; by default they stay as they are. A quantized dtype applies to matrices.
  std::optional<DType> dtype = {};
  /// As in `SaveOptions`, for an index. With it a folder gets shards too, and not one file of weights.
  std::optional<std::int64_t> max_shard_bytes = {};
  hub::Options hub = {};  ///< How a model that is given by name is fetched.
};

/// Rewrites a model or a file of tensors, one tensor at a time. A model is a Hugging Face name, a folder or a
/// GGUF file, and becomes a GGUF file if `output` ends in `.gguf` and otherwise a folder. A file of tensors
/// becomes the format that the ending of `output` names.
void convert(const std::string& input, const std::string& output, const ConvertOptions& options = {});

}  // namespace frit
