// Times small operations from C++, each recorded and evaluated with no `compile`. It prints a line for each:
// the seconds that one operation takes, and its name. `./dev bench overhead` sets these beside Python's.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <string_view>

#include "frit/eval.hpp"
#include "frit/ops.hpp"

namespace {

using frit::Tensor;

/// Prints the time of `eval(record())` in the fastest of some batches, shared among its `operations`.
template <class Record>
void report(std::string_view name, const Record& record, int operations = 1) {
  const int calls = 4000 / operations;
  std::array<double, 15> seconds{};
  for (double& batch : seconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) frit::eval(record());
    batch = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::cout << std::ranges::min(seconds) / (calls * operations) << ' ' << name << '\n';
}

Tensor forty_operations(Tensor x, const Tensor& y) {
  for (int step = 0; step < 10; ++step) x = tanh(x * 0.9 + y) - x;
  return x;
}

void report_all() {
  const Tensor x = frit::linspace(-1, 1, 64);
  const Tensor y = frit::linspace(2, 3, 64);
  const Tensor matrix = reshape(frit::linspace(0, 1, 64), {8, 8});
  frit::eval(x, y, matrix);
  report("add", [&] { return x + y; });
  report("exp", [&] { return exp(x); });
  report("times a number", [&] { return x * 0.9; });
  report("sum", [&] { return sum(x); });
  report("8 x 8 matmul", [&] { return matmul(matrix, matrix); });
  report("one of a chain of 40", [&] { return forty_operations(x, y); }, 40);
}

}  // namespace

int main() {
  try {
    report_all();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
