#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace frit::io {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;  ///< By their names in lower case.
  std::string redirect;    ///< The absolute address that it points to, if any.
  std::string failure;     ///< Why the exchange broke off, if it did.
  bool connected = false;  ///< Whether a server took the request.

  std::string header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string certificates;  ///< A file to trust in place of the system's, if not empty.
  int timeout_seconds = 0;   ///< For connecting, and for silence after that.
  /// Takes each piece of the body of a successful response. Without it the request is a HEAD.
  std::function<void(const HttpResponse&, std::string_view)> on_body;
  /// Called at least once a second, even if nothing arrives.
  std::function<void()> on_tick;
};

enum class HashFunction { sha1, sha256 };

/// What downloads need from libcurl and OpenSSL. Loading those and their thirty dependencies takes longer
/// than the rest of start-up, so they stay in a module of their own.
struct Network {
  /// One exchange: it follows no redirect. What a callback throws passes through.
  HttpResponse (*send)(const HttpRequest& request);
  /// The hash of `header` followed by `content`, in hexadecimal.
  std::string (*hash)(HashFunction function, std::string_view header, std::string_view content);
};

/// Loads that module on first use.
const Network& network();

}  // namespace frit::io
