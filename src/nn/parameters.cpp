#include "frit/nn/parameters.hpp"

namespace frit::nn {

bool path_matches(std::string_view pattern, std::string_view path) {
  // Only the latest `*` ever needs to take more: whatever an earlier one could take, it can too.
  constexpr std::size_t none = std::string_view::npos;
  std::size_t next = 0, place = 0, after_star = none, star_end = 0;
  while (next < pattern.size() || (place < path.size() && path[place] != '.')) {
    if (next < pattern.size() && pattern[next] == '*') {
      after_star = ++next;
      star_end = place;
    } else if (next < pattern.size() && place < path.size() && pattern[next] == path[place]) {
      ++next;
      ++place;
    } else if (after_star != none && star_end < path.size()) {
      next = after_star;
      place = ++star_end;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace frit::nn
