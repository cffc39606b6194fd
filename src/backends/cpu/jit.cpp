#include "backends/cpu/jit.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "backends/cpu/own_library.hpp"
#include "device/counters.hpp"
#include "device/fork_safe_mutex.hpp"
#include "device/interrupts.hpp"
#include "device/thread_pool.hpp"
#include "frit/settings.hpp"
#include "shader/mlir.hpp"

namespace frit::cpu {
namespace {

using device::Digest;
using device::fork_safe_mutex;

constexpr std::string_view entry_symbol = "entry";
// MLIR's and LLVM's contexts keep every constant that they have seen, so a compiler retires after this much
// text.
constexpr std::size_t compiler_lifetime_bytes = std::size_t{8} << 20;

std::string routine_symbol(const Digest& key) { return "routine_" + device::to_hex(key); }

/// Holds `fork` back while this thread compiles, since a child would inherit LLVM's global locks as they are.
class ForkBarrier {
 public:
  ForkBarrier() {
    const std::lock_guard lock(gate);
    ++inside;
  }
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier() { --inside; }

  static void install() {
    const auto close = [] {
      gate.lock();
      while (inside != 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    };
    const auto open = [] { gate.unlock(); };
    pthread_atfork(close, open, open);
  }

 private:
  static inline std::mutex gate;
  static inline std::atomic<int> inside;
};

}  // namespace

Code::Code(std::string_view object, std::span<const Import> imports,
           std::vector<std::shared_ptr<const Code>> routines)
    : routines_(std::move(routines)), object_(object, entry_symbol, imports) {}

/// One kernel or routine on its way to being loaded.
struct Jit::Unit {
  Digest key;
  std::string text;
  std::vector<std::size_t> routines;  // Places in the batch.
  std::optional<std::string> object;
  std::shared_ptr<const Code> code;
  std::exception_ptr failure;
};

/// The distinct units of one call, each after the routines that it calls.
struct Jit::Batch {
  std::vector<Unit> units;
  std::map<const kernel::Kernel*, std::size_t> by_source;
  std::map<Digest, std::size_t> by_key;
};

Jit::Jit()
    : fingerprint_(
          device::to_hex(device::digest(build_id() + host_processor().name + host_processor().features))) {
  ForkBarrier::install();
}

std::vector<std::shared_ptr<const device::CompiledKernel>> Jit::compile(
    std::span<const kernel::Kernel> kernels) {
  Batch batch;
  for (const kernel::Kernel& kernel : kernels) {
    if (device::is_interrupted()) throw device::Interrupted();
    add(batch, kernel);
  }
  compile_missing(batch);
  for (Unit& unit : batch.units) {
    if (!unit.code) load(batch, unit);
  }
  std::vector<std::shared_ptr<const device::CompiledKernel>> result;
  result.reserve(kernels.size());
  for (const kernel::Kernel& kernel : kernels) result.push_back(batch.units[batch.by_source[&kernel]].code);
  return result;
}

std::size_t Jit::add(Batch& batch, const kernel::Kernel& kernel) {
  if (const auto known = batch.by_source.find(&kernel); known != batch.by_source.end()) return known->second;
  Unit unit;
  std::vector<std::string> symbols;
  for (const auto& routine : kernel.routines) {
    unit.routines.push_back(add(batch, *routine));
    symbols.push_back(routine_symbol(batch.units[unit.routines.back()].key));
  }
  unit.text = shader::print_mlir_unit(kernel, entry_symbol, symbols);
  unit.key = device::digest(fingerprint_ + unit.text);

  const auto [place, is_new] = batch.by_key.emplace(unit.key, batch.units.size());
  if (is_new) {
    {
      const std::lock_guard lock(fork_safe_mutex<Jit>());
      if (const auto found = loaded_.find(unit.key); found != loaded_.end()) unit.code = found->second.lock();
    }
    if (!unit.code) unit.object = disk_.read(unit.key);
    batch.units.push_back(std::move(unit));
  }
  return batch.by_source[&kernel] = place->second;
}

void Jit::compile_missing(Batch& batch) {
  std::vector<Unit*> missing;
  for (Unit& unit : batch.units) {
    if (!unit.code && !unit.object) missing.push_back(&unit);
  }
  std::ranges::sort(missing, std::greater(), [](const Unit* unit) { return unit->text.size(); });
  const auto compile_one = [&](std::int64_t position, int) {
    Unit& unit = *missing[position];
    try {
      unit.object = compile_text(unit.text);
      ++device::counters().kernels_compiled;
      disk_.write(unit.key, *unit.object);
    } catch (...) {
      unit.failure = std::current_exception();
    }
  };
  const std::int64_t count = std::ssize(missing);
  if (device::parallel_for_until(count, thread_count(), device::is_interrupted, compile_one) < count)
    throw device::Interrupted();
  for (const Unit* unit : missing) {
    if (unit->failure) std::rethrow_exception(unit->failure);
  }
}

std::string Jit::compile_text(const std::string& text) {
  IdleCompiler own;
  {
    const std::lock_guard lock(fork_safe_mutex<Jit>());
    if (!idle_compilers_.empty()) {
      own = std::move(idle_compilers_.back());
      idle_compilers_.pop_back();
    }
  }
  std::string object;
  {
    const ForkBarrier barrier;
    if (!own.compiler) own.compiler = std::make_unique<Compiler>();
    object = own.compiler->compile(text);
  }
  own.bytes_compiled += text.size();
  if (own.bytes_compiled < compiler_lifetime_bytes) {
    const std::lock_guard lock(fork_safe_mutex<Jit>());
    idle_compilers_.push_back(std::move(own));
  }
  return object;
}

void Jit::load(Batch& batch, Unit& unit) {
  std::vector<Import> imports;
  std::vector<std::shared_ptr<const Code>> routines;
  for (const std::size_t place : unit.routines) {
    const Unit& routine = batch.units[place];
    imports.push_back({routine_symbol(routine.key), routine.code->address()});
    routines.push_back(routine.code);
  }
  const auto code = std::make_shared<const Code>(*unit.object, imports, std::move(routines));

  const std::lock_guard lock(fork_safe_mutex<Jit>());
  std::weak_ptr<const Code>& entry = loaded_[unit.key];
  unit.code = entry.lock();
  if (!unit.code) entry = unit.code = code;
  if (loaded_.size() > 2 * loaded_after_sweep_) {
    std::erase_if(loaded_, [](const auto& item) { return item.second.expired(); });
    loaded_after_sweep_ = loaded_.size();
  }
}

}  // namespace frit::cpu
