#include "runtime/throughput/programs.hpp"

#include <algorithm>
#include <array>

#include "graph/build.hpp"
#include "runtime/evaluate.hpp"

namespace frit::runtime {
namespace {

using graph::ScalarOp;
using graph::Value;

constexpr std::int64_t matmul_side = 128;

// Zeros and ones in turn, which every dtype holds.
Value stored_input(Device device, DType dtype, std::int64_t count) {
  const Value bits = graph::elementwise(ScalarOp::bitwise_and, int64, graph::iota(device, count),
                                        graph::literal(device, int64, 1));
  Value input = dtype == int64 ? bits : graph::elementwise(ScalarOp::cast, dtype, bits);
  evaluate_and_wait(std::array{input});
  return input;
}

}  // namespace

ProgramProbe make_program_probe(Device device, const ThroughputKey& key) {
  if (key.has_dtype()) {
    const Value a = graph::reshape(stored_input(device, key.dtype, matmul_side * matmul_side),
                                   {matmul_side, matmul_side});
    return {[=] { return graph::matmul(a, a, key.dtype); }, 2 * matmul_side * matmul_side * matmul_side};
  }
  const int element_bytes = key.kind == ThroughputKind::copy ? 8 : 4;
  const std::int64_t count = std::max<std::int64_t>(key.bytes / element_bytes, 1);
  const Value input = stored_input(device, float32, key.kind == ThroughputKind::write ? 1 : count);
  if (key.kind == ThroughputKind::read) {
    return {[=] { return graph::reduce(ScalarOp::add, input, 1, {}); }, count * element_bytes};
  }
  // A plain copy would be recorded as no work at all.
  return {[=] { return graph::elementwise(ScalarOp::negative, float32, graph::broadcast(input, {count})); },
          key.has_bytes() ? count * element_bytes : 1};
}

}  // namespace frit::runtime
