#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

/// Files from the Hugging Face Hub, in the cache that `huggingface_hub` also reads and writes.
namespace frit::hub {

/// How far a download has come.
struct Progress {
  std::string_view file;         ///< The file's name in its repository.
  std::int64_t bytes_done = 0;   ///< Bytes on the disk, those of an earlier attempt included.
  std::int64_t bytes_total = 0;  ///< The file's size, or 0 if the server does not give it.
};

/// Where files come from and where they go. An option that is not set comes from the environment.
struct Options {
  std::string revision = "main";  ///< A branch, a tag or a commit.
  /// Whether to ask the hub for the revision's newest commit, even if the file is cached.
  bool refresh = false;
  /// Whether to use the cache alone. Else `HF_HUB_OFFLINE`.
  std::optional<bool> offline = {};
  /// The folder that holds `hub` and `token`. Else `HF_HOME`, else `huggingface` in the XDG cache.
  std::optional<std::string> home = {};
  /// The cache. Else `HF_HUB_CACHE`, else `hub` in the home folder.
  std::optional<std::string> cache_dir = {};
  /// The hub's address. Else `HF_ENDPOINT`, else that of Hugging Face.
  std::optional<std::string> endpoint = {};
  /// An access token, sent to the endpoint alone; empty sends none. Else `HF_TOKEN`, else the saved login.
  std::optional<std::string> token = {};
  /// A file of certificates to trust. Else `CURL_CA_BUNDLE` or `SSL_CERT_FILE`, else the system's.
  std::optional<std::string> certificates = {};
  /// Seconds of silence after which an attempt fails. Else `HF_HUB_DOWNLOAD_TIMEOUT`, else 30.
  std::optional<int> timeout_seconds = {};
  /// Called on the caller's thread as a download goes on. If it throws, the download stops and can resume
  /// later.
  std::function<void(const Progress&)> on_progress = {};
};

/// The path of `file` from a `repository` such as `distilbert/distilgpt2`. A cached file is returned without
/// using the network; any other is fetched first and checked against its size and hash.
std::string download(std::string_view repository, std::string_view file, const Options& options = {});

/// The path of that file if it is in the cache. It never uses the network.
std::optional<std::string> find_cached(std::string_view repository, std::string_view file,
                                       const Options& options = {});

}  // namespace frit::hub
