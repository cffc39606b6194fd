#pragma once

#include <cstddef>
#include <memory>

#include "graph/storage.hpp"

namespace frit::device {

/// Uninitialised host memory from the pool, aligned to a cache line. Throws an `Error` if there is none.
std::shared_ptr<graph::Buffer> allocate_host(std::size_t bytes);
/// The same, at the start of a block of `room` bytes. Like the pool's own rounding, the rest is not counted.
std::shared_ptr<graph::Buffer> allocate_host(std::size_t bytes, std::size_t room);

/// Host memory that `owner` keeps alive. It is never written.
std::shared_ptr<graph::Buffer> borrow_host(const void* address, std::size_t bytes,
                                           std::shared_ptr<const void> owner);

}  // namespace frit::device
