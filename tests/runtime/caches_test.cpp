#include <gtest/gtest.h>

#include <frit/frit.hpp>

#include "device/kernel_backend.hpp"
#include "graph/build.hpp"

namespace frit {
namespace {

template <class Base>
class Counted final : public Base {
 public:
  Counted() { ++made, ++alive; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() override { --alive; }

  static inline int made = 0, alive = 0;
};

using Kernels = Counted<device::CompiledKernel>;
using Plans = Counted<device::Prepared>;

/// A device that compiles and runs nothing, so that thousands of kernels take a moment.
class IdleBackend final : public device::KernelBackend {
 public:
  IdleBackend() : KernelBackend("idle") {}

  std::string description() const override { return "counts what is kept"; }
  DTypeSupport support(DType /*dtype*/) const override { return {.store = true, .compute = true}; }
  const device::Target& target() const override { return target_; }

  std::vector<std::shared_ptr<const device::CompiledKernel>> compile(
      std::span<const kernel::Kernel> kernels) override {
    std::vector<std::shared_ptr<const device::CompiledKernel>> compiled(kernels.size());
    for (auto& one : compiled) one = std::make_shared<Kernels>();
    return compiled;
  }
  void prepare(device::CommandList& list) override { list.prepared = std::make_unique<Plans>(); }
  void run(const device::CommandList& /*list*/, const device::Bindings& /*bindings*/) override {}
  std::vector<double> run_timed(const device::CommandList& list,
                                const device::Bindings& /*bindings*/) override {
    return std::vector<double>(list.commands.size());
  }

 private:
  device::Target target_ = device::host_target();
};

Device idle_device() {
  static auto& backend = *new IdleBackend;  // Never destroyed, since cached plans name it.
  return Device(backend);
}

/// A literal is part of a kernel, and a size only of a plan.
void add_literal(int literal, std::int64_t size) {
  const Device device = idle_device();
  eval(arange(size, int64, device) + Tensor(graph::literal(device, int64, literal)));
}

TEST(Caches, OldPlansMakeWayForNewShapesAndOneInUseStays) {
  constexpr int shapes = 60'000;
  for (int size = 100; size < 100 + shapes; ++size) {
    add_literal(-2, size);
    const int made = Plans::made;
    add_literal(-2, 100);
    ASSERT_EQ(Plans::made, made);
  }
  EXPECT_GT(Plans::alive, shapes / 8);
  EXPECT_LT(Plans::alive, 48 * 1024);  // 48 MiB, at 1 KiB or more each.
  const int made = Plans::made;
  add_literal(-2, 101);
  EXPECT_EQ(Plans::made, made + 1);
}

TEST(Caches, OldKernelsAreUnloadedThoughTheirPlansWouldFit) {
  constexpr int programs = 7000;
  const int made = Kernels::made;
  for (int literal = 2; literal < 2 + programs; ++literal) add_literal(literal, 100);
  ASSERT_EQ(Kernels::made, made + programs);
  EXPECT_GT(Kernels::alive, 2000);
  EXPECT_LT(Kernels::alive, 5000);  // 96 MiB, at 20 KiB or more each.
  add_literal(programs, 101);
  EXPECT_EQ(Kernels::made, made + programs);
  add_literal(2, 100);
  EXPECT_EQ(Kernels::made, made + programs + 1);
}

}  // namespace
}  // namespace frit
