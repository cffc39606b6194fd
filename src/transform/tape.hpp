#pragma once

#include <unordered_map>

#include "frit/grad.hpp"
#include "graph/build.hpp"
#include "transform/values.hpp"

namespace frit::transform {

/// A gradient that stands in for that of the operations which made some values.
struct CustomRule final : graph::Rule {
  explicit CustomRule(detail::Backward function) : backward(std::move(function)) {}

  detail::Backward backward;
};

/// The operations that depend on some watched values, in the order in which they were made. It holds handles
/// to their inputs and results, so the graph itself knows nothing of gradients, and values may be read
/// meanwhile.
class Tape {
 public:
  struct Step {
    graph::Operation operation;
    Tensors inputs;
    Tensors outputs;
    std::shared_ptr<const CustomRule> rule;
    /// Whether other ranks take part in its way back, which is then taken even if no cotangent arrives.
    bool is_shared = false;
  };

  /// While it lives, the thread's operations go on a tape.
  class Recording final : public graph::Observer {
   public:
    explicit Recording(Tape& tape) : tape(tape) {}
    void observe(const graph::Operation& operation, std::span<const Value* const> inputs,
                 const Value& result) override;

    Tape& tape;
    int shields = 0;
  };

  /// A tensor equal to `x` from which the tape starts.
  Tensor watch(const Tensor& x);
  bool follows(const Value& value) const { return steps_by_output_.contains(value.get()); }
  /// The step that made `x`, if it is on the tape.
  const Step* maker(const Tensor& x) const;
  void add(Step step);

  /// The cotangents of `watched`, given those of `outputs`, which may be empty.
  Tensors pull_back(std::span<const Tensor> outputs, std::span<const Tensor> cotangents,
                    std::span<const Tensor> watched) const;

 private:
  std::vector<Step> steps_;
  std::unordered_map<const graph::Node*, std::size_t> steps_by_output_;
};

/// Whether a tape that this thread is recording follows `value`.
bool is_watched(const Value& value);

/// `outputs` again, with `rule` for their gradient in `inputs`. No gradient flows into `outputs` themselves.
Tensors with_rule(std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                  std::shared_ptr<const CustomRule> rule);

/// Puts a collective on the thread's tapes. Only another rank may know whether a gradient flows through it,
/// so they take it whether or not they follow `input`.
void add_shared_step(const Tensor& input, const Tensor& output, const detail::Backward& backward);

/// While it lives, the tapes that were being recorded when it was made take only what they follow.
class Shield {
 public:
  Shield() noexcept;
  Shield(const Shield&) = delete;
  ~Shield();
};

/// The cotangents of the inexact `inputs` of `function`, and empty handles for the others.
Tensors pull_back_through(const detail::FlatFunction& function, std::span<const Tensor> inputs,
                          std::span<const Tensor> cotangents);

}  // namespace frit::transform
