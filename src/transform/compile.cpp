#include "frit/compile.hpp"

#include <algorithm>
#include <bit>

#include "device/lru_cache.hpp"
#include "frit/detail/precise_float.hpp"
#include "graph/build.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/footprint.hpp"
#include "transform/replay.hpp"
#include "transform/tape.hpp"
#include "transform/trace.hpp"

namespace frit::detail {

using graph::Value;
using transform::Trace;

namespace {

// What one function keeps. A few traces stay however large they are, so that a loop is not traced at each
// call.
constexpr std::size_t most_trace_bytes = std::size_t{256} << 20;
constexpr std::size_t least_traces = 8, most_traces = 256;

// Its program, and the constants that nothing else holds, such as a mask that the function made for one
// length.
std::size_t weight_of(const Trace& trace) {
  std::size_t bytes = runtime::footprint(*trace.program);
  for (const Value& value : trace.captured) {
    if (value->stored() && value->references == graph::Node::one_handle &&
        value->storage.buffer.use_count() == 1)
      bytes += value->storage.buffer->size();
  }
  return std::clamp(bytes, most_trace_bytes / most_traces, most_trace_bytes / least_traces);
}

}  // namespace

struct TraceCache::Traces {
  device::LruCache<Trace> cache{most_trace_bytes};  // Guarded by `graph_mutex`.
};

TraceCache::TraceCache() : traces_(std::make_shared<Traces>()) {}

FlatOutputs TraceCache::call(std::string key, std::span<const Tensor> inputs,
                             const TracedFunction& function) const {
  append_to_key(key, key.size());
  for (const Tensor& input : inputs) {
    const graph::Node& node = *node_of(input).get();
    append_to_key(key, &detail::backend_of(node.device));
    key += {static_cast<char>(std::hash<DType>{}(node.dtype())), static_cast<char>(node.weak),
            static_cast<char>(node.shape().size())};
    for (const std::int64_t size : node.shape()) append_to_key(key, size);
    if (node.dtype().is_quantized()) append_to_key(key, graph::Quantized::of(node_of(input)).axis);
  }
  std::unique_lock lock(graph::graph_mutex());
  std::shared_ptr<const Trace> known = traces_->cache.find(key);
  lock.unlock();
  if (!known) {
    known = std::make_shared<const Trace>(transform::trace("compile", inputs, function));
    // What it captured from an enclosing transform means nothing once that is over.
    const auto is_transient = [](const Value& value) {
      return value->traced != 0 || transform::is_watched(value);
    };
    if (std::ranges::none_of(known->captured, is_transient)) {
      runtime::evaluate(known->captured);
      const std::size_t weight = weight_of(*known);
      lock.lock();
      const auto dropped = traces_->cache.insert(key, known, weight);
      lock.unlock();
    }
  }
  const Tensors arguments = known->arguments(inputs);
  const std::vector<Value> values = transform::values_of(arguments);
  // A tape and a trace must see each collective, and a call is evaluated by way of its results.
  const bool shows_collectives =
      known->channel != nullptr &&
      (graph::Observer::innermost() != nullptr || transform::is_tracing() || known->program->outputs.empty());
  if (shows_collectives || std::ranges::any_of(values, transform::is_watched)) {
    return known->results(transform::replay(known->device, *known->program, arguments));
  }
  // A loop of calls runs each as the next is made, so that one plan serves it however seldom it is read.
  for (const Value& value : values) {
    if (value->operation.primitive == graph::Primitive::result && value->traced == 0)
      runtime::evaluate({&value, 1});
  }
  const std::vector<Value> results = graph::call(known->device, known->program, values);
  if (known->channel != nullptr) runtime::queue_collective(results[0], *known->channel);
  FlatOutputs outputs = known->results(transform::tensors_of(results));
  if (!outputs.tensors.empty()) runtime::bound_pending(node_of(outputs.tensors[0]));
  return outputs;
}

Tensor runtime_number(double number, Device device) {
  const DType dtype = detail::precise_float(device);
  Value value = graph::scalar(device, dtype,
                              dtype == float64 ? std::bit_cast<std::uint64_t>(number)
                                               : std::bit_cast<std::uint32_t>(static_cast<float>(number)));
  value->weak = true;
  return Tensor(std::move(value));
}

}  // namespace frit::detail
