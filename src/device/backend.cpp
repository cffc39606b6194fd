#include "device/backend.hpp"

#include <algorithm>

#include "device/host_memory.hpp"

namespace frit::device {

std::shared_ptr<Buffer> Backend::allocate(std::size_t bytes) { return allocate_host(bytes); }

void Backend::upload(Buffer& buffer, std::span<const std::byte> bytes) {
  std::ranges::copy(bytes, static_cast<std::byte*>(buffer.address()));
}

void Backend::download(const Buffer& buffer, std::size_t offset, std::span<std::byte> bytes) {
  std::copy_n(static_cast<const std::byte*>(buffer.address()) + offset, bytes.size(), bytes.data());
}

}  // namespace frit::device
