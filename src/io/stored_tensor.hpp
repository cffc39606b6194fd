#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/gguf.hpp"
#include "io/file.hpp"
#include "io/zip.hpp"

/// What the formats of tensor files have in common.
namespace frit::io {

/// The name of a tensor that has none in its file. It is the one that NumPy gives.
inline constexpr std::string_view unnamed_tensor = "arr_0";

/// A row of a format's table of dtypes.
struct DTypeName {
  std::string_view name;
  DType dtype;
};

std::optional<DType> find_dtype(std::span<const DTypeName> table, std::string_view name);
/// `flex32` has the name of `f32`.
std::optional<std::string_view> find_name(std::span<const DTypeName> table, DType dtype);

/// What a file's header says of a tensor.
struct TensorHeader {
  std::string name;
  DType dtype;
  Shape shape;
  int quantized_axis = 0;  ///< From the front. It counts only for a quantized dtype.

  static TensorHeader of(std::string name, const Tensor& tensor);
  /// The header of its elements as they lie, which for a quantized tensor are `quantized_bytes`.
  TensorHeader plain() const;
  /// None if that overflows, or if the quantized axis does not fill its blocks.
  std::optional<std::int64_t> byte_count() const;
};

/// A tensor in a file's content.
struct StoredTensor : TensorHeader {
  std::string_view bytes = {};            ///< What holds its elements, and perhaps those of others.
  std::optional<Inflated> inflated = {};  ///< None unless `bytes` are deflated.
  std::uint64_t offset = 0;               ///< The bytes before its first element, once they are inflated.
  Strides strides = {};                   ///< Empty stands for row-major.
  bool is_big_endian = false;
  bool is_conjugated = false;  ///< PyTorch may leave these two operations to the reader.
  bool is_negated = false;
  std::shared_ptr<const MappedFile> file = {};  ///< What `bytes` lie in. `read_tensor_file` sets it.
  /// The format's name for a dtype that frit lacks. Such a tensor can only be listed, and its `dtype` means
  /// nothing.
  std::optional<std::string> foreign_dtype = {};
};

struct FileContent {
  gguf::Metadata metadata = {};
  std::vector<StoredTensor> tensors = {};
  std::string_view format = {};  ///< `read_tensor_file` sets it.
};

/// A tensor that is made when its turn comes to be written, so that a file takes the memory of one.
struct PendingTensor : TensorHeader {
  std::function<Tensor()> make;

  /// Its bytes. It lets go of whatever `make` holds.
  HostBuffer take();
  /// Appends what `take` gives.
  void write_to(AtomicFile& file);
};

std::string_view bytes_of(const HostBuffer& buffer);

/// The fewest digits that read back as `number`.
std::string shortest_text(float number);
std::string shortest_text(double number);
/// The first few of `count` items in brackets, and the count if there are more.
std::string list_text(std::size_t count, const std::function<std::string(std::size_t)>& item);

[[noreturn]] void fail_truncated(const std::string& path, std::uint64_t size, std::uint64_t needed);

}  // namespace frit::io
