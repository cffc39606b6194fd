#include "distributed/mpi/transfers.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "distributed/mpi/agreement.hpp"
#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"

namespace frit::distributed::mpi {
namespace {

using detail::text;
using Kind = detail::Collective::Kind;
using Bytes = std::span<const std::byte>;
using Room = std::span<std::byte>;

// What one rank exchanges with another at a time. MPI counts in ints and allocates temporaries of a call's
// size; and a piece that has just arrived is still in cache when it is added.
constexpr std::size_t piece_bytes = 1 << 20;
// With less than this for each rank, a sum's time is latency, and MPI's own algorithms take fewer turns.
constexpr std::size_t least_paired_bytes = 1 << 16;

enum Tag : std::uint8_t { header_tag, parcel_tag, piece_tag };

class Carrier {
 public:
  Carrier(MPI_Comm communicator, const detail::Transfer& transfer)
      : communicator_(communicator),
        transfer_(transfer),
        output_(transfer.output.data()),
        rank_(transfer.collective->channel->rank),
        ranks_(transfer.collective->channel->size),
        peer_(transfer.collective->peer) {}

  void all_sum() const {
    in_pieces(
        transfer_.output.size(), piece_bytes * std::min(ranks_, 1024), [&](std::size_t first, int bytes) {
          const int count = bytes / number_bytes();
          if (std::cmp_greater_equal(bytes, least_paired_bytes * ranks_))
            return sum_in_pairs(output_ + first, count);
          check(MPI_Allreduce(MPI_IN_PLACE, output_ + first, count, number_type(), MPI_SUM, communicator_));
        });
  }

  void broadcast() const {
    in_pieces(transfer_.output.size(), 16 * piece_bytes, [&](std::size_t first, int bytes) {
      check(MPI_Bcast(output_ + first, bytes, MPI_BYTE, peer_, communicator_));
    });
  }

  // MPI's own forms of these two cannot work through a part of each rank's block, so the ranks pair off in
  // turn.
  void all_gather() const {
    const std::size_t block = transfer_.input.size();
    in_pieces(block, piece_bytes, [&](std::size_t first, int bytes) {
      const Bytes own = transfer_.input.subspan(first, bytes);
      std::ranges::copy(own, output_ + rank_ * block + first);
      for (int turn = 1; turn < ranks_; ++turn)
        swap(turn, own, transfer_.output.subspan(before(turn) * block + first, bytes));
    });
  }

  void reduce_scatter() const {
    const std::size_t block = transfer_.output.size();
    in_pieces(block, piece_bytes, [&](std::size_t first, int bytes) {
      const auto part = [&](int rank) { return transfer_.input.subspan(rank * block + first, bytes); };
      const Room total = transfer_.output.subspan(first, bytes), arrived = scratch(bytes);
      for (int turn = 1; turn < ranks_; ++turn) {
        swap(turn, part(after(turn)), turn == 1 ? total : arrived);
        add(turn == 1 ? part(rank_) : Bytes(arrived), total);
      }
    });
  }

  void send() const {
    Worker::Parcel& parcel = Worker::instance().post(message_header(transfer_.input.size()), transfer_.input);
    const auto post = [&](const void* start, std::size_t bytes, Tag tag) {
      // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the worker completes it.
      check(MPI_Isend(start, static_cast<int>(bytes), MPI_BYTE, peer_, tag, communicator_,
                      &parcel.requests.emplace_back()));
    };
    post(parcel.header.data(), parcel.header.size(), header_tag);
    in_pieces(parcel.bytes.size(), 16 * piece_bytes,
              [&](std::size_t first, int bytes) { post(parcel.bytes.data() + first, bytes, parcel_tag); });
  }

  void receive() const {
    MPI_Status status;
    Worker::instance().await([&] {
      int has_come = 0;
      check(MPI_Iprobe(peer_, header_tag, communicator_, &has_come, &status));
      return has_come != 0;
    });
    int length = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &length));
    std::string header(length, ' ');
    check(MPI_Recv(header.data(), length, MPI_BYTE, peer_, header_tag, communicator_, MPI_STATUS_IGNORE));
    if (header == ending) detail::fail(ErrorKind::device, "rank ", peer_, ' ', ending);
    if (const std::string expected = message_header(transfer_.output.size()); header != expected)
      throw Error(ErrorKind::device, describe_difference(peer_, header, rank_, expected));
    in_pieces(transfer_.output.size(), 16 * piece_bytes, [&](std::size_t first, int bytes) {
      check(MPI_Recv(output_ + first, bytes, MPI_BYTE, peer_, parcel_tag, communicator_, MPI_STATUS_IGNORE));
    });
  }

 private:
  template <class Move>
  static void in_pieces(std::size_t bytes, std::size_t piece, const Move& move) {
    for (std::size_t first = 0; first < bytes; first += piece) {
      move(first, static_cast<int>(std::min(piece, bytes - first)));
      Worker::instance().note_progress();
    }
  }

  int after(int turn) const { return (rank_ + turn) % ranks_; }
  int before(int turn) const { return (rank_ + ranks_ - turn) % ranks_; }

  static Room scratch(std::size_t bytes) {
    static std::vector<std::byte>& memory = *new std::vector<std::byte>(piece_bytes);
    return Room(memory).first(bytes);
  }

  // Each rank adds up one part of the `count` numbers, and then hands it round.
  void sum_in_pairs(std::byte* numbers, std::int64_t count) const {
    const auto start = [&](int rank) { return numbers + count * rank / ranks_ * number_bytes(); };
    const auto part = [&](int rank) { return Room(start(rank), start(rank + 1)); };
    const Room own = part(rank_), arrived = scratch(own.size());
    for (int turn = 1; turn < ranks_; ++turn) {
      swap(turn, part(after(turn)), arrived);
      add(arrived, own);
    }
    for (int turn = 1; turn < ranks_; ++turn) swap(turn, own, part(before(turn)));
  }

  void swap(int turn, Bytes sent, Room received) const {
    std::array<MPI_Request, 2> requests{};
    check(MPI_Irecv(received.data(), static_cast<int>(received.size()), MPI_BYTE, before(turn), piece_tag,
                    communicator_, &requests[0]));
    check(MPI_Isend(sent.data(), static_cast<int>(sent.size()), MPI_BYTE, after(turn), piece_tag,
                    communicator_, &requests[1]));
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the worker completes them.
    Worker::instance().complete(requests);
  }

  void add(Bytes part, Room total) const {
    check(MPI_Reduce_local(part.data(), total.data(), static_cast<int>(total.size()) / number_bytes(),
                           number_type(), MPI_SUM));
  }

  int number_bytes() const { return transfer_.dtype.real().size_in_bytes(); }

  // Unsigned sums wrap, and have the bits of signed ones.
  MPI_Datatype number_type() const {
    if (transfer_.dtype.is_int()) return number_bytes() == 4 ? MPI_UINT32_T : MPI_UINT64_T;
    return number_bytes() == 4 ? MPI_FLOAT : MPI_DOUBLE;
  }

  std::string message_header(std::size_t bytes) const {
    return text("has a message\n", transfer_.collective->contents, '\n', bytes, " bytes");
  }

  MPI_Comm communicator_;
  const detail::Transfer& transfer_;
  std::byte* output_;
  int rank_, ranks_, peer_;
};

}  // namespace

std::string describe(const detail::Transfer& transfer) {
  const detail::Collective& collective = *transfer.collective;
  return text("calls ", collective.name,
              collective.kind == Kind::broadcast ? text(" from rank ", collective.peer) : "",
              transfer.gpu ? " on a GPU" : "", '\n', collective.contents, '\n', transfer.input.size(),
              " bytes in and ", transfer.output.size(), " out");
}

void end_messages(MPI_Comm communicator) {
  int rank = 0, ranks = 0;
  check(MPI_Comm_rank(communicator, &rank));
  check(MPI_Comm_size(communicator, &ranks));
  Worker::Parcel& parcel = Worker::instance().post(std::string(ending), {});
  for (int turn = 1; turn < ranks; ++turn) {
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the worker completes it.
    check(MPI_Isend(parcel.header.data(), static_cast<int>(ending.size()), MPI_BYTE, (rank + turn) % ranks,
                    header_tag, communicator, &parcel.requests.emplace_back()));
  }
}

void carry_out(MPI_Comm communicator, const detail::Transfer& transfer) {
  const Carrier carrier(communicator, transfer);
  const Kind kind = transfer.collective->kind;
  if (kind != Kind::send && kind != Kind::receive) agree(communicator, describe(transfer));
  switch (kind) {
    case Kind::all_sum: return carrier.all_sum();
    case Kind::all_gather: return carrier.all_gather();
    case Kind::reduce_scatter: return carrier.reduce_scatter();
    case Kind::broadcast: return carrier.broadcast();
    case Kind::send: return carrier.send();
    case Kind::receive: return carrier.receive();
  }
}

}  // namespace frit::distributed::mpi
