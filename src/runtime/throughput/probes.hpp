#pragma once

#include <cstdint>

#include "device/target.hpp"
#include "frit/throughput.hpp"
#include "kernel/ir.hpp"

namespace frit::runtime {

/// A kernel that does nothing but the work of one key. Its size 0 is how many rounds it makes, and its size 1
/// is `span`. Buffer 0 takes what keeps the work from being dropped, and buffer 1 is the working set.
struct Probe {
  kernel::Kernel kernel;
  std::int64_t tasks = 1;
  std::int64_t count = 0;  ///< Operations or bytes in one round.
  std::int64_t result_bytes = 0;
  std::int64_t working_bytes = 0;
  std::int64_t span = 0;
};

/// The dtype whose arithmetic stands for that of `dtype`: what kernels compute it in.
DType arithmetic_type(DType dtype);

Probe make_probe(const ThroughputKey& key, const device::Target& target, int threads);

}  // namespace frit::runtime
