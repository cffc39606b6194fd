#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace frit::hub {

/// Whether `name` has the form `model` or `owner/model`.
bool is_repository_name(std::string_view name);
/// Whether `path` stays inside the folder that it is relative to.
bool is_inner_path(std::string_view path);
/// Whether `text` is `size` hexadecimal digits in lower case.
bool is_hash(std::string_view text, std::size_t size);
inline bool is_commit(std::string_view text) { return is_hash(text, 40); }

/// One repository's part of the cache:
///
///     models--OWNER--MODEL/blobs/ETAG               content, which gets this name only when it is whole
///     models--OWNER--MODEL/snapshots/COMMIT/FILE    a relative link to a blob
///     models--OWNER--MODEL/refs/REVISION            the commit of a branch or tag
///     models--OWNER--MODEL/.no_exist/COMMIT/FILE    empty; the commit has no such file
///     .locks/models--OWNER--MODEL/ETAG.lock         locked while a blob is written
class RepositoryCache {
 public:
  RepositoryCache(const std::string& cache_dir, std::string_view repository);

  std::string blob_path(std::string_view etag) const;
  std::string lock_path(std::string_view etag) const;

  /// The commit that `revision` was last known to be.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  std::optional<std::string> find(std::string_view commit, std::string_view file) const;
  /// Links a whole blob into a snapshot, and gives the link's path.
  std::string link(std::string_view commit, std::string_view file, std::string_view etag) const;

  bool is_known_missing(std::string_view commit, std::string_view file) const;
  void mark_missing(std::string_view commit, std::string_view file) const;

 private:
  std::string path_in(std::string_view section, std::string_view commit, std::string_view file) const;

  std::string folder_;
  std::string locks_;
};

}  // namespace frit::hub
