#include "backends/cuda/memory.hpp"

namespace frit::cuda {
namespace {

/// Pinned memory, which is kept until the process ends.
class Pinned final : public device::Staging {
 public:
  Pinned(const Context& context, std::size_t capacity) : context_(context) {
    const Current current(context_);
    check(driver().allocate_pinned(&address_, capacity, 0), "allocate pinned host memory");
    check(driver().create_event(&last_use_, untimed_event), "create an event");
  }

  std::byte* address() const override { return static_cast<std::byte*>(address_); }

  void send(const graph::Buffer& buffer, std::size_t offset, std::size_t size) override {
    const Current current(context_);
    mark(driver().copy_to_device(address_of(buffer) + offset, address_, size, context_.stream));
  }

  void fetch(const graph::Buffer& buffer, std::size_t offset, std::size_t size) override {
    const Current current(context_);
    mark(driver().copy_to_host(address_, address_of(buffer) + offset, size, context_.stream));
  }

  bool is_done() const override {
    const Current current(context_);
    return driver().query_event(last_use_) == Status::success;
  }

  void wait() const override {
    const Current current(context_);
    check(driver().wait_for_event(last_use_), "finish the work that a value needs");
  }

 private:
  void mark(Status copied) const {
    check(copied, "copy between the host and the GPU");
    check(driver().record_event(last_use_, context_.stream), "record an event");
  }

  const Context& context_;
  void* address_ = nullptr;
  Event last_use_ = nullptr;
};

class Borrowed final : public graph::Buffer {
 public:
  Borrowed(const Context& context, const void* address, std::size_t bytes, std::shared_ptr<const void> owner)
      : Buffer(const_cast<void*>(address), bytes, false), context_(context), owner_(std::move(owner)) {}
  ~Borrowed() override {
    const Current current(context_);
    driver().wait_for_stream(context_.stream);
  }

 private:
  const Context& context_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<graph::Buffer> borrow_memory(const Context& context, const void* address, std::size_t bytes,
                                             std::shared_ptr<const void> owner) {
  return std::make_shared<Borrowed>(context, address, bytes, std::move(owner));
}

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

device::Transfers::MakeStaging staging_source(const Context& context) {
  return [&context](std::size_t capacity) { return std::make_unique<Pinned>(context, capacity); };
}

}  // namespace frit::cuda
