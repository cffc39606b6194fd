// Collectives as nodes, and what gradients and `vmap` make of them.

#include "transform/collectives.hpp"

#include "graph/custom.hpp"
#include "runtime/evaluate.hpp"
#include "transform/tape.hpp"
#include "transform/trace.hpp"

namespace frit {
namespace transform {
namespace {

using detail::Collective;
using graph::Role;
using Kind = Collective::Kind;

// Plans are kept under this, so it covers all that a rule holds.
std::int64_t identity_of(const Collective& collective) {
  std::string key = collective.name + '\n' + collective.contents;
  detail::append_to_key(key, collective.channel);
  detail::append_to_key(key, collective.kind);
  detail::append_to_key(key, collective.peer);
  // Negative, since users' kernels count up from 1.
  return ~static_cast<std::int64_t>(std::hash<std::string>{}(key) >> 1);
}

Value make_node(const Collective& collective, const Tensor& x) {
  graph::Custom custom{identity_of(collective), false, 0, {1}};
  std::vector<Value> inputs = {detail::node_of(x)};
  const auto read_into = [&](const Shape& shape) {
    custom.roles = {Role::read, Role::overwritten};
    inputs.push_back(detail::node_of(zeros(shape, x.dtype(), x.device())));
  };
  Shape shape = x.shape();
  switch (collective.kind) {
    case Kind::all_sum:
    case Kind::broadcast: custom.roles = {Role::updated}; break;
    case Kind::receive: custom.roles = {Role::overwritten}; break;
    case Kind::send: read_into({0}); break;
    case Kind::all_gather:
      shape.insert(shape.begin(), collective.channel->size);
      read_into(shape);
      break;
    case Kind::reduce_scatter:
      shape.erase(shape.begin());
      read_into(shape);
      break;
  }
  const std::vector<Value> results =
      graph::custom(x.device(), std::make_shared<const graph::CollectiveRule>(collective), custom, inputs);
  take_turn(results, *collective.channel);
  return results[0];
}

// Each collective is linear, and this is its transpose. So the gradient is that of the sum of the ranks'
// losses.
Tensor pull_back(Collective collective, const Tensor& x, const Tensor& cotangent) {
  const Kind forward = collective.kind;
  const auto through = [&](Kind kind, const Tensor& given) {
    collective.kind = kind;
    collective.name = "the gradient of " + collective.name;
    return detail::record_collective(collective, given);
  };
  switch (forward) {
    case Kind::all_sum: return through(Kind::all_sum, cotangent);
    case Kind::all_gather: return through(Kind::reduce_scatter, cotangent);
    case Kind::reduce_scatter: return through(Kind::all_gather, cotangent);
    case Kind::send: return through(Kind::receive, x);
    case Kind::receive: through(Kind::send, cotangent); return {};
    case Kind::broadcast: break;
  }
  const Tensor total = through(Kind::all_sum, cotangent);
  return collective.peer == collective.channel->rank ? total : Tensor();
}

// What a channel sums `dtype` in: half types round once, and small integers wrap as they narrow again.
DType summed_as(DType dtype) {
  return dtype.is_inexact() ? dtype.accumulator() : dtype.size_in_bytes() < 4 ? int32 : dtype;
}

}  // namespace

void take_turn(std::span<const Value> results, detail::Channel& channel) {
  if (!add_effect_to_trace(results)) runtime::queue_collective(results[0], channel);
}

Mapped replay_collective(const Collective& collective, const Mapped& x) {
  const bool takes_ranks = x.is_mapped && collective.kind == Kind::reduce_scatter;
  const bool gives_ranks = x.is_mapped && collective.kind == Kind::all_gather;
  const Tensor result =
      detail::record_collective(collective, takes_ranks ? swapaxes(x.tensor, 0, 1) : x.tensor);
  return {gives_ranks ? swapaxes(result, 0, 1) : result, x.is_mapped && collective.kind != Kind::send};
}

}  // namespace transform

Tensor detail::record_collective(const Collective& collective, const Tensor& x) {
  using namespace transform;
  const bool sums = collective.kind == Kind::all_sum || collective.kind == Kind::reduce_scatter;
  if (sums && summed_as(x.dtype()) != x.dtype())
    return astype(record_collective(collective, astype(x, summed_as(x.dtype()))), x.dtype());
  Tensor result(make_node(collective, x));
  if (x.dtype().is_inexact() && graph::Observer::innermost() != nullptr) {
    add_shared_step(x, result, [collective](auto inputs, auto, auto cotangents) {
      return Tensors{pull_back(collective, inputs[0], cotangents[0])};
    });
  }
  return result;
}

bool detail::has_collectives_to_run() noexcept { return runtime::has_queued_collectives(); }

void detail::run_collectives() {
  if (runtime::has_queued_collectives()) runtime::evaluate({});
}

}  // namespace frit
