#pragma once

#include <cstdint>
#include <optional>

#include "frit/tensor.hpp"

/// Counter-based random numbers. A key is a 0-d u64 tensor, and one key always gives the same values, on
/// every device. Without a key, a function takes the next one from the calling thread's generator.
namespace frit::random {

/// Restarts the calling thread's generator. Until then it starts from the system's entropy.
void seed(std::uint64_t seed);
/// The key for `seed`.
Tensor key(std::uint64_t seed, std::optional<Device> device = {});
/// A vector of `count` independent keys derived from `key`.
Tensor split(const Tensor& key, std::int64_t count = 2);

/// The dtype and device of a draw, and its key.
struct Options {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};  ///< By default that of `key`, if there is one.
  Tensor key = {};
};

/// 64 random bits in each element, or fewer for a narrower unsigned dtype.
Tensor bits(const Shape& shape, const Options& options = {});
/// Floats spread evenly over [`low`, `high`).
Tensor uniform(const Shape& shape, double low = 0, double high = 1, const Options& options = {});
/// Normally distributed floats.
Tensor normal(const Shape& shape, double mean = 0, double std = 1, const Options& options = {});
/// Integers spread evenly over [`low`, `high`).
Tensor integers(const Shape& shape, std::int64_t low, std::int64_t high, const Options& options = {});
/// Bools that are true with probability `p`, a number or a tensor that broadcasts to `shape`.
Tensor bernoulli(const Shape& shape, const Operand& p = 0.5, const Options& options = {});
/// A position along `axis`, drawn with the probabilities `softmax(logits)`.
Tensor categorical(const Tensor& logits, int axis = -1, const Tensor& key = {});
/// The integers below `count` in random order.
Tensor permutation(std::int64_t count, const Options& options = {});
/// `x` shuffled along `axis`.
Tensor permutation(const Tensor& x, int axis = 0, const Tensor& key = {});

}  // namespace frit::random
