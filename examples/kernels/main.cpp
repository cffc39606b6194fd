// Runs three kernels on the default device, and prints how far each is from the same thing in tensor
// operations. Given a language such as `metal`, it prints their source instead.

#include <frit/frit.hpp>
#include <iostream>

#include "histogram.hpp"
#include "matmul.hpp"
#include "rms_norm.hpp"

using frit::Tensor;

namespace {

void compare(const char* name, const Tensor& ours, const Tensor& expected) {
  std::cout << name << ": " << frit::max(frit::abs(ours - expected)) << '\n';
}

}  // namespace

int main(int count, char** arguments) try {
  frit::random::seed(0);
  const Tensor x = frit::random::normal({200, 300});
  const Tensor weight = frit::random::normal({300});

  const auto fused = [&](const Tensor& x) { return example::rms_norm<float>(x, weight); };
  const auto composed = [&](const Tensor& x) {
    return x / frit::sqrt(frit::reshape(frit::mean(x * x, 1), {-1, 1}) + 1e-6) * weight;
  };
  const auto gradient = [&](const auto& norm) {
    return frit::grad([&](const Tensor& x) { return frit::sum(frit::sin(norm(x))); })(x);
  };
  const Tensor levels = frit::astype(frit::minimum(frit::abs(x) * 4, 15), frit::int32);
  if (count > 1) {
    frit::eval(x, weight, levels);
    const std::vector results = {fused(x), example::histogram(levels, 16), example::matmul<float>(x, x.T())};
    std::cout << frit::explain(results, arguments[1]);
    return 0;
  }

  compare("rms_norm", fused(x), composed(x));
  compare("its gradient", gradient(fused), gradient(composed));
  compare("histogram", example::histogram(levels, 16),
          frit::sum(frit::reshape(levels, {-1, 1}) == frit::arange(16), 0));
  compare("matmul", example::matmul<float>(x, x.T()), frit::matmul(x, x.T()));
} catch (const frit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
