#include <algorithm>
#include <ranges>
#include <type_traits>

#include "frit/detail/message.hpp"
#include "io/gguf.hpp"

namespace frit::io {
namespace {

constexpr std::uint32_t version = 3;
// ggml refuses a file that passes either.
constexpr std::size_t max_axes = 4;
constexpr std::size_t max_name_size = 63;

class Header {
 public:
  const std::string& bytes() const { return bytes_; }

  template <class T>
    requires std::is_arithmetic_v<T>
  void add(T number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(T));
  }
  void add(const std::string& text) {
    add<std::uint64_t>(text.size());
    bytes_ += text;
  }
  void add(const gguf::Array& array) {
    if (++depth_ > max_gguf_nesting)
      detail::fail(ErrorKind::value, "save: metadata is nested more than ", max_gguf_nesting, " levels deep");
    add(array.items);
    --depth_;
  }
  template <class T>
  void add(const std::vector<T>& items) {
    add<std::uint64_t>(items.size());
    for (const auto& item : items) add(static_cast<const T&>(item));
  }
  template <class... Types>
  void add(const std::variant<Types...>& value) {
    add(static_cast<std::uint32_t>(value.index()));
    std::visit([this](const auto& alternative) { this->add(alternative); }, value);
  }

 private:
  std::string bytes_{gguf_magic};
  int depth_ = 0;
};

std::uint32_t checked_type(const TensorHeader& tensor) {
  const auto& [name, dtype, shape, axis] = tensor;
  const GgufType* type = find_gguf_type(dtype);
  if (type == nullptr)
    detail::fail(ErrorKind::type, "save: ", name, " is ", dtype, ", which GGUF cannot hold");
  if (dtype.is_quantized() && std::cmp_not_equal(axis + 1, shape.size())) {
    detail::fail(ErrorKind::value, "save: ", name, " is quantized along axis ", axis, " of ", shape,
                 ", but GGUF's blocks run along the last");
  }
  if (shape.size() > max_axes)
    detail::fail(ErrorKind::value, "save: ", name, " is ", shape, ", but GGUF holds up to ", max_axes,
                 " axes");
  if (name.size() > max_name_size)
    detail::fail(ErrorKind::value, "save: the name ", name, " is longer than GGUF's ", max_name_size,
                 " bytes");
  return type->number;
}

}  // namespace

const GgufType* find_gguf_type(DType dtype) {
  const auto found = std::ranges::find(gguf_types, dtype, &GgufType::dtype);
  return found == gguf_types.end() ? nullptr : &*found;
}

void write_gguf(const std::string& path, std::vector<PendingTensor> tensors, const gguf::Metadata& metadata) {
  const std::uint64_t alignment = gguf_alignment(metadata, path);
  const auto padding = [&](std::uint64_t size) { return (alignment - size % alignment) % alignment; };

  Header header;
  header.add(version);
  header.add<std::uint64_t>(tensors.size());
  header.add<std::uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata) {
    if (key.empty()) detail::fail(ErrorKind::value, "save: a key of the metadata is empty");
    header.add(key);
    header.add(value);
  }
  std::uint64_t offset = 0;
  for (const PendingTensor& tensor : tensors) {
    header.add(tensor.name);
    header.add(static_cast<std::uint32_t>(tensor.shape.size()));
    for (const std::int64_t size : std::views::reverse(tensor.shape)) header.add(size);
    header.add(checked_type(tensor));
    header.add(offset);
    offset += tensor.byte_count().value();
    offset += padding(offset);
  }

  AtomicFile file(path);
  file.write(header.bytes());
  file.write(std::string(padding(header.bytes().size()), '\0'));
  for (PendingTensor& tensor : tensors) {
    tensor.write_to(file);
    file.write(std::string(padding(tensor.byte_count().value()), '\0'));
  }
  file.commit();
}

}  // namespace frit::io
