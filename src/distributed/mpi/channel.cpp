#include "distributed/mpi/channel.hpp"

#include <unistd.h>

#include "distributed/mpi/agreement.hpp"
#include "distributed/mpi/nccl.hpp"
#include "distributed/mpi/transfers.hpp"
#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"

namespace frit::distributed::mpi {
namespace {

using detail::text;

class MpiChannel final : public detail::Channel {
 public:
  MpiChannel(MPI_Comm communicator, int rank, int size, int local_rank)
      : Channel(rank, size, local_rank), communicator_(communicator), gpus_(communicator, rank, size) {}

  bool reaches(Device gpu, detail::Collective::Kind kind) override {
    return !is_forked() && gpus_.reaches(gpu, kind);
  }

  std::uint64_t start(const detail::Transfer& transfer) noexcept override {
    if (is_forked()) return 0;
    const std::string what = text("rank ", rank, " in ", transfer.collective->name);
    if (transfer.gpu) return gpus_.start(what, transfer);
    return worker_.submit(what, [this, transfer] { carry_out(communicator_, transfer); });
  }

  void finish(std::uint64_t number) noexcept override {
    if (is_forked()) return;
    worker_.wait(number);
    gpus_.finish(number);
  }

  std::optional<std::string> failure() const override {
    if (is_forked()) return "distributed: a forked child is no rank, and cannot use its parent's groups";
    gpus_.settle();
    return worker_.failure();
  }

  Channel& split(int color, int key) override {
    Channel* part = nullptr;
    if (!is_forked()) {
      worker_.wait(worker_.submit(text("rank ", rank, " in split"), [&] {
        agree(communicator_, "calls split");
        MPI_Comm smaller = MPI_COMM_NULL;
        check(MPI_Comm_split(communicator_, color, key, &smaller));
        part = &open_channel(smaller, local_rank);
      }));
    }
    if (part == nullptr) throw Error(ErrorKind::device, failure().value_or(""));
    return *part;
  }

 private:
  bool is_forked() const noexcept { return getpid() != process_; }

  MPI_Comm communicator_;
  mutable nccl::Route gpus_;
  Worker& worker_ = Worker::instance();
  pid_t process_ = getpid();
};

}  // namespace

detail::Channel& open_channel(MPI_Comm communicator, int local_rank) {
  int rank = 0, size = 0;
  check(MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(communicator, &rank));
  check(MPI_Comm_size(communicator, &size));
  open_communicators().push_back(communicator);
  static auto& channels = *new std::deque<MpiChannel>;
  return channels.emplace_back(communicator, rank, size, local_rank);
}

}  // namespace frit::distributed::mpi
