#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "device/backend.hpp"
#include "device/target.hpp"
#include "kernel/ir.hpp"

namespace frit::device {

/// Machine code for one kernel. It is unloaded with its last owner.
class CompiledKernel {
 public:
  virtual ~CompiledKernel() = default;
};

/// The value of one kernel parameter: for a size the value itself, else a place in `Bindings`.
struct Argument {
  kernel::ParameterKind kind;
  std::int64_t value;
};

struct Launch {
  std::shared_ptr<const CompiledKernel> kernel;
  std::vector<Argument> arguments;  ///< In the order of the kernel's parameters.
  std::int64_t tasks = 1;           ///< They may run in any order, and at once.
  std::int64_t scratch_bytes = 0;   ///< For each running task, aligned to a cache line.
  int stage = 0;                    ///< Which fusion of its plan it computes, or helps to.
};

/// What a back end keeps with a command list, to run it faster.
class Prepared {
 public:
  virtual ~Prepared() = default;
};

/// Work that runs in order, and can be replayed on other data.
struct CommandList {
  std::vector<Launch> commands;
  std::unique_ptr<Prepared> prepared;
};

struct BoundBuffer {
  Buffer* buffer;
  std::int64_t byte_offset;
};

struct Bindings {
  std::span<const BoundBuffer> buffers;
  std::span<const std::uint64_t> scalars;
};

/// A device that takes generated kernels.
class KernelBackend : public Backend {
 public:
  using Backend::Backend;

  virtual const Target& target() const = 0;

  /// Compiles `kernels` and the routines that they call, several at a time, or finds them in the disk cache.
  virtual std::vector<std::shared_ptr<const CompiledKernel>> compile(
      std::span<const kernel::Kernel> kernels) = 0;

  /// Called once for a list, before it is first run.
  virtual void prepare(CommandList& /*commands*/) {}

  /// Submits `commands`. If it throws for lack of memory, nothing has been written.
  virtual void run(const CommandList& commands, const Bindings& bindings) = 0;

  /// Runs `commands` likewise, waits for them, and gives the seconds that each took on the device.
  virtual std::vector<double> run_timed(const CommandList& commands, const Bindings& bindings) = 0;
};

}  // namespace frit::device
