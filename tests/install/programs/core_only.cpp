// Computes on the default device, and prints the result and the files that the process has mapped.

#include <frit/ops.hpp>
#include <fstream>
#include <iostream>

int main() {
  const frit::Tensor x = frit::arange(100);
  std::cout << frit::sum(x * x).item<std::int64_t>() << '\n' << std::ifstream("/proc/self/maps").rdbuf();
}
