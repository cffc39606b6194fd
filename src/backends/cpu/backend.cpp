#include <algorithm>
#include <chrono>
#include <fstream>
#include <typeinfo>

#include "backends/cpu/jit.hpp"
#include "backends/cpu/library_code.hpp"
#include "backends/cpu/own_library.hpp"
#include "device/accelerate.hpp"
#include "device/block_pool.hpp"
#include "device/host_memory.hpp"
#include "device/interrupts.hpp"
#include "device/thread_pool.hpp"
#include "dtype/sizes.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"

namespace frit::cpu {
namespace {

using device::Bindings;
using device::Launch;

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return host_processor().name;
}

bool is_library_call(const kernel::Kernel& kernel) {
  return device::library_product::dtype_of(kernel).has_value();
}

std::byte* address_of(const device::BoundBuffer& bound) {
  return static_cast<std::byte*>(bound.buffer->address()) + bound.byte_offset;
}

std::uint64_t argument_word(const device::Argument& argument, const Bindings& bindings) {
  switch (argument.kind) {
    case kernel::ParameterKind::buffer:
      return reinterpret_cast<std::uintptr_t>(address_of(bindings.buffers[argument.value]));
    case kernel::ParameterKind::scalar: return bindings.scalars[argument.value];
    default: return argument.value;
  }
}

/// The memory that a command list needs besides its buffers. All is taken before the first command runs.
class Workspace {
 public:
  Workspace(const device::CommandList& list, int threads) {
    std::size_t most_arguments = 0;
    std::int64_t scratch_threads = 0;
    for (const Launch& launch : list.commands) {
      most_arguments = std::max(most_arguments, launch.arguments.size());
      if (launch.scratch_bytes == 0) continue;
      scratch_stride_ = std::max(scratch_stride_, static_cast<std::size_t>(launch.scratch_bytes));
      scratch_threads = std::max(scratch_threads, std::min<std::int64_t>(launch.tasks, threads));
    }
    if (most_arguments > few_arguments_.size()) many_arguments_.resize(most_arguments);
    scratch_stride_ = align_up(scratch_stride_, device::cache_line);
    // Only within a huge page does a packed block spread evenly over the second-level cache's sets.
    constexpr std::size_t huge_page = 2 << 20;
    const std::size_t bytes = scratch_stride_ * scratch_threads;
    const std::size_t room = bytes > huge_page / 8 ? align_up(bytes, huge_page) : bytes;
    if (bytes > little_scratch_.size()) scratch_ = device::allocate_host(bytes, room);
  }

  /// Runs the tasks from `first` on, and gives the first that has not run.
  std::int64_t run(const Launch& launch, const Bindings& bindings, int threads, std::int64_t first = 0,
                   device::StopCheck should_stop = nullptr) {
    std::uint64_t* arguments = many_arguments_.empty() ? few_arguments_.data() : many_arguments_.data();
    std::uint64_t* word = arguments;
    for (const device::Argument& argument : launch.arguments) *word++ = argument_word(argument, bindings);
    const device::CompiledKernel& code = *launch.kernel;
    if (typeid(code) != typeid(Code)) {
      static_cast<const LibraryCode&>(code).run(arguments);
      return launch.tasks;
    }
    const Code::Entry entry = static_cast<const Code&>(code).entry();
    auto* scratch = scratch_ ? static_cast<std::byte*>(scratch_->address()) : little_scratch_.data();
    const std::size_t stride = launch.scratch_bytes > 0 ? scratch_stride_ : 0;
    return first + device::parallel_for_until(launch.tasks - first, threads, should_stop,
                                              [=](std::int64_t task, int thread) {
                                                entry(arguments, first + task, scratch + thread * stride);
                                              });
  }

 private:
  std::array<std::uint64_t, 64> few_arguments_;
  std::vector<std::uint64_t> many_arguments_;
  // A small operation would spend as long taking its scratch from the pool as computing.
  alignas(device::cache_line) std::array<std::byte, 16 << 10> little_scratch_;
  std::shared_ptr<device::Buffer> scratch_;
  std::size_t scratch_stride_ = 0;
};

class CpuBackend final : public device::KernelBackend, public device::Resumable {
 public:
  CpuBackend() : KernelBackend("cpu") { target_.has_matmul_library = device::accelerate::is_present; }

  std::string description() const override {
    const int threads = thread_count();
    return detail::text(processor_name(), ", ", threads, threads == 1 ? " thread, " : " threads, ",
                        8 * target().vector_bytes, "-bit vectors");
  }

  DTypeSupport support(DType dtype) const override {
    return {
        .store = true, .compute = true, .matmul_hardware = dtype == bfloat16 && target_.features.bf16_dot};
  }
  const device::Target& target() const override { return target_; }

  std::vector<std::shared_ptr<const device::CompiledKernel>> compile(
      std::span<const kernel::Kernel> kernels) override {
    if (std::ranges::none_of(kernels, is_library_call)) return jit_.compile(kernels);
    std::vector<kernel::Kernel> generated;
    std::ranges::remove_copy_if(kernels, std::back_inserter(generated), is_library_call);
    auto compiled = jit_.compile(generated);
    for (auto place = 0; place < std::ssize(kernels); ++place) {
      if (const auto dtype = device::library_product::dtype_of(kernels[place]))
        compiled.insert(compiled.begin() + place, std::make_shared<LibraryCode>(*dtype));
    }
    return compiled;
  }

  void run(const device::CommandList& list, const Bindings& bindings) override {
    const int threads = thread_count();
    Workspace workspace(list, threads);
    for (const Launch& launch : list.commands) workspace.run(launch, bindings, threads);
  }

  bool run_from(Position& position, const device::CommandList& list, const Bindings& bindings) override {
    const int threads = thread_count();
    Workspace workspace(list, threads);
    const std::int64_t count = std::ssize(list.commands);
    while (position.command < count) {
      const Launch& launch = list.commands[position.command];
      position.task = workspace.run(launch, bindings, threads, position.task, device::is_interrupted);
      if (position.task < launch.tasks) return false;
      position = {position.command + 1, 0};
      if (position.command < count && device::is_interrupted()) return false;
    }
    return true;
  }

  std::vector<double> run_timed(const device::CommandList& list, const Bindings& bindings) override {
    const int threads = thread_count();
    Workspace workspace(list, threads);
    std::vector<double> seconds;
    seconds.reserve(list.commands.size());
    for (const Launch& launch : list.commands) {
      const auto start = std::chrono::steady_clock::now();
      workspace.run(launch, bindings, threads);
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return seconds;
  }

 private:
  device::Target target_ = device::host_target();
  Jit jit_;
};

}  // namespace
}  // namespace frit::cpu

void frit_open_backend(std::vector<std::unique_ptr<frit::device::Backend>>& devices) {
  devices.push_back(std::make_unique<frit::cpu::CpuBackend>());
  frit::cpu::release_read_only_pages();
}
