#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/stored_tensor.hpp"

/// An index is JSON whose `weight_map` gives each tensor's shard: a file of tensors in the index's folder.
namespace frit::io {

inline constexpr std::string_view index_ending = ".safetensors.index.json";

bool is_index(std::string_view content);

/// The names of the tensors in each shard. No shard's path leads out of the folder.
std::map<std::string, std::set<std::string>> read_index(std::string_view content, const std::string& path);

/// Writes the index `path`, and safetensors files that each have the `metadata`. Wherever it stops, the
/// index names the old tensors or the new ones, whole.
void write_shards(const std::string& path, std::vector<PendingTensor> tensors, const gguf::Metadata& metadata,
                  std::int64_t max_shard_bytes);

}  // namespace frit::io
