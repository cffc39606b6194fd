// Kernels among tensor operations and under transforms, and the examples.

#include "../../examples/kernels/histogram.hpp"
#include "../../examples/kernels/matmul.hpp"
#include "../../examples/kernels/rms_norm.hpp"
#include "custom/support.hpp"

namespace frit::kernel_tests {
namespace {

using namespace kernels;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Launches : public test::OnEachDevice {};
INSTANTIATE_TEST_SUITE_P(Kernels, Launches, kernel_devices(), device_label);

void add_scaled(const Float& a, Input<float> x, Output<float> y) {
  const Int i = global_index();
  when(i < y.size(), [&] { y[i] += a * x[i]; });
}

Tensor axpy(const Operand& a, const Tensor& x, const Tensor& y, bool check_bounds = true) {
  return launch(
      {.name = "axpy", .workgroups = {divide_up(y.size(), 32)}, .threads = 32, .check_bounds = check_bounds},
      add_scaled, a, x, y);
}

TEST_P(Launches, AnOutputStartsAsATensorAndLeavesItUnchanged) {
  const Tensor x = sample({5, 9}), y = here(x);
  expect_near(axpy(2, y, y), x * 3);
  expect_near(axpy(max(y), y.T(), y.T() + 1, false) * 2, (x.T() + 1 + max(x) * x.T()) * 2);
  expect_near(y, x);
}

TEST_P(Launches, AnOutputTakesTheBufferOfATensorThatDies) {
  const Tensor x = here(sample({100}));
  Tensor y = x * 2;
  eval(y);
  y = axpy(1, x, y);
  const std::int64_t before = stats().kernels_launched;
  eval(y);
  EXPECT_EQ(stats().kernels_launched - before, 1);
  expect_near(y, sample({100}) * 3);
}

TEST_P(Launches, EmptyTensorsAndGridsWork) {
  EXPECT_EQ(numbers(axpy(2, zeros({0, 3}), zeros({0, 3}))).size(), 0);
  EXPECT_THAT(numbers(launch({.workgroups = {0}}, add_scaled, 1, ones({2}), ones({2}))), ElementsAre(1, 1));
  EXPECT_THAT(numbers(launch({.threads = 32}, add_scaled, 1, ones({2}), Shape{0})), ElementsAre());
  EXPECT_THAT(error_of([] { numbers(axpy(2, zeros({0}), ones({1}))); }),
              HasSubstr("index 0 is out of range for the elements of argument 1, whose shape is [0]"));
}

TEST_P(Launches, ManyWorkgroupsEachRunOnce) {
  const auto kernel = [](Output<std::int32_t> y) {
    when(thread_index() == 0, [&] { y(workgroup_index()) += cast<std::int32_t>(workgroup_index()); });
  };
  expect_near(launch({.workgroups = {70001}, .threads = 32}, kernel, Shape{70001}),
              arange(70001, int32, "reference"));
}

TEST_P(Launches, NewSizesAndNumbersCompileNothing) {
  const auto run = [](double a, std::int64_t count) {
    eval(axpy(a, here(sample({count})), here(sample({count}))));
  };
  run(2, 40);
  Profiler profiler({.roofline = false});
  run(3, 50);
  run(-1, 10000);
  const Profile profile = profiler.stop();
  for (const Compilation& compilation : profile.compilations) {
    for (const CompiledKernel& kernel : compilation.kernels) EXPECT_NE(kernel.name, "custom_axpy");
  }
  double bytes = 0;
  for (const KernelProfile& kernel : profile.kernels)
    bytes += kernel.name == "custom_axpy" ? kernel.bytes : 0;
  EXPECT_EQ(bytes, 2 * 4 * (50 + 10000));
}

TEST_P(Launches, ACompileTimeParameterMakesAnotherKernel) {
  const auto kernel = [](int copies, Output<float> y) {
    when(thread_index() == 0, [&] {
      for (int i = 0; i < copies; ++i) y() += 1;
    });
  };
  for (const int copies : {2, 3})
    EXPECT_EQ(launch({.threads = 32}, kernel, copies, Shape{}).item<float>(), copies);
}

TEST_P(Launches, ExplainShowsItAmongItsNeighbours) {
  const Tensor x = here(sample({40}));
  const Tensor y = tanh(axpy(2, exp(x), sin(x)));
  EXPECT_THAT(explain(y), testing::ContainsRegex("exp.*custom_axpy over \\[2\\].*tanh"));
  for (const char* language : {"mlir", "glsl", "wgsl", "opencl", "hip", "metal"})
    EXPECT_THAT(explain(y, language), testing::AllOf(HasSubstr("custom_axpy"), HasSubstr("atomic")));
  EXPECT_THAT(explain(y, "cuda"), HasSubstr("atomicExch"));
  EXPECT_THAT(explain(axpy(2, x, x, false), "cuda"), Not(HasSubstr("atomicExch")));
}

TEST_P(Launches, ItWorksInsideCompileScanAndVmap) {
  const Tensor x = round(sample({3, 4, 10}) * 9), y = round(sample({10}, 1) * 9);
  const auto compiled = compile([](const Tensor& x, double a) { return axpy(a, x + 1, x) - 1; });
  for (const double a : {2.0, -3.0}) expect_near(compiled(here(x), a), x + a * (x + 1) - 1);

  const auto step = [](const Tensor& carry, const Tensor& row) {
    return std::pair(axpy(2, row, carry), row);
  };
  const Tensor total = axpy(1, here(y), scan(step, here(y), here(x)[0]).first);
  EXPECT_THAT(explain(total), HasSubstr("custom_axpy"));
  expect_near(total, 2 * y + 2 * sum(x[0], 0));

  const auto row = [&](const Tensor& row) { return axpy(3, here(y), axpy(row[0], row, here(y))); };
  expect_near(vmap(vmap(row), {.in_axes = {1}, .out_axes = 1})(here(x)),
              4 * y + x[{ellipsis, Slice{0, 1}}] * x);
  EXPECT_THAT(error_of([&] {
                numbers(vmap([&](const Tensor& row) { return axpy(1, row, ones({11})); })(here(x)[0]));
              }),
              HasSubstr("index 10 is out of range for the elements of argument 1, whose shape is [10]"));
}

TEST_P(Launches, BadArgumentsAreErrors) {
  const Tensor x = ones({3});
  EXPECT_EQ(error_of([&] { axpy(1, astype(x, int32), x); }), "axpy: argument 1 must be f32, got i32");
  EXPECT_EQ(error_of([&] { axpy(x, x, x); }), "axpy: argument 0 must be one number, got the shape [3]");
  EXPECT_THAT(error_of([&] { axpy(1, x, sample({3})); }), HasSubstr("different devices"));
  EXPECT_EQ(error_of([] { launch({}, [](const Int&, Output<float>) {}, 0.5, Shape{1}); }),
            "kernel: argument 0 must be i64, got 0.5");
  EXPECT_EQ(error_of([&] { example::histogram(x, 4); }), "with_element: the function does not take f32");
  const auto loss = [](const Tensor& x) { return sum(axpy(1, x, x)); };
  const auto no_gradient = "axpy: the kernel has no gradient; give it one with custom_gradient";
  EXPECT_EQ(error_of([&] { grad(loss)(x); }), no_gradient);
  EXPECT_EQ(error_of([&] { grad(compile(loss))(x); }), no_gradient);
}

Tensor plain_rms_norm(const Tensor& x, const Tensor& weight) {
  return x / sqrt(reshape(mean(x * x, 1), {-1, 1}) + 1e-6) * weight;
}

TEST_P(Launches, RmsNormAndItsGradientMatchTheFormula) {
  const Tensor x = sample({2, 9, 150}), weight = sample({150}, 1);
  constexpr double tolerance = 150 * 0x1p-23;
  const auto fused = [](const Tensor& x, const Tensor& weight) {
    return example::rms_norm<float>(x, weight);
  };
  const auto loss_of = [](const auto& norm) {
    return [norm](const std::vector<Tensor>& both) { return sum(sin(norm(both[0], both[1]))); };
  };
  expect_near(fused(here(x[0]), here(weight)), plain_rms_norm(x[0], weight), tolerance);
  const std::vector<Tensor> expected = grad(loss_of(plain_rms_norm))(std::vector{x[0], weight});
  const std::vector<Tensor> both = {here(x[0]), here(weight)};
  for (const auto& gradients : {grad(loss_of(fused))(both), compile(grad(loss_of(fused)))(both),
                                grad(compile(loss_of(fused)))(both)}) {
    for (const int i : {0, 1}) expect_near(gradients[i], expected[i], tolerance);
  }
  const auto batched = [](const auto& norm) { return vmap(norm, {.in_axes = {0, std::nullopt}}); };
  expect_near(grad(loss_of(batched(fused)))(std::vector{here(x), here(weight)})[1],
              grad(loss_of(batched(plain_rms_norm)))(std::vector{x, weight})[1], tolerance);

  const Tensor halves = astype(x[0], bfloat16), half_weight = astype(weight, bfloat16);
  expect_near(example::rms_norm<bf16>(here(halves), here(half_weight)),
              astype(plain_rms_norm(astype(halves, float32), astype(half_weight, float32)), bfloat16),
              0x1p-7);
}

TEST_P(Launches, HistogramCountsEveryElement) {
  const Tensor x = astype(abs(sample({200, 201})) * 199, uint8);
  std::vector<std::int32_t> expected(200);
  for (const std::uint8_t element : x.to_vector<std::uint8_t>()) ++expected[element];
  EXPECT_EQ(example::histogram(here(x).T(), 200).to_vector<std::int32_t>(), expected);
  EXPECT_THAT(error_of([&] { numbers(example::histogram(here(x), 198)); }),
              HasSubstr("histogram: index 198 is out of range for axis 0 of a shared array"));
}

TEST_P(Launches, TiledMatmulHandlesRaggedEdges) {
  const Tensor a = round(sample({45, 70}) * 9), b = round(sample({33, 70}, 1) * 9);
  expect_near(example::matmul<float>(here(a), here(b).T()), matmul(a, b.T()));
}

}  // namespace
}  // namespace frit::kernel_tests
