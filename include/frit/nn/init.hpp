#pragma once

#include <cstdint>
#include <numbers>

#include "frit/random.hpp"

/// First values for weights, which are [out, in, kernel...]. The fan-in is `in` times the kernel's size, and
/// the fan-out `out` times it. `zeros`, `ones` and `random::normal` serve for the rest.
namespace frit::nn::init {

/// Uniform within `1 / sqrt(fan_in)` of 0: what linear, convolutional and recurrent layers start with.
Tensor fan_in_uniform(const Shape& shape, std::int64_t fan_in, const random::Options& options = {});

/// Glorot and Bengio's: variance `gain^2 * 2 / (fan-in + fan-out)`.
Tensor xavier_uniform(const Shape& shape, double gain = 1, const random::Options& options = {});
Tensor xavier_normal(const Shape& shape, double gain = 1, const random::Options& options = {});

/// He's: variance `gain^2 / fan-in`. The default gain suits ReLU.
Tensor kaiming_uniform(const Shape& shape, double gain = std::numbers::sqrt2,
                       const random::Options& options = {});
Tensor kaiming_normal(const Shape& shape, double gain = std::numbers::sqrt2,
                      const random::Options& options = {});

/// The normal distribution, restricted to values between `low` and `high`.
Tensor truncated_normal(const Shape& shape, double mean = 0, double std = 1, double low = -2, double high = 2,
                        const random::Options& options = {});

/// `gain` times a random matrix of [out, the rest] whose rows or columns, whichever are fewer, are
/// orthonormal. It is computed at once, on the host.
Tensor orthogonal(const Shape& shape, double gain = 1, const random::Options& options = {});

}  // namespace frit::nn::init
