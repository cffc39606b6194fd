#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "device/digest.hpp"

namespace frit::device {

/// Makes `folder` and its parents. They are private, since the code in them is run.
void make_folders(const std::string& folder);

/// Compiled code on disk, one file for each entry, in a folder of `cache_dir()`. Any number of threads and
/// processes may share it. A fault of the disk makes an entry missing, and is never an error.
class DiskCache {
 public:
  /// The entries used longest ago are dropped, to keep the folder `name` near or below `size_limit` bytes.
  explicit DiskCache(std::string name, std::int64_t size_limit = std::int64_t{256} << 20)
      : name_(std::move(name)), size_limit_(size_limit) {}

  /// `key` must cover all that the contents depend on: the source, the compiler's build and the device.
  std::optional<std::string> read(const Digest& key) const;
  void write(const Digest& key, std::string_view contents) const;

 private:
  std::string name_;
  std::int64_t size_limit_;
};

}  // namespace frit::device
