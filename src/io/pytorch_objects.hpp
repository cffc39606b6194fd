#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "io/pickle.hpp"
#include "io/stored_tensor.hpp"
#include "io/zip.hpp"

/// What the objects in a pickle of `torch.save` stand for, whichever form of file it is in.
namespace frit::io {

/// The bytes of each storage, by its key.
using Storages = std::map<std::string, ZipEntry>;

/// Throws if it names any global but those of dense tensors and plain containers.
Pickle read_pytorch_pickle(ByteReader& reader);

/// The bytes in an element of each storage that `pickle` refers to, by keys that point into it.
std::map<std::string_view, std::uint64_t> storage_widths(const Pickle& pickle, const std::string& path);

/// The tensors and the metadata of `pickle`, under dotted names.
FileContent unfold_pytorch_pickle(const Pickle& pickle, const Storages& storages, bool is_big_endian,
                                  const std::string& path);

}  // namespace frit::io
