#pragma once

#include <cstring>
#include <functional>

#include "kernel/elements.hpp"
#include "kernel/rewriter.hpp"
#include "support/numbers.hpp"
#include "support/run_kernel.hpp"

namespace frit::testing {

using kernel::ScalarOp;

/// A list of elements for each operand.
using Operands = std::vector<Codes>;

/// Every combination of edge cases, for one operand or two.
inline Operands edge_operands(DType dtype, int arity) {
  const Codes edges = edge_codes(dtype);
  if (arity == 1) return {edges};
  Operands pairs(2);
  for (const Code edge : edges) {
    pairs[0].insert(pairs[0].end(), edges.size(), edge);
    pairs[1].insert(pairs[1].end(), edges.begin(), edges.end());
  }
  return pairs;
}

inline Operands random_operands(DType dtype, int arity, std::size_t count, std::mt19937_64& random) {
  Operands operands(arity, Codes(count));
  for (Codes& codes : operands) std::ranges::generate(codes, [&] { return random_code(dtype, random); });
  return operands;
}

inline Operands join(Operands first, const Operands& second) {
  for (std::size_t i = 0; i < first.size(); ++i)
    first[i].insert(first[i].end(), second[i].begin(), second[i].end());
  return first;
}

struct ElementOptions {
  int lanes = 8;
  kernel::Features features = device::host_target().features;
  kernel::Kernel (*pass)(const kernel::Kernel&) = nullptr;  ///< If given, it rewrites the kernel.
};

/// Makes each fma a multiplication and an addition, as some shader compilers do.
inline kernel::Kernel split_fmas(const kernel::Kernel& kernel) {
  struct Splitter : kernel::Rewriter {
    using Rewriter::Rewriter;
    void rewrite(kernel::Id id) override {
      if (old(id).opcode != kernel::Opcode::fma) return copy(id);
      bind(id, operand(id, 0) * operand(id, 1) + operand(id, 2));
    }
  };
  return Splitter(kernel).run();
}

inline constexpr ElementOptions with_split_fma = {.features = {.exact_fma = false}, .pass = split_fmas};

/// A kernel that decodes its operands, computes one value from them, and encodes that.
class ElementKernel {
 public:
  using Body = std::function<kernel::Value(std::span<const kernel::Value>)>;

  ElementKernel(const Body& body, std::vector<DType> inputs, DType output, const ElementOptions& options = {})
      : inputs_(std::move(inputs)), output_(output), options_(options), kernel_(build(body)) {}

  ElementKernel(ScalarOp op, DType from, DType to, const ElementOptions& options = {})
      : ElementKernel([&](auto operands) { return kernel::apply(op, from, to, operands, options.features); },
                      input_dtypes(op, from), to, options) {}

  Codes operator()(const Operands& operands) const {
    static_assert(std::endian::native == std::endian::little);
    const std::size_t count = operands[0].size();
    // A code's worth of room for each element, and for the last vector's spare lanes.
    Operands packed(operands.size() + 1, Codes(count + options_.lanes));
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const std::size_t size = inputs_[k].size_in_bytes();
      auto* bytes = reinterpret_cast<char*>(packed[k].data());
      // Each copy's unused upper bytes are overwritten by the next.
      for (std::size_t i = 0; i < count; ++i) std::memcpy(bytes + i * size, &operands[k][i], sizeof(Code));
    }
    KernelArguments arguments{.sizes = {static_cast<std::int64_t>(count)}};
    for (Codes& buffer : packed) arguments.buffers.push_back(buffer.data());
    kernel_(arguments);

    Codes results(count);
    const std::size_t size = output_.size_in_bytes();
    const auto* bytes = reinterpret_cast<const char*>(packed.back().data());
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(&results[i], bytes + i * size, sizeof(Code));
      results[i] &= ~Code{0} >> (64 - 8 * size);
    }
    return results;
  }

 private:
  static std::vector<DType> input_dtypes(ScalarOp op, DType from) {
    std::vector dtypes(facts(op).arity, from);
    if (op == ScalarOp::where) dtypes[0] = bool_;
    return dtypes;
  }

  kernel::Kernel build(const Body& body) const {
    kernel::Builder builder("elements");
    builder.loop(0, builder.size(0), options_.lanes, [&](kernel::Value index) {
      std::vector<kernel::Value> operands;
      int next_buffer = 0;
      const auto buffer = [&](DType dtype) {
        return builder.buffer(next_buffer++, kernel::memory_type(dtype));
      };
      operands.reserve(inputs_.size());
      for (const DType dtype : inputs_) {
        operands.push_back(decode(load(buffer(dtype), index, options_.lanes), dtype, options_.features));
      }
      store(buffer(output_), index,
            splat(encode(body(operands), output_, options_.features), options_.lanes));
    });
    return options_.pass != nullptr ? options_.pass(builder.finish()) : builder.finish();
  }

  std::vector<DType> inputs_;
  DType output_;
  ElementOptions options_;
  HostKernel kernel_;
};

}  // namespace frit::testing
