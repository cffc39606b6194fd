#include "graph/custom.hpp"

namespace frit::graph {

Custom Custom::of(const Operation& operation) {
  const Attributes& words = operation.attributes;
  const std::span<const std::int64_t> rest = std::span(words.data(), words.size()).subspan(4);
  Custom custom{words[0], words[1] != 0, static_cast<int>(words[2]), Shape(rest.first(words[3]))};
  for (const std::int64_t role : rest.subspan(words[3])) custom.roles.push_back(static_cast<Role>(role));
  return custom;
}

Attributes Custom::attributes() const {
  Attributes words = {identity, reports, batch_rank, std::ssize(grid)};
  for (const std::int64_t extent : grid) words.push_back(extent);
  for (const Role role : roles) words.push_back(static_cast<std::int64_t>(role));
  return words;
}

}  // namespace frit::graph
