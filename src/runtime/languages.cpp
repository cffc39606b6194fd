#include "runtime/languages.hpp"

#include <array>

#include "frit/detail/message.hpp"
#include "shader/cuda.hpp"
#include "shader/mlir.hpp"

namespace frit::runtime {
namespace {

using Kernels = std::span<const kernel::Kernel>;

std::string print_ir(Kernels kernels) {
  std::string text;
  for (const kernel::Kernel& kernel : kernels) text += to_string(kernel) + '\n';
  return text;
}

template <const shader::Dialect& (*dialect)()>
std::string print_in(Kernels kernels) {
  return shader::print(dialect(), kernels);
}

constexpr auto languages = std::to_array<Language>({
    {"ir", "", print_ir, nullptr},
    {"mlir", "cpu", shader::print_mlir, [] { return device::host_target(); }},
    {"cuda", "cuda", print_in<shader::cuda_dialect>, [] { return device::cuda_target(); }},
});

}  // namespace

const Language& find_language(std::string_view name) {
  std::string names;
  for (const Language& language : languages) {
    if (language.name == name) return language;
    names += detail::text(names.empty()                    ? ""
                          : &language == &languages.back() ? " and "
                                                           : ", ",
                          language.name);
  }
  detail::fail(ErrorKind::value, "explain: unknown target '", name, "'; the targets are ", names);
}

}  // namespace frit::runtime
