#include "frit/random.hpp"

#include "frit/generator.hpp"
#include "module.hpp"

namespace frit::python {
namespace {

nb::handle state_record;

std::uint64_t read_seed(const Argument& seed) {
  const Scalar number = read(seed, As<Scalar>{});
  if (!number.is_int()) seed.reject("an integer");
  return number.to<std::uint64_t>();
}

/// A distribution with two parameters.
template <auto function, class Number>
Tensor draw(const Shape& shape, Number first, Number second, MaybeDType dtype, MaybeDevice device,
            const MaybeTensor& key) {
  return function(shape, first, second, {dtype, device, or_empty(key)});
}

Tensor permutation(const Argument& x, int axis, MaybeDType dtype, MaybeDevice device,
                   const MaybeTensor& key) {
  const Tensor* tensor = find_tensor(x.object);
  if (tensor == nullptr)
    return random::permutation(read(x, As<std::int64_t>{}), {dtype, device, or_empty(key)});
  if (dtype || device) x.reject("an integer if a dtype or device is given");
  return random::permutation(*tensor, axis, or_empty(key));
}

void bind_generator(nb::handle module) {
  state_record = define_record(module, "GeneratorState", "seed: int, keys_given: int",
                               "All there is to a thread's generator.");
  define(module, "generator_state()", "The state of the calling thread's generator.", [] {
    const random::GeneratorState state = random::generator_state();
    return state_record(state.seed, state.keys_given);
  });
  define(module, "set_generator_state(state)", "Puts the calling thread's generator back to such a state.",
         [](const Argument& state) {
           if (!is_list(state.object) || nb::len(state.object) != 2) state.reject("a GeneratorState");
           const auto parts = read(state, As<std::vector<Argument>>{});
           random::set_generator_state({read_seed(parts[0]), read_seed(parts[1])});
         });
}

}  // namespace

void bind_random(nb::handle module) {
  bind_generator(module);
  define(module, "seed(seed)", "Restarts the calling thread's generator.",
         [](const Argument& seed) { random::seed(read_seed(seed)); });
  define(module, "key(seed, *, device=None)", "The key for a seed.",
         [](const Argument& seed, MaybeDevice device) { return random::key(read_seed(seed), device); });
  define(module, "split(key, count=2)", "A vector of independent keys derived from one.", random::split);
  define(module, "bits(shape=(), *, dtype=None, device=None, key=None)", "Random bits in an unsigned dtype.",
         [](const Shape& shape, MaybeDType dtype, MaybeDevice device, const MaybeTensor& key) {
           return random::bits(shape, {dtype, device, or_empty(key)});
         });
  define(module, "uniform(shape=(), low=0.0, high=1.0, *, dtype=None, device=None, key=None)",
         "Floats spread evenly over [low, high).", draw<random::uniform, double>);
  define(module, "normal(shape=(), mean=0.0, std=1.0, *, dtype=None, device=None, key=None)",
         "Normally distributed floats.", draw<random::normal, double>);
  define(module, "integers(shape, low, high, *, dtype=None, device=None, key=None)",
         "Integers spread evenly over [low, high).", draw<random::integers, std::int64_t>);
  define(module, "bernoulli(shape=(), p=0.5, *, dtype=None, device=None, key=None)",
         "Bools that are true with probability `p`.",
         [](const Shape& shape, const Operand& p, MaybeDType dtype, MaybeDevice device,
            const MaybeTensor& key) { return random::bernoulli(shape, p, {dtype, device, or_empty(key)}); });
  define(module, "categorical(logits, axis=-1, *, key=None)",
         "A position along an axis, drawn with the probabilities `softmax(logits)`.",
         [](const Tensor& logits, int axis, const MaybeTensor& key) {
           return random::categorical(logits, axis, or_empty(key));
         });
  define(module, "permutation(x, /, axis=0, *, dtype=None, device=None, key=None)",
         "A tensor shuffled along an axis, or the integers below `x` in random order.", permutation);
}

}  // namespace frit::python
