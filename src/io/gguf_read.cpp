#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "frit/detail/message.hpp"
#include "io/gguf.hpp"

namespace frit::io {
namespace {

constexpr std::uint64_t max_header_size = 256 << 20;
constexpr std::uint64_t max_entries = 1 << 20;  // Of the metadata, and of tensors.
constexpr std::uint32_t default_alignment = 32;
constexpr std::uint32_t max_alignment = 1 << 24;

/// One of ggml's tensor types that frit lacks, and can only list.
struct ForeignType {
  std::uint32_t number;
  std::string_view name;
  std::int64_t block_length;
  std::int64_t block_bytes;
};

// clang-format off
constexpr auto foreign_types = std::to_array<ForeignType>({
    {9, "Q8_1", 32, 36},      {10, "Q2_K", 256, 84},   {11, "Q3_K", 256, 110},   {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136},
    {29, "IQ1_M", 256, 56},   {34, "TQ1_0", 256, 54},  {35, "TQ2_0", 256, 66},   {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},
});
// clang-format on

/// As `TensorHeader::byte_count`, for a foreign dtype too.
std::optional<std::int64_t> byte_count_of(const StoredTensor& tensor) {
  if (!tensor.foreign_dtype) return tensor.byte_count();
  const ForeignType& type = *std::ranges::find(foreign_types, *tensor.foreign_dtype, &ForeignType::name);
  std::int64_t bytes = 0;
  if (tensor.shape.empty() || tensor.shape.back() % type.block_length != 0 || !tensor.byte_count() ||
      __builtin_mul_overflow(element_count(tensor.shape) / type.block_length, type.block_bytes, &bytes))
    return std::nullopt;
  return bytes;
}

/// Reads a header from its start to its end.
class Reader {
 public:
  Reader(std::string_view content, const std::string& path) : content_(content), path_(path) {
    if (!content.starts_with(gguf_magic)) fail("this is not a GGUF file");
    take(gguf_magic.size());
    const auto version = read<std::uint32_t>();
    if (version != 0 && version % 0x10000 == 0)
      fail("this GGUF file is big-endian, which frit does not read");
    if (version != 2 && version != 3) fail("this is GGUF version ", version, ", and frit reads 2 and 3");
    tensor_count_ = read_count("tensors");
  }

  gguf::Metadata metadata() {
    gguf::Metadata all;
    for (std::uint64_t left = read_count("metadata"); left > 0; --left) {
      subject_ = read<std::string>();
      gguf::Value value;
      read_alternative(value);
      if (!all.emplace(subject_, std::move(value)).second) fail("the metadata has ", subject_, " twice");
    }
    return all;
  }

  std::vector<StoredTensor> tensors(std::uint64_t alignment) {
    std::vector<StoredTensor> all;
    std::vector<std::uint64_t> offsets;
    while (all.size() < tensor_count_) {
      all.push_back(tensor_header());
      offsets.push_back(read<std::uint64_t>());
      if (offsets.back() % alignment != 0 || offsets.back() > std::uint64_t{1} << 62) {
        fail(subject_, " has the offset ", offsets.back(), ", which is too large or no multiple of ",
             alignment);
      }
    }
    const std::uint64_t data_start = (position_ + alignment - 1) / alignment * alignment;
    for (std::size_t index = 0; index < all.size(); ++index) {
      StoredTensor& tensor = all[index];
      const std::optional<std::int64_t> bytes = byte_count_of(tensor);
      if (!bytes) {
        fail(tensor.name, " is ", tensor.foreign_dtype.value_or(std::string(tensor.dtype.name())), ' ',
             tensor.shape, ", which is too large or does not fill its blocks");
      }
      const std::uint64_t start = data_start + offsets[index];
      if (start + *bytes > content_.size()) fail_truncated(path_, content_.size(), start + *bytes);
      tensor.bytes = content_.substr(start, *bytes);
    }
    return all;
  }

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    detail::fail(ErrorKind::io, path_, ": ", parts...);
  }

  /// Throws unless `count` things of `size` bytes can follow.
  void expect(std::uint64_t count, std::uint64_t size) const {
    if (count > (max_header_size - position_) / size)
      fail("the header claims more than its limit of ", max_header_size, " bytes, at byte ", position_);
    if (const std::uint64_t end = position_ + count * size; end > content_.size())
      fail_truncated(path_, content_.size(), end);
  }

  std::string_view take(std::uint64_t size) {
    expect(size, 1);
    position_ += size;
    return content_.substr(position_ - size, size);
  }

  template <class T>
  T read() {
    T value{};
    read_into(value);
    return value;
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  void read_into(T& number) {
    const std::string_view bytes = take(sizeof(T));
    std::memcpy(&number, bytes.data(), bytes.size());
  }
  void read_into(bool& flag) {
    const int byte = read<std::uint8_t>();
    if (byte > 1) fail(subject_, " has the boolean ", byte, ", which is neither 0 nor 1");
    flag = byte == 1;
  }
  void read_into(std::string& text) { text = take(read<std::uint64_t>()); }
  void read_into(gguf::Array& array) {
    if (++depth_ > max_gguf_nesting)
      fail(subject_, " is nested more than ", max_gguf_nesting, " levels deep");
    read_alternative(array.items);
    --depth_;
  }
  template <class T>
  void read_into(std::vector<T>& items) {
    const auto count = read<std::uint64_t>();
    expect(count, std::is_arithmetic_v<T> ? sizeof(T) : sizeof(count));
    // Nested lists could each claim the same bytes.
    if constexpr (!std::is_same_v<T, gguf::Array>) items.reserve(count);
    while (items.size() < count) items.push_back(read<T>());
  }

  /// Reads the number of a type, and then the alternative that has it.
  template <class... Types>
  void read_alternative(std::variant<Types...>& value) {
    const auto type = read<std::uint32_t>();
    if (type >= sizeof...(Types)) fail(subject_, " has the type ", type, ", which GGUF does not define");
    std::uint32_t index = 0;
    ((index++ == type ? read_into(value.template emplace<Types>()) : void()), ...);
  }

  std::uint64_t read_count(std::string_view what) {
    const auto count = read<std::uint64_t>();
    if (count > max_entries)
      fail("it claims ", count, " entries of ", what, ", over the limit of ", max_entries);
    return count;
  }

  StoredTensor tensor_header() {
    subject_ = read<std::string>();
    const auto rank = read<std::uint32_t>();
    if (rank > max_rank) fail(subject_, " has ", rank, " axes, over the limit of ", max_rank);
    Shape shape;
    while (shape.size() < rank) {
      const auto size = read<std::uint64_t>();
      if (!std::in_range<std::int64_t>(size))
        fail(subject_, " has an axis of ", size, ", which is too large");
      shape.push_back(static_cast<std::int64_t>(size));
    }
    std::ranges::reverse(shape);
    const auto number = read<std::uint32_t>();
    const auto type = std::ranges::find(gguf_types, number, &GgufType::number);
    if (type != gguf_types.end()) return {{subject_, type->dtype, shape, static_cast<int>(rank) - 1}};
    const auto foreign = std::ranges::find(foreign_types, number, &ForeignType::number);
    if (foreign == foreign_types.end())
      fail(subject_, " has the type ", number, ", which frit does not know");
    StoredTensor tensor{{subject_, uint8, shape}};
    tensor.foreign_dtype = foreign->name;
    return tensor;
  }

  std::string_view content_;
  const std::string& path_;
  std::uint64_t position_ = 0;
  std::uint64_t tensor_count_ = 0;
  std::string subject_;  ///< The key or the tensor that is being read.
  int depth_ = 0;
};

}  // namespace

std::uint64_t gguf_alignment(const gguf::Metadata& metadata, const std::string& path) {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return default_alignment;
  const auto* alignment = std::get_if<std::uint32_t>(&found->second);
  if (alignment == nullptr || *alignment == 0 || *alignment > max_alignment) {
    detail::fail(ErrorKind::value, path, ": general.alignment should be a u32 from 1 to ", max_alignment);
  }
  return *alignment;
}

FileContent read_gguf(std::string_view content, const std::string& path) {
  Reader reader(content, path);
  FileContent result{reader.metadata()};
  result.tensors = reader.tensors(gguf_alignment(result.metadata, path));
  return result;
}

gguf::Metadata read_gguf_metadata(std::string_view content, const std::string& path) {
  return Reader(content, path).metadata();
}

}  // namespace frit::io
