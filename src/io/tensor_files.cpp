#include <array>
#include <memory>
#include <set>

#include "frit/io.hpp"
#include "frit/ops/creation.hpp"
#include "io/safetensors.hpp"

namespace frit {
namespace {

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

void reject_other_formats(std::string_view content, const std::string& path) {
  struct Format {
    std::string_view magic, name;
  };
  constexpr auto formats = std::to_array<Format>({
      {"PK\x03\x04", "a zip archive, such as a PyTorch or .npz file"},
      {"\x80\x02\x8A\x0A", "a PyTorch pickle"},
      {"\x93NUMPY", "a NumPy file"},
      {"GGUF", "a GGUF file"},
  });
  for (const auto& [magic, name] : formats) {
    if (content.starts_with(magic))
      detail::fail(ErrorKind::io, path, ": this is ", name, "; frit reads safetensors");
  }
}

}  // namespace

std::map<std::string, Tensor> load(const std::string& path, std::optional<Device> device) {
  const auto file = std::make_shared<const io::MappedFile>(path);
  io::reject_placeholder(file->bytes(), path);
  reject_other_formats(file->bytes(), path);

  std::map<std::string, Tensor> tensors;
  for (const io::StoredTensor& stored : io::read_safetensors(file->bytes(), path)) {
    const HostView view{.data = stored.bytes.data(),
                        .dtype = stored.dtype,
                        .shape = stored.shape,
                        .owner = std::make_shared<MappedPart>(file, stored.bytes)};
    if (!tensors.emplace(stored.name, borrow(view, device)).second) {
      detail::fail(ErrorKind::io, path, ": two tensors have the name ", stored.name);
    }
  }
  return tensors;
}

void detail::save_leaves(const std::string& path, NamedTensors tensors, const SaveOptions& options) {
  if (!path.ends_with(".safetensors")) {
    fail(ErrorKind::value, "save: cannot tell the format of '", path,
         "': the name should end in .safetensors");
  }
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (name.empty()) fail(ErrorKind::value, "save: a tensor needs a name; put it in a map or a struct");
    if (!names.insert(name).second) fail(ErrorKind::value, "save: two tensors have the name ", name);
  }
  io::AtomicFile file(path);
  io::write_safetensors(file, std::move(tensors), options);
  file.commit();
}

}  // namespace frit
