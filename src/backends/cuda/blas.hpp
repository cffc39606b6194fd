#pragma once

#include <array>
#include <memory>

#include "backends/cuda/driver.hpp"
#include "device/kernel_backend.hpp"

/// Plain matmuls through cuBLASLt, which is opened when one is first wanted.
namespace frit::cuda {

/// Whether cuBLASLt is installed.
bool has_blas();

/// Stands where a kernel's code would, for the products of one dtype.
struct BlasCode final : device::CompiledKernel {
  explicit BlasCode(DType dtype) : dtype(dtype) {}
  DType dtype;
};

/// One launch of a `BlasCode`, with its descriptors and its algorithm.
class BlasProduct {
 public:
  /// The context must be current, here and in `run`.
  BlasProduct(const Context& context, const device::Launch& launch);

  void run(const device::Bindings& bindings) const;

 private:
  using Descriptor = std::unique_ptr<void, int (*)(void*)>;

  std::int64_t number(int parameter) const { return arguments_[parameter].value; }
  Descriptor describe_product() const;
  Descriptor describe_matrix(std::int64_t line, std::int64_t lines, std::int64_t stride,
                             std::int64_t batch_stride) const;
  Descriptor describe_operand(int operand, std::int64_t rows, std::int64_t columns) const;
  void choose_algorithm();

  const Context& context_;
  void* handle_;
  DType dtype_;
  std::vector<device::Argument> arguments_;
  Descriptor product_, a_, b_, result_;
  std::array<std::uint64_t, 8> algorithm_{};
};

}  // namespace frit::cuda
