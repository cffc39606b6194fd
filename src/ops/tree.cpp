#include "frit/tree.hpp"

#include "frit/detail/message.hpp"

namespace frit {

std::string TreePath::str() const {
  if (parent_ == nullptr) return {};
  std::string_view step = text_;
  if (position_ && !step.empty()) {
    for (std::size_t skipped = 0; skipped < *position_; ++skipped) step.remove_prefix(step.find(',') + 1);
    step.remove_prefix(step.find_first_not_of(' '));
    step = step.substr(0, step.find_first_of(" ,"));
  }
  std::string prefix = parent_->str();
  // A field without a name adds no step.
  if (step.empty() && !text_.empty()) return prefix;
  if (!prefix.empty()) prefix += '.';
  return position_ && step.empty() ? detail::text(prefix, *position_) : detail::text(prefix, step);
}

}  // namespace frit
