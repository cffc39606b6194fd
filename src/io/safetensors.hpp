#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frit/io.hpp"
#include "io/file.hpp"

/// A safetensors file is a little-endian u64, that many bytes of JSON, and the tensors end to end.
namespace frit::io {

/// A row-major tensor in a file's content.
struct StoredTensor {
  std::string name;
  DType dtype;
  Shape shape;
  std::string_view bytes;
};

/// The tensors that `content` holds, with every size and offset checked. It reads the header alone.
std::vector<StoredTensor> read_safetensors(std::string_view content, const std::string& path);

void write_safetensors(AtomicFile& file, detail::NamedTensors tensors, const SaveOptions& options);

}  // namespace frit::io
