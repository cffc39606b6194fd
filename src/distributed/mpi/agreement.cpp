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

void agree(MPI_Comm communicator, const std::string& call, bool is_timed) {
  // After a time-out MPI may still write these. Only the worker is here, and it does not come back then.
  static std::array<std::int64_t, 2> largest;
  static MPI_Request request;
  largest = {digest(call), ~digest(call)};
  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): `MPI_Test` completes it.
  check(MPI_Iallreduce(MPI_IN_PLACE, largest.data(), 2, MPI_INT64_T, MPI_MAX, communicator, &request));
  const auto is_done = [] {
    int flag = 0;
    check(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
    return flag != 0;
  };
  Worker::instance().await(is_done, is_timed);
  if (largest[0] == ~largest[1]) return;
  const std::vector<std::string> calls = gather_calls(communicator, call);
  const auto odd = std::ranges::find_if(calls, [&](const std::string& other) { return other != calls[0]; });
  throw Error(ErrorKind::device,
              describe_difference(0, calls[0], static_cast<int>(odd - calls.begin()), *odd));
}

}  // namespace frit::distributed::mpi
