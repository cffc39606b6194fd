#include "backends/cuda/memory.hpp"

namespace frit::cuda {

device::MemorySource memory_source(const Context& context) {
  const auto allocate = [&context](std::size_t bytes) -> void* {
    const Current current(context);
    Address address = 0;
    const Status status = driver().allocate(&address, bytes);
    if (status == Status::out_of_memory) return nullptr;
    check(status, "allocate memory");
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): the host never follows it.
  };
  const auto free = [&context](std::span<void* const> blocks) {
    const Current current(context);
    check(driver().wait_for_stream(context.stream), "finish earlier work");
    for (void* block : blocks) driver().free(reinterpret_cast<Address>(block));
  };
  const auto describe = [&context] {
    const Current current(context);
    std::size_t unused = 0;
    std::size_t total = 0;
    driver().memory_info(&unused, &total);
    return detail::text(unused, " of ", total, " are free");
  };
  return {allocate, free, describe};
}

}  // namespace frit::cuda
