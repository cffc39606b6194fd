#include "lower/passes.hpp"

#include <algorithm>

#include "kernel/elements.hpp"

namespace frit::lower {
namespace {

bool moves_along_reduced(const Form& form, int access) {
  const auto& steps = form.accesses[access].steps;
  return std::any_of(steps.begin() + form.parallel_rank, steps.end(),
                     [](Step step) { return step != Step::zero; });
}

}  // namespace

Passes::Passes(const Form& form) : varies(form.terms.size()) {
  std::vector<std::size_t> passes_needed(form.terms.size());
  for (std::size_t i = 0; i < form.terms.size(); ++i) {
    const Term& term = form.terms[i];
    varies[i] = term.access >= 0 && moves_along_reduced(form, term.access);
    for (const int operand : term.operands) {
      varies[i] = varies[i] || varies[operand];
      passes_needed[i] = std::max(passes_needed[i], passes_needed[operand]);
    }
    if (term.kind != Term::Kind::reduce) continue;
    varies[i] = false;
    reductions.resize(std::max(reductions.size(), ++passes_needed[i]));
    reductions[passes_needed[i] - 1].push_back(static_cast<int>(i));
  }
  for (int i = 0; i < static_cast<int>(form.stores.size()); ++i) {
    const bool at_points =
        form.reduced_rank > 0 && (form.ordered || moves_along_reduced(form, form.stores[i].access));
    (at_points ? point_stores : row_stores).push_back(i);
  }
}

std::vector<std::vector<int>> terms_worth_keeping(const Form& form, const Passes& passes) {
  constexpr int cost_of_keeping = 2;
  std::vector<std::vector<int>> kept(passes.count());
  std::vector<int> first_pass(form.terms.size(), -1);
  std::vector<int> cost(form.terms.size());  // To compute each term again.
  std::vector<bool> is_kept(form.terms.size());
  for (int pass = 0; pass <= passes.count(); ++pass) {
    std::vector<bool> needed(form.terms.size());
    if (pass < passes.count()) {
      for (const int term : passes.reductions[pass]) needed[form.terms[term].operands[0]] = true;
    } else {
      for (const int store : passes.point_stores) needed[form.stores[store].term] = true;
    }
    for (std::size_t i = 0; i < form.terms.size(); ++i) {
      const Term& term = form.terms[i];
      cost[i] = term.kind == Term::Kind::apply ? kernel::facts(term.op).cost : 1;
      for (const int operand : term.operands) cost[i] = std::min(cost[i] + cost[operand], 1 << 20);
      if (is_kept[i]) cost[i] = 1;
      if (!passes.varies[i]) cost[i] = 0;
    }
    for (std::size_t i = form.terms.size(); i-- > 0;) {
      if (!needed[i] || !passes.varies[i] || is_kept[i]) continue;
      // A term over one that is about to be kept is cheaper than it looks, so only its own cost counts then.
      const Term& term = form.terms[i];
      const bool over_needed = std::ranges::any_of(term.operands, [&](int operand) {
        return passes.varies[operand] && needed[operand] && first_pass[operand] >= 0;
      });
      const int saving =
          over_needed && term.kind == Term::Kind::apply ? kernel::facts(term.op).cost : cost[i];
      if (first_pass[i] >= 0 && saving > cost_of_keeping && !term.dtype.is_bool()) {
        is_kept[i] = true;
        kept[first_pass[i]].push_back(static_cast<int>(i));
        continue;
      }
      if (first_pass[i] < 0) first_pass[i] = pass;
      for (const int operand : term.operands) needed[operand] = true;
    }
  }
  return kept;
}

DType total_type(ScalarOp op, DType dtype) {
  const DType held = kernel::register_type(dtype);
  return op == ScalarOp::add && held == float32 ? float64 : held;
}

}  // namespace frit::lower
