#include "io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>

#include "frit/eval.hpp"
#include "io/json.hpp"

namespace frit::io {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in the file");

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::size_t prefix_size = sizeof(std::uint64_t);
constexpr std::uint64_t max_header_size = 100'000'000;  // The format's own limit.
constexpr std::size_t data_alignment = 64;
constexpr std::int64_t max_size = std::numeric_limits<std::int64_t>::max();

struct DTypeName {
  std::string_view name;
  DType dtype;
};

// clang-format off
constexpr auto dtype_names = std::to_array<DTypeName>({
    {"BOOL", bool_},
    {"U8", uint8}, {"U16", uint16}, {"U32", uint32}, {"U64", uint64},
    {"I8", int8},  {"I16", int16},  {"I32", int32},  {"I64", int64},
    {"F8_E4M3", float8_e4m3fn}, {"F8_E5M2", float8_e5m2},
    {"F16", float16}, {"BF16", bfloat16}, {"F32", float32}, {"F64", float64}, {"C64", complex64},
    {"F32", DType::flex32},  // For writing alone: reading finds the row above.
});
// clang-format on

/// A tensor with the range of the data that the header gives it.
struct Entry {
  StoredTensor tensor;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

[[noreturn]] void fail_truncated(const std::string& path, std::uint64_t size, std::uint64_t needed) {
  detail::fail(ErrorKind::io, path, ": the file is truncated: it has ", size, " bytes, but needs at least ",
               needed);
}

std::string_view header_of(std::string_view content, const std::string& path) {
  if (content.size() <= prefix_size) fail_truncated(path, content.size(), prefix_size + 2);
  if (content[prefix_size] != '{') detail::fail(ErrorKind::io, path, ": this is not a safetensors file");
  std::uint64_t size = 0;
  std::memcpy(&size, content.data(), prefix_size);
  if (size > max_header_size) {
    detail::fail(ErrorKind::io, path, ": the header claims ", size, " bytes, over the limit of ",
                 max_header_size);
  }
  if (size > content.size() - prefix_size) fail_truncated(path, content.size(), prefix_size + size);
  return content.substr(prefix_size, size);
}

DType read_dtype(const Json& name) {
  const auto found = std::ranges::find(dtype_names, name.string(), &DTypeName::name);
  if (found == dtype_names.end()) name.reject("is '", name.string(), "', which frit does not support");
  return found->dtype;
}

Entry read_entry(const Json& json) {
  Entry entry{{.name = json.key(), .dtype = read_dtype(json["dtype"])}};
  Shape& shape = entry.tensor.shape;
  const std::vector<Json> sizes = json["shape"].items();
  if (sizes.size() > max_rank) json.reject("has ", sizes.size(), " axes, over the limit of ", max_rank);
  std::int64_t bytes = entry.tensor.dtype.size_in_bytes();
  for (const Json& size : sizes) {
    shape.push_back(size.integer(0, max_size));
    // Empty axes are left out, since the strides of an empty tensor must not overflow either.
    if (shape.back() != 0 && __builtin_mul_overflow(bytes, shape.back(), &bytes))
      json["shape"].reject("is too large");
  }
  if (element_count(shape) == 0) bytes = 0;

  const std::vector<Json> offsets = json["data_offsets"].items();
  if (offsets.size() != 2) json["data_offsets"].reject("should be a start and an end");
  entry.begin = offsets[0].integer(0, max_size);
  entry.end = offsets[1].integer(entry.begin, max_size);
  if (entry.end - entry.begin != bytes) {
    json.reject("has ", entry.end - entry.begin, " bytes, but ", entry.tensor.dtype, ' ', shape, " needs ",
                bytes);
  }
  return entry;
}

/// The format wants the tensors to cover the data with no gap and no overlap. Returns where they end.
std::int64_t check_tiling(std::vector<Entry>& entries, const std::string& path) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) {
      detail::fail(ErrorKind::io, path, ": ", entry.tensor.name, " starts at byte ", entry.begin,
                   " of the data, but what comes before it ends at ", end);
    }
    end = entry.end;
  }
  return end;
}

std::string header_for(const detail::NamedTensors& tensors, const SaveOptions& options) {
  std::string members;
  for (const auto& [key, value] : options.metadata) {
    members += detail::text(members.empty() ? "" : ",", quote_json(key), ':', quote_json(value));
  }
  if (!members.empty()) members = detail::text(quote_json(metadata_key), ":{", members, '}');

  std::int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto found = std::ranges::find(dtype_names, tensor.dtype(), &DTypeName::dtype);
    if (found == dtype_names.end()) {
      detail::fail(ErrorKind::type, "save: ", name, " is ", tensor.dtype(),
                   ", which safetensors cannot hold");
    }
    if (name == metadata_key) detail::fail(ErrorKind::value, "save: safetensors reserves the name ", name);
    const std::int64_t end = offset + tensor.size() * tensor.dtype().size_in_bytes();
    members += detail::text(members.empty() ? "" : ",", quote_json(name), R"(:{"dtype":")", found->name,
                            R"(","shape":)", tensor.shape(), R"(,"data_offsets":[)", offset, ',', end, "]}");
    offset = end;
  }
  std::string header = detail::text('{', members, '}');
  while ((prefix_size + header.size()) % data_alignment != 0) header += ' ';
  return header;
}

}  // namespace

std::vector<StoredTensor> read_safetensors(std::string_view content, const std::string& path) {
  const std::string_view header = header_of(content, path);
  const JsonNode tree = parse_json(header, path);
  std::vector<Entry> entries;
  for (const Json& member : Json(tree, path).members()) {
    if (member.key() != metadata_key) entries.push_back(read_entry(member));
  }

  const std::size_t data_start = prefix_size + header.size();
  const std::uint64_t needed = data_start + check_tiling(entries, path);
  if (content.size() < needed) fail_truncated(path, content.size(), needed);
  if (content.size() > needed) {
    detail::fail(ErrorKind::io, path, ": ", content.size() - needed, " bytes follow the last tensor");
  }

  std::vector<StoredTensor> tensors;
  for (Entry& entry : entries) {
    entry.tensor.bytes = content.substr(data_start + entry.begin, entry.end - entry.begin);
    tensors.push_back(std::move(entry.tensor));
  }
  return tensors;
}

void write_safetensors(AtomicFile& file, detail::NamedTensors tensors, const SaveOptions& options) {
  // With the widest elements first, each tensor is aligned without padding.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const auto& named) { return named.second.dtype().size_in_bytes(); });
  const std::string header = header_for(tensors, options);
  const auto prefix = std::bit_cast<std::array<char, prefix_size>>(std::uint64_t{header.size()});
  file.write({prefix.data(), prefix.size()});
  file.write(header);

  eval(tensors);
  for (const auto& [name, tensor] : tensors) {
    const HostBuffer host = tensor.to_host();
    file.write({reinterpret_cast<const char*>(host.bytes().data()), host.bytes().size()});
  }
}

}  // namespace frit::io
