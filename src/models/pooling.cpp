#include "models/pooling.hpp"

#include <array>
#include <limits>

#include "frit/ops.hpp"
#include "models/tables.hpp"

namespace frit::models {
namespace {

Tensor total(const Tensor& x, const Tensor& mask) { return sum(where(mask, x, 0), 1); }
Tensor count(const Tensor& states, const Tensor& mask) { return sum(astype(mask, states.dtype()), 1); }
/// 1, 2, 3... along the length.
Tensor ranks(const Tensor& states) {
  return expand_dims(arange(1, states.shape(1) + 1, 1, states.dtype(), states.device()), -1);
}

Tensor first(const Tensor& states, const Tensor& /*mask*/) { return squeeze(slice(states, 1, {0, 1}), 1); }
Tensor largest(const Tensor& states, const Tensor& mask) {
  return max(where(mask, states, -std::numeric_limits<double>::infinity()), 1);
}
Tensor average(const Tensor& states, const Tensor& mask) { return total(states, mask) / count(states, mask); }
Tensor over_root(const Tensor& states, const Tensor& mask) {
  return total(states, mask) / sqrt(count(states, mask));
}
Tensor weighted(const Tensor& states, const Tensor& mask) {
  return total(states * ranks(states), mask) / total(ranks(states), mask);
}
Tensor last(const Tensor& states, const Tensor& mask) {
  return total(states, ranks(states) == expand_dims(count(states, mask), 1));
}

constexpr auto table = std::to_array<Pooling>({
    {"cls", "pooling_mode_cls_token", first},
    {"max", "pooling_mode_max_tokens", largest},
    {"mean", "pooling_mode_mean_tokens", average},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", over_root},
    {"weightedmean", "pooling_mode_weightedmean_tokens", weighted},
    {"lasttoken", "pooling_mode_lasttoken", last},
});

}  // namespace

std::span<const Pooling> poolings() { return table; }

const Pooling& find_pooling(std::string_view name) { return find_named(table, name, "the pooling"); }

}  // namespace frit::models
