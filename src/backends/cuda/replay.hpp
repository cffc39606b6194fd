#pragma once

#include <mutex>
#include <vector>

#include "backends/cuda/blas.hpp"
#include "backends/cuda/driver.hpp"
#include "device/kernel_backend.hpp"

namespace frit::cuda {

/// A command list made ready for one GPU. Its first runs launch each kernel. If it keeps being run it becomes
/// a CUDA graph, in which only the kernels whose arguments have changed are touched.
class Replay final : public device::Prepared {
 public:
  Replay(const Context& context, const device::CommandList& list);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() override;

  void run(const device::Bindings& bindings);
  /// Launches each kernel between two events, waits, and gives the seconds between them.
  std::vector<double> run_timed(const device::Bindings& bindings);

 private:
  /// An argument that is given at each run.
  struct Variable {
    device::Argument source;
    std::uint64_t* word;
  };
  struct Step {
    KernelCall call;
    std::vector<Variable> variables;
    GraphNode node = nullptr;
    std::unique_ptr<BlasProduct> product;  // In place of a kernel.
  };

  /// Called at each run, once the buffers are taken, so that a vast result is reported as a lack of memory.
  void check_grids() const;
  /// Returns whether any argument has changed.
  static bool bind(Step& step, const device::Bindings& bindings);
  void launch(Step& step, const device::Bindings& bindings) const;
  void build_graph();
  void launch_graph(const device::Bindings& bindings);
  void drop_graph() noexcept;

  const Context& context_;
  std::mutex mutex_;
  std::vector<Step> steps_;           // For each launch.
  std::vector<std::uint64_t> words_;  // The arguments of them all.
  std::vector<void*> pointers_;       // To each word.
  std::int64_t most_tasks_ = 0;
  int runs_ = 0;
  bool calls_library_ = false;  // Then it has no graph, since a call's arguments could not be updated.
  Graph graph_ = nullptr;
  ExecutableGraph executable_ = nullptr;
};

}  // namespace frit::cuda
