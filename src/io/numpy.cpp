#include "io/numpy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "frit/detail/message.hpp"
#include "io/byte_reader.hpp"
#include "io/utf8.hpp"

namespace frit::io {
namespace {

constexpr std::string_view npy_ending = ".npy";
constexpr std::uint64_t max_prefix_size = 12;
constexpr std::uint64_t max_header_size = 1 << 16;
constexpr std::size_t data_alignment = 64;

// clang-format off
constexpr auto dtype_codes = std::to_array<DTypeName>({
    {"b1", bool_},
    {"u1", uint8}, {"u2", uint16}, {"u4", uint32}, {"u8", uint64},
    {"i1", int8},  {"i2", int16},  {"i4", int32},  {"i8", int64},
    {"f2", float16}, {"f4", float32}, {"f8", float64}, {"c8", complex64}, {"c16", complex128},
});
// clang-format on

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, with the keys in any order.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& source) : rest_(text), source_(source) {}

  StoredTensor parse() {
    StoredTensor tensor;
    bool is_fortran = false;
    std::set<std::string_view> keys;
    for (expect("{"); !accept("}"); accept(",")) {
      const std::string_view key = quoted();
      keys.insert(key);
      expect(":");
      if (key == "descr") {
        read_dtype(tensor);
      } else if (key == "shape") {
        tensor.shape = shape();
      } else if (key == "fortran_order") {
        is_fortran = accept("True");
        if (!is_fortran) expect("False");
      } else {
        reject("'descr', 'fortran_order' or 'shape'");
      }
    }
    if (keys.size() != 3) reject("'descr', 'fortran_order' and 'shape'");
    if (!tensor.byte_count())
      detail::fail(ErrorKind::io, source_, ": the shape ", tensor.shape, " is too large");
    for (std::int64_t stride = 1; const std::int64_t size : is_fortran ? tensor.shape : Shape()) {
      tensor.strides.push_back(stride);
      stride *= size;
    }
    return tensor;
  }

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    detail::fail(ErrorKind::io, source_, ": the NumPy header is damaged: expected ", expected);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view word) {
    skip_spaces();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) reject(word);
  }

  std::string_view quoted() {
    const std::size_t end = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : rest_.npos;
    if (end == rest_.npos) reject("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void read_dtype(StoredTensor& tensor) {
    if (accept("[")) detail::fail(ErrorKind::type, source_, ": it holds records, and not numbers");
    const std::string_view name = quoted();
    const std::string_view code = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
    const std::optional<DType> dtype = find_dtype(dtype_codes, code);
    if (!dtype) {
      detail::fail(ErrorKind::type, source_, ": its NumPy dtype is '", utf8::with_replacements(name), "'",
                   code == "O" ? " (Python objects)" : "", ", which frit does not support");
    }
    tensor.dtype = *dtype;
    tensor.is_big_endian = name.starts_with('>');
  }

  Shape shape() {
    Shape sizes;
    for (expect("("); !accept(")"); accept(",")) {
      if (sizes.size() == max_rank)
        detail::fail(ErrorKind::io, source_, ": it has more than ", max_rank, " axes");
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) reject("the size of an axis");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // From Python 2.
      sizes.push_back(size);
    }
    return sizes;
  }

  std::string_view rest_;
  const std::string& source_;
};

StoredTensor read_array(const ZipEntry& entry, std::string name, const std::string& source) {
  const std::string prefix = entry.start(max_prefix_size, source);
  ByteReader reader(prefix, source);
  if (reader.take(npy_magic.size()) != npy_magic)
    detail::fail(ErrorKind::io, source, ": this is no NumPy array");
  const int version = reader.number<std::uint8_t>();
  reader.take(1);  // The minor version.
  if (version < 1 || version > 3)
    detail::fail(ErrorKind::io, source, ": it has .npy version ", version, ", and frit reads 1 to 3");
  const std::uint64_t header_size =
      version == 1 ? reader.number<std::uint16_t>() : reader.number<std::uint32_t>();
  if (header_size > max_header_size) {
    detail::fail(ErrorKind::io, source, ": the header claims ", header_size, " bytes, over the limit of ",
                 max_header_size);
  }
  const std::uint64_t offset = reader.position() + header_size;
  if (offset > entry.size()) fail_truncated(source, entry.size(), offset);
  const std::string header = entry.start(offset, source).substr(reader.position());

  StoredTensor tensor = HeaderParser(header, source).parse();
  const std::uint64_t needed = offset + static_cast<std::uint64_t>(tensor.byte_count().value());
  if (needed > entry.size()) fail_truncated(source, entry.size(), needed);
  tensor.name = std::move(name);
  tensor.bytes = entry.bytes;
  tensor.inflated = entry.inflated;
  tensor.offset = offset;
  return tensor;
}

/// All that comes before the elements.
std::string header_for(const TensorHeader& tensor) {
  const auto code = find_name(dtype_codes, tensor.dtype);
  if (!code) {
    detail::fail(ErrorKind::type, "save: ", tensor.name.empty() ? "the tensor" : tensor.name, " is ",
                 tensor.dtype, ", which NumPy's files cannot hold");
  }
  std::string sizes;
  for (const std::int64_t size : tensor.shape) sizes += detail::text(sizes.empty() ? "" : ", ", size);
  std::string text = detail::text("{'descr': '", tensor.dtype.size_in_bytes() == 1 ? '|' : '<', *code,
                                  "', 'fortran_order': False, 'shape': (", sizes,
                                  tensor.shape.size() == 1 ? "," : "", "), }");
  const std::string prefix = detail::text(npy_magic, little_endian(std::uint8_t{1}, std::uint8_t{0}));
  while ((prefix.size() + sizeof(std::uint16_t) + text.size() + 1) % data_alignment != 0) text += ' ';
  text += '\n';
  return prefix + little_endian(static_cast<std::uint16_t>(text.size())) + text;
}

}  // namespace

FileContent read_npy(std::string_view content, const std::string& path) {
  return {.tensors = {read_array({.bytes = content}, std::string(unnamed_tensor), path)}};
}

FileContent read_npz(std::span<const ZipEntry> entries, const std::string& path) {
  FileContent result;
  for (const ZipEntry& entry : entries) {
    if (!entry.name.ends_with(npy_ending)) {
      detail::fail(ErrorKind::io, path, ": this zip archive holds ", entry.name,
                   ", so it is neither a PyTorch file nor a .npz file");
    }
    result.tensors.push_back(read_array(entry, entry.name.substr(0, entry.name.size() - npy_ending.size()),
                                        detail::text(path, ": ", entry.name)));
  }
  return result;
}

void write_npy(const std::string& path, std::vector<PendingTensor> tensors) {
  if (tensors.size() != 1) {
    detail::fail(ErrorKind::value, "save: a .npy file holds one tensor, and not ", tensors.size(),
                 "; a .npz file holds any number");
  }
  const std::string header = header_for(tensors.front());
  AtomicFile file(path);
  file.write(header);
  tensors.front().write_to(file);
  file.commit();
}

void write_npz(const std::string& path, std::vector<PendingTensor> tensors) {
  std::vector<std::string> headers;
  for (const PendingTensor& tensor : tensors) headers.push_back(header_for(tensor));
  ZipWriter archive(path);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const HostBuffer elements = tensors[index].take();
    archive.add(detail::text(tensors[index].name, npy_ending), {headers[index], bytes_of(elements)});
  }
  archive.commit();
}

}  // namespace frit::io
