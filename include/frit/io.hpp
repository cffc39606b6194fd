#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

namespace frit {

/// The tensors of a safetensors, GGUF, NumPy or PyTorch file, or of the shards that an index lists, by name.
/// A tensor without one, as in a .npy file, is `arr_0`. The file is mapped and not copied: a tensor takes
/// memory only once it is read, and the file must not be changed in place while one lives.
std::map<std::string, Tensor> load(const std::string& path, std::optional<Device> device = {});

/// The only tensor of a file, such as a .npy file.
Tensor load_tensor(const std::string& path, std::optional<Device> device = {});

/// What a file says of one of its tensors.
struct TensorInfo {
  std::string name;
  std::optional<DType> dtype;  ///< None if frit lacks it, and so cannot load the file.
  Shape shape;
  std::int64_t bytes = 0;       ///< Of its elements, uncompressed.
  std::string dtype_name = {};  ///< frit's name for the dtype, or else the format's, such as `IQ4_NL`.
};

/// What a file of tensors holds.
struct FileInfo {
  std::string format;  ///< `safetensors`, `gguf`, `npy`, `npz`, `pytorch`, or `shards` for an index.
  std::vector<TensorInfo> tensors = {};              ///< In the file's order.
  std::map<std::string, std::string> metadata = {};  ///< As text, with long lists cut short.
};

/// Describes a file in any format that `load` takes, without reading its tensors' data.
FileInfo inspect(const std::string& path);

/// How `save` writes.
struct SaveOptions {
  std::map<std::string, std::string> metadata = {};  ///< NumPy's files hold none.
  /// For an index, the most bytes of tensors in a shard; by default 5 GB. A larger tensor has its own.
  std::optional<std::int64_t> max_shard_bytes = {};
};

namespace detail {
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
void save_leaves(const std::string& path, const NamedTensors& tensors, const SaveOptions& options);

template <class Tree>
NamedTensors named_tensors(const Tree& tree) {
  NamedTensors tensors;
  for_each_leaf(tree, [&](const TreePath& place, const Tensor& leaf) {
    if (leaf.defined()) tensors.emplace_back(place.str(), leaf);
  });
  return tensors;
}
}  // namespace detail

/// Writes each tensor of `tree` under its path, such as `blocks.0.weight`. The format follows the ending of
/// `path`: `.safetensors`, `.safetensors.index.json` for shards, `.gguf`, `.npz`, or `.npy` for one tensor.
/// An old file is replaced in one step, or left whole if anything fails.
template <class Tree>
void save(const std::string& path, const Tree& tree, const SaveOptions& options = {}) {
  detail::save_leaves(path, detail::named_tensors(tree), options);
}

}  // namespace frit
