#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace frit::device {

/// Shared values by key. Past its capacity it forgets those that were used longest ago. Callers do the
/// locking.
template <class T>
class LruCache {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  Pointer find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return found->second->value;
  }

  /// Gives the values that it drops, so that they can die outside the caller's lock.
  [[nodiscard]] std::vector<Pointer> insert(std::string_view key, Pointer value, std::size_t weight = 1) {
    std::vector<Pointer> dropped;
    if (index_.contains(key)) return dropped;
    items_.push_front({std::string(key), std::move(value), weight});
    index_.emplace(items_.front().key, items_.begin());
    weight_ += weight;
    while (weight_ > capacity_ && items_.size() > 1) dropped.push_back(drop_oldest());
    return dropped;
  }

  /// Forgets the value that was used longest ago, and gives it. The last one is never dropped.
  [[nodiscard]] Pointer drop_oldest() {
    if (items_.size() <= 1) return nullptr;
    Pointer value = std::move(items_.back().value);
    weight_ -= items_.back().weight;
    index_.erase(items_.back().key);
    items_.pop_back();
    return value;
  }

 private:
  struct Item {
    std::string key;
    Pointer value;
    std::size_t weight;
  };

  std::size_t capacity_;
  std::size_t weight_ = 0;
  std::list<Item> items_;
  std::unordered_map<std::string_view, typename std::list<Item>::iterator> index_;
};

}  // namespace frit::device
