#include "frit/detail/flat_call.hpp"

#include <algorithm>
#include <unordered_map>

namespace frit::detail {

std::vector<int> find_changes(std::span<const Tensor> before, std::span<const Tensor> after,
                              Tensors& outputs) {
  std::unordered_map<const graph::Node*, int> places;
  for (std::size_t i = 0; i < before.size(); ++i)
    places.emplace(detail::node_of(before[i]).get(), static_cast<int>(i));
  std::vector<int> sources;
  sources.reserve(after.size());
  for (std::size_t i = 0; i < after.size(); ++i) {
    int source = -1;
    if (before.size() == after.size()) {
      // A leaf that has taken another's place counts as changed.
      if (detail::node_of(before[i]).get() == detail::node_of(after[i]).get()) source = static_cast<int>(i);
    } else if (const auto found = places.find(detail::node_of(after[i]).get()); found != places.end()) {
      source = found->second;
    }
    sources.push_back(source);
    if (source < 0) outputs.push_back(after[i]);
  }
  return sources;
}

bool same_handles(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return detail::node_of(x).get() == detail::node_of(y).get();
  });
}

}  // namespace frit::detail
