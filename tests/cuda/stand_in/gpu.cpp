#include "gpu.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <iostream>

namespace stand_in {
namespace {

constexpr std::size_t alignment = 256;

std::size_t round_up(std::size_t bytes, std::size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}
std::size_t page() { return getpagesize(); }

}  // namespace

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

Status refuse(Status status, const std::string& rule) {
  std::cerr << "stand-in driver: " << rule << '\n';
  return status;
}

std::byte* Allocations::allocate(std::size_t bytes) {
  const std::size_t usable = round_up(bytes, page());
  auto* start =
      static_cast<std::byte*>(mmap(nullptr, usable + page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  std::memset(start, 0xFF, usable);
  std::byte* address = start + usable - round_up(bytes, alignment);
  sizes_[address] = bytes;
  total_ += bytes;
  return address;
}

bool Allocations::free(std::byte* address) {
  const auto found = sizes_.find(address);
  if (found == sizes_.end()) return false;
  const std::size_t usable = round_up(found->second, page());
  munmap(address + round_up(found->second, alignment) - usable, usable + page());
  total_ -= found->second;
  sizes_.erase(found);
  return true;
}

bool Allocations::contains(const void* address, std::size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(address);
  auto found = sizes_.upper_bound(first);
  if (found == sizes_.begin()) return false;
  --found;
  return first + bytes <= found->first + found->second;
}

Status SideStream::run_until(std::uint64_t count) {
  for (; done < count; ++done) {
    if (const Status status = queue.front()(); status != success) return status;
    queue.pop_front();
  }
  return success;
}

Status Gpu::run_until(std::uint64_t count) {
  for (; done < count && failure == success; ++done) {
    failure = queue.front()();
    queue.pop_front();
  }
  return failure;
}

}  // namespace stand_in
