#include "io/tensor_files.hpp"

#include <algorithm>
#include <set>

#include "frit/detail/message.hpp"
#include "frit/eval.hpp"
#include "frit/ops/creation.hpp"
#include "frit/ops/elementwise.hpp"
#include "frit/ops/manipulation.hpp"
#include "frit/ops/quantization.hpp"
#include "io/gguf.hpp"
#include "io/numpy.hpp"
#include "io/pytorch.hpp"
#include "io/safetensors.hpp"
#include "io/shards.hpp"

namespace frit {
namespace {

constexpr std::int64_t default_shard_bytes = 5'000'000'000;
constexpr int max_index_reads = 100;

/// One tensor's hold on a mapped file. Its pages leave memory with it, so that converting a model a tensor at
/// a time never holds both forms whole.
class MappedPart {
 public:
  MappedPart(std::shared_ptr<const io::MappedFile> file, std::string_view bytes)
      : file_(std::move(file)), bytes_(bytes) {}
  MappedPart(const MappedPart&) = delete;
  MappedPart& operator=(const MappedPart&) = delete;
  ~MappedPart() { file_->release(bytes_); }

 private:
  std::shared_ptr<const io::MappedFile> file_;
  std::string_view bytes_;
};

io::FileContent read_any_format(std::string_view content, const std::string& path) {
  const auto as = [](std::string_view format, io::FileContent parts) {
    parts.format = format;
    return parts;
  };
  io::reject_placeholder(content, path);
  if (content.starts_with(io::gguf_magic)) return as("gguf", io::read_gguf(content, path));
  if (content.starts_with(io::npy_magic)) return as("npy", io::read_npy(content, path));
  if (io::is_legacy_pytorch(content)) return as("pytorch", io::read_legacy_pytorch(content, path));
  if (!io::is_zip(content)) return as("safetensors", io::read_safetensors(content, path));
  const std::vector<io::ZipEntry> entries = io::read_zip(content, path);
  return io::is_pytorch(entries) ? as("pytorch", io::read_pytorch(entries, path))
                                 : as("npz", io::read_npz(entries, path));
}

io::FileContent read_file(const std::shared_ptr<const io::MappedFile>& file, const std::string& path) {
  io::FileContent content = read_any_format(file->bytes(), path);
  for (io::StoredTensor& stored : content.tensors) stored.file = file;
  file->release(file->bytes());  // The header's pages are of no more use.
  return content;
}

io::FileContent read_shards(std::string_view index, const std::string& path,
                            const io::FindShard& find_shard) {
  io::FileContent content{.format = "shards"};
  for (auto& [name, wanted] : io::read_index(index, path)) {
    const std::string shard_path = find_shard ? find_shard(name) : io::folder_of(path) + name;
    io::FileContent shard = read_file(std::make_shared<const io::MappedFile>(shard_path), shard_path);
    content.metadata.merge(shard.metadata);
    for (io::StoredTensor& stored : shard.tensors) {
      if (wanted.erase(stored.name) != 0) content.tensors.push_back(std::move(stored));
    }
    if (!wanted.empty())
      detail::fail(ErrorKind::value, path, ": weight_map.", *wanted.begin(), " is not in ", name);
  }
  return content;
}

/// A save replaces the index before it touches the shards that the index named. So they belong together if
/// the index is still in its place once they are mapped. Otherwise this gives none.
std::optional<io::FileContent> read_unless_replaced(const std::string& path,
                                                    const io::FindShard& find_shard) {
  const auto file = std::make_shared<const io::MappedFile>(path);
  if (!io::is_index(file->bytes())) return read_file(file, path);
  try {
    io::FileContent content = read_shards(file->bytes(), path, find_shard);
    if (file->is_at(path)) return content;
  } catch (const Error&) {
    if (file->is_at(path)) throw;
  }
  return std::nullopt;
}

/// The size of the units whose bytes must be reversed; 1 if there are none.
std::size_t swapped_width(const io::StoredTensor& stored) {
  return stored.is_big_endian ? static_cast<std::size_t>(stored.dtype.real().size_in_bytes()) : 1;
}

/// They are computed together, since they may share work.
std::vector<io::PendingTensor> to_pending(const detail::NamedTensors& tensors, bool needs_names = true) {
  std::set<std::string_view> names;
  std::vector<io::PendingTensor> pending;
  for (const auto& [name, tensor] : tensors) {
    if (needs_names && name.empty())
      detail::fail(ErrorKind::value, "save: a tensor needs a name; put it in a map or a struct");
    if (!names.insert(name).second) detail::fail(ErrorKind::value, "save: two tensors have the name ", name);
    pending.push_back({io::TensorHeader::of(name, tensor), [leaf = tensor] { return leaf; }});
  }
  eval(tensors);
  return pending;
}

}  // namespace

io::FileContent io::read_tensor_file(const std::string& path, const FindShard& find_shard) {
  std::optional<FileContent> content;
  for (int reads = 0; !content; ++reads) {
    if (reads == max_index_reads)
      detail::fail(ErrorKind::io, path, ": it is replaced each time that it is read");
    content = read_unless_replaced(path, find_shard);
  }
  std::set<std::string_view> names;
  for (const StoredTensor& stored : content->tensors) {
    if (!names.insert(stored.name).second)
      detail::fail(ErrorKind::io, path, ": two tensors have the name ", stored.name);
  }
  return *std::move(content);
}

io::TensorFile::TensorFile(std::string path, const FindShard& find_shard)
    : path_(std::move(path)), content_(read_tensor_file(path_, find_shard)) {
  for (const StoredTensor& stored : content_.tensors) {
    if (stored.foreign_dtype) {
      detail::fail(ErrorKind::io, path_, ": ", stored.name, " is ", *stored.foreign_dtype,
                   ", which frit does not support");
    }
  }
}

std::shared_ptr<const HostBuffer> io::TensorFile::decoded(const StoredTensor& stored) const {
  const std::size_t width = swapped_width(stored), phase = stored.offset % width;
  const std::size_t size = stored.inflated ? stored.inflated->size : stored.bytes.size();
  std::weak_ptr<const HostBuffer>& known = decoded_[{stored.bytes.data(), size, width, phase}];
  if (auto buffer = known.lock()) return buffer;

  auto buffer = std::make_shared<HostBuffer>(uint8, Shape{static_cast<std::int64_t>(size)});
  char* const bytes = reinterpret_cast<char*>(buffer->bytes().data());
  if (stored.inflated) {
    inflate_into({bytes, size}, stored.bytes, *stored.inflated, detail::text(path_, ": ", stored.name));
  } else {
    std::ranges::copy(stored.bytes, bytes);
  }
  stored.file->release(stored.bytes);
  for (std::size_t start = phase; width > 1 && start + width <= size; start += width)
    std::reverse(bytes + start, bytes + start + width);
  known = buffer;
  return buffer;
}

Tensor io::TensorFile::borrow(const StoredTensor& stored, std::optional<Device> device) const {
  const TensorHeader plain = stored.plain();
  HostView view{.dtype = plain.dtype, .shape = plain.shape, .strides = stored.strides};
  if (!stored.bytes.empty() && (stored.inflated || swapped_width(stored) > 1)) {
    const std::shared_ptr<const HostBuffer> buffer = decoded(stored);
    view.data = buffer->bytes().data() + stored.offset;
    view.owner = buffer;
  } else {
    view.data = stored.bytes.data() + stored.offset;
    view.owner = std::make_shared<MappedPart>(stored.file, stored.bytes);
  }
  Tensor elements = frit::borrow(view, device);
  if (stored.is_conjugated) elements = conj(elements);
  if (stored.is_negated) elements = negative(elements);
  if (!stored.dtype.is_quantized()) return elements;
  const int axis = stored.quantized_axis;
  return moveaxis(from_quantized_bytes(elements, stored.dtype, stored.shape[axis]), -1, axis);
}

std::map<std::string, Tensor> io::TensorFile::borrow_all(std::optional<Device> device) const {
  std::map<std::string, Tensor> tensors;
  for (const StoredTensor& tensor : stored()) tensors[tensor.name] = borrow(tensor, device);
  return tensors;
}

bool io::holds_metadata(const std::string& path) {
  return path.ends_with(".gguf") || path.ends_with(".safetensors") || path.ends_with(index_ending);
}

bool io::names_tensor_file(const std::string& path) {
  return holds_metadata(path) || path.ends_with(".npy") || path.ends_with(".npz");
}

void io::write_tensor_file(const std::string& path, std::vector<PendingTensor> tensors,
                           const gguf::Metadata& metadata, std::optional<std::int64_t> max_shard_bytes) {
  if (!names_tensor_file(path)) {
    detail::fail(ErrorKind::value, "save: cannot tell the format of '", path,
                 "': the name should end in .safetensors, ", index_ending, ", .gguf, .npy or .npz");
  }
  if (path.ends_with(index_ending))
    return write_shards(path, std::move(tensors), metadata, max_shard_bytes.value_or(default_shard_bytes));
  if (max_shard_bytes) {
    detail::fail(ErrorKind::value, "save: with max_shard_bytes the name should end in ", index_ending,
                 ", but is '", path, "'");
  }
  if (!metadata.empty() && !holds_metadata(path))
    detail::fail(ErrorKind::value, "save: '", path, "' is in a format of NumPy, which holds no metadata");
  if (path.ends_with(".gguf")) return write_gguf(path, std::move(tensors), metadata);
  if (path.ends_with(".npy")) return write_npy(path, std::move(tensors));
  if (path.ends_with(".npz")) return write_npz(path, std::move(tensors));
  AtomicFile file(path);
  write_safetensors(file, std::move(tensors), metadata);
  file.commit();
}

std::map<std::string, Tensor> load(const std::string& path, std::optional<Device> device) {
  return io::TensorFile(path).borrow_all(device);
}

Tensor load_tensor(const std::string& path, std::optional<Device> device) {
  const io::TensorFile file(path);
  if (file.stored().size() != 1)
    detail::fail(ErrorKind::value, "load_tensor: ", path, " holds ", file.stored().size(),
                 " tensors, and not one");
  return file.borrow(file.stored().front(), device);
}

void detail::save_leaves(const std::string& path, const NamedTensors& tensors, const SaveOptions& options) {
  // An unknown ending is the greater fault, and is reported below.
  const bool needs_names = io::names_tensor_file(path) && !path.ends_with(".npy");
  io::write_tensor_file(path, to_pending(tensors, needs_names),
                        {options.metadata.begin(), options.metadata.end()}, options.max_shard_bytes);
}

gguf::Metadata gguf::load_metadata(const std::string& path) {
  const io::MappedFile file(path);
  io::reject_placeholder(file.bytes(), path);
  return io::read_gguf_metadata(file.bytes(), path);
}

void detail::save_gguf(const std::string& path, const NamedTensors& tensors, const gguf::Metadata& metadata) {
  io::write_gguf(path, to_pending(tensors), metadata);
}

}  // namespace frit
