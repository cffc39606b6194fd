#include "frit/io.hpp"
#include "io/tensor_files.hpp"
#include "io/utf8.hpp"

namespace frit {
namespace {

/// A metadata value as text. Only the outermost list shows its items.
struct ToText {
  bool is_item = false;

  std::string operator()(const std::string& text) const { return utf8::with_replacements(text); }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(float number) const { return io::shortest_text(number); }
  std::string operator()(double number) const { return io::shortest_text(number); }
  std::string operator()(std::integral auto number) const { return std::to_string(number); }
  std::string operator()(const gguf::Array& array) const {
    return is_item ? "[...]" : std::visit(*this, array.items);
  }
  template <class T>
  std::string operator()(const std::vector<T>& items) const {
    return io::list_text(
        items.size(), [&](std::size_t index) { return ToText{true}(static_cast<const T&>(items[index])); });
  }
};

TensorInfo info_of(const io::StoredTensor& stored) {
  const std::string name = utf8::with_replacements(stored.name);
  if (stored.foreign_dtype) return {name, {}, stored.shape, std::ssize(stored.bytes), *stored.foreign_dtype};
  return {name, stored.dtype, stored.shape, stored.byte_count().value(), std::string(stored.dtype.name())};
}

}  // namespace

FileInfo inspect(const std::string& path) {
  const io::FileContent file = io::read_tensor_file(path);
  FileInfo info{.format = std::string(file.format)};
  for (const io::StoredTensor& stored : file.tensors) info.tensors.push_back(info_of(stored));
  for (const auto& [key, value] : file.metadata)
    info.metadata[utf8::with_replacements(key)] = std::visit(ToText(), value);
  return info;
}

}  // namespace frit
