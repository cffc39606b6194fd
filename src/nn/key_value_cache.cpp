#include "frit/nn/key_value_cache.hpp"

#include "frit/nn/functions.hpp"
#include "frit/ops.hpp"

namespace frit::nn {
namespace {

constexpr int position_axis = 2;

/// Stored at once: as a pending broadcast it would give the first step a plan of its own.
Tensor room_for(const Tensor& rows, std::int64_t capacity) {
  Shape shape = rows.shape();
  shape[position_axis] = capacity;
  return contiguous(zeros(shape, rows.dtype(), rows.device()));
}

}  // namespace

KeyValueCache::KeyValueCache(std::int64_t capacity) : capacity_(capacity) {
  if (capacity < 1)
    detail::fail(ErrorKind::value, "KeyValueCache: the capacity must be positive, but is ", capacity);
}

void KeyValueCache::expect_room(std::int64_t count) const {
  if (count < 0 || count > capacity_ - length_) {
    detail::fail(ErrorKind::value, "KeyValueCache: cannot add ", count, " positions to the ", length_,
                 " that it holds: its capacity is ", capacity_);
  }
}

Tensor KeyValueCache::attend(std::size_t layer, const Tensor& queries, const Tensor& keys,
                             const Tensor& values, std::optional<double> scale) {
  if (keys.ndim() != 4 || values.ndim() != 4 || keys.shape(position_axis) != values.shape(position_axis)) {
    detail::fail(ErrorKind::value,
                 "KeyValueCache: keys and values should be [batch, heads, positions, width], but are ",
                 keys.shape(), " and ", values.shape());
  }
  const std::int64_t count = keys.shape(position_axis);
  expect_room(count);
  if (layer >= layers_.size()) layers_.resize(layer + 1);
  Layer& held = layers_[layer];
  if (!held.keys.defined()) held = {room_for(keys, capacity_), room_for(values, capacity_)};

  held.keys = update_slice(held.keys, keys, position_axis, length_);
  held.values = update_slice(held.values, values, position_axis, length_);
  return attention(queries, held.keys, held.values,
                   {.causal = true, .scale = scale, .length = length_ + count});
}

void KeyValueCache::advance(std::int64_t count) {
  expect_room(count);
  length_ += count;
}

}  // namespace frit::nn
