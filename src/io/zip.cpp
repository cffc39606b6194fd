#include "io/zip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "frit/detail/message.hpp"
#include "io/byte_reader.hpp"
#include "io/utf8.hpp"

namespace frit::io {
namespace {

using std::uint16_t, std::uint32_t, std::uint64_t;

constexpr std::string_view entry_magic = "PK\x03\x04", directory_magic = "PK\x01\x02",
                           end_magic = "PK\x05\x06", wide_end_magic = "PK\x06\x06",
                           locator_magic = "PK\x06\x07";
constexpr std::size_t end_size = 22, locator_size = 20;
constexpr uint16_t max_field = 0xFFFF;
constexpr uint32_t see_wide = 0xFFFF'FFFF;
constexpr uint16_t wide_tag = 1, padding_tag = 0xD935, wide_version = 45;
constexpr uint16_t stored_method = 0, deflated_method = 8;
constexpr uint16_t encrypted_flag = 1, utf8_flag = 0x800;
constexpr uint64_t max_entries = 1 << 20;
constexpr uint64_t max_expansion = 1032;  // Deflate takes at least two bits for a run of 258 bytes.
constexpr std::size_t data_alignment = 64;

template <class... Parts>
[[noreturn]] void fail_damaged(const std::string& source, const Parts&... parts) {
  detail::fail(ErrorKind::io, source, ": the zip archive is damaged: ", parts...);
}

void expect_magic(ByteReader& reader, std::string_view magic) {
  if (reader.take(magic.size()) != magic)
    fail_damaged(reader.source(), "there is no header at byte ", reader.position() - magic.size());
}

uint32_t checksum_of(std::string_view bytes, uint32_t so_far = 0) {
  if (bytes.empty()) return so_far;  // zlib would start afresh at a null pointer.
  return static_cast<uint32_t>(crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

struct Directory {
  uint64_t count = 0;
  uint64_t offset = 0;
};

Directory find_directory(std::string_view content, const std::string& path) {
  // Only a comment may follow the last record.
  const std::size_t earliest = content.size() - std::min(content.size(), end_size + max_field);
  const std::size_t found = content.size() < end_size ? content.npos
                                                      : content.substr(earliest).rfind(
                                                            end_magic, content.size() - earliest - end_size);
  if (found == content.npos) {
    detail::fail(
        ErrorKind::io, path,
        ": the file is truncated: it starts as a zip archive, as PyTorch and .npz files do, but has no "
        "directory at its end");
  }
  const std::size_t end = earliest + found;
  if (end >= locator_size && content.substr(end - locator_size).starts_with(locator_magic)) {
    ByteReader reader(content, path, ByteReader(content, path, end - locator_size + 8).number<uint64_t>());
    expect_magic(reader, wide_end_magic);
    reader.take(28);  // Its size, versions and disks.
    const auto count = reader.number<uint64_t>();
    reader.take(8);  // The directory's size.
    return {count, reader.number<uint64_t>()};
  }
  ByteReader reader(content, path, end + 10);
  const auto count = reader.number<uint16_t>();
  reader.take(4);  // The directory's size.
  return {count, reader.number<uint32_t>()};
}

/// Replaces each of `fields` that stands for a wide value by the next one in `extra`.
void widen(std::initializer_list<uint64_t*> fields, std::string_view extra, const std::string& path) {
  for (ByteReader reader(extra, path); reader.rest().size() >= 4;) {
    const auto tag = reader.number<uint16_t>();
    const auto size = reader.number<uint16_t>();
    if (size > reader.rest().size()) fail_damaged(path, "an extra field overruns its header");
    ByteReader values(reader.take(size), path);
    if (tag != wide_tag) continue;
    for (uint64_t* field : fields) {
      if (*field == see_wide && values.rest().size() >= sizeof *field) *field = values.number<uint64_t>();
    }
  }
}

ZipEntry read_entry(ByteReader& directory, std::string_view content) {
  const std::string& path = directory.source();
  expect_magic(directory, directory_magic);
  directory.take(4);  // Versions.
  const auto flags = directory.number<uint16_t>();
  const auto method = directory.number<uint16_t>();
  directory.take(4);  // The time.
  const auto checksum = directory.number<uint32_t>();
  uint64_t packed_size = directory.number<uint32_t>();
  uint64_t size = directory.number<uint32_t>();
  const auto name_size = directory.number<uint16_t>();
  const auto extra_size = directory.number<uint16_t>();
  const auto comment_size = directory.number<uint16_t>();
  directory.take(8);  // The disk and attributes.
  uint64_t offset = directory.number<uint32_t>();
  ZipEntry entry{.name = utf8::with_replacements(directory.take(name_size))};
  widen({&size, &packed_size, &offset}, directory.take(extra_size), path);
  directory.take(comment_size);

  if ((flags & encrypted_flag) != 0) detail::fail(ErrorKind::io, path, ": ", entry.name, " is encrypted");
  if (method != stored_method && method != deflated_method) {
    detail::fail(ErrorKind::io, path, ": ", entry.name, " is compressed by zip method ", method,
                 ", and frit reads only deflate");
  }
  ByteReader local(content, path, offset);
  expect_magic(local, entry_magic);
  local.take(22);  // What the directory has said.
  const uint64_t local_name_size = local.number<uint16_t>();
  local.take(local_name_size + local.number<uint16_t>());
  entry.bytes = local.take(packed_size);
  if (method == stored_method ? size != packed_size : size / max_expansion > packed_size)
    fail_damaged(path, entry.name, " claims to hold ", size, " bytes in ", packed_size);
  if (method == deflated_method) entry.inflated = Inflated{size, checksum};
  return entry;
}

}  // namespace

bool is_zip(std::string_view content) {
  return content.starts_with(entry_magic) || content.starts_with(end_magic);
}

std::vector<ZipEntry> read_zip(std::string_view content, const std::string& path) {
  const auto [count, offset] = find_directory(content, path);
  if (count > max_entries)
    detail::fail(ErrorKind::io, path, ": it claims ", count, " entries, over the limit of ", max_entries);
  ByteReader directory(content, path, offset);
  std::vector<ZipEntry> entries;
  uint64_t total = 0;
  for (uint64_t index = 0; index < count; ++index) {
    ZipEntry entry = read_entry(directory, content);
    total += entry.bytes.size();
    if (total > content.size()) fail_damaged(path, "its entries overlap");
    if (!entry.name.ends_with('/')) entries.push_back(std::move(entry));
  }
  if (directory.rest().starts_with(directory_magic))
    fail_damaged(path, "it has more than the ", count, " entries that it claims");
  return entries;
}

void inflate_into(std::span<char> output, std::string_view deflated, const Inflated& whole,
                  const std::string& source) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  constexpr std::size_t step = 1 << 30;  // zlib counts in 32 bits.
  for (std::span<char> rest = output; !rest.empty();) {
    const std::size_t given = std::min(deflated.size(), step), room = std::min(rest.size(), step);
    stream.next_in = reinterpret_cast<const Bytef*>(deflated.data());
    stream.avail_in = static_cast<uInt>(given);
    stream.next_out = reinterpret_cast<Bytef*>(rest.data());
    stream.avail_out = static_cast<uInt>(room);
    const int status = inflate(&stream, Z_NO_FLUSH);
    deflated.remove_prefix(given - stream.avail_in);
    rest = rest.subspan(room - stream.avail_out);
    if (status != Z_OK && !rest.empty())
      fail_damaged(source, stream.msg != nullptr ? stream.msg : "the compressed data ends early");
  }
  if (output.size() == whole.size && checksum_of({output.data(), output.size()}) != whole.checksum)
    fail_damaged(source, "the data does not match its checksum");
}

std::string ZipEntry::start(uint64_t count, const std::string& source) const {
  if (!inflated) return std::string(bytes.substr(0, count));
  std::string result(std::min(count, size()), '\0');
  inflate_into(result, bytes, *inflated, source);
  return result;
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  if (name.size() > max_field || name.find('\0') != name.npos || utf8::valid_prefix_size(name) != name.size())
    detail::fail(ErrorKind::value, "save: a name in a zip archive is up to ", max_field,
                 " bytes of UTF-8 with no NUL");
  uint64_t size = 0;
  uint32_t checksum = 0;
  for (const std::string_view part : parts) {
    size += part.size();
    checksum = checksum_of(part, checksum);
  }
  // Every entry takes the wide form and the earliest date, so that the same tensors give the same file.
  constexpr uint16_t time = 0, date = 0x21, none = 0;
  const std::string common = little_endian(wide_version, utf8_flag, stored_method, time, date, checksum,
                                           see_wide, see_wide, static_cast<uint16_t>(name.size()));
  const std::string wide = little_endian(wide_tag, uint16_t{24}, size, size, position_);
  directory_ += detail::text(
      directory_magic, little_endian(wide_version), common,
      little_endian(static_cast<uint16_t>(wide.size()), none, none, none, uint32_t{0}, see_wide), name, wide);

  std::string extra = little_endian(wide_tag, uint16_t{16}, size, size, padding_tag);
  const uint64_t least = position_ + entry_magic.size() + common.size() + name.size() + extra.size() + 6;
  const uint64_t padding = (data_alignment - least % data_alignment) % data_alignment;
  extra += little_endian(static_cast<uint16_t>(2 + padding), static_cast<uint16_t>(data_alignment));
  extra.append(padding, '\0');
  const std::string header =
      detail::text(entry_magic, common, little_endian(static_cast<uint16_t>(extra.size())), name, extra);
  file_.write(header);
  for (const std::string_view part : parts) file_.write(part);
  position_ += header.size() + size;
  ++count_;
}

void ZipWriter::commit() {
  const uint64_t size = directory_.size();
  constexpr uint32_t disk = 0;
  file_.write(directory_);
  if (count_ != 0) {  // An empty archive is known by the last record alone.
    file_.write(detail::text(
        wide_end_magic,
        little_endian(uint64_t{44}, wide_version, wide_version, disk, disk, count_, count_, size, position_),
        locator_magic, little_endian(disk, position_ + size, uint32_t{1})));
  }
  const auto count = static_cast<uint16_t>(std::min<uint64_t>(count_, max_field));
  const auto narrow = [](uint64_t value) {
    return static_cast<uint32_t>(std::min<uint64_t>(value, see_wide));
  };
  file_.write(detail::text(end_magic,
                           little_endian(disk, count, count, narrow(size), narrow(position_), uint16_t{0})));
  file_.commit();
}

}  // namespace frit::io
