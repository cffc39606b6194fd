#include "frit/random.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "frit/generator.hpp"
#include "ops/generator.hpp"
#include "ops/support.hpp"

namespace frit::random {

using namespace ops;

namespace {

/// The top bits of a counter say what it is for, so that one key's draws and derived keys never coincide.
enum class Stream : std::uint64_t { first_draw, second_draw, split, generator };

constexpr std::uint64_t first_counter(Stream stream) { return static_cast<std::uint64_t>(stream) << 62; }

using Generator = GeneratorState;

Generator& generator() {
  thread_local Generator state = [] {
    std::random_device entropy;
    return Generator{std::uint64_t{entropy()} << 32 | entropy()};
  }();
  return state;
}

/// The key that is given, or else the generator's next.
Tensor key_for(Name name, const Tensor& given, std::optional<Device> device) {
  if (!given.defined()) return Tensor(next_key(device.value_or(Device())));
  if (given.dtype() != uint64 || given.ndim() != 0) {
    fail(ErrorKind::type, name, ": a key is one u64, not ", given.dtype(), " ", given.shape());
  }
  return given.to(device.value_or(given.device()));
}

Tensor draw(Name name, const Tensor& key, const Shape& shape, Stream stream = Stream::first_draw) {
  check_shape(name, shape);
  Tensor counters = astype(iota(key.device(), element_count(shape)), uint64);
  if (stream != Stream::first_draw) counters |= Literal{first_counter(stream)};
  return reshape(apply(name, ScalarOp::random_bits, uint64, key, counters), shape);
}

/// The top `digits` bits of each word as a fraction in [0, 1), in f32 or f64.
Tensor fraction(const Tensor& words, int digits, DType dtype) {
  const Tensor whole = astype(words >> Literal{64 - digits}, digits < 32 ? int32 : int64);
  return astype(whole, dtype) * Literal{std::ldexp(1.0, -digits)};
}

/// The same strictly between 0 and 1, and symmetric about a half.
Tensor open_fraction(const Tensor& words, DType dtype) {
  const int digits = dtype.facts().digits;
  return fraction(words, digits - 1, dtype) + Literal{std::ldexp(1.0, -digits)};
}

// Devices' math functions differ in their last bits. These two use only correctly rounded operations, so that
// a key gives the same samples everywhere.

/// The logarithm of a positive normal number, from the series of atanh.
Tensor portable_log(const Tensor& x) {
  const DType dtype = x.dtype();
  const DType integer = dtype == float64 ? int64 : int32;
  const Literal fraction_bits{dtype.facts().digits - 1};
  const Tensor lowest = bitcast(asarray(Literal{std::numbers::sqrt2 / 2}, dtype, x.device()), integer);
  const Tensor exponent = (bitcast(x, integer) - lowest) >> fraction_bits;
  const Tensor mantissa = bitcast(bitcast(x, integer) - (exponent << fraction_bits), dtype);
  const Tensor ratio = (mantissa - 1_lit) / (mantissa + 1_lit);
  const Tensor squared = square(ratio);
  Tensor series = asarray(0_lit, dtype, x.device());
  for (int power = dtype == float64 ? 21 : 9; power > 0; power -= 2)
    series = series * squared + Literal{2.0 / power};
  return astype(exponent, dtype) * Literal{std::numbers::ln2} + series * ratio;
}

/// The sine of an angle within a quarter turn of 0, from its Taylor series.
Tensor portable_sin(const Tensor& x) {
  const Tensor squared = square(x);
  Tensor series = asarray(1_lit, x.dtype(), x.device());
  for (int power = x.dtype() == float64 ? 21 : 13; power > 1; power -= 2) {
    series = 1_lit - series * squared * Literal{1.0 / (power * (power - 1))};
  }
  return series * x;
}

/// The upper 64 bits of each product.
Tensor multiply_high(const Tensor& a, std::uint64_t b) {
  constexpr std::uint64_t low_half = 0xFFFF'FFFF;
  const Tensor a_low = a & Literal{low_half};
  const Tensor a_high = a >> 32_lit;
  const Tensor middle = a_high * (b & low_half) + ((a_low * (b & low_half)) >> 32_lit);
  const Tensor carry = (middle & Literal{low_half}) + a_low * (b >> 32);
  return a_high * (b >> 32) + (middle >> 32_lit) + (carry >> 32_lit);
}

DType float_option(Name name, const Options& options, Device device) {
  const DType dtype = options.dtype.value_or(device.defaults().floating);
  check_dtype(name, dtype.is_float(), "a real floating type", dtype);
  return dtype;
}

DType integer_option(Name name, const Options& options, Device device, std::int64_t low, std::int64_t high) {
  const DType dtype = options.dtype.value_or(device.defaults().integer);
  check_dtype(name, dtype.is_int(), "an integer type", dtype);
  if (low < high && !(Scalar(low).fits(dtype) && Scalar(high - 1).fits(dtype))) {
    fail(ErrorKind::overflow, name, ": the range [", low, ", ", high, ") does not fit ", dtype);
  }
  return dtype;
}

}  // namespace

void seed(std::uint64_t seed) { generator() = {seed}; }

GeneratorState generator_state() { return generator(); }
void set_generator_state(GeneratorState state) { generator() = state; }

Tensor key(std::uint64_t seed, std::optional<Device> device) { return asarray(seed, uint64, device); }

Tensor split(const Tensor& key, std::int64_t count) {
  return draw("split", key_for("split", key, key.device()), {count}, Stream::split);
}

Tensor bits(const Shape& shape, const Options& options) {
  const DType dtype = options.dtype.value_or(uint64);
  check_dtype("bits", dtype.is_unsigned_int(), "an unsigned integer type", dtype);
  return astype(draw("bits", key_for("bits", options.key, options.device), shape), dtype);
}

Tensor uniform(const Shape& shape, double low, double high, const Options& options) {
  if (!(low <= high) || !std::isfinite(high - low)) {
    fail(ErrorKind::value, "uniform: cannot draw from [", Scalar(low), ", ", Scalar(high), ")");
  }
  const Tensor key = key_for("uniform", options.key, options.device);
  const DType dtype = float_option("uniform", options, key.device());
  const Tensor unit = fraction(draw("uniform", key, shape), dtype.facts().digits, dtype.accumulator());
  // Rounding may reach `high`, which is left out.
  return minimum(astype(unit * (high - low) + low, dtype),
                 nextafter(asarray(high, dtype, key.device()), low));
}

// The Box-Muller transform.
Tensor normal(const Shape& shape, double mean, double std, const Options& options) {
  if (!(std >= 0))
    fail(ErrorKind::value, "normal: the standard deviation ", Scalar(std), " must not be negative");
  const Tensor key = key_for("normal", options.key, options.device);
  const DType dtype = float_option("normal", options, key.device());
  const DType wide = dtype.accumulator();
  const Tensor words = draw("normal", key, shape);
  const Tensor more = wide == float64 ? draw("normal", key, shape, Stream::second_draw) : words << 32_lit;
  const Tensor radius = sqrt(portable_log(open_fraction(words, wide)) * Literal{-2});
  const Tensor angle = (open_fraction(more, wide) - 0.5_lit) * Literal{std::numbers::pi};
  return astype(radius * portable_sin(angle) * std + mean, dtype);
}

Tensor integers(const Shape& shape, std::int64_t low, std::int64_t high, const Options& options) {
  if (low >= high) fail(ErrorKind::value, "integers: the range [", low, ", ", high, ") is empty");
  const Tensor key = key_for("integers", options.key, options.device);
  const DType dtype = integer_option("integers", options, key.device(), low, high);
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  // The range times a random fraction. A wide range takes a fraction of 128 bits, to keep the bias below
  // 2^-32.
  const Tensor words = draw("integers", key, shape);
  Tensor offset = multiply_high(words, range);
  if (range >> 32 != 0) {
    const Tensor rest = words * range;
    offset += rest + multiply_high(draw("integers", key, shape, Stream::second_draw), range) < rest;
  }
  return astype(offset + static_cast<std::uint64_t>(low), dtype);
}

Tensor bernoulli(const Shape& shape, const Operand& p, const Options& options) {
  if (!p.is_tensor() && !(p.scalar().to<double>() >= 0 && p.scalar().to<double>() <= 1)) {
    fail(ErrorKind::value, "bernoulli: the probability ", p.scalar(), " is not between 0 and 1");
  }
  const Tensor key = key_for("bernoulli", options.key,
                             p.is_tensor() && !options.device ? p.tensor().device() : options.device);
  const DType dtype = p.is_tensor() && p.tensor().dtype() == float64 ? float64 : float32;
  const Tensor chance = broadcast_to("bernoulli", convert("bernoulli", p, dtype, key.device()), shape);
  return astype(fraction(draw("bernoulli", key, shape), dtype.facts().digits, dtype) < chance,
                options.dtype.value_or(bool_));
}

// The largest logit after Gumbel noise is added.
Tensor categorical(const Tensor& logits, int axis, const Tensor& key) {
  check_dtype("categorical", logits.dtype().is_float(), "floats", logits.dtype());
  if (logits.shape(check_axis("categorical", axis, logits.ndim())) == 0) {
    fail(ErrorKind::value, "categorical: axis ", axis, " of ", logits.shape(), " has no classes");
  }
  const Tensor wide = widened(logits);
  const Tensor words = draw("categorical", key_for("categorical", key, logits.device()), logits.shape());
  // Large logits would round the noise away.
  const Tensor shifted = wide - max(wide, axis, keepdims);
  return argmax(shifted - portable_log(-portable_log(open_fraction(words, wide.dtype()))), axis);
}

Tensor permutation(std::int64_t count, const Options& options) {
  const Tensor key = key_for("permutation", options.key, options.device);
  const DType dtype = integer_option("permutation", options, key.device(), 0, count);
  return astype(argsort(draw("permutation", key, {count})), dtype);
}

Tensor permutation(const Tensor& x, int axis, const Tensor& key) {
  const int along = check_axis("permutation", axis, x.ndim());
  return take_unchecked(x, permutation(x.shape(along), {.dtype = int64, .device = x.device(), .key = key}),
                        along);
}

}  // namespace frit::random

namespace frit::ops {
namespace {
thread_local const KeySource* key_source = nullptr;
}

KeySource::KeySource(std::function<graph::Value(Device)> source)
    : source_(std::move(source)), outer_(std::exchange(key_source, this)) {}

KeySource::~KeySource() { key_source = outer_; }

graph::Value next_key(Device device) {
  if (key_source != nullptr) return key_source->source_(device);
  random::Generator& state = random::generator();
  return node_of(apply("random", ScalarOp::random_bits, uint64, random::key(state.seed, device),
                       first_counter(random::Stream::generator) + state.keys_given++));
}

}  // namespace frit::ops
