#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frit/hub.hpp"
#include "io/file.hpp"
#include "io/network.hpp"

namespace frit::hub {

/// What the hub says of a file before it is fetched.
struct RemoteFile {
  bool exists = false;
  bool is_linked = false;  ///< Whether another server holds it, under an etag of its own.
  std::string commit;      ///< Empty only if the file does not exist and the hub does not say.
  std::string etag;        ///< Fit to be a file's name.
  std::optional<std::int64_t> size;
};

/// The conversation with the hub about one file.
class Client {
 public:
  Client(std::string_view repository, std::string_view file, const Options& options);

  /// Throws if the repository or the revision is missing or closed.
  RemoteFile describe(const std::string& revision) const;
  /// Adds to `partial` until it is the whole of `remote`, or throws.
  void fetch(const RemoteFile& remote, io::File& partial) const;
  void report(const RemoteFile& remote, std::int64_t bytes_done) const;

 private:
  std::string url(std::string_view revision) const;
  /// Follows redirects, but not from a response that has the header `until`.
  io::HttpResponse send(io::HttpRequest request, std::string_view until = {}) const;
  /// One attempt to get the bytes that `partial` lacks.
  io::HttpResponse fetch_rest(const RemoteFile& remote, io::File& partial) const;
  /// Attempts until `partial` has all its bytes, for as long as each few attempts bring some.
  void fetch_all(const RemoteFile& remote, io::File& partial) const;
  [[noreturn]] void fail(const io::HttpResponse& response) const;
  [[noreturn]] void fail(std::string_view reason) const;

  std::string repository_;
  std::string file_;
  const Options& options_;
  std::string endpoint_;
  std::string token_;
};

}  // namespace frit::hub
