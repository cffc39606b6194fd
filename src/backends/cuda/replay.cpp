#include "backends/cuda/replay.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/cuda/code.hpp"
#include "backends/cuda/memory.hpp"

namespace frit::cuda {
namespace {

using device::Bindings;
using kernel::ParameterKind;

// Building a graph costs several plain runs, and launching one costs a few kernels.
constexpr int runs_before_graph = 2;
constexpr std::size_t least_graph_kernels = 4;

}  // namespace

Replay::Replay(const Context& context, const device::CommandList& list) : context_(context) {
  std::size_t count = 0;
  for (const device::Launch& launch : list.commands) count += launch.arguments.size();
  words_.reserve(count);
  pointers_.reserve(count);
  for (const device::Launch& launch : list.commands) {
    if (dynamic_cast<const BlasCode*>(launch.kernel.get()) != nullptr) {
      const Current current(context_);
      steps_.push_back({.product = std::make_unique<BlasProduct>(context_, launch)});
      calls_library_ = true;
      continue;
    }
    Step& step = steps_.emplace_back(Step{static_cast<const Code&>(*launch.kernel).call(launch.tasks)});
    most_tasks_ = std::max(most_tasks_, launch.tasks);
    step.call.arguments = pointers_.data() + pointers_.size();
    for (const device::Argument& argument : launch.arguments) {
      // A narrower parameter takes a word's first bytes, which are its lowest.
      pointers_.push_back(&words_.emplace_back(argument.value));
      if (argument.kind != ParameterKind::size) step.variables.push_back({argument, &words_.back()});
    }
  }
}

Replay::~Replay() {
  if (graph_ == nullptr) return;
  const Current current(context_);
  drop_graph();
}

void Replay::check_grids() const {
  if (most_tasks_ <= std::numeric_limits<int>::max()) return;
  detail::fail(ErrorKind::device, "cuda: cannot launch ", most_tasks_, " workgroups: the most is 2^31 - 1");
}

void Replay::run(const Bindings& bindings) {
  check_grids();
  const std::lock_guard lock(mutex_);
  const Current current(context_);
  const bool suits_graph = steps_.size() >= least_graph_kernels && !calls_library_;
  if (!suits_graph || runs_ < runs_before_graph) {
    if (suits_graph) ++runs_;
    for (Step& step : steps_) launch(step, bindings);
    return;
  }
  try {
    if (graph_ == nullptr) build_graph();
    launch_graph(bindings);
  } catch (...) {
    drop_graph();  // Its arguments may no longer be those in `words_`.
    throw;
  }
}

std::vector<double> Replay::run_timed(const Bindings& bindings) {
  check_grids();
  const std::lock_guard lock(mutex_);
  const Current current(context_);
  drop_graph();  // It would not learn of the arguments that are bound here.
  std::vector<OwnedEvent> marks;
  std::vector<double> seconds(steps_.size());
  while (marks.size() <= steps_.size()) marks.push_back(make_event(0));
  const auto mark = [&](std::size_t i) {
    check(driver().record_event(marks[i].get(), context_.stream), "record an event");
  };
  mark(0);
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    launch(steps_[i], bindings);
    mark(i + 1);
  }
  check(driver().wait_for_event(marks.back().get()), "finish the work that is timed");
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    float milliseconds = 0;
    check(driver().time_between(&milliseconds, marks[i].get(), marks[i + 1].get()), "time a kernel");
    seconds[i] = milliseconds / 1e3;
  }
  return seconds;
}

bool Replay::bind(Step& step, const Bindings& bindings) {
  bool changed = false;
  for (const auto& [source, word] : step.variables) {
    const std::uint64_t value = source.kind == ParameterKind::buffer
                                    ? address_of(bindings.buffers[source.value])
                                    : bindings.scalars[source.value];
    changed |= std::exchange(*word, value) != value;
  }
  return changed;
}

void Replay::launch(Step& step, const Bindings& bindings) const {
  if (step.product) return step.product->run(bindings);
  bind(step, bindings);
  const KernelCall& call = step.call;
  check(driver().launch(call.function, call.grid_x, 1, 1, call.block_x, 1, 1, call.shared_bytes,
                        context_.stream, call.arguments, nullptr),
        "launch a kernel");
}

void Replay::build_graph() {
  check(driver().create_graph(&graph_, 0), "build a graph");
  const GraphNode* previous = nullptr;
  for (Step& step : steps_) {
    check(driver().add_kernel(&step.node, graph_, previous, previous == nullptr ? 0 : 1, &step.call),
          "build a graph");
    previous = &step.node;
  }
  check(driver().instantiate(&executable_, graph_, 0), "build a graph");
}

void Replay::launch_graph(const Bindings& bindings) {
  for (Step& step : steps_) {
    if (bind(step, bindings))
      check(driver().update_kernel(executable_, step.node, &step.call), "update a graph");
  }
  check(driver().launch_graph(executable_, context_.stream), "launch a graph");
}

void Replay::drop_graph() noexcept {
  if (executable_ != nullptr) driver().destroy_executable(std::exchange(executable_, nullptr));
  if (graph_ != nullptr) driver().destroy_graph(std::exchange(graph_, nullptr));
}

}  // namespace frit::cuda
