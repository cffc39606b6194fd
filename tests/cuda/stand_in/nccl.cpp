// A stand-in for NCCL. Each rank leaves its input in a file under STAND_IN_NCCL_FOLDER, and reads the
// others'. STAND_IN_NCCL_FAULT makes a process's transfers hang: 1 in silence, and 2 with an error to report.

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>
#include <vector>

#include "driver.hpp"

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): NCCL's names.
#if defined(STAND_IN_HAS_NCCL_H)
#include <nccl.h>
#else
enum ncclResult_t { ncclSuccess = 0, ncclInvalidArgument = 4, ncclInvalidUsage = 5, ncclRemoteError = 6 };
enum ncclDataType_t { ncclUint8 = 1, ncclUint32 = 3, ncclUint64 = 5, ncclFloat32 = 7, ncclFloat64 = 8 };
enum ncclRedOp_t { ncclSum = 0 };
struct ncclUniqueId {
  char internal[128];  // NOLINT(modernize-avoid-c-arrays)
};
using ncclComm_t = struct ncclComm*;
using cudaStream_t = struct CUstream_st*;
#endif

extern "C" stand_in::Status cuCtxGetDevice(int* device);

struct ncclComm {
  std::string id;
  int ranks, rank;
  int rounds = 0;
  std::atomic<bool> is_aborted = false, has_failed = false;
};

namespace stand_in {
namespace {

using Inputs = std::vector<std::string>;

std::string path_of(const ncclComm& group, int round, int rank) {
  const char* folder = std::getenv("STAND_IN_NCCL_FOLDER");
  return std::string(folder != nullptr ? folder : "/tmp") + '/' + group.id + '-' + std::to_string(round) +
         '-' + std::to_string(rank);
}

void publish(const std::string& path, const std::string& bytes) {
  std::ofstream(path + ".part", std::ios::binary) << bytes;
  std::rename((path + ".part").c_str(), path.c_str());
}

// Empty if the communicator is aborted first.
Inputs collect(const ncclComm& group, int round) {
  Inputs inputs;
  for (int rank = 0; rank < group.ranks; ++rank) {
    const std::string path = path_of(group, round, rank);
    for (; access(path.c_str(), R_OK) != 0; usleep(200)) {
      if (group.is_aborted) return {};
    }
    inputs.push_back((std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str());
  }
  return inputs;
}

std::size_t size_of(ncclDataType_t type) {
  return type == ncclUint8 ? 1 : type == ncclUint32 || type == ncclFloat32 ? 4 : 8;
}

template <class Number>
void add(const Inputs& inputs, std::size_t first, std::size_t count, void* output) {
  for (std::size_t place = 0; place < count; ++place) {
    Number total = 0;
    for (const std::string& input : inputs) {
      Number one;
      std::memcpy(&one, input.data() + (first + place) * sizeof one, sizeof one);
      total += one;
    }
    static_cast<Number*>(output)[place] = total;
  }
}

ncclResult_t exchange(const char* name, const void* input, std::size_t input_bytes, void* output,
                      std::size_t output_bytes, ncclComm_t group, cudaStream_t stream,
                      const std::function<void(const Inputs&)>& write) {
  auto* side = reinterpret_cast<SideStream*>(stream);
  const Status status = in_stream(name, side->gpu, [&](Gpu& gpu) {
    if (!gpu.memory.contains(input, input_bytes) || !gpu.memory.contains(output, output_bytes))
      return refuse(invalid_value, "a transfer reaches outside this GPU's memory");
    if (group->is_aborted) return refuse(invalid_handle, "a communicator is used after its end");
    const int round = ++group->rounds;
    const std::string early(static_cast<const char*>(input), input_bytes);
    const std::int64_t fault = setting("STAND_IN_NCCL_FAULT", 0);
    if (fault == 0) publish(path_of(*group, round, group->rank), early);
    group->has_failed = fault == 2;
    side->queue.emplace_back([=] {
      if (std::memcmp(input, early.data(), input_bytes) != 0)
        return refuse(launch_failed, "a transfer's input changes while it runs");
      if (const Inputs inputs = collect(*group, round); !inputs.empty()) write(inputs);
      return success;
    });
    return success;
  });
  return status == success ? ncclSuccess : ncclInvalidArgument;
}

// Sums `parts` blocks of `count` numbers, and keeps this rank's, or the only one.
ncclResult_t sum(const char* name, const void* input, void* output, std::size_t count, int parts,
                 ncclDataType_t type, ncclRedOp_t operation, ncclComm_t group, cudaStream_t stream) {
  const auto adder = type == ncclUint32    ? add<std::uint32_t>
                     : type == ncclUint64  ? add<std::uint64_t>
                     : type == ncclFloat32 ? add<float>
                     : type == ncclFloat64 ? add<double>
                                           : nullptr;
  if (adder == nullptr || operation != ncclSum) return ncclInvalidArgument;
  const std::size_t bytes = count * size_of(type);
  return exchange(name, input, parts * bytes, output, bytes, group, stream,
                  [=](const Inputs& inputs) { adder(inputs, group->rank % parts * count, count, output); });
}

ncclResult_t end(ncclComm_t group, const std::string& how) {
  publish(path_of(*group, 0, group->rank) + '.' + how, "");
  return group->is_aborted.exchange(true) ? ncclInvalidArgument : ncclSuccess;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

extern "C" {

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "the network is down" : "the stand-in refused";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  std::snprintf(id->internal, sizeof id->internal, "%d.%d", getpid(), ++made);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int ranks, ncclUniqueId id, int rank) {
  int device = 0;
  if (cuCtxGetDevice(&device) != success) return ncclInvalidUsage;
  *made = new ncclComm{id.internal, ranks, rank};
  publish(path_of(**made, 0, rank), std::to_string(device));
  const Inputs devices = collect(**made, 0);
  for (int other = 0; other < ranks; ++other) {
    if (other != rank && devices[other] == devices[rank]) return ncclInvalidUsage;
  }
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t group, ncclResult_t* error) {
  *error = group->has_failed ? ncclRemoteError : ncclSuccess;
  return group->is_aborted ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t group) { return end(group, "aborted"); }

ncclResult_t ncclCommDestroy(ncclComm_t group) { return end(group, "destroyed"); }

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t group, cudaStream_t stream) {
  return sum(__func__, input, output, count, 1, type, operation, group, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t group, cudaStream_t stream) {
  return sum(__func__, input, output, count, group->ranks, type, operation, group, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclComm_t group, cudaStream_t stream) {
  const std::size_t bytes = count * size_of(type);
  return exchange(__func__, input, bytes, output, bytes * group->ranks, group, stream,
                  [=](const Inputs& inputs) {
                    for (int rank = 0; rank < group->ranks; ++rank)
                      inputs[rank].copy(static_cast<char*>(output) + rank * bytes, bytes);
                  });
}

ncclResult_t ncclBroadcast(const void* input, void* output, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t group, cudaStream_t stream) {
  const std::size_t bytes = count * size_of(type);
  return exchange(__func__, input, bytes, output, bytes, group, stream,
                  [=](const Inputs& inputs) { inputs.at(root).copy(static_cast<char*>(output), bytes); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, performance-enum-size)
