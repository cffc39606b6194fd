#include "io/pytorch.hpp"

#include <algorithm>

#include "frit/detail/message.hpp"
#include "io/pytorch_objects.hpp"

namespace frit::io {
namespace {

constexpr std::string_view pickle_name = "/data.pkl";
constexpr std::string_view legacy_magic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr std::int64_t legacy_version = 1001;
constexpr std::uint64_t max_pickle_size = 1 << 28;

bool is_main_pickle(const ZipEntry& entry) {
  return entry.name.ends_with(pickle_name) && std::ranges::count(entry.name, '/') == 1;
}

}  // namespace

bool is_pytorch(std::span<const ZipEntry> entries) { return std::ranges::any_of(entries, is_main_pickle); }

bool is_legacy_pytorch(std::string_view content) {
  return content.starts_with('\x80') && content.substr(0, 32).find(legacy_magic) != content.npos;
}

FileContent read_pytorch(std::span<const ZipEntry> entries, const std::string& path) {
  const ZipEntry& main = *std::ranges::find_if(entries, is_main_pickle);
  if (main.size() > max_pickle_size)
    detail::fail(ErrorKind::io, path, ": the pickle has ", main.size(), " bytes, over the limit of ",
                 max_pickle_size);
  const std::string folder = main.name.substr(0, main.name.find('/') + 1);
  const std::string data_folder = folder + "data/", byte_order = folder + "byteorder";
  Storages storages;
  bool is_big_endian = false;
  for (const ZipEntry& entry : entries) {
    if (entry.name.starts_with(data_folder)) storages[entry.name.substr(data_folder.size())] = entry;
    if (entry.name == byte_order) is_big_endian = entry.start(3, path) == "big";
  }
  const std::string bytes = main.start(main.size(), path);
  ByteReader reader(bytes, path);
  return unfold_pytorch_pickle(read_pytorch_pickle(reader), storages, is_big_endian, path);
}

FileContent read_legacy_pytorch(std::string_view content, const std::string& path) {
  ByteReader reader(content, path);
  read_pytorch_pickle(reader);  // The magic number.
  if (const std::int64_t version = read_pytorch_pickle(reader).root().integer; version != legacy_version)
    detail::fail(ErrorKind::io, path, ": it has PyTorch's version ", version, ", and frit reads ",
                 legacy_version);
  // The system's byte order does not matter: storages are written little-endian.
  read_pytorch_pickle(reader);
  const Pickle object = read_pytorch_pickle(reader);
  const Pickle keys = read_pytorch_pickle(reader);

  const auto widths = storage_widths(object, path);
  Storages storages;
  for (const PickleValue* key : keys.root().items) {
    const auto width = widths.find(key->text);
    std::uint64_t size = 0;
    if (width == widths.end() || __builtin_mul_overflow(reader.number<std::uint64_t>(), width->second, &size))
      detail::fail(ErrorKind::io, path, ": the list of storages is damaged");
    storages[key->text].bytes = reader.take(size);
  }
  return unfold_pytorch_pickle(object, storages, false, path);
}

}  // namespace frit::io
