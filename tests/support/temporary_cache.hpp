#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <vector>

#include "frit/settings.hpp"

namespace frit::testing {

/// Makes an empty folder the kernel cache, for as long as this lives.
class TemporaryCache {
 public:
  TemporaryCache() {
    std::string pattern = std::filesystem::temp_directory_path() / "frit-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
    set_cache_dir(pattern);
  }
  TemporaryCache(const TemporaryCache&) = delete;
  TemporaryCache& operator=(const TemporaryCache&) = delete;
  ~TemporaryCache() {
    set_cache_dir(previous_);
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  std::vector<std::filesystem::path> files() const {
    std::vector<std::filesystem::path> result;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path_)) {
      if (entry.is_regular_file()) result.push_back(entry.path());
    }
    return result;
  }

 private:
  std::string previous_ = cache_dir();
  std::filesystem::path path_;
};

}  // namespace frit::testing
