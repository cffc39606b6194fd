#pragma once

#include <span>
#include <string>
#include <string_view>

#include "frit/detail/collective.hpp"
#include "graph/node.hpp"

namespace frit::runtime {

/// Submits the work that stores each of `values`, which may be on several devices. Throws for a traced value.
void evaluate(std::span<const graph::Value> values);

/// Has this thread's next evaluation compute `value` first, after those that are queued already, and then
/// throw if `channel` has failed.
void queue_collective(graph::Value value, detail::Channel& channel);
bool has_queued_collectives() noexcept;

/// Evaluates `values` and waits for their devices.
void evaluate_and_wait(std::span<const graph::Value> values);

/// Evaluates `value`, throws if it depends on an index that was out of range, and gives its storage, in any
/// layout.
const graph::Storage& read(const graph::Value& value);

/// A value equal to `value` that is stored in row-major order; `value` itself if that is, or if it is traced.
graph::Value contiguous(const graph::Value& value);

/// The backstop on laziness: evaluates `value` if too many nodes or bytes hang on it.
void bound_pending(const graph::Value& value);

/// The kernels that `evaluate` would run: as fusions if `language` is empty, else as `ir` or as source.
std::string explain(std::span<const graph::Value> values, std::string_view language);

}  // namespace frit::runtime
