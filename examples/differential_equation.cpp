// Solves u'' + u = 0 with u(0) = 0 and u'(0) = 1, by training a network whose second derivative obeys it.
// It prints the largest distance from the true solution, sin(t).

#include <frit/frit.hpp>
#include <iostream>

using frit::Tensor;

struct Solution {
  frit::nn::Linear first{1, 32}, second{32, 32}, out{32, 1};
  FRIT_FIELDS(first, second, out)

  // At one time. This form meets both conditions at 0, whatever the network gives.
  Tensor operator()(const Tensor& t) const {
    return t + t * t * frit::sum(out(frit::tanh(second(frit::tanh(first(frit::reshape(t, {1})))))));
  }
};

int main() try {
  constexpr int steps = 2000;
  const Tensor times = frit::linspace(0, 4, 64);
  const auto residual = [&](const Solution& u) {
    return frit::mean(frit::square(frit::vmap(frit::grad(frit::grad(u)))(times) + frit::vmap(u)(times)));
  };
  const auto step = frit::compile(
      [&](Solution& u, frit::optim::Adam& optimizer) { optimizer.step(u, frit::grad(residual)(u)); });

  frit::random::seed(0);
  Solution u;
  frit::optim::Adam optimizer;
  const frit::optim::Schedule schedule = frit::optim::cosine_decay(1e-2, steps);
  for (int i = 0; i < steps; ++i) {
    optimizer.set_lr(schedule(i));
    step(u, optimizer);
  }
  std::cout << frit::max(frit::abs(frit::vmap(u)(times) - frit::sin(times))).item<float>() << '\n';
} catch (const frit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
