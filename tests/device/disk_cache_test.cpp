#include "device/disk_cache.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <fstream>

#include "support/temporary_cache.hpp"

namespace frit::device {
namespace {

namespace fs = std::filesystem;

TEST(Digest, AgreesWithPythonsHashlib) {
  EXPECT_EQ(to_hex(digest("")), "3345524abf6bbe1809449224b5972c41790b6cf2");
  EXPECT_EQ(to_hex(digest("abc")), "384264f676f39536840523f284921cdc68b6846b");
  EXPECT_EQ(to_hex(digest(std::string(128, 'x'))), "03dfe65b6fd81239f6c25ce933394264efbec2db");
  EXPECT_EQ(to_hex(digest(std::string(1000, 'y'))), "db83f54951986b676c228cf3e609ebab363e6cec");
}

class DiskCacheTest : public ::testing::Test {
 protected:
  testing::TemporaryCache folder;
  DiskCache cache{"test"};
  Digest key = digest("key");
};

TEST_F(DiskCacheTest, ReadsWhatWasWrittenUnderThatKeyAndName) {
  const std::string contents("a\0b", 3);
  cache.write(key, contents);
  EXPECT_EQ(DiskCache("test").read(key), contents);
  EXPECT_EQ(cache.read(digest("another key")), std::nullopt);
  EXPECT_EQ(DiskCache("another name").read(key), std::nullopt);
  EXPECT_EQ(folder.files().size(), 1);
}

TEST_F(DiskCacheTest, MissesAnEntryWithAnyByteChangedOrCutOff) {
  cache.write(key, "contents");
  const fs::path path = folder.files().at(0);
  for (auto at = static_cast<std::streamoff>(fs::file_size(path)); at-- > 0;) {
    std::fstream file(path);
    const int byte = file.seekg(at).get();
    file.seekp(at).put(static_cast<char>(byte ^ 1)).flush();
    EXPECT_EQ(cache.read(key), std::nullopt) << "changed at " << at;
    fs::resize_file(path, at);
    EXPECT_EQ(cache.read(key), std::nullopt) << "cut at " << at;
    cache.write(key, "contents");
    ASSERT_EQ(cache.read(key), "contents");
  }
}

TEST_F(DiskCacheTest, MissesAnEntryThatWasRenamed) {
  cache.write(key, "contents");
  const fs::path path = folder.files().at(0);
  const Digest other = digest("another key");
  fs::rename(path, path.parent_path() / (to_hex(other) + path.extension().string()));
  EXPECT_EQ(cache.read(other), std::nullopt);
}

TEST_F(DiskCacheTest, MissesWhenItIsOffOrItsFolderCannotBeMade) {
  std::ofstream(folder.path() / "file") << "in the way";
  for (const std::string& root : {std::string(), (folder.path() / "file" / "below").string()}) {
    set_cache_dir(root);
    cache.write(key, "contents");
    EXPECT_EQ(cache.read(key), std::nullopt);
  }
}

TEST_F(DiskCacheTest, AWriteThatRunsOutOfRoomLeavesTheOldEntryAndNoLitter) {
  cache.write(key, "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{1000, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  cache.write(key, std::string(5000, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(cache.read(key), "old");
  EXPECT_EQ(folder.files().size(), 1);
}

TEST_F(DiskCacheTest, DropsTheEntriesUsedLongestAgoAndNoOtherFiles) {
  const DiskCache small("test", 16 * 4096L);
  const auto numbered = [](int number) { return digest(std::to_string(number)); };
  small.write(key, "in use");
  std::ofstream(folder.path() / "test" / "notes.txt") << "not an entry";
  for (int number = 0; number < 40; ++number) {
    for (const fs::path& path : folder.files())
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    ASSERT_EQ(small.read(key), "in use");
    small.write(numbered(number), "contents");
    ASSERT_LE(folder.files().size(), 16);
  }
  EXPECT_EQ(small.read(numbered(0)), std::nullopt);
  EXPECT_EQ(small.read(numbered(35)), "contents");
  EXPECT_TRUE(fs::exists(folder.path() / "test" / "notes.txt"));
}

}  // namespace
}  // namespace frit::device
