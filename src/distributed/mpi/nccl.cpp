#include "distributed/mpi/nccl.hpp"

#include <algorithm>
#include <utility>

#include "distributed/mpi/agreement.hpp"
#include "distributed/mpi/job.hpp"
#include "distributed/mpi/transfers.hpp"
#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"

namespace frit::distributed::nccl {
namespace {

using detail::text;
using mpi::Worker;
using Kind = detail::Collective::Kind;

// Unsigned sums wrap, and have the bits of signed ones.
Number number_of(DType dtype) {
  const bool is_narrow = dtype.real().size_in_bytes() == 4;
  if (dtype.is_int()) return is_narrow ? Number::uint32 : Number::uint64;
  return is_narrow ? Number::float32 : Number::float64;
}

void enqueue(const detail::Transfer& transfer, Handle communicator, Stream stream) {
  if (transfer.output.empty()) return;
  const Library& nccl = library();
  const Kind kind = transfer.collective->kind;
  const std::byte* input = transfer.input.data();
  std::byte* output = transfer.output.data();
  if (kind == Kind::all_gather)
    return check(nccl.all_gather(input, output, transfer.input.size(), Number::uint8, communicator, stream));
  if (kind == Kind::broadcast) {
    return check(nccl.broadcast(output, output, transfer.output.size(), Number::uint8,
                                transfer.collective->peer, communicator, stream));
  }
  const auto sum = kind == Kind::all_sum ? nccl.all_reduce : nccl.reduce_scatter;
  check(sum(input, output, transfer.output.size() / transfer.dtype.real().size_in_bytes(),
            number_of(transfer.dtype), Operator::sum, communicator, stream));
}

// Runs `work` on the caller's thread, and makes what it throws the job's failure.
void attempt(const std::string& what, const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    Worker::instance().fail(text("distributed: ", what, ": ", error.what()));
  }
}

}  // namespace

bool Route::reaches(Device device, Kind kind) {
  // NCCL's send waits for its receiver, and would hold up the stream.
  if (kind == Kind::send || kind == Kind::receive || !device.name().starts_with("cuda")) return false;
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = communicators_.try_emplace(device.name(), nullptr);
  Handle& communicator = place->second;
  if (is_new) {
    Worker& worker = Worker::instance();
    worker.wait(worker.submit(text("rank ", rank_, " in its group's first call on ", device.name()),
                              [&] { communicator = connect(device); }));
  }
  return communicator != nullptr;
}

Handle Route::connect(Device device) const {
  // Loading NCCL takes a while, which the other ranks can spend on the same.
  Gpu* gpu = is_installed() ? &Gpu::of(device) : nullptr;
  mpi::agree(ranks_, "makes its first call on a cuda device");

  const Uuid none = {}, mine = gpu != nullptr ? gpu->uuid : none;
  std::vector<Uuid> all(size_);
  mpi::check(MPI_Allgather(&mine, sizeof(Uuid), MPI_BYTE, all.data(), sizeof(Uuid), MPI_BYTE, ranks_));
  all.push_back(none);  // So a rank without NCCL shows as a repeat, as two on one GPU do.
  std::ranges::sort(all);
  if (gpu == nullptr || std::ranges::adjacent_find(all) != all.end()) return nullptr;

  const Current current(gpu->context);
  UniqueId id = {};
  if (rank_ == 0) check(library().make_id(&id));
  mpi::check(MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, ranks_));
  Handle communicator = nullptr;
  Worker::instance().note_progress();
  check(library().join(&communicator, size_, id, rank_));
  adopt(*gpu, communicator);
  // NCCL has just registered handlers that take CUDA down, and the last to be registered runs first.
  mpi::leave_at_exit();
  return communicator;
}

std::uint64_t Route::start(const std::string& what, const detail::Transfer& transfer) noexcept {
  std::uint64_t number = 0;
  attempt(what, [&] {
    const Device device = transfer.gpu.value();  // NOLINT(bugprone-unchecked-optional-access)
    Gpu& gpu = Gpu::of(device);
    const Current current(gpu.context);
    const std::lock_guard lock(mutex_);
    Flight flight{what, &gpu, communicators_.at(device.name()), gpu.lend_event(), gpu.lend_event()};
    check(library().record_event(flight.input_ready.get(), gpu.kernels), "record an event");
    number = Worker::instance().submit(what, [this, flight, transfer] {
      mpi::agree(ranks_, mpi::describe(transfer));
      launch(flight, [&] { enqueue(transfer, flight.communicator, flight.gpu->transfers); });
    });
    started_.emplace(number, std::move(flight));
  });
  return number;
}

void Route::finish(std::uint64_t number) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = started_.extract(number);
  if (found.empty()) return;
  const Flight& flight = found.mapped();
  attempt(flight.what, [&] {
    const Current current(flight.gpu->context);
    check(library().order_after(flight.gpu->kernels, flight.output_ready.get(), 0), "wait for a transfer");
    finished_.push_back(flight);
  });
}

void Route::settle() noexcept {
  const std::lock_guard lock(mutex_);
  for (const Flight& flight : std::exchange(finished_, {})) attempt(flight.what, [&] { land(flight); });
}

}  // namespace frit::distributed::nccl
