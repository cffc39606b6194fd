// Prints the worst error of each math function, in units of the last place.

#include <charconv>
#include <cstdio>
#include <exception>
#include <string_view>

#include "frit/detail/message.hpp"
#include "support/math_accuracy.hpp"

namespace {

using namespace frit;
using namespace frit::testing;

constexpr const char* usage =
    R"(usage: frit_ulp [--stride N] [--offset N] [--samples N] [--split-fma] [FUNCTION | DTYPE]...

Functions of one operand see every f16 and bf16, and every Nth f32 (--stride, 257 by default) from --offset on.
f64, and functions of two operands, see edge cases and --samples random ones (2000000 by default), seeded by
--offset. --split-fma rounds each multiply-add twice, as some shader compilers do. The exit status is 1 if an
error is over 4 ulp.
)";

constexpr Code batch_size = 1 << 14;

struct Options {
  Code stride = 257;
  Code offset = 0;
  Code samples = 2'000'000;
  ElementOptions kernel;
  std::vector<MathFunction> functions;
  std::vector<DType> dtypes;
};

Code parse_count(std::string_view option, std::string_view text, Code least) {
  Code count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < least || count > code_mask(uint32)) {
    detail::fail(ErrorKind::value, option, " takes a number from ", least, " to 2^32 - 1, got '", text, "'");
  }
  return count;
}

Options parse_options(std::span<char*> arguments) {
  const std::vector dtypes = {float16, bfloat16, float32, float64};
  Options options;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    const auto count = [&](Code least) {
      return parse_count(word, ++i < arguments.size() ? arguments[i] : "", least);
    };
    const auto function =
        std::ranges::find(math_functions, word, [](const auto& f) { return facts(f.op).name; });
    const auto dtype = std::ranges::find(dtypes, word, &DType::name);
    if (word == "--stride") {
      options.stride = count(1);
    } else if (word == "--offset") {
      options.offset = count(0);
    } else if (word == "--samples") {
      options.samples = count(1);
    } else if (word == "--split-fma") {
      options.kernel = with_split_fma;
    } else if (function != math_functions.end()) {
      options.functions.push_back(*function);
    } else if (dtype != dtypes.end()) {
      options.dtypes.push_back(*dtype);
    } else {
      detail::fail(ErrorKind::value, "'", word, "' is not an option, a math function, f16, bf16, f32 or f64");
    }
  }
  if (options.functions.empty()) options.functions.assign(math_functions.begin(), math_functions.end());
  if (options.dtypes.empty()) options.dtypes = dtypes;
  return options;
}

WorstError sweep(const MathFunction& function, DType dtype, const Options& options) {
  const ElementKernel kernel(function.op, dtype, dtype, options.kernel);
  WorstError worst;
  const auto measure = [&](const Operands& operands) {
    worst.measure(function, dtype, operands, kernel(operands));
  };
  measure(edge_operands(dtype, function.arity()));
  if (function.arity() == 2 || dtype == float64) {
    std::mt19937_64 random(options.offset);
    for (Code done = 0; done < options.samples; done += batch_size) {
      measure(random_math_operands(function, dtype, std::min(batch_size, options.samples - done), random));
    }
  } else if (dtype == float32) {
    for (Code code = options.offset; code <= code_mask(dtype);) {
      Operands batch(1);
      for (; code <= code_mask(dtype) && batch[0].size() < batch_size; code += options.stride)
        batch[0].push_back(code);
      measure(batch);
    }
  } else {
    measure({all_codes(dtype)});
  }
  return worst;
}

}  // namespace

int main(int count, char** arguments) try {
  const Options options = parse_options(std::span(arguments, count).subspan(1));
  bool all_within_bound = true;
  for (const MathFunction& function : options.functions) {
    for (const DType dtype : options.dtypes) {
      const WorstError worst = sweep(function, dtype, options);
      std::printf("%-6s %-5s %5.2f ulp at %.17Lg", std::string(facts(function.op).name).c_str(),
                  to_string(dtype).c_str(), worst.ulp, worst.x);
      if (function.arity() == 2) std::printf(", %.17Lg", worst.y);
      std::printf("\n");
      all_within_bound = all_within_bound && worst.ulp <= 4;
    }
  }
  return all_within_bound ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "frit_ulp: %s\n\n%s", error.what(), usage);
  return 2;
}
