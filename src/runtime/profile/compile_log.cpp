#include "runtime/profile/compile_log.hpp"

#include <algorithm>
#include <deque>

#include "device/counters.hpp"
#include "device/fork_safe_mutex.hpp"
#include "frit/detail/message.hpp"
#include "lower/custom/custom.hpp"
#include "runtime/profile/recording.hpp"

namespace frit::runtime {
namespace {

using detail::text;
using lower::Term;

// Well above the kernels that stay loaded, so that one which was evicted is still known.
constexpr std::size_t most_remembered = 8192;

std::size_t hash(const std::string& bytes) { return std::hash<std::string>{}(bytes); }

/// The parts of a kernel's key, apart.
struct Traits {
  const lower::Fusion* siblings;  ///< While it is logged: shared by the phases of one fusion.
  std::size_t operations, layout, constants, form;
  std::string dtypes, variant;
};

Traits traits_of(const device::Backend& backend, const lower::Fusion& fusion, const std::string& variant) {
  const lower::Form& form = fusion.form;
  std::string operations = backend.name();
  std::string layout = text(form.parallel_rank, ' ', form.reduced_rank, ' ', form.along_reduced);
  std::string constants;
  for (const Term& term : form.terms) {
    if (term.kind == Term::Kind::literal) constants += text(' ', term.immediate);
    // Casts come and go with the dtypes.
    const bool applies = term.kind == Term::Kind::apply && term.op != kernel::ScalarOp::cast;
    if (applies || term.kind == Term::Kind::reduce || term.kind == Term::Kind::check) {
      operations += {static_cast<char>(term.kind), static_cast<char>(term.op)};
    }
  }
  if (form.heavy) {
    operations += lower::custom::is_custom(form) ? name(form) : graph::name(form.heavy->primitive);
    for (const std::int64_t attribute : form.heavy->attributes) constants += text(' ', attribute);
  }
  std::vector<DType> dtypes;
  for (const lower::Access& access : form.accesses) {
    layout += ' ';
    for (const lower::Step step : access.steps) layout += static_cast<char>(step);
    if (std::ranges::find(dtypes, access.dtype) == dtypes.end()) dtypes.push_back(access.dtype);
  }
  // A template's operands have no steps, and its variant follows their strides.
  for (const int operand : form.heavy ? form.heavy->operands : decltype(form.heavy->operands){}) {
    if (operand < 0) continue;
    const lower::Access& access = form.accesses[operand];
    for (int axis = 0; axis < access.rank(); ++axis) {
      if (fusion.sizes[access.stride(axis)] == 1 && fusion.sizes[access.extent(axis)] > 1)
        layout += text('*', axis);
    }
  }
  std::string names;
  for (const DType dtype : dtypes) names += text(names.empty() ? "" : "+", dtype);
  return {&fusion, hash(operations), hash(layout), hash(constants), hash(signature(form)), names, variant};
}

/// How far a kernel is from an earlier one, and why.
struct Difference {
  int distance;
  std::string reason;
};

Difference compare(const Traits& now, const Traits& before) {
  if (now.form == before.form) {
    if (now.variant == before.variant) return {0, "evicted from the kernels in memory"};
    if (now.layout != before.layout) return {2, "new layout class"};
    return {1, text("new size class: '", now.variant, "', was '", before.variant, "'")};
  }
  Difference difference{2, ""};
  const auto add = [&](const std::string& reason) {
    difference.reason += (difference.reason.empty() ? "" : "; ") + reason;
    ++difference.distance;
  };
  if (now.dtypes != before.dtypes) add(text("new dtype: ", now.dtypes, ", was ", before.dtypes));
  if (now.layout != before.layout) add("new layout class");
  // A constant's bits change with its dtype.
  if (now.constants != before.constants && now.dtypes == before.dtypes) add("new constants or options");
  if (difference.reason.empty()) difference.reason = "new use of buffers";
  return difference;
}

std::string reason_for(const Traits& kernel, const std::deque<Traits>& history) {
  Difference nearest{std::numeric_limits<int>::max(), CompiledKernel::first_use};
  for (const Traits& before : history) {
    if (before.operations != kernel.operations || before.siblings == kernel.siblings) continue;
    Difference difference = compare(kernel, before);
    if (difference.distance <= nearest.distance) nearest = std::move(difference);
  }
  return nearest.reason;
}

}  // namespace

CompileLog::CompileLog(const device::Backend& backend)
    : backend_(backend), compiled_before_(device::counters().kernels_compiled) {}

void CompileLog::finish() const {
  Compilation compilation{.device = backend_.name(),
                          .compiled = device::counters().kernels_compiled - compiled_before_};
  const bool explains = is_profiling();
  {
    const std::lock_guard lock(device::fork_safe_mutex<CompileLog>());
    static auto* const history = new std::deque<Traits>;
    for (const auto& [fusion, variant] : kernels_) {
      Traits traits = traits_of(backend_, *fusion, variant);
      if (explains) compilation.kernels.push_back({name(fusion->form), reason_for(traits, *history)});
      history->push_back(std::move(traits));
    }
    for (auto added = history->end() - std::ssize(kernels_); added != history->end(); ++added) {
      added->siblings = nullptr;
    }
    while (history->size() > most_remembered) history->pop_front();
  }
  if (explains) record_compilation(std::move(compilation), stopwatch_);
}

}  // namespace frit::runtime
