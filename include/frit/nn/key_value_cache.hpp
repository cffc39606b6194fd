#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

namespace frit::nn {

/// The keys and values of the positions that one request has seen. Its tensors keep one shape and are updated
/// in place, so that every step runs the same plan. A copy goes its own way from the same past.
class KeyValueCache {
 public:
  /// Room for `capacity` positions. Each layer's memory is taken at its first use. `padding`, if given, has
  /// an integer for each sequence of a batch: that many of its first positions are filler that nothing sees.
  explicit KeyValueCache(std::int64_t capacity, Tensor padding = {});

  /// How many positions it has room for.
  std::int64_t capacity() const noexcept { return capacity_; }
  /// How many positions it holds.
  std::int64_t length() const noexcept { return length_; }
  /// Whether it was made with a padding.
  bool is_padded() const noexcept { return padding_.defined(); }
  /// The place in its sequence of each of the next `count` positions: [1, count], or with a padding
  /// [batch, count]. Filler is at 0.
  Tensor positions(std::int64_t count, Device device) const;

  /// Stores a layer's `keys` and `values` for the next positions, and gives the causal attention of `queries`
  /// over all that the layer then holds, or over the last `window` keys up to each query's own. Each is
  /// [batch, heads, new positions, width].
  Tensor attend(std::size_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                std::optional<double> scale = {}, std::optional<std::int64_t> window = {});
  /// Counts `count` new positions as held, once every layer has stored them.
  void advance(std::int64_t count);
  /// Forgets all but its first `length` positions.
  void truncate(std::int64_t length);
  /// Grows to `capacity`, if it has less.
  void reserve(std::int64_t capacity);

  /// Calls `step` while the positions that it holds are counted in a tensor on `device`, and `length` counts
  /// only those that `step` adds. A compiled function that takes the cache is then traced once for all
  /// lengths. For frit's own use.
  void with_length_as_data(Device device, const std::function<void()>& step);

 private:
  struct Layer {
    Tensor keys, values;
    FRIT_FIELDS(keys, values)
  };

  void expect_room(std::int64_t count) const;
  Tensor next_slots(std::int64_t count, Device device) const;
  Tensor mask(std::int64_t count, std::optional<std::int64_t> window, Device device) const;

  std::vector<Layer> layers_;
  std::int64_t capacity_;
  std::int64_t length_ = 0;
  Tensor padding_;
  Tensor earlier_length_;

 public:
  FRIT_FIELDS(layers_, capacity_, length_, padding_, earlier_length_)
};

}  // namespace frit::nn
