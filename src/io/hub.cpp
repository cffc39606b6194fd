#include "frit/hub.hpp"

#include <fcntl.h>

#include <chrono>
#include <thread>

#include "frit/detail/message.hpp"
#include "io/hub_cache.hpp"
#include "io/hub_client.hpp"
#include "io/hub_settings.hpp"

namespace frit::hub {
namespace {

RepositoryCache open_cache(std::string_view repository, std::string_view file, const Options& options) {
  if (!is_repository_name(repository)) {
    detail::fail(ErrorKind::value, "download: '", repository, "' is not a name of the form owner/model");
  }
  if (!is_inner_path(file))
    detail::fail(ErrorKind::value, "download: '", file, "' is not a path inside a model");
  if (!is_inner_path(options.revision)) {
    detail::fail(ErrorKind::value, "download: '", options.revision, "' is not a branch, a tag or a commit");
  }
  return {cache_dir(options), repository};
}

[[noreturn]] void fail_missing(std::string_view repository, std::string_view file) {
  detail::fail(ErrorKind::not_found, "model '", repository, "' has no file ", file);
}

/// Fetches the content unless the cache has it, and links it into its snapshot.
std::string store(const Client& client, const RemoteFile& remote, std::string_view file,
                  const RepositoryCache& cache) {
  const std::string blob = cache.blob_path(remote.etag);
  const std::string incomplete = blob + ".incomplete";
  io::create_parent_folders(blob);
  io::create_parent_folders(cache.lock_path(remote.etag));

  io::File lock(cache.lock_path(remote.etag), O_RDWR | O_CREAT);
  while (!lock.try_lock()) {
    client.report(remote, io::file_size(incomplete).value_or(0));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (const auto size = io::file_size(blob); !size || size != remote.size.value_or(*size)) {
    io::File partial(incomplete, O_WRONLY | O_CREAT | O_APPEND);
    client.fetch(remote, partial);
    partial.publish(blob);
  }
  return cache.link(remote.commit, file, remote.etag);
}

}  // namespace

std::string download(std::string_view repository, std::string_view file, const Options& options) {
  const RepositoryCache cache = open_cache(repository, file, options);
  const bool offline = is_offline(options);
  // Keeping to the commit that the cache knows means that all the files of a model belong together.
  const auto commit = options.refresh && !offline ? std::nullopt : cache.commit_of(options.revision);
  if (commit) {
    if (auto path = cache.find(*commit, file)) return *std::move(path);
    if (cache.is_known_missing(*commit, file)) fail_missing(repository, file);
  }
  if (offline) {
    detail::fail(ErrorKind::not_found, file, " of model '", repository, "' is not in the cache at ",
                 cache_dir(options), ", and downloads are off (HF_HUB_OFFLINE)");
  }

  const Client client(repository, file, options);
  const RemoteFile remote = client.describe(commit.value_or(options.revision));
  if (!remote.exists) {
    if (!remote.commit.empty()) cache.mark_missing(remote.commit, file);
    fail_missing(repository, file);
  }
  std::string path = store(client, remote, file, cache);
  if (!commit && !is_commit(options.revision)) cache.set_commit(options.revision, remote.commit);
  return path;
}

std::optional<std::string> find_cached(std::string_view repository, std::string_view file,
                                       const Options& options) {
  const RepositoryCache cache = open_cache(repository, file, options);
  const auto commit = cache.commit_of(options.revision);
  return commit ? cache.find(*commit, file) : std::nullopt;
}

}  // namespace frit::hub
