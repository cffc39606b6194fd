#include "frit/scan.hpp"

#include <algorithm>

#include "frit/random.hpp"
#include "transform/collectives.hpp"
#include "transform/replay.hpp"
#include "transform/tape.hpp"
#include "transform/trace.hpp"

namespace frit {
namespace transform {
namespace {

// A loop that also stacks the carries that each step starts from, which its gradient needs. They are results
// like the others, so the same rule serves for every order.
struct RememberingLoop {
  Device device;
  std::shared_ptr<const graph::Program> body;
  graph::LoopShape shape;
  std::vector<bool> watched;  // For each argument.

  Tensors step(std::span<const Tensor> arguments) const {
    return joined({replay(device, *body, arguments), arguments.first(shape.carries)});
  }

  Tensors forward(std::span<const Tensor> arguments) const {
    const auto constants = arguments.subspan(shape.carries + shape.sequences);
    return detail::scan_leaves(
        [&](std::span<const Tensor> inputs) { return step(joined({inputs, constants})); },
        arguments.first(shape.carries), arguments.subspan(shape.carries, shape.sequences),
        {shape.steps, shape.reverse});
  }

  // A loop the other way, which carries the cotangents of the carries and the sums of those of the constants.
  Tensors backward(std::span<const Tensor> arguments, std::span<const Tensor> results,
                   std::span<const Tensor> cotangents) const {
    const auto carries = static_cast<std::size_t>(shape.carries);
    const std::size_t varying = carries + shape.sequences;
    Tensors state(cotangents.begin(), cotangents.begin() + shape.carries);
    std::vector<std::size_t> summed, stacked;
    for (std::size_t i = carries; i < arguments.size(); ++i) {
      if (watched[i]) (i < varying ? stacked : summed).push_back(i);
    }
    for (const std::size_t i : summed) state.push_back(zeros_like(arguments[i]));

    const auto pull_step = [&](std::span<const Tensor> inputs) {
      const auto own = inputs.subspan(state.size());
      const Tensors pulled = pull_back_through([&](std::span<const Tensor> same) { return step(same); },
                                               joined({own.first(varying), arguments.subspan(varying)}),
                                               joined({inputs.first(carries), own.subspan(varying)}));
      Tensors outputs;
      for (std::size_t i = 0; i < carries; ++i)
        outputs.push_back(pulled[i].defined() ? pulled[i] : inputs[i]);
      for (const std::size_t i : summed) outputs.push_back(inputs[outputs.size()] + pulled[i]);
      for (const std::size_t i : stacked) outputs.push_back(pulled[i]);
      return outputs;
    };
    const Tensors totals =
        detail::scan_leaves(pull_step, state,
                            joined({results.last(carries), arguments.subspan(carries, shape.sequences),
                                    cotangents.subspan(carries)}),
                            {shape.steps, !shape.reverse});
    Tensors pulled(arguments.size());
    auto next = std::copy_n(totals.begin(), carries, pulled.begin()) - pulled.begin();
    for (const std::size_t i : summed) pulled[i] = totals[next++];
    for (const std::size_t i : stacked) pulled[i] = totals[next++];
    return pulled;
  }
};

}  // namespace

Tensors run_loop(Device device, const std::shared_ptr<const graph::Program>& body,
                 const graph::LoopShape& shape, std::span<const Tensor> arguments) {
  const std::vector<Value> values = values_of(arguments);
  if (std::ranges::none_of(values, is_watched)) {
    const std::vector<Value> results = graph::loop(device, body, shape, values);
    if (detail::Channel* channel = graph::channel_of(*body)) {
      if (results.empty())
        fail(ErrorKind::value, "scan: a body with collectives must have a carry or a result");
      take_turn(results, *channel);
      detail::run_collectives();
    }
    return tensors_of(results);
  }
  RememberingLoop loop{device, body, shape};
  // A traced argument may be watched by a gradient that is taken of the trace later.
  for (const Value& value : values)
    loop.watched.push_back(is_watched(value) || (value->traced != 0 && value->dtype().is_inexact()));
  Tensors results = detail::custom_gradient_leaves(
      [&](std::span<const Tensor> same) { return loop.forward(same); }, arguments,
      [&]() -> detail::Backward { return std::bind_front(&RememberingLoop::backward, loop); });
  results.resize(body->outputs.size());
  return results;
}

}  // namespace transform

detail::Tensors detail::scan_leaves(const FlatFunction& body, std::span<const Tensor> carries,
                                    std::span<const Tensor> xs, const ScanOptions& options) {
  using namespace transform;
  std::optional<std::int64_t> steps = options.length;
  Tensors examples;
  // A number among the carries becomes a tensor like any other.
  for (const Tensor& carry : carries)
    examples.push_back(carry.dtype().is_quantized() ? carry : zeros_like(carry));
  for (const Tensor& x : xs) {
    if (x.ndim() == 0)
      fail(ErrorKind::value, "scan: each of xs needs an axis to step along, got ", x.shape());
    if (steps && *steps != x.shape(0))
      fail(ErrorKind::value, "scan: the lengths ", *steps, " and ", x.shape(0), " differ");
    steps = x.shape(0);
    examples.push_back(without_axis(x, 0));
  }
  if (!steps || *steps < 0) fail(ErrorKind::value, "scan: give xs, or a length that is not negative");
  const Trace traced = trace("scan", examples, [&](std::span<const Tensor> inputs) {
    const Tensors outputs = body(inputs);
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (outputs[i].dtype().is_quantized() && carries[i].dtype().is_quantized() &&
          quantized_axis(outputs[i]) != quantized_axis(carries[i]))
        fail(ErrorKind::value, "scan: the body moves the quantized axis of a carry of ", carries[i].shape());
      if (outputs[i].dtype() == carries[i].dtype() && outputs[i].shape() == carries[i].shape()) continue;
      fail(outputs[i].dtype() == carries[i].dtype() ? ErrorKind::value : ErrorKind::type,
           "scan: the body turns a carry of ", carries[i].dtype(), " ", carries[i].shape(), " into ",
           outputs[i].dtype(), " ", outputs[i].shape());
    }
    return FlatOutputs{outputs};
  });
  Tensors arguments = traced.arguments(joined({carries, xs}));
  // Each step draws its own random numbers.
  for (Tensor& key : std::span(arguments).subspan(examples.size(), traced.random_keys))
    key = random::split(key, *steps);
  const auto sequences = static_cast<std::int64_t>(xs.size() + traced.random_keys);
  return traced
      .results(run_loop(traced.device, traced.program,
                        {*steps, std::ssize(carries), sequences, options.reverse}, arguments))
      .tensors;
}

}  // namespace frit
