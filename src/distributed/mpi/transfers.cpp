#include "distributed/mpi/transfers.hpp"

#include <algorithm>

#include "distributed/mpi/agreement.hpp"
#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"

namespace frit::distributed::mpi {
namespace {

using detail::text;
using Kind = detail::Collective::Kind;

// What one rank exchanges with another at a time. MPI counts in ints and allocates temporaries of a call's
// size; and a piece that has just arrived is still in cache when it is added.
constexpr std::size_t piece_bytes = 1 << 20;

enum Tag : std::uint8_t { header_tag, parcel_tag, piece_tag };

class Carrier {
 public:
  Carrier(MPI_Comm communicator, const detail::Transfer& transfer)
      : communicator_(communicator),
        transfer_(transfer),
        input_(transfer.input.data()),
        output_(transfer.output.data()),
        rank_(transfer.collective->channel->rank),
        ranks_(transfer.collective->channel->size),
        peer_(transfer.collective->peer) {}

  void all_sum() const {
    in_pieces(transfer_.output.size(), piece_bytes * std::min(ranks_, 1024),
              [&](std::size_t first, int bytes) {
                check(MPI_Allreduce(MPI_IN_PLACE, output_ + first, bytes / number_bytes(), number_type(),
                                    MPI_SUM, communicator_));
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
    std::ranges::copy(transfer_.input, output_ + rank_ * block);
    in_pieces(block, piece_bytes, [&](std::size_t first, int bytes) {
      for (int turn = 1; turn < ranks_; ++turn)
        swap(turn, input_ + first, output_ + before(turn) * block + first, bytes);
    });
  }

  void reduce_scatter() const {
    const std::size_t block = transfer_.output.size();
    static std::vector<std::byte>& arrived = *new std::vector<std::byte>(piece_bytes);
    in_pieces(block, piece_bytes, [&](std::size_t first, int bytes) {
      const auto add = [&](const std::byte* part) {
        check(MPI_Reduce_local(part, output_ + first, bytes / number_bytes(), number_type(), MPI_SUM));
      };
      for (int turn = 1; turn < ranks_; ++turn) {
        swap(turn, input_ + after(turn) * block + first, turn == 1 ? output_ + first : arrived.data(), bytes);
        add(turn == 1 ? input_ + rank_ * block + first : arrived.data());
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

  void swap(int turn, const std::byte* sent, std::byte* received, int bytes) const {
    check(MPI_Sendrecv(sent, bytes, MPI_BYTE, after(turn), piece_tag, received, bytes, MPI_BYTE, before(turn),
                       piece_tag, communicator_, MPI_STATUS_IGNORE));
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
  const std::byte* input_;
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
