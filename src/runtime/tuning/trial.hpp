#pragma once

#include <memory>
#include <vector>

#include "device/kernel_backend.hpp"
#include "runtime/tuning/search.hpp"

namespace frit::runtime::tuning {

/// The heavy node of a fusion, without its epilogue, on made-up data with the same sizes and strides.
class Trial final : public Subject {
 public:
  Trial(device::KernelBackend& backend, const lower::Fusion& fusion);

  Outline outline(const Answers& answers) override;
  Timer prepare(const Answers& answers) override;

  const lower::Fusion& fusion() const { return fusion_; }

 private:
  bool agrees_with_first(std::vector<std::byte> result);

  device::KernelBackend& backend_;
  lower::Fusion fusion_;
  std::vector<std::shared_ptr<graph::Buffer>> buffers_;  // The result, then the operands.
  std::vector<std::uint64_t> scalars_;
  std::vector<std::byte> first_result_;
};

}  // namespace frit::runtime::tuning
