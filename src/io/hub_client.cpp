#include "io/hub_client.hpp"

#include <cctype>
#include <charconv>
#include <chrono>
#include <thread>

#include "frit/detail/interrupts.hpp"
#include "frit/detail/message.hpp"
#include "io/hub_cache.hpp"
#include "io/hub_settings.hpp"

namespace frit::hub {
namespace {

constexpr int max_redirects = 10;
constexpr int max_attempts = 4;

std::string percent_encoded(std::string_view text, std::string_view also_kept) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || also_kept.find(letter) != also_kept.npos) {
      result += letter;
    } else {
      result += {'%', digits[byte >> 4], digits[byte & 15]};
    }
  }
  return result;
}

/// The scheme, host and port.
std::string_view origin_of(std::string_view url) { return url.substr(0, url.find('/', url.find("://") + 3)); }

std::optional<std::int64_t> parse_size(std::string_view text) {
  std::int64_t size = -1;
  std::from_chars(text.data(), text.data() + text.size(), size);
  return size >= 0 ? std::optional(size) : std::nullopt;
}

std::string bare_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

/// Whether another attempt may go better. With no connection at all, saying so at once is more use.
bool is_transient(const io::HttpResponse& response) {
  return response.connected &&
         (!response.failure.empty() || response.status == 429 || response.status >= 500);
}

void pause_after(int failures) { std::this_thread::sleep_for(std::chrono::milliseconds(125 << failures)); }

bool is_checkable(const std::string& etag) { return is_hash(etag, 64) || is_hash(etag, 40); }

/// The etag of a large file is its SHA-256, and that of a small one is its id in Git. Others are opaque.
bool matches_etag(const std::string& path, const std::string& etag) {
  if (!is_checkable(etag)) return true;
  const io::MappedFile file(path);
  if (is_hash(etag, 64)) return io::network().hash(io::HashFunction::sha256, "", file.bytes()) == etag;
  const std::string git_header = detail::text("blob ", file.bytes().size(), '\0');
  return io::network().hash(io::HashFunction::sha1, git_header, file.bytes()) == etag;
}

}  // namespace

Client::Client(std::string_view repository, std::string_view file, const Options& options)
    : repository_(repository),
      file_(file),
      options_(options),
      endpoint_(endpoint(options)),
      token_(token(options)) {}

std::string Client::url(std::string_view revision) const {
  return detail::text(endpoint_, '/', repository_, "/resolve/", percent_encoded(revision, "-._~"), '/',
                      percent_encoded(file_, "-._~/"));
}

io::HttpResponse Client::send(io::HttpRequest request, std::string_view until) const {
  if (!request.on_tick) request.on_tick = detail::allow_interrupt;
  request.certificates = certificates(options_);
  request.timeout_seconds = timeout_seconds(options_);
  request.headers.emplace_back("Accept-Encoding: identity");
  const std::size_t common_headers = request.headers.size();
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    request.headers.resize(common_headers);
    if (!token_.empty() && origin_of(request.url) == origin_of(endpoint_)) {
      request.headers.push_back("Authorization: Bearer " + token_);
    }
    io::HttpResponse response = io::network().send(request);
    if (response.redirect.empty() || response.headers.contains(until)) return response;
    request.url = response.redirect;
  }
  fail(detail::text("it redirects more than ", max_redirects, " times"));
}

RemoteFile Client::describe(const std::string& revision) const {
  // A large file lives elsewhere, and it is the hub's redirect to there that describes it.
  const auto ask = [&] { return send({.url = url(revision)}, "x-linked-etag"); };
  io::HttpResponse response = ask();
  for (int failures = 1; failures < max_attempts && is_transient(response); ++failures) {
    pause_after(failures);
    response = ask();
  }

  RemoteFile remote{.commit = response.header("x-repo-commit")};
  if (!is_commit(remote.commit)) remote.commit = is_commit(revision) ? revision : "";
  const std::string error_code = response.header("x-error-code");
  // Mirrors give no code. A commit that is known shows that it is the file, and not the model, that is
  // missing.
  if (response.status == 404 &&
      (error_code == "EntryNotFound" || (error_code.empty() && !remote.commit.empty()))) {
    return remote;
  }
  const bool linked = response.headers.contains("x-linked-etag");
  if (!response.failure.empty() || (response.status != 200 && !(linked && response.status / 100 == 3))) {
    fail(response);
  }

  remote.exists = true;
  remote.is_linked = linked;
  remote.etag = bare_etag(response.header(linked ? "x-linked-etag" : "etag"));
  remote.size = parse_size(response.header("x-linked-size"));
  if (!remote.size && response.status == 200) remote.size = parse_size(response.header("content-length"));
  if (remote.commit.empty() || !is_inner_path(remote.etag) || remote.etag.find('/') != remote.etag.npos) {
    fail("the answer lacks a commit or an etag, so it does not come from a model hub");
  }
  return remote;
}

io::HttpResponse Client::fetch_rest(const RemoteFile& remote, io::File& partial) const {
  std::int64_t done = partial.size();
  bool first_piece = true;
  io::HttpRequest request{.url = url(remote.commit)};
  if (done > 0) request.headers.push_back(detail::text("Range: bytes=", done, '-'));
  request.on_body = [&](const io::HttpResponse& response, std::string_view piece) {
    if (std::exchange(first_piece, false)) {
      // With no hash to check, only the etag shows that two pieces are of one file.
      const std::string etag = bare_etag(response.header("etag"));
      if (!is_checkable(remote.etag) && !remote.is_linked && !etag.empty() && etag != remote.etag) {
        partial.clear();
        fail("the file changed on the server meanwhile");
      }
      if (response.status != 206) {  // The server ignores the range, and starts from the beginning.
        partial.clear();
        done = 0;
      } else if (!response.header("content-range").starts_with(detail::text("bytes ", done, '-'))) {
        partial.clear();
        fail("the server sent another part of the file than the one asked for");
      }
    }
    done += static_cast<std::int64_t>(piece.size());
    if (remote.size && done > *remote.size) {
      partial.clear();
      fail(detail::text("the server sent more than the ", *remote.size, " bytes that it announced"));
    }
    partial.write(piece);
    report(remote, done);
  };
  request.on_tick = [&] { report(remote, done); };
  return send(std::move(request));
}

void Client::fetch_all(const RemoteFile& remote, io::File& partial) const {
  std::int64_t most = partial.size();
  for (int failures = 0; partial.size() != remote.size;) {
    io::HttpResponse response = fetch_rest(remote, partial);
    if (response.status == 416) {
      partial.clear();  // What was kept is no prefix of this file.
    } else if (response.status / 100 == 2 && response.failure.empty()) {
      if (!remote.size || partial.size() == remote.size) return;
      response.failure = "the connection closed early";
    } else if (!is_transient(response)) {
      fail(response);
    }
    failures = partial.size() > most ? 0 : failures + 1;
    most = std::max(most, partial.size());
    if (failures == max_attempts) {
      if (!response.failure.empty())
        response.failure += detail::text("; ", partial.size(), " bytes are kept for the next try");
      fail(response);
    }
    if (failures > 0) pause_after(failures);
  }
}

void Client::fetch(const RemoteFile& remote, io::File& partial) const {
  if (remote.size && partial.size() > *remote.size) partial.clear();
  // Bytes left by an earlier run may be the damaged ones, so those earn one fresh start.
  for (bool resumed = partial.size() > 0;; resumed = false) {
    fetch_all(remote, partial);
    if (matches_etag(partial.path(), remote.etag)) break;
    partial.clear();
    if (!resumed) fail(detail::text("what arrived does not match the hash ", remote.etag));
  }
  if (options_.on_progress) options_.on_progress({file_, partial.size(), partial.size()});
}

void Client::report(const RemoteFile& remote, std::int64_t bytes_done) const {
  detail::allow_interrupt();
  // The report that says "all done" comes once, after the check.
  if (options_.on_progress && bytes_done != remote.size)
    options_.on_progress({file_, bytes_done, remote.size.value_or(0)});
}

void Client::fail(const io::HttpResponse& response) const {
  if (!response.failure.empty()) fail(response.failure);
  const std::string error_code = response.header("x-error-code");
  if (error_code == "RevisionNotFound") {
    detail::fail(ErrorKind::not_found, "model '", repository_, "' has no revision '", options_.revision, "'");
  }
  if (error_code == "GatedRepo") {
    fail(detail::text("the model is gated: accept its terms at ", endpoint_, '/', repository_, ", and ",
                      token_.empty() ? "set HF_TOKEN" : "use a token of that account"));
  }
  // The hub gives one answer for a model that does not exist and for one that the caller may not see.
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    detail::fail(ErrorKind::not_found, "model '", repository_, "' was not found at ", endpoint_, " (HTTP ",
                 response.status, "): check the name, or ",
                 token_.empty() ? "set HF_TOKEN if it is private" : "that the access token is valid for it");
  }
  fail(detail::text("the server answered with HTTP ", response.status));
}

void Client::fail(std::string_view reason) const {
  detail::fail(ErrorKind::io, "cannot download ", file_, " of '", repository_, "' from ", endpoint_, ": ",
               reason);
}

}  // namespace frit::hub
