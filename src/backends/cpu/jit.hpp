#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/loaded_object.hpp"
#include "device/disk_cache.hpp"
#include "device/kernel_backend.hpp"

namespace frit::cpu {

/// A kernel or routine in memory. It keeps the routines that it calls there too.
class Code final : public device::CompiledKernel {
 public:
  using Entry = void (*)(const std::uint64_t* arguments, std::int64_t task, std::byte* scratch);

  Code(std::string_view object, std::span<const Import> imports,
       std::vector<std::shared_ptr<const Code>> routines);

  void* address() const { return object_.entry(); }
  Entry entry() const { return reinterpret_cast<Entry>(address()); }

 private:
  std::vector<std::shared_ptr<const Code>> routines_;
  LoadedObject object_;
};

/// Finds the code of kernels in memory, else on disk, else compiles it. Any thread may call it. No caller
/// waits for another's work, so two that ask for one new kernel at once may both compile it.
class Jit {
 public:
  Jit();

  std::vector<std::shared_ptr<const device::CompiledKernel>> compile(std::span<const kernel::Kernel> kernels);

 private:
  struct Unit;
  struct Batch;
  struct IdleCompiler {
    std::unique_ptr<Compiler> compiler;
    std::size_t bytes_compiled = 0;
  };

  std::size_t add(Batch& batch, const kernel::Kernel& kernel);
  void compile_missing(Batch& batch);
  std::string compile_text(const std::string& text);
  void load(Batch& batch, Unit& unit);

  std::string fingerprint_;  // All that machine code depends on besides its source.
  device::DiskCache disk_{"cpu"};

  // Guarded by `fork_safe_mutex<Jit>`.
  std::map<device::Digest, std::weak_ptr<const Code>> loaded_;
  std::size_t loaded_after_sweep_ = 0;
  std::vector<IdleCompiler> idle_compilers_;
};

}  // namespace frit::cpu
