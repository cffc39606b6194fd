#pragma once

#include <functional>

#include "frit/throughput.hpp"
#include "graph/node.hpp"

namespace frit::runtime {

/// The operation that stands for a key on a back end which takes no kernels.
struct ProgramProbe {
  std::function<graph::Value()> record;  ///< Makes it anew, on inputs that are stored.
  std::int64_t count;                    ///< Its operations or bytes.
};

ProgramProbe make_program_probe(Device device, const ThroughputKey& key);

}  // namespace frit::runtime
