#include "distributed/mpi/agreement.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <sstream>

#include "distributed/mpi/worker.hpp"
#include "frit/detail/message.hpp"

namespace frit::distributed::mpi {
namespace {

// FNV-1a, which unlike `std::hash` is the same in every build.
std::int64_t digest(const std::string& text) {
  std::uint64_t bits = 0xCBF29CE484222325;
  for (const char letter : text) bits = (bits ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return static_cast<std::int64_t>(bits);
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> gather_calls(MPI_Comm communicator, const std::string& call) {
  int ranks = 0;
  check(MPI_Comm_size(communicator, &ranks));
  std::vector<int> lengths(ranks), starts(ranks);
  const auto length = static_cast<int>(call.size());
  check(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, communicator));
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), ' ');
  check(MPI_Allgatherv(call.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                       communicator));
  std::vector<std::string> calls(ranks);
  for (int rank = 0; rank < ranks; ++rank) calls[rank] = all.substr(starts[rank], lengths[rank]);
  return calls;
}

// The largest digest and the largest complement match only if all digests are equal.
class Vote {
 public:
  void cast(MPI_Comm communicator, const std::string& call) {
    communicator_ = communicator;
    largest_ = {digest(call), ~digest(call)};
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): `MPI_Test` completes it.
    check(MPI_Iallreduce(MPI_IN_PLACE, largest_.data(), 2, MPI_INT64_T, MPI_MAX, communicator, &request_));
  }

  // Whether all ranks have cast theirs. It throws if they differ.
  bool is_carried(const std::string& call) {
    int is_done = 0;
    check(MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE));
    if (is_done == 0) return false;
    if (largest_[0] == ~largest_[1]) return true;
    const std::vector<std::string> calls = gather_calls(communicator_, call);
    const auto odd = std::ranges::find_if(calls, [&](const std::string& other) { return other != calls[0]; });
    throw Error(ErrorKind::device,
                describe_difference(0, calls[0], static_cast<int>(odd - calls.begin()), *odd));
  }

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::array<std::int64_t, 2> largest_ = {};
};

}  // namespace

std::string describe_difference(int first_rank, const std::string& first, int second_rank,
                                const std::string& second) {
  const std::vector<std::string> ours = lines_of(first), theirs = lines_of(second);
  const auto [one, other] = std::ranges::mismatch(ours, theirs);
  const std::string_view verb = one == ours.begin() ? " " : " has ";
  return detail::text("the ranks disagree: rank ", first_rank, verb,
                      one != ours.end() ? *one : "nothing more", ", but rank ", second_rank, verb,
                      other != theirs.end() ? *other : "nothing more");
}

void agree(MPI_Comm communicator, const std::string& call) {
  // After a time-out MPI may still write this. Only the worker is here, and it does not come back then.
  static auto& vote = *new Vote;
  vote.cast(communicator, call);
  Worker::instance().await([&] { return vote.is_carried(call); });
}

std::vector<MPI_Comm>& open_communicators() {
  static auto& communicators = *new std::vector<MPI_Comm>;
  return communicators;
}

void agree_to_end(const std::function<void()>& meanwhile) {
  const std::string call(ending);
  static auto& votes = *new std::deque<Vote>;
  for (MPI_Comm communicator : open_communicators()) votes.emplace_back().cast(communicator, call);
  const auto is_done = [&] {
    meanwhile();
    const auto carried = std::ranges::count_if(votes, [&](Vote& vote) { return vote.is_carried(call); });
    return carried == std::ssize(votes);
  };
  Worker::instance().await(is_done, false);
}

}  // namespace frit::distributed::mpi
