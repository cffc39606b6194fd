#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "frit/gguf.hpp"
#include "io/stored_tensor.hpp"

namespace frit::io {

/// Gives the path of the shard that an index names.
using FindShard = std::function<std::string(const std::string&)>;

/// Maps a file of tensors, in whichever format its content shows, or the shards that an index lists. By
/// default they lie in the folder of `path`.
FileContent read_tensor_file(const std::string& path, const FindShard& find_shard = {});

/// What `read_tensor_file` finds, as tensors.
class TensorFile {
 public:
  /// Throws if a tensor has a dtype that frit lacks.
  explicit TensorFile(std::string path, const FindShard& find_shard = {});

  const std::string& path() const noexcept { return path_; }
  /// As in `FileInfo`.
  std::string_view format() const noexcept { return content_.format; }
  bool is_gguf() const noexcept { return format() == "gguf"; }
  /// Only that of a GGUF file holds more than strings.
  const gguf::Metadata& metadata() const noexcept { return content_.metadata; }
  const std::vector<StoredTensor>& stored() const noexcept { return content_.tensors; }

  /// One of `stored`, which outlives this object. Its pages leave memory when it is dropped. One that is
  /// deflated or big-endian is decoded into memory, so calls must not overlap.
  Tensor borrow(const StoredTensor& stored, std::optional<Device> device) const;
  std::map<std::string, Tensor> borrow_all(std::optional<Device> device) const;

 private:
  std::shared_ptr<const HostBuffer> decoded(const StoredTensor& stored) const;

  std::string path_;
  FileContent content_;
  /// So that tensors which share a storage share its decoded form: by its place, its size, and the
  /// width and the phase of the units whose bytes are reversed.
  mutable std::map<std::tuple<const char*, std::size_t, std::size_t, std::size_t>,
                   std::weak_ptr<const HostBuffer>>
      decoded_;
};

/// Whether the ending of `path` names a format that frit writes.
bool names_tensor_file(const std::string& path);
/// Whether that format has a place for metadata.
bool holds_metadata(const std::string& path);

/// Writes the format that the ending of `path` names.
void write_tensor_file(const std::string& path, std::vector<PendingTensor> tensors,
                       const gguf::Metadata& metadata, std::optional<std::int64_t> max_shard_bytes = {});

}  // namespace frit::io
