#include "transform/tape.hpp"

#include <algorithm>

#include "frit/detail/collective.hpp"
#include "transform/rules/rules.hpp"

namespace frit::transform {
namespace {

template <class Visit>
void for_each_recording(const Visit& visit) {
  for (graph::Observer* observer = graph::Observer::innermost(); observer != nullptr;
       observer = observer->outer()) {
    visit(*static_cast<Tape::Recording*>(observer));
  }
}

template <class Visit>
void for_each_tape(const Visit& visit) {
  for_each_recording([&](Tape::Recording& recording) { visit(recording.tape); });
}

void pull_back_custom(const Tape::Step& step, Tensors cotangents,
                      const std::function<Cotangent*(const Tensor&)>& of) {
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (!cotangents[i].defined()) cotangents[i] = zeros_like(step.outputs[i]);
  }
  const Tensors pulled = [&] {
    // What a rule computes again, it means not to keep from the forward pass.
    const graph::Repetition again;
    return step.rule->backward(step.inputs, step.outputs, cotangents);
  }();
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    Cotangent* target = of(step.inputs[i]);
    if (target == nullptr || !pulled[i].defined()) continue;
    if (pulled[i].shape() != step.inputs[i].shape()) {
      fail(ErrorKind::value, "custom_gradient: a cotangent of shape ", pulled[i].shape(),
           " for an argument of shape ", step.inputs[i].shape());
    }
    target->add(pulled[i]);
  }
}

}  // namespace

void Tape::Recording::observe(const graph::Operation& operation, std::span<const Value* const> inputs,
                              const Value& result) {
  const bool is_opaque =
      operation.primitive == graph::Primitive::reshape && operation.attributes == graph::Attributes{1};
  if (is_opaque || !operation.dtype.is_inexact()) return;
  if (std::ranges::none_of(inputs, [&](const Value* input) { return tape.follows(*input); })) return;
  Step step{operation, {}, {Tensor(result)}};
  for (const Value* input : inputs) step.inputs.emplace_back(*input);
  tape.add(std::move(step));
}

Tensor Tape::watch(const Tensor& x) {
  const Value start = graph::identity(node_of(x), false);
  add({start->operation, {}, {Tensor(start)}});
  return Tensor(start);
}

const Tape::Step* Tape::maker(const Tensor& x) const {
  const auto found = steps_by_output_.find(node_of(x).get());
  return found == steps_by_output_.end() ? nullptr : &steps_[found->second];
}

void Tape::add(Step step) {
  for (const Tensor& output : step.outputs) {
    if (output.dtype().is_inexact()) steps_by_output_.emplace(node_of(output).get(), steps_.size());
  }
  steps_.push_back(std::move(step));
}

Tensors Tape::pull_back(std::span<const Tensor> outputs, std::span<const Tensor> cotangents,
                        std::span<const Tensor> watched) const {
  std::unordered_map<const graph::Node*, Cotangent> sums;
  const std::function<Cotangent*(const Tensor&)> of = [&](const Tensor& x) {
    return follows(node_of(x)) ? &sums.try_emplace(node_of(x).get(), x).first->second : nullptr;
  };
  const auto take = [&](const Tensor& x) {
    auto entry = sums.extract(node_of(x).get());
    return entry ? entry.mapped().total() : Tensor();
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (cotangents[i].defined() && follows(node_of(outputs[i]))) of(outputs[i])->add(cotangents[i]);
  }
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (step->inputs.empty()) continue;
    Tensors arrived;
    for (const Tensor& output : step->outputs) arrived.push_back(take(output));
    if (!step->is_shared && std::ranges::none_of(arrived, &Tensor::defined)) continue;
    if (step->rule != nullptr) {
      pull_back_custom(*step, std::move(arrived), of);
      continue;
    }
    std::vector<Cotangent*> targets;
    for (const Tensor& input : step->inputs) targets.push_back(of(input));
    pull_back_primitive({*this, step->operation, step->inputs, step->outputs[0], arrived[0], targets});
  }
  detail::run_collectives();
  Tensors results;
  for (const Tensor& start : watched) {
    const Tensor total = take(start);
    results.push_back(total.defined() ? total : zeros_like(start));
  }
  return results;
}

bool is_watched(const Value& value) {
  bool found = false;
  for_each_tape([&](const Tape& tape) { found = found || tape.follows(value); });
  return found;
}

Tensors with_rule(std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                  std::shared_ptr<const CustomRule> rule) {
  const std::vector<Value> values = values_of(joined({outputs, inputs}));
  Tensors results;
  if (std::ranges::any_of(values, [](const Value& value) { return value->traced != 0; })) {
    // The rule stays in the trace, for any gradient that is taken of it later.
    results = tensors_of(graph::bundle(values, outputs.size(), rule));
  } else if (std::ranges::any_of(values, is_watched)) {
    for (const Tensor& output : outputs) results.emplace_back(graph::identity(node_of(output), true));
  } else {
    return {outputs.begin(), outputs.end()};
  }
  for_each_tape([&](Tape& tape) {
    if (std::ranges::any_of(inputs, [&](const Tensor& input) { return tape.follows(node_of(input)); })) {
      tape.add({{}, {inputs.begin(), inputs.end()}, results, rule});
    }
  });
  return results;
}

void add_shared_step(const Tensor& input, const Tensor& output, const detail::Backward& backward) {
  const auto rule = std::make_shared<const CustomRule>(backward);
  for_each_recording([&](Tape::Recording& recording) {
    const bool is_shared = recording.shields == 0;
    if (is_shared || recording.tape.follows(node_of(input)))
      recording.tape.add({{}, {input}, {output}, rule, is_shared});
  });
}

Shield::Shield() noexcept {
  for_each_recording([](Tape::Recording& recording) { ++recording.shields; });
}

Shield::~Shield() {
  for_each_recording([](Tape::Recording& recording) { --recording.shields; });
}

Tensors pull_back_through(const detail::FlatFunction& function, std::span<const Tensor> inputs,
                          std::span<const Tensor> cotangents) {
  Tape tape;
  Tensors arguments(inputs.begin(), inputs.end());
  Tensors watched;
  for (Tensor& argument : arguments) {
    if (argument.dtype().is_inexact()) argument = watched.emplace_back(tape.watch(argument));
  }
  Tensors outputs;
  {
    const Tape::Recording recording(tape);
    outputs = function(arguments);
  }
  const Tensors pulled = tape.pull_back(outputs, cotangents, watched);
  auto next = pulled.begin();
  for (Tensor& argument : arguments) argument = argument.dtype().is_inexact() ? *next++ : Tensor();
  return arguments;
}

}  // namespace frit::transform
