#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <iterator>

#include "frit/frit.hpp"
#include "support/scratch_folder.hpp"

namespace frit {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::ScratchFolder;
using ::testing::ThrowsMessage;

std::string file_with(std::string_view header, std::string_view data) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(header).append(data);
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return detail::text('"', name, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)",
                      offsets, '}');
}

std::string header_with(const std::string& entries) { return '{' + entries + '}'; }

const std::string one_and_two("\x00\x00\x80\x3F\x00\x00\x00\x40", 8);

std::ptrdiff_t file_count(const ScratchFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST(Load, ComputesOnDataAtAnyAlignmentWithoutACopy) {
  const ScratchFolder folder;
  for (std::size_t padding = 0; padding < 4; ++padding) {
    const std::string header = header_with(entry("x", "F32", "[2]", "[0,8]")) + std::string(padding, ' ');
    const std::int64_t bytes_before = stats().bytes_live;
    const Tensor x = load(folder.write("x.safetensors", file_with(header, one_and_two))).at("x");
    eval(x);
    EXPECT_EQ(stats().bytes_live, bytes_before);
    EXPECT_THAT((x + x).to_vector<float>(), ElementsAre(2, 4));
  }
}

TEST(Load, NamesWhatIsWrongWithAFile) {
  const std::string x = entry("x", "F32", "[2]", "[0,8]");
  const std::string whole = file_with(header_with(x), one_and_two);
  const auto holding = [](const std::string& entries) {
    return file_with(header_with(entries), one_and_two);
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file is empty"},
      {whole.substr(0, 5), "truncated"},
      {whole.substr(0, 20), "truncated"},
      {whole.substr(0, whole.size() - 1), detail::text("truncated: it has ", whole.size() - 1, " bytes")},
      {whole + "abc", "3 bytes follow the last tensor"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"},
      {"\n<!DOCTYPE html><html>Sign in</html>", "HTML"},
      {"PK\x03\x04 and the rest of an archive", "PyTorch"},
      {"Entry not found", "not a safetensors file"},
      {"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{}", "over the limit"},
      {file_with("{\"x\":", ""), "not valid JSON"},
      {file_with("{\"x\":" + std::string(1000, '['), ""), "nested more than"},
      {holding(entry("x", "F4", "[16]", "[0,8]")), "x is F4, which frit does not support"},
      {holding(entry("x", "F32", "[3]", "[0,8]")), "x has 8 bytes, but f32 [3] needs 12"},
      {holding(entry("x", "F32", "[-2]", "[0,8]")), "x.shape[0] is -2"},
      {holding(entry("x", "F32", "[4611686018427387906]", "[0,8]")), "x.shape is too large"},
      {holding(entry("x", "F32", "[2]", "[8,0]")), "x.data_offsets[1] is 0"},
      {holding(entry("x", "F32", "[1]", "[4,8]")), "x starts at byte 4"},
      {holding(x + ',' + entry("y", "F32", "[1]", "[4,8]")), "y starts at byte 4"},
      {holding(x + ',' + entry("x", "F32", "[0]", "[8,8]")), "two tensors have the name x"},
  };
  const ScratchFolder folder;
  for (const auto& [content, message] : cases) {
    const std::string path = folder.write("bad.safetensors", content);
    EXPECT_THAT([&] { load(path); }, ThrowsMessage<Error>(AllOf(HasSubstr(path), HasSubstr(message))));
  }
  EXPECT_THAT([&] { load(folder / "absent"); }, ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT([&] { load(folder.path()); }, ThrowsMessage<Error>(HasSubstr("is a folder")));
}

struct Layer {
  Tensor weight, bias;
  FRIT_FIELDS(weight, bias)
};

TEST(Save, NamesTensorsByTheirPathsAndWritesThemRowMajor) {
  const ScratchFolder folder;
  const std::vector<Layer> layers{{.weight = asarray<float>({{1, 2}, {3, 4}}).T()}};
  save(folder / "layers.safetensors", layers);

  const auto tensors = load(folder / "layers.safetensors");
  ASSERT_EQ(tensors.size(), 1);
  EXPECT_THAT(tensors.at("0.weight").to_vector<float>(), ElementsAre(1, 3, 2, 4));
}

TEST(Save, MayReplaceTheFileThatItsTensorsAreMappedFrom) {
  const ScratchFolder folder;
  const std::string path = folder / "x.safetensors";
  save(path, Layer{asarray<float>({1, 2})});
  const Tensor old = load(path).at("weight");
  save(path, Layer{old * 10});

  EXPECT_THAT(old.to_vector<float>(), ElementsAre(1, 2));
  EXPECT_THAT(load(path).at("weight").to_vector<float>(), ElementsAre(10, 20));
}

TEST(Save, LeavesTheOldFileWholeWhenWritingFails) {
  const ScratchFolder folder;
  const std::string path = folder / "x.safetensors";
  save(path, Layer{asarray<float>({1, 2})});
  const Layer large{asarray(std::vector<float>(1 << 20))};

  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &limit), 0);
  const rlimit small{1 << 20, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { save(path, large); }, ThrowsMessage<Error>(HasSubstr("cannot write " + path)));
  ::setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(load(path).at("weight").to_vector<float>(), ElementsAre(1, 2));
  EXPECT_EQ(file_count(folder), 1);
}

TEST(Save, RefusesWhatItCannotWrite) {
  const ScratchFolder folder;
  const Tensor x = asarray<float>({1});
  const std::string path = folder / "x.safetensors";
  EXPECT_THAT([&] { save(folder / "x.bin", Layer{x}); },
              ThrowsMessage<Error>(HasSubstr("end in .safetensors")));
  EXPECT_THAT([&] { save(folder / "no/x.safetensors", Layer{x}); },
              ThrowsMessage<Error>(HasSubstr("no folder")));
  EXPECT_THAT([&] { save(path, x); }, ThrowsMessage<Error>(HasSubstr("needs a name")));
  EXPECT_THAT([&] { save(path, Layer{astype(x, complex128)}); },
              ThrowsMessage<Error>(HasSubstr("weight is c128")));
  EXPECT_EQ(file_count(folder), 0);
}

}  // namespace
}  // namespace frit
