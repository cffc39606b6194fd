#include "schedule/estimate.hpp"

#include <algorithm>

namespace frit::schedule {

bool is_pointwise(const Entry& entry) {
  const Primitive primitive = entry.primitive();
  return primitive == Primitive::elementwise || primitive == Primitive::check_index ||
         primitive == Primitive::gather;
}

int own_cost(const Entry& entry) {
  switch (entry.primitive()) {
    case Primitive::elementwise:
    case Primitive::reduce: return kernel::facts(entry.operation.op).cost;
    case Primitive::check_index: return 2;
    case Primitive::gather: return 5;
    default: return 0;
  }
}

std::vector<Estimate> estimate(const Tape& tape) {
  constexpr int ceiling = 1 << 20;
  std::vector<Estimate> estimates(tape.size());
  for (int i = 0; i < tape.size(); ++i) {
    const Entry& entry = tape[i];
    Estimate& result = estimates[i];
    if (entry.count() == 0) continue;
    if (!is_pointwise(entry) && !entry.is_view()) {
      result.loads = entry.primitive() == Primitive::input || !entry.inputs.empty() ? 1 : 0;
      if (entry.primitive() == Primitive::reduce)
        result.reduced = tape[entry.inputs[0]].count() / entry.count();
      if (graph::is_heavy(entry.primitive())) result.heavy = i;
      continue;
    }
    result.cost = own_cost(entry);
    for (std::size_t place = entry.primitive() == Primitive::gather ? 1 : 0; place < entry.inputs.size();
         ++place) {
      const int input = entry.inputs[place];
      const Estimate& upstream = estimates[input];
      result.cost = std::min(result.cost + upstream.cost, ceiling);
      if (tape[input].count() >= entry.count())
        result.loads = std::min(result.loads + upstream.loads, ceiling);
      if (tape[input].count() != entry.count()) continue;
      result.reduced = std::max(result.reduced, upstream.reduced);
      result.heavy = std::max(result.heavy, upstream.heavy);
    }
  }
  return estimates;
}

}  // namespace frit::schedule
