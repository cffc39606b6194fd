#include "frit/detail/flat_call.hpp"

#include <algorithm>
#include <unordered_map>

namespace frit::detail {

std::vector<int> find_changes(std::span<const Tensor> before, std::span<const Tensor> after,
                              Tensors& outputs) {
  std::unordered_map<const graph::Node*, int> places;
  for (std::size_t i = 0; i < before.size(); ++i)
    places.emplace(before[i].value().get(), static_cast<int>(i));
  std::vector<int> sources;
  sources.reserve(after.size());
  for (std::size_t i = 0; i < after.size(); ++i) {
    // A leaf that has taken another's place counts as changed.
    const auto found = places.find(after[i].value().get());
    const bool is_kept =
        found != places.end() && (before.size() != after.size() || std::cmp_equal(found->second, i));
    sources.push_back(is_kept ? found->second : -1);
    if (!is_kept) outputs.push_back(after[i]);
  }
  return sources;
}

bool same_handles(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(
      a, b, [](const Tensor& x, const Tensor& y) { return x.value().get() == y.value().get(); });
}

}  // namespace frit::detail
