#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace frit::io {

/// Throws "cannot `action` `path`" with the reason in `errno`.
[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path);

/// The folder of `path` with its slash, or nothing for a bare name.
std::string folder_of(const std::string& path);
bool is_folder(const std::string& path);
/// The size of the regular file at `path`, if there is one.
std::optional<std::int64_t> file_size(const std::string& path);
/// Creates the folders that lead to the file `path`.
void create_parent_folders(const std::string& path);
/// A name beside `path` that no other thread or process uses.
std::string temporary_name(const std::string& path);

/// Gives the file `path` the second name `target`, in one step and in place of any file there.
void link_over(const std::string& path, const std::string& target);
/// Flushes the names in the folder of `path` to the disk, so that no later change of them gets there first.
void flush_folder_of(const std::string& path);

/// An open file, closed on destruction.
class File {
 public:
  /// `flags` are those of `open(2)`.
  File(std::string path, int flags);
  File(File&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  const std::string& path() const noexcept { return path_; }
  int descriptor() const noexcept { return descriptor_; }
  std::int64_t size() const;

  /// Errors name `shown_path`, if there is one.
  void write(std::string_view bytes, const std::string& shown_path = {});
  void clear();
  /// Takes the `flock(2)` lock, which lasts until the file closes. False if another holds it.
  bool try_lock();
  /// Flushes to the disk and closes. Errors name `shown_path`.
  void finish(const std::string& shown_path);
  /// Flushes to the disk, then gives the file the name `target` in one step.
  void publish(const std::string& target);

 private:
  std::string path_;
  int descriptor_;
};

/// A file that replaces `target` when it is whole, and otherwise leaves no trace.
class AtomicFile {
 public:
  explicit AtomicFile(std::string target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { file_.write(bytes, target_); }
  /// Ends the writing early, so that only the renaming is left to `commit`.
  void finish() { file_.finish(target_); }
  void commit();

 private:
  std::string target_;
  File file_;
  bool committed_ = false;
};

/// Replaces the file `path` in one step, and creates the folders that lead to it.
void write_whole(const std::string& path, std::string_view content);

/// A whole file, mapped for reading.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const noexcept { return {static_cast<const char*>(address_), size_}; }
  /// Whether `path` still names this file.
  bool is_at(const std::string& path) const;
  /// Takes the whole pages of `part` out of resident memory. They come back if they are read.
  void release(std::string_view part) const noexcept;

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
  std::pair<std::uint64_t, std::uint64_t> identity_;  ///< Its device and its inode.
};

/// Throws if `content` is empty, a Git LFS pointer or a web page: what a failed fetch leaves in a file's
/// place.
void reject_placeholder(std::string_view content, const std::string& path);

}  // namespace frit::io
