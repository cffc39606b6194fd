#include "frit/grad.hpp"

#include <algorithm>

#include "frit/detail/in_transform.hpp"
#include "transform/replay.hpp"
#include "transform/tape.hpp"
#include "transform/trace.hpp"

namespace frit {

using namespace transform;

bool detail::is_in_transform(const Tensor& x) { return node_of(x)->traced != 0 || is_watched(node_of(x)); }

Tensor stop_gradient(const Tensor& x) {
  if (x.dtype().is_quantized()) return x;
  return detail::is_in_transform(x) ? Tensor(graph::identity(node_of(x), true)) : x;
}

void State::update(const Tensor& value) const {
  if (node_of(value)->traced > (defined() ? value_->traced : 0)) {
    fail(ErrorKind::value,
         "a traced value cannot be kept in state that the function captured: pass the model as an argument");
  }
  value_ = node_of(stop_gradient(value));
}

namespace detail {
namespace {

void check_like(std::string_view name, std::string_view what, std::span<const Tensor> given,
                std::span<const Tensor> values) {
  if (given.size() != values.size())
    fail(ErrorKind::value, name, ": ", given.size(), " ", what, "s for ", values.size(), " tensors");
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (!given[i].defined() || given[i].shape() == values[i].shape()) continue;
    fail(ErrorKind::value, name, ": a ", what, " of shape ", given[i].shape(), " for a tensor of shape ",
         values[i].shape());
  }
}

}  // namespace

std::pair<Tensors, Pullback> vjp_leaves(const FlatFunction& function, std::span<const Tensor> primals) {
  const auto tape = std::make_shared<Tape>();
  Tensors watched;
  for (const Tensor& primal : primals) watched.push_back(tape->watch(primal));
  const Tape::Recording recording(*tape);
  const Tensors outputs = function(watched);
  return {outputs, [tape, watched, outputs](std::span<const Tensor> cotangents) {
            check_like("vjp", "cotangent", cotangents, outputs);
            return tape->pull_back(outputs, cotangents, watched);
          }};
}

std::pair<Tensors, Tensors> value_and_grad_leaves(const FlatFunction& function,
                                                  std::span<const Tensor> primals) {
  if (primals.empty())
    fail(ErrorKind::type, "grad: the argument holds no floating-point tensor that is trainable");
  const auto [outputs, pullback] = vjp_leaves(function, primals);
  if (outputs.empty())
    fail(ErrorKind::value, "grad: the function must give one real number, and gives no tensor");
  if (outputs[0].ndim() != 0 || !outputs[0].dtype().is_float()) {
    fail(outputs[0].ndim() != 0 ? ErrorKind::value : ErrorKind::type,
         "grad: the function must give one real number, got ", outputs[0].dtype(), " ", outputs[0].shape());
  }
  Tensors cotangents(outputs.size());
  cotangents[0] = ones_like(outputs[0]);
  const Tensors all = together(joined({outputs, pullback(cotangents)}));
  const auto middle = all.begin() + std::ssize(outputs);
  return {{all.begin(), middle}, {middle, all.end()}};
}

// A pullback is linear, so its own pullback is the forward derivative, and no operation needs a second rule.
std::pair<Tensors, Tensors> jvp_leaves(const FlatFunction& function, std::span<const Tensor> primals,
                                       std::span<const Tensor> tangents) {
  check_like("jvp", "tangent", tangents, primals);
  const auto [outputs, pullback] = vjp_leaves(function, primals);
  Tensors origins;
  for (const Tensor& output : outputs) origins.push_back(zeros_like(output));
  Tensors pushed = pull_back_through(pullback, origins, tangents);
  for (std::size_t i = 0; i < pushed.size(); ++i) {
    if (!pushed[i].defined()) pushed[i] = origins[i];
  }
  return {outputs, pushed};
}

Tensors custom_gradient_leaves(const FlatFunction& forward, std::span<const Tensor> inputs,
                               const std::function<Backward()>& make_backward) {
  Tensors opaque;
  for (const Tensor& input : inputs) opaque.push_back(stop_gradient(input));
  Tensors outputs = [&] {
    const Shield shield;
    return forward(opaque);
  }();
  if (std::ranges::any_of(values_of(outputs), is_watched)) {
    fail(ErrorKind::value,
         "custom_gradient: the function captures a tensor that is being differentiated; pass it as an "
         "argument");
  }
  if (same_handles(opaque, inputs) || outputs.empty()) return outputs;
  return with_rule(outputs, inputs, std::make_shared<const CustomRule>(make_backward()));
}

FlatOutputs recompute_leaves(std::span<const Tensor> inputs, const TracedFunction& function) {
  const Trace traced = trace("recompute", inputs, function);
  const FlatFunction run = [device = traced.device,
                            program = traced.program](std::span<const Tensor> arguments) {
    return replay(device, *program, arguments);
  };
  const auto backward = [run](std::span<const Tensor> arguments, auto, std::span<const Tensor> cotangents) {
    return pull_back_through(run, arguments, cotangents);
  };
  return traced.results(
      custom_gradient_leaves(run, traced.arguments(inputs), [&] { return Backward(backward); }));
}

}  // namespace detail
}  // namespace frit
