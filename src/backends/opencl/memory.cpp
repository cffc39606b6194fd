#include "backends/opencl/memory.hpp"

namespace frit::opencl {
namespace {

constexpr std::string_view copying = "copy between the host and the device";

/// A buffer in the host's memory that stays mapped, which drivers pin.
class Pinned final : public device::Staging {
 public:
  Pinned(const Context& context, std::size_t capacity)
      : context_(context),
        buffer_(create("allocate pinned host memory", driver().create_buffer, context.handle(),
                       CL_MEM_ALLOC_HOST_PTR, capacity, nullptr)) {
    cl_int status = CL_SUCCESS;
    address_ = driver().map(context.side_queue(), buffer_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                            capacity, 0, nullptr, nullptr, &status);
    check(status, "allocate pinned host memory");
  }

  std::byte* address() const override { return static_cast<std::byte*>(address_); }

  void send(const graph::Buffer& buffer, std::size_t offset, std::size_t size) override {
    copy(driver().write, buffer, offset, size);
  }

  void fetch(const graph::Buffer& buffer, std::size_t offset, std::size_t size) override {
    copy(driver().read, buffer, offset, size);
  }

  // A copy that has failed is never done, so it is waited for, which reports it.
  bool is_done() const override {
    cl_int state = CL_COMPLETE;
    if (last_use_ != nullptr) {
      driver().event_info(last_use_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state, nullptr);
    }
    return state == CL_COMPLETE;
  }

  void wait() const override {
    if (last_use_ != nullptr) context_.wait(last_use_.get());
  }

 private:
  void copy(auto enqueue, const graph::Buffer& buffer, std::size_t offset, std::size_t size) {
    if (size == 0) return;
    cl_event event = nullptr;
    check(enqueue(context_.queue(), handle_of(buffer), CL_FALSE, offset, size, address_, 0, nullptr, &event),
          copying);
    last_use_.reset(event);
    context_.flush();
  }

  const Context& context_;
  Owned<cl_mem> buffer_;
  void* address_ = nullptr;
  Owned<cl_event> last_use_;
};

// Drivers find memory for a buffer when it is first used. That is brought forward to here, where a failure
// leaves no work half done.
void* allocate(const Context& context, std::size_t bytes) {
  cl_int status = CL_SUCCESS;
  Owned<cl_mem> buffer(driver().create_buffer(context.handle(), CL_MEM_READ_WRITE, bytes, nullptr, &status));
  if (cl_mem handle = buffer.get()) {
    status = driver().migrate(context.side_queue(), 1, &handle, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                              nullptr, nullptr);
  }
  if (status == CL_SUCCESS) status = driver().finish(context.side_queue());
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
      status == CL_OUT_OF_HOST_MEMORY) {
    return nullptr;
  }
  check(status, "allocate memory");
  return buffer.release();
}

}  // namespace

device::MemorySource memory_source(const Context& context) {
  const auto free = [&context](std::span<void* const> blocks) {
    context.finish();  // Until then the driver would keep them.
    for (void* block : blocks) driver().release_buffer(static_cast<cl_mem>(block));
  };
  return {.allocate = [&context](std::size_t bytes) { return allocate(context, bytes); },
          .free = free,
          .describe = [&context] { return detail::text("it has ", context.hardware().memory_bytes); },
          .largest_block = context.hardware().largest_buffer,
          .total_bytes = context.hardware().memory_bytes,
          .is_host_memory = context.hardware().target.is_software};
}

device::Transfers::MakeStaging staging_source(const Context& context) {
  return [&context](std::size_t capacity) { return std::make_unique<Pinned>(context, capacity); };
}

}  // namespace frit::opencl
