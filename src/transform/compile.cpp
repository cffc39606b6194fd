#include "frit/compile.hpp"

#include <algorithm>
#include <bit>

#include "graph/build.hpp"
#include "ops/generator.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/lru_cache.hpp"
#include "transform/capture.hpp"
#include "transform/values.hpp"

namespace frit::detail {
namespace {

using graph::Value;

struct Trace {
  transform::Capture capture;
  Device device;
  std::size_t random_keys;  // Inputs that follow the function's own, and are drawn at each call.
  std::shared_ptr<const void> structure;
};

std::shared_ptr<const Trace> trace(std::span<const Tensor> inputs, const TraceCache::Function& function) {
  std::vector<Value> placeholders;
  std::vector<Tensor> arguments;
  for (const Tensor& input : inputs) {
    placeholders.push_back(graph::placeholder(input.device(), input.dtype(), input.shape()));
    placeholders.back()->weak = input.value()->weak;
    arguments.emplace_back(placeholders.back());
  }
  TraceCache::Outputs outputs;
  {
    const ops::KeySource keys(
        [&](Device device) { return placeholders.emplace_back(graph::placeholder(device, uint64, {})); });
    outputs = function(arguments);
  }
  const std::vector<Value> results = transform::values_of(outputs.tensors);
  const Device device = results.empty() ? Device() : results[0]->device;
  for (const Value& result : results) {
    if (result->device == device) continue;
    fail(ErrorKind::value, "compile: the results must be on one device, got ", device, " and ",
         result->device);
  }
  for (const Value& placeholder : placeholders) {
    if (placeholder->device == device || results.empty()) continue;
    fail(ErrorKind::value, "compile: an argument is on ", placeholder->device, " but the results are on ",
         device);
  }
  return std::make_shared<const Trace>(Trace{transform::capture(placeholders, results), device,
                                             placeholders.size() - inputs.size(),
                                             std::move(outputs.structure)});
}

}  // namespace

struct TraceCache::State {
  runtime::LruCache<Trace> traces{256};  // Guarded by `graph_mutex`.
};

TraceCache::TraceCache() : state_(std::make_shared<State>()) {}

TraceCache::Outputs TraceCache::call(std::string key, std::span<const Tensor> inputs,
                                     const Function& function) const {
  append_to_key(key, key.size());
  for (const Tensor& input : inputs) {
    const graph::Node& node = *input.value().get();
    append_to_key(key, &node.device.backend());
    key += {static_cast<char>(node.dtype().code()), static_cast<char>(node.weak),
            static_cast<char>(node.shape().size())};
    for (const std::int64_t size : node.shape()) append_to_key(key, size);
  }
  std::unique_lock lock(graph::graph_mutex());
  std::shared_ptr<const Trace> known = state_->traces.find(key);
  lock.unlock();
  if (!known) {
    known = trace(inputs, function);
    // What it captured from an enclosing trace means nothing once that is over.
    const std::vector<Value>& captured = known->capture.captured;
    if (std::ranges::none_of(captured, [](const Value& value) { return value->traced; })) {
      runtime::evaluate(captured);
      lock.lock();
      const auto dropped = state_->traces.insert(key, known);
      lock.unlock();
    }
  }
  std::vector<Value> arguments = transform::values_of(inputs);
  // A loop of calls runs each as the next is made, so that one plan serves it however seldom it is read.
  for (const Value& argument : arguments) {
    if (argument->operation.primitive == graph::Primitive::result && !argument->traced)
      runtime::evaluate({&argument, 1});
  }
  for (std::size_t i = 0; i < known->random_keys; ++i) arguments.push_back(ops::next_key(known->device));
  arguments.insert(arguments.end(), known->capture.captured.begin(), known->capture.captured.end());
  Outputs outputs{{}, known->structure};
  for (Value& result : graph::call(known->device, known->capture.program, arguments)) {
    outputs.tensors.emplace_back(std::move(result));
  }
  if (!outputs.tensors.empty()) runtime::bound_pending(outputs.tensors[0].value());
  return outputs;
}

Tensor runtime_number(double number, Device device) {
  Value value = graph::scalar(device, float64, std::bit_cast<std::uint64_t>(number));
  value->weak = true;
  return Tensor(std::move(value));
}

}  // namespace frit::detail
