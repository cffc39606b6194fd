#include "shader/mlir.hpp"

#include <cctype>
#include <map>
#include <set>

#include "frit/detail/message.hpp"
#include "shader/mlir_function.hpp"

namespace frit::shader {
namespace {

using detail::text;
using kernel::Kernel;

class ModulePrinter {
 public:
  /// Prints `kernel` after its routines, unless it is already there, and gives its symbol.
  std::string add(const Kernel& kernel) {
    if (const auto known = symbols_.find(&kernel); known != symbols_.end()) return known->second;
    std::vector<std::string> routine_symbols;
    routine_symbols.reserve(kernel.routines.size());
    for (const auto& routine : kernel.routines) routine_symbols.push_back(add(*routine));
    std::string symbol = new_symbol(kernel.name);
    functions_ += mlir_function(kernel, symbol, routine_symbols);
    symbols_.emplace(&kernel, symbol);
    return symbol;
  }

  const std::string& functions() const { return functions_; }

 private:
  std::string new_symbol(std::string name) {
    for (char& letter : name) {
      if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
    }
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) name.insert(0, "_");
    const int earlier = uses_[name]++;
    return earlier == 0 ? name : text(name, '.', earlier);
  }

  std::map<const Kernel*, std::string> symbols_;
  std::map<std::string, int> uses_;
  std::string functions_;
};

}  // namespace

std::string print_mlir(std::span<const Kernel> kernels) {
  ModulePrinter printer;
  for (const Kernel& kernel : kernels) printer.add(kernel);
  return text("module {\n", printer.functions(), "}\n");
}

std::string print_mlir_unit(const Kernel& kernel, std::string_view symbol,
                            std::span<const std::string> routine_symbols) {
  std::string declarations;
  std::set<std::string_view> declared;
  for (std::size_t i = 0; i < routine_symbols.size(); ++i) {
    if (!declared.insert(routine_symbols[i]).second) continue;
    declarations +=
        text("  func.func private @", routine_symbols[i], mlir_signature(*kernel.routines[i]), '\n');
  }
  return text("module {\n", declarations, mlir_function(kernel, symbol, routine_symbols), "}\n");
}

}  // namespace frit::shader
