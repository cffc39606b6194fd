#include "io/hub_settings.hpp"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "frit/detail/clean_text.hpp"
#include "frit/detail/message.hpp"
#include "io/file.hpp"

namespace frit::hub {
namespace {

/// The first of these variables that is set and not empty.
std::optional<std::string> environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return std::nullopt;
}

std::string user_folder() {
  if (auto folder = environment({"HOME"})) return *std::move(folder);
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) detail::fail(ErrorKind::io, "cannot find a folder for models: set HF_HOME or HOME");
  return entry.pw_dir;
}

/// `huggingface_hub` expands a leading `~`, so a variable that a shell left alone means the same to both.
std::string expanded(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? user_folder() + path.substr(1) : path;
}

std::string home(const Options& options) {
  if (const auto folder = options.home ? options.home : environment({"HF_HOME"})) return expanded(*folder);
  return expanded(environment({"XDG_CACHE_HOME"}).value_or("~/.cache")) + "/huggingface";
}

std::string saved_token(const Options& options) {
  const auto named = options.home ? std::nullopt : environment({"HF_TOKEN_PATH"});
  const std::string path = named ? expanded(*named) : home(options) + "/token";
  if (!io::file_size(path) || ::access(path.c_str(), R_OK) != 0) return "";
  return detail::clean_text(io::MappedFile(path).bytes());
}

}  // namespace

bool is_offline(const Options& options) {
  if (options.offline) return *options.offline;
  const std::string value = environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or("");
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
}

std::string cache_dir(const Options& options) {
  if (options.cache_dir == "" || options.home == "")
    detail::fail(ErrorKind::value, "the hub's folder is empty");
  if (options.cache_dir) return expanded(*options.cache_dir);
  // An option outranks every variable.
  const auto named = options.home ? std::nullopt : environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  return named ? expanded(*named) : home(options) + "/hub";
}

std::string endpoint(const Options& options) {
  std::string address =
      options.endpoint.value_or(environment({"HF_ENDPOINT"}).value_or("https://huggingface.co"));
  if (!address.starts_with("https://") && !address.starts_with("http://")) {
    detail::fail(ErrorKind::value, "the hub's endpoint '", address,
                 "' does not start with https:// or http://");
  }
  while (address.ends_with('/')) address.pop_back();
  return address;
}

std::string token(const Options& options) {
  const auto given = options.token ? options.token : environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::string value = given ? *given : saved_token(options);
  // It goes into a header, and one that was pasted or saved often ends in a line break.
  std::erase_if(value, [](unsigned char letter) { return letter <= ' '; });
  return value;
}

std::string certificates(const Options& options) {
  return options.certificates.value_or(environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}).value_or(""));
}

int timeout_seconds(const Options& options) {
  const std::string text = options.timeout_seconds ? std::to_string(*options.timeout_seconds)
                                                   : environment({"HF_HUB_DOWNLOAD_TIMEOUT"}).value_or("30");
  int seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || *end != 0 || seconds < 1) {
    detail::fail(ErrorKind::value, "the download timeout should be a positive number of seconds, but is '",
                 text, "'");
  }
  return seconds;
}

}  // namespace frit::hub
