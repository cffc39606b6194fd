#include "io/hub_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "frit/detail/message.hpp"
#include "io/file.hpp"

namespace frit::hub {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

bool is_name_part(std::string_view part) {
  constexpr std::string_view allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
  return !part.empty() && part.size() <= 96 && part.find_first_not_of(allowed) == part.npos &&
         part[0] != '.' && part[0] != '-' && !has(part, "--") && !has(part, "..");
}

}  // namespace

bool is_repository_name(std::string_view name) {
  const std::size_t slash = name.find('/');
  return is_name_part(name.substr(0, slash)) && (slash == name.npos || is_name_part(name.substr(slash + 1)));
}

bool is_inner_path(std::string_view path) {
  const std::string framed = detail::text('/', path, '/');
  return !has(framed, "//") && !has(framed, "/./") && !has(framed, "/../") && path.find('\0') == path.npos;
}

bool is_hash(std::string_view text, std::size_t size) {
  return text.size() == size && text.find_first_not_of("0123456789abcdef") == text.npos;
}

RepositoryCache::RepositoryCache(const std::string& cache_dir, std::string_view repository) {
  std::string name = detail::text("models--", repository);
  if (const std::size_t slash = name.find('/'); slash != name.npos) name.replace(slash, 1, "--");
  folder_ = detail::text(cache_dir, '/', name);
  locks_ = detail::text(cache_dir, "/.locks/", name);
}

std::string RepositoryCache::blob_path(std::string_view etag) const {
  return detail::text(folder_, "/blobs/", etag);
}

std::string RepositoryCache::lock_path(std::string_view etag) const {
  return detail::text(locks_, '/', etag, ".lock");
}

std::string RepositoryCache::path_in(std::string_view section, std::string_view commit,
                                     std::string_view file) const {
  return detail::text(folder_, '/', section, '/', commit, '/', file);
}

std::optional<std::string> RepositoryCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const std::string path = detail::text(folder_, "/refs/", revision);
  if (!io::file_size(path)) return std::nullopt;
  std::string commit(io::MappedFile(path).bytes().substr(0, 40));
  return is_commit(commit) ? std::optional(std::move(commit)) : std::nullopt;
}

void RepositoryCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) io::write_whole(detail::text(folder_, "/refs/", revision), commit);
}

std::optional<std::string> RepositoryCache::find(std::string_view commit, std::string_view file) const {
  std::string path = path_in("snapshots", commit, file);
  return io::file_size(path) ? std::optional(std::move(path)) : std::nullopt;
}

std::string RepositoryCache::link(std::string_view commit, std::string_view file,
                                  std::string_view etag) const {
  std::string path = path_in("snapshots", commit, file);
  io::create_parent_folders(path);
  std::string target = detail::text("../../blobs/", etag);
  for (auto depth = std::ranges::count(file, '/'); depth > 0; --depth) target.insert(0, "../");

  const std::string staged = io::temporary_name(path);
  const bool linked = ::symlink(target.c_str(), staged.c_str()) == 0;
  if (!linked && errno != EPERM && errno != EOPNOTSUPP) io::fail_with_errno("write", path);
  // On a file system without links the snapshot holds the content itself.
  if (std::rename((linked ? staged : blob_path(etag)).c_str(), path.c_str()) != 0)
    io::fail_with_errno("write", path);
  return path;
}

bool RepositoryCache::is_known_missing(std::string_view commit, std::string_view file) const {
  return io::file_size(path_in(".no_exist", commit, file)).has_value();
}

void RepositoryCache::mark_missing(std::string_view commit, std::string_view file) const {
  try {
    io::write_whole(path_in(".no_exist", commit, file), "");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a read-only cache only costs a request next time.
  }
}

}  // namespace frit::hub
