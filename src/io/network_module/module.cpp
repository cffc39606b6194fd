#include <curl/curl.h>
#include <openssl/evp.h>

#include <array>
#include <cctype>
#include <exception>
#include <memory>
#include <span>

#include "frit/detail/message.hpp"
#include "io/network.hpp"

namespace frit::io {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

/// What libcurl's callbacks share.
struct Exchange {
  CURL* curl;
  const HttpRequest& request;
  HttpResponse response;
  std::exception_ptr thrown;

  /// Runs `step`, and says whether it returned. An exception must not unwind through libcurl.
  template <class Step>
  bool guard(const Step& step) noexcept {
    try {
      if (!thrown) step();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      long status = 0;
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
      response = {.status = static_cast<int>(status)};
    } else if (const std::size_t colon = line.find(':'); colon != line.npos) {
      std::string name(line.substr(0, colon));
      for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      response.headers[name] = trimmed(line.substr(colon + 1));
    }
  }
};

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, Exchange* exchange) {
  return exchange->guard([&] { exchange->take_header({data, size}); }) ? size : 0;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, Exchange* exchange) {
  if (exchange->response.status / 100 != 2) return size;
  return exchange->guard([&] { exchange->request.on_body(exchange->response, {data, size}); }) ? size : 0;
}

int on_tick(Exchange* exchange, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return !exchange->request.on_tick || exchange->guard(exchange->request.on_tick) ? 0 : 1;
}

void configure(CURL* curl, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "frit/" FRIT_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (!request.certificates.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, request.certificates.c_str());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
}

HttpResponse send(const HttpRequest& request) {
  static const bool started = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> reason{};
  Owned<curl_slist> headers(nullptr, curl_slist_free_all);
  const Owned<CURL> curl(started ? curl_easy_init() : nullptr, curl_easy_cleanup);
  if (!curl) detail::fail(ErrorKind::io, "cannot download: libcurl does not start");

  for (const std::string& header : request.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  Exchange exchange{curl.get(), request};
  configure(curl.get(), request);
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    curl_easy_setopt(curl.get(), option, &exchange);
  }

  const CURLcode code = curl_easy_perform(curl.get());
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);

  HttpResponse response = std::move(exchange.response);
  if (code != CURLE_OK) response.failure = reason[0] != 0 ? reason.data() : curl_easy_strerror(code);
  long bytes_sent = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_REQUEST_SIZE, &bytes_sent);
  response.connected = bytes_sent > 0;
  char* redirect = nullptr;
  curl_easy_getinfo(curl.get(), CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  return response;
}

std::string hash(HashFunction function, std::string_view header, std::string_view content) {
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (!context ||
      EVP_DigestInit(context.get(), function == HashFunction::sha1 ? EVP_sha1() : EVP_sha256()) != 1 ||
      EVP_DigestUpdate(context.get(), header.data(), header.size()) != 1 ||
      EVP_DigestUpdate(context.get(), content.data(), content.size()) != 1 ||
      EVP_DigestFinal(context.get(), digest.data(), &size) != 1) {
    detail::fail(ErrorKind::io, "cannot check a download: OpenSSL does not compute its hash");
  }
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : std::span(digest).first(size))
    text += {digits[byte >> 4], digits[byte & 15]};
  return text;
}

}  // namespace
}  // namespace frit::io

extern "C" const frit::io::Network frit_network{frit::io::send, frit::io::hash};
