#include "io/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "frit/detail/clean_text.hpp"
#include "frit/detail/message.hpp"

namespace frit::io {
namespace {

constexpr auto page_starts =
    std::to_array<std::string_view>({"<!doctype", "<html", "<head", "<body", "<!--", "<?xml"});

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

File create_beside(const std::string& target) {
  if (const std::string folder = folder_of(target); !folder.empty() && !is_folder(folder)) {
    detail::fail(ErrorKind::not_found, "cannot write ", target, ": there is no folder ", folder);
  }
  if (const auto old = status_of(target); old && !S_ISREG(old->st_mode)) {
    detail::fail(ErrorKind::io, "cannot write ", target, ": it exists and is not a regular file");
  }
  return {temporary_name(target), O_WRONLY | O_CREAT | O_EXCL};
}

}  // namespace

void fail_with_errno(std::string_view action, const std::string& path) {
  const int code = errno;
  detail::fail(code == ENOENT ? ErrorKind::not_found : ErrorKind::io, "cannot ", action, ' ', path, ": ",
               std::generic_category().message(code));
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool is_folder(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

std::optional<std::int64_t> file_size(const std::string& path) {
  const auto status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  return status->st_size;
}

void create_parent_folders(const std::string& path) {
  for (std::size_t slash = path.find('/', 1); slash != path.npos; slash = path.find('/', slash + 1)) {
    const std::string folder = path.substr(0, slash);
    if (is_folder(folder)) continue;
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) fail_with_errno("create", folder);
  }
}

std::string temporary_name(const std::string& path) {
  std::random_device random;
  return detail::text(folder_of(path), ".frit-", random(), '-', random(), ".tmp");
}

void link_over(const std::string& path, const std::string& target) {
  const std::string link = temporary_name(target);
  if (::link(path.c_str(), link.c_str()) != 0) fail_with_errno("write", target);
  if (std::rename(link.c_str(), target.c_str()) == 0) return;
  const int code = errno;
  ::unlink(link.c_str());
  errno = code;
  fail_with_errno("write", target);
}

void flush_folder_of(const std::string& path) {
  // A folder may be writable but not readable, and some file systems cannot flush one.
  const int folder = ::open((folder_of(path) + '.').c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

File::File(std::string path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_with_errno("open", path_);
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::int64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno("read", path_);
  return status.st_size;
}

void File::write(std::string_view bytes, const std::string& shown_path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write", shown_path.empty() ? path_ : shown_path);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void File::clear() {
  if (::ftruncate(descriptor_, 0) != 0) fail_with_errno("write", path_);
}

bool File::try_lock() {
  // Where the file system has no locks, going on is better than waiting for ever.
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
}

void File::finish(const std::string& shown_path) {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_with_errno("write", shown_path);
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno("write", shown_path);
}

void File::publish(const std::string& target) {
  if (descriptor_ >= 0 && ::fsync(descriptor_) != 0 && errno != EINVAL) fail_with_errno("write", target);
  if (std::rename(path_.c_str(), target.c_str()) != 0) fail_with_errno("write", target);
}

AtomicFile::AtomicFile(std::string target) : target_(std::move(target)), file_(create_beside(target_)) {
  if (const auto old = status_of(target_)) ::fchmod(file_.descriptor(), old->st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!committed_) ::unlink(file_.path().c_str());
}

void AtomicFile::commit() {
  file_.publish(target_);
  committed_ = true;
}

void write_whole(const std::string& path, std::string_view content) {
  create_parent_folders(path);
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

MappedFile::MappedFile(const std::string& path) {
  if (const auto status = status_of(path); status && !S_ISREG(status->st_mode)) {
    detail::fail(ErrorKind::io, "cannot read ", path, ": it is ",
                 S_ISDIR(status->st_mode) ? "a folder" : "not a regular file");
  }
  const File file(path, O_RDONLY);
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) fail_with_errno("read", path);
  identity_ = {status.st_dev, status.st_ino};
  size_ = static_cast<std::size_t>(status.st_size);
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address_ == MAP_FAILED) fail_with_errno("map", path);
}

MappedFile::~MappedFile() {
  if (size_ != 0) ::munmap(address_, size_);
}

bool MappedFile::is_at(const std::string& path) const {
  const auto status = status_of(path);
  return status && identity_ == decltype(identity_){status->st_dev, status->st_ino};
}

void MappedFile::release(std::string_view part) const noexcept {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto start = static_cast<std::size_t>(part.data() - bytes().data());
  const std::size_t first = (start + page - 1) / page * page;
  const std::size_t last = (start + part.size()) / page * page;
  if (first < last) ::madvise(static_cast<char*>(address_) + first, last - first, MADV_DONTNEED);
}

void reject_placeholder(std::string_view content, const std::string& path) {
  if (content.empty()) detail::fail(ErrorKind::io, path, ": the file is empty");
  if (detail::without_byte_order_mark(content).starts_with("version https://git-lfs")) {
    detail::fail(ErrorKind::io, path, ": this is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  }
  std::string start(content.substr(0, 256));
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
  for (char& letter : start) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (std::ranges::any_of(page_starts, [&](std::string_view tag) { return start.starts_with(tag); })) {
    detail::fail(ErrorKind::io, path,
                 ": this is an HTML or XML page, not the file itself; download it again");
  }
}

}  // namespace frit::io
