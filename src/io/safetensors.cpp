#include "io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>
#include <map>

#include "io/json.hpp"

namespace frit::io {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in the file");

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::string_view quantized_key = "frit.quantized";
constexpr std::int64_t quantized_version = 1;
constexpr std::size_t prefix_size = sizeof(std::uint64_t);
constexpr std::uint64_t max_header_size = 100'000'000;  // The format's own limit.
constexpr std::size_t data_alignment = 64;
constexpr std::int64_t max_size = std::numeric_limits<std::int64_t>::max();

// clang-format off
constexpr auto dtype_names = std::to_array<DTypeName>({
    {"BOOL", bool_},
    {"U8", uint8}, {"U16", uint16}, {"U32", uint32}, {"U64", uint64},
    {"I8", int8},  {"I16", int16},  {"I32", int32},  {"I64", int64},
    {"F8_E4M3", float8_e4m3fn}, {"F8_E5M2", float8_e5m2},
    {"F16", float16}, {"BF16", bfloat16}, {"F32", float32}, {"F64", float64}, {"C64", complex64},
});
// clang-format on

/// A tensor with the range of the data that the header gives it.
struct Entry {
  StoredTensor tensor;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

std::string_view header_of(std::string_view content, const std::string& path) {
  if (content.size() <= prefix_size) fail_truncated(path, content.size(), prefix_size + 2);
  if (content[prefix_size] != '{')
    detail::fail(ErrorKind::io, path, ": this is not a safetensors file, nor a GGUF, NumPy or PyTorch file");
  std::uint64_t size = 0;
  std::memcpy(&size, content.data(), prefix_size);
  if (size > max_header_size) {
    detail::fail(ErrorKind::io, path, ": the header claims ", size, " bytes, over the limit of ",
                 max_header_size);
  }
  if (size > content.size() - prefix_size) fail_truncated(path, content.size(), prefix_size + size);
  return content.substr(prefix_size, size);
}

Entry read_entry(const Json& json) {
  const std::optional<DType> dtype = find_dtype(dtype_names, json["dtype"].string());
  Entry entry{{{.name = json.key(), .dtype = dtype.value_or(uint8)}}};
  if (!dtype) entry.tensor.foreign_dtype = json["dtype"].string();
  Shape& shape = entry.tensor.shape;
  const std::vector<Json> sizes = json["shape"].items();
  if (sizes.size() > max_rank) json.reject("has ", sizes.size(), " axes, over the limit of ", max_rank);
  for (const Json& size : sizes) shape.push_back(size.integer(0, max_size));
  const std::optional<std::int64_t> bytes = entry.tensor.byte_count();
  if (!bytes) json["shape"].reject("is too large");

  const std::vector<Json> offsets = json["data_offsets"].items();
  if (offsets.size() != 2) json["data_offsets"].reject("should be a start and an end");
  entry.begin = offsets[0].integer(0, max_size);
  entry.end = offsets[1].integer(entry.begin, max_size);
  if (dtype && entry.end - entry.begin != *bytes) {
    json.reject("has ", entry.end - entry.begin, " bytes, but ", entry.tensor.dtype, ' ', shape, " needs ",
                *bytes);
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

/// Gives `tensor`, which is bytes, the dtype and the shape that `note` says they stand for.
void read_as_quantized(StoredTensor& tensor, const Json& note) {
  if (tensor.foreign_dtype) note.reject("is stored as ", *tensor.foreign_dtype, ", and not as bytes");
  note.allow_only({"dtype", "axis", "length"});
  const std::span<const DType> schemes = DType::all_quantized();
  const auto scheme = std::ranges::find(schemes, note["dtype"].string(), &DType::name);
  if (scheme == schemes.end()) note["dtype"].reject("is '", note["dtype"].string(), "', which is no scheme");
  TensorHeader quantized{tensor.name, *scheme, tensor.shape};
  Shape& shape = quantized.shape;
  quantized.quantized_axis = static_cast<int>(note["axis"].integer(0, std::ssize(shape) - 1));
  shape.back() = note["length"].integer(0, max_size);
  std::rotate(shape.begin() + quantized.quantized_axis, shape.end() - 1, shape.end());
  if (tensor.dtype != uint8 || !quantized.byte_count() || quantized.plain().shape != tensor.shape) {
    note.reject("is ", *scheme, ' ', shape, ", which is not stored as ", tensor.dtype, ' ', tensor.shape);
  }
  tensor = {quantized, tensor.bytes};
}

void read_quantized(std::vector<StoredTensor>& tensors, const std::string& notes, const std::string& path) {
  const std::string source = detail::text(path, ": ", quantized_key);
  const JsonNode tree = parse_json(notes, source);
  const Json root(tree, source);
  if (const std::int64_t version = root["version"].integer(0, max_size); version != quantized_version) {
    root["version"].reject("is ", version, ", and this frit reads ", quantized_version);
  }
  std::map<std::string, StoredTensor*> by_name;
  for (StoredTensor& tensor : tensors) by_name[tensor.name] = &tensor;
  for (const Json& note : root["tensors"].members()) {
    if (!by_name.contains(note.key())) note.reject("is not in the file");
    read_as_quantized(*by_name[note.key()], note);
  }
}

std::string metadata_member(const std::vector<PendingTensor>& tensors, const gguf::Metadata& metadata) {
  std::string members, notes;
  const auto add = [](std::string& object, std::string_view key, const std::string& value) {
    object += detail::text(object.empty() ? "" : ",", quote_json(key), ':', value);
  };
  for (const auto& [key, value] : metadata) {
    if (key == quantized_key) detail::fail(ErrorKind::value, "save: frit reserves the metadata key ", key);
    add(members, key, quote_json(std::get<std::string>(value)));
  }
  for (const PendingTensor& tensor : tensors) {
    if (!tensor.dtype.is_quantized()) continue;
    add(notes, tensor.name,
        detail::text(R"({"dtype":")", tensor.dtype, R"(","axis":)", tensor.quantized_axis, R"(,"length":)",
                     tensor.shape[tensor.quantized_axis], '}'));
  }
  if (!notes.empty()) {
    add(members, quantized_key,
        quote_json(detail::text(R"({"version":)", quantized_version, R"(,"tensors":{)", notes, "}}")));
  }
  return members.empty() ? "" : detail::text(quote_json(metadata_key), ":{", members, '}');
}

std::string header_for(const std::vector<PendingTensor>& tensors, const gguf::Metadata& metadata) {
  std::string members = metadata_member(tensors, metadata);
  std::int64_t offset = 0;
  for (const PendingTensor& pending : tensors) {
    const TensorHeader tensor = pending.plain();
    const std::string& name = tensor.name;
    const auto dtype_name = find_name(dtype_names, tensor.dtype);
    if (!dtype_name) {
      detail::fail(ErrorKind::type, "save: ", name, " is ", tensor.dtype, ", which safetensors cannot hold");
    }
    if (name == metadata_key) detail::fail(ErrorKind::value, "save: safetensors reserves the name ", name);
    const std::int64_t end = offset + tensor.byte_count().value();
    members += detail::text(members.empty() ? "" : ",", quote_json(name), R"(:{"dtype":")", *dtype_name,
                            R"(","shape":)", tensor.shape, R"(,"data_offsets":[)", offset, ',', end, "]}");
    offset = end;
  }
  std::string header = detail::text('{', members, '}');
  while ((prefix_size + header.size()) % data_alignment != 0) header += ' ';
  return header;
}

}  // namespace

FileContent read_safetensors(std::string_view content, const std::string& path) {
  const std::string_view header = header_of(content, path);
  const JsonNode tree = parse_json(header, path);
  std::vector<Entry> entries;
  FileContent result;
  for (const Json& member : Json(tree, path).members()) {
    if (member.key() != metadata_key) {
      entries.push_back(read_entry(member));
    } else if (!member.is_null()) {
      for (const Json& entry : member.members()) result.metadata[entry.key()] = entry.string();
    }
  }

  const std::size_t data_start = prefix_size + header.size();
  const std::uint64_t needed = data_start + check_tiling(entries, path);
  if (content.size() < needed) fail_truncated(path, content.size(), needed);
  if (content.size() > needed) {
    detail::fail(ErrorKind::io, path, ": ", content.size() - needed, " bytes follow the last tensor");
  }

  for (Entry& entry : entries) {
    entry.tensor.bytes = content.substr(data_start + entry.begin, entry.end - entry.begin);
    result.tensors.push_back(std::move(entry.tensor));
  }
  if (const auto notes = result.metadata.extract(std::string(quantized_key)))
    read_quantized(result.tensors, std::get<std::string>(notes.mapped()), path);
  return result;
}

void write_safetensors(AtomicFile& file, std::vector<PendingTensor> tensors, const gguf::Metadata& metadata) {
  // With the widest elements first, each tensor is aligned without padding.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const PendingTensor& tensor) { return tensor.dtype.size_in_bytes(); });
  const std::string header = header_for(tensors, metadata);
  const auto prefix = std::bit_cast<std::array<char, prefix_size>>(std::uint64_t{header.size()});
  file.write({prefix.data(), prefix.size()});
  file.write(header);
  for (PendingTensor& tensor : tensors) tensor.write_to(file);
}

}  // namespace frit::io
