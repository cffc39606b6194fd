#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

namespace frit::nn {

/// The keys and values of the positions that one request has seen. Its tensors keep one shape and are updated
/// in place, so that every step runs the same plan. A copy goes its own way from the same past.
class KeyValueCache {
 public:
  /// Room for `capacity` positions. Each layer's memory is taken at its first use.
  explicit KeyValueCache(std::int64_t capacity);

  std::int64_t capacity() const noexcept { return capacity_; }
  /// How many positions it holds.
  std::int64_t length() const noexcept { return length_; }

  /// Stores a layer's `keys` and `values` for the next positions, and gives the causal attention of `queries`
  /// over all that the layer then holds. Each is [batch, heads, new positions, width].
  Tensor attend(std::size_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                std::optional<double> scale = {});
  /// Counts `count` new positions as held, once every layer has stored them.
  void advance(std::int64_t count);

 private:
  struct Layer {
    Tensor keys, values;
    FRIT_FIELDS(keys, values)
  };

  void expect_room(std::int64_t count) const;

  std::vector<Layer> layers_;
  std::int64_t capacity_;
  std::int64_t length_ = 0;

 public:
  FRIT_FIELDS(layers_, capacity_, length_)
};

}  // namespace frit::nn
