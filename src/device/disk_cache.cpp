// An entry's file holds a checksum, the format's name, the key and the contents. The checksum covers the
// rest.

#include "device/disk_cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "dtype/sizes.hpp"
#include "frit/settings.hpp"

namespace frit::device {
namespace {

constexpr std::string_view format = "frit kernel cache 1\n";
// Eviction drops nothing but files whose names hold this.
constexpr std::string_view extension = ".kernel";
constexpr std::int64_t disk_block = 4096;
constexpr std::int64_t sweeps_per_limit = 16;

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

std::string as_bytes(const Digest& digest) { return {digest.begin(), digest.end()}; }
std::string header(const Digest& key) { return std::string(format) + as_bytes(key); }
std::string entry_path(const std::string& folder, const Digest& key) {
  return folder + '/' + to_hex(key) + std::string(extension);
}
std::int64_t size_on_disk(std::int64_t bytes) { return round_up(bytes, disk_block); }

void write_atomically(const std::string& path, std::string_view bytes) {
  std::string temporary = path + ".XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.descriptor() < 0) return;
  const bool is_whole = ::write(file.descriptor(), bytes.data(), bytes.size()) == std::ssize(bytes);
  if (!is_whole || std::rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
}

/// Drops all but the most recently used `bytes` of entries.
void sweep(const std::string& folder, std::int64_t bytes) {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> used;
    std::int64_t bytes;
    std::string name;
  };
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return;
  const int descriptor = dirfd(listing.get());
  std::vector<Entry> entries;
  while (const dirent* item = readdir(listing.get())) {
    struct stat status{};
    if (std::string_view(item->d_name).find(extension) == std::string_view::npos) continue;
    if (fstatat(descriptor, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
#if defined(__APPLE__)
    const timespec used = status.st_mtimespec;
#else
    const timespec used = status.st_mtim;
#endif
    entries.push_back({{used.tv_sec, used.tv_nsec}, size_on_disk(status.st_size), item->d_name});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  for (const Entry& entry : entries) {
    bytes -= entry.bytes;
    if (bytes < 0) unlinkat(descriptor, entry.name.c_str(), 0);
  }
}

}  // namespace

void make_folders(const std::string& folder) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), S_IRWXU);
  }
}

std::optional<std::string> DiskCache::read(const Digest& key) const {
  const std::string root = cache_dir();
  if (root.empty()) return std::nullopt;
  const File file(open(entry_path(root + '/' + name_, key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0 || status.st_size > size_limit_) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (::read(file.descriptor(), bytes.data(), bytes.size()) != status.st_size) return std::nullopt;

  const std::string_view checked = std::string_view(bytes).substr(std::min(bytes.size(), sizeof(Digest)));
  const std::string expected_header = header(key);
  if (!checked.starts_with(expected_header) || !bytes.starts_with(as_bytes(digest(checked))))
    return std::nullopt;
  futimens(file.descriptor(), nullptr);  // Marks it as used.
  return std::string(checked.substr(expected_header.size()));
}

void DiskCache::write(const Digest& key, std::string_view contents) const {
  const std::string root = cache_dir();
  if (root.empty()) return;
  const std::string folder = root + '/' + name_;
  const std::string checked = header(key) + std::string(contents);
  make_folders(folder);
  write_atomically(entry_path(folder, key), as_bytes(digest(checked)) + checked);

  // Listing a large folder is slow. The key serves as a die, so that a sweep comes once in so many bytes
  // written, with no count to share between processes.
  std::uint64_t die = 0;
  std::memcpy(&die, key.data(), sizeof(die));
  const std::int64_t interval = std::max<std::int64_t>(size_limit_ / sweeps_per_limit, 1);
  if (static_cast<std::int64_t>(die % interval) < size_on_disk(std::ssize(checked))) {
    sweep(folder, size_limit_ - 3 * interval);
  }
}

}  // namespace frit::device
