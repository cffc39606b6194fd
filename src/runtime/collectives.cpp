#include "runtime/collectives.hpp"

#include <algorithm>

#include "device/host_memory.hpp"
#include "graph/build.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/faults.hpp"
#include "runtime/profile/recording.hpp"

namespace frit::runtime {
namespace {

using Kind = detail::Collective::Kind;

std::span<std::byte> bytes_at(void* address, std::int64_t offset, std::int64_t bytes) {
  return {static_cast<std::byte*>(address) + offset, static_cast<std::size_t>(bytes)};
}

bool is_in_place(Kind kind) {
  return kind == Kind::all_sum || kind == Kind::broadcast || kind == Kind::receive;
}

}  // namespace

Meetings::~Meetings() {
  for (const Running& one : running_) one.collective->channel->finish(one.number);
}

void Meetings::attend(const Meeting& meeting) {
  const Stopwatch stopwatch;
  meeting.waits ? finish(meeting) : start(meeting);
  if (is_profiling())
    record_meeting(backend_, (meeting.waits ? "wait for " : "start of ") + meeting.collective->name,
                   meeting.dtype, meeting.input.bytes, stopwatch);
}

void Meetings::finish(const Meeting& meeting) {
  const auto found = std::ranges::find_if(running_, [&](const Running& one) {
    return one.collective == meeting.collective && one.output_slot == meeting.output.slot;
  });
  const Running done = std::move(*found);
  running_.erase(found);
  done.collective->channel->finish(done.number);
  if (done.output && done.output_slot >= 0)
    backend_.upload(*buffers_[done.output_slot].buffer,
                    bytes_at(done.output->address(), 0, meeting.output.bytes));
}

void Meetings::start(const Meeting& meeting) {
  const detail::Collective& collective = *meeting.collective;
  Running running{&collective, meeting.output.slot, 0};
  detail::Transfer transfer{&collective, meeting.dtype};
  const auto in_buffer = [&](const Stretch& stretch) {
    if (stretch.slot < 0) return std::span<std::byte>();
    const device::BoundBuffer& bound = buffers_[stretch.slot];
    return bytes_at(bound.buffer->address(), bound.byte_offset + stretch.offset, stretch.bytes);
  };
  if (backend_.shares_host_memory() || collective.channel->reaches(Device(backend_), collective.kind)) {
    transfer.input = in_buffer(meeting.input);
    transfer.output = in_buffer(meeting.output);
    if (!backend_.shares_host_memory()) transfer.gpu = Device(backend_);
  } else {
    running.input = device::allocate_host(meeting.input.bytes);
    running.output =
        is_in_place(collective.kind) ? running.input : device::allocate_host(meeting.output.bytes);
    const std::span<std::byte> input = bytes_at(running.input->address(), 0, meeting.input.bytes);
    if (collective.kind != Kind::receive && !input.empty()) {
      const device::BoundBuffer& bound = buffers_[meeting.input.slot];
      backend_.download(*bound.buffer, bound.byte_offset + meeting.input.offset, input);
    }
    transfer.input = input;
    transfer.output = bytes_at(running.output->address(), 0, meeting.output.bytes);
  }
  running_.push_back(std::move(running));
  running_.back().number = collective.channel->start(transfer);
}

graph::Value run_collective(const graph::Instruction& instruction, std::span<const graph::Value> operands) {
  const detail::Collective& collective = *graph::collective_of(instruction);
  const graph::Value &given = operands.front(), &like = operands.back();
  device::Backend& backend = detail::backend_of(like->device);
  const auto input = device::allocate_host(given->bytes());
  const auto output = is_in_place(collective.kind) ? input : device::allocate_host(like->bytes());
  const std::span<std::byte> sent = bytes_at(input->address(), 0, given->bytes());
  const std::span<std::byte> result = bytes_at(output->address(), 0, like->bytes());
  graph::Storage storage{backend.allocate(result.size()), {row_major_strides(like->shape())}};
  if (collective.kind != Kind::receive) {
    const graph::Value dense = contiguous(given);
    const graph::Storage& source = dense->storage;
    if (!sent.empty())
      backend.download(*source.buffer, source.layout.offset * given->dtype().size_in_bytes(), sent);
    storage.fault = source.fault;
  }
  collective.channel->finish(collective.channel->start({&collective, given->dtype(), sent, result}));
  storage.fault = join(collective_fault(collective), storage.fault);
  if (!result.empty()) backend.upload(*storage.buffer, result);
  return graph::stored(like->device, like->dtype(), like->shape(), std::move(storage));
}

}  // namespace frit::runtime
