// Kernels for processors other than this one. Each is compiled for its own processor, and also for this one,
// where LLVM splits or joins its vectors, so that its results can be checked. Each is also linked, as
// Linux and as macOS would have it, which shows that it calls nothing that the back end lacks.

#include <llvm/Support/TargetSelect.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <map>
#include <memory>

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/loaded_object.hpp"
#include "device/kernel_backend.hpp"
#include "lower/cpu/routines.hpp"
#include "shader/mlir.hpp"
#include "support/tensors.hpp"

namespace frit {
namespace {

using ::testing::ContainsRegex;

/// A device that lowers for any target, keeps the text of its kernels, and leaves the rest to the CPU.
class Retargeted final : public device::KernelBackend {
 public:
  Retargeted(const std::string& name, const device::Target& target)
      : KernelBackend("cpu:" + name), target_(target) {}

  std::string description() const override { return name(); }
  DTypeSupport support(DType dtype) const override { return host_.support(dtype); }
  const device::Target& target() const override { return target_; }
  void prepare(device::CommandList& commands) override { host_.prepare(commands); }
  void run(const device::CommandList& commands, const device::Bindings& bindings) override {
    host_.run(commands, bindings);
  }
  std::vector<double> run_timed(const device::CommandList& commands,
                                const device::Bindings& bindings) override {
    return host_.run_timed(commands, bindings);
  }

  std::vector<std::shared_ptr<const device::CompiledKernel>> compile(
      std::span<const kernel::Kernel> kernels) override {
    modules.push_back(shader::print_mlir(kernels));
    return host_.compile(kernels);
  }

  std::vector<std::string> modules;

 private:
  device::Target target_;
  KernelBackend& host_ = dynamic_cast<KernelBackend&>(detail::backend_of(Device("cpu")));
};

enum Which : std::uint8_t { avx512, neon };

struct Machine {
  std::string name;
  int vector_bytes;
  std::string architecture;
  std::string processor, apple_processor;
};

const std::array<Machine, 2> machines = {
    Machine{"avx512", 64, "x86_64", "skylake-avx512", "skylake-avx512"},
    Machine{"neon", 16, "aarch64", "neoverse-n1", "apple-m1"},
};

constexpr const char* linux_system = "-unknown-linux-gnu";
constexpr const char* apple_system = "-apple-macosx14.0.0";

/// The symbol of the last function of `module`, which is a kernel.
std::string last_symbol(const std::string& module) {
  const std::size_t start = module.find('@', module.rfind("func.func")) + 1;
  return module.substr(start, module.find('(', start) - start);
}

std::string disassemble(const std::string& object) {
  const std::string path = ::testing::TempDir() + "frit-kernels-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << object;
  const std::string command = FRIT_OBJDUMP " -d --no-show-raw-insn '" + path + "'";
  // NOLINTNEXTLINE(cert-env33-c)
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  std::string text;
  for (int letter = 0; output && (letter = std::fgetc(output.get())) != EOF;)
    text += static_cast<char>(letter);
  unlink(path.c_str());
  return text;
}

void add_code_generators() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

class Processors : public ::testing::TestWithParam<Which> {
 protected:
  using Function = std::function<Tensor(const std::vector<Tensor>&)>;

  static void SetUpTestSuite() { add_code_generators(); }

  /// Checks `function` against the reference, to `tolerance` of its largest result. Gives the instructions of
  /// the kernels that it needed and that no earlier test did.
  static std::string check(const Function& function, const std::vector<Shape>& shapes, DType dtype,
                           double tolerance) {
    // Plans outlive a test, and so must their device.
    static auto& backends = *new std::map<Which, Retargeted>;
    const Machine& machine = machines[GetParam()];
    const device::Target target{.features = {.f16_conversion = device::host_target().features.f16_conversion},
                                .vector_bytes = machine.vector_bytes,
                                .vector_registers = 32};
    Retargeted& backend = backends.try_emplace(GetParam(), machine.name, target).first->second;

    const double bound = dtype.is_float() ? 1 : 127;
    std::vector<Tensor> on_reference, on_target;
    for (const Shape& shape : shapes) {
      const Tensor key = random::key(on_reference.size(), Device("reference"));
      on_reference.push_back(astype(random::uniform(shape, -bound, bound, {.key = key}), dtype));
      on_target.push_back(on_reference.back().to(Device(backend)));
    }
    const Tensor expected = astype(function(on_reference), float64);
    EXPECT_THAT(test::values(function(on_target).to("reference")),
                test::are(test::values(expected), tolerance * max(abs(expected)).item<double>()));

    cpu::Compiler for_linux({machine.architecture + linux_system, machine.processor, ""});
    cpu::Compiler for_apple({machine.architecture + apple_system, machine.apple_processor, ""});
    std::string instructions;
    for (const std::string& module : std::exchange(backend.modules, {})) {
      const std::array objects = {for_linux.compile(module), for_apple.compile(module)};
      for (const std::string& object : objects) {
        EXPECT_NE(cpu::LoadedObject(object, last_symbol(module), {}).entry(), nullptr);
      }
      instructions += disassemble(objects[0]);
    }
    return instructions;
  }

  static auto has(const std::string& on_avx512, const std::string& on_neon) {
    return ::testing::Truly([pattern = GetParam() == avx512 ? on_avx512 : on_neon](const std::string& code) {
      return ::testing::Value(code, ContainsRegex(pattern));
    });
  }
  static auto has_f32_products() { return has("vfmadd[0-9]+ps[^\n]*zmm", "fmla\tv[0-9]+\\.4s"); }
};

INSTANTIATE_TEST_SUITE_P(Each, Processors, ::testing::Values(avx512, neon),
                         [](const auto& instance) { return machines[instance.param].name; });

// Sizes are odd, so that every loop has a masked end. f32 sums of up to 200 terms differ by this much.
constexpr double f32_tolerance = 16 * 0x1p-23;

TEST_P(Processors, FuseElementwiseWork) {
  const auto function = [](const auto& x) { return nn::gelu(x[0] + x[1]); };
  EXPECT_THAT(check(function, {{5, 203}, {203}}, float32, f32_tolerance), has_f32_products());
}

// These targets have no `byte_dot`, so they multiply in pairs. Rounding the activations gives the tolerance.
TEST_P(Processors, MultiplyQuantizedWeights) {
  const auto both = [](const std::vector<Tensor>& x) {
    const Tensor weight = quantize(x[1].to("reference"), q4_1).to(x[1].device()).T();
    return concat({matmul(x[0], weight), matmul(slice(x[0], 0, {.stop = 1}), weight)});
  };
  EXPECT_THAT(check(both, {{9, 96}, {37, 96}}, float32, 1.0 / 127), has("vpmaddwd", "smull|smlal"));
}

TEST_P(Processors, ReduceRows) {
  const auto function = [](const auto& x) { return nn::softmax(x[0]); };
  EXPECT_THAT(check(function, {{5, 203}}, float32, f32_tolerance), has_f32_products());
}

TEST_P(Processors, ReduceColumns) {
  const auto function = [](const auto& x) { return var(x[0], 0); };
  EXPECT_THAT(check(function, {{71, 203}}, float32, f32_tolerance),
              has("vaddp[sd][^\n]*zmm", "fadd\tv[0-9]+\\."));
}

TEST_P(Processors, TransposeInRegisters) {
  const auto function = [](const auto& x) { return matrix_transpose(x[0]) + x[1]; };
  EXPECT_THAT(check(function, {{71, 203}, {203, 71}}, float32, 0),
              has("vaddps[^\n]*zmm", "(zip|trn)[12]\tv"));
}

const auto multiply = [](const auto& x) { return matmul(x[0], x[1]); };
const std::vector<Shape> factors = {{37, 131}, {131, 149}};

TEST_P(Processors, MultiplyF32InAllTheirRegisters) {
  const std::string code = check(multiply, factors, float32, f32_tolerance);
  EXPECT_THAT(code, has("vfmadd[0-9]+ps[^\n]*zmm2[0-9]", "fmla\tv2[0-9]\\.4s"));
}

TEST_P(Processors, MultiplyOneRow) {
  const auto function = [](const auto& x) { return nn::linear(x[0], x[1]); };
  EXPECT_THAT(check(function, {{1, 131}, {149, 131}}, float32, f32_tolerance), has_f32_products());
}

TEST_P(Processors, MultiplyF64) {
  EXPECT_THAT(check(multiply, factors, float64, 16 * 0x1p-52),
              has("vfmadd[0-9]+pd[^\n]*zmm", "fmla\tv[0-9]+\\.2d"));
}

TEST_P(Processors, MultiplyBf16) {
  EXPECT_THAT(check(multiply, factors, bfloat16, 0x1p-7), has_f32_products());
}

TEST_P(Processors, MultiplyF16) {
  EXPECT_THAT(check(multiply, factors, float16, 0x1p-10), has_f32_products());
}

TEST_P(Processors, RoundAndConvert) {
  const auto function = [](const std::vector<Tensor>& x) {
    Tensor total = round(x[0] * 100) + floor(x[0] * 10);
    for (const DType dtype : {float16, bfloat16, float8_e4m3fn, int8, uint64})
      total += astype(astype(abs(x[0]) * 100, dtype), float64);
    return total;
  };
  EXPECT_THAT(check(function, {{203}}, float64, 0), has("vrndscalepd[^\n]*zmm", "frintn\tv[0-9]+\\.2d"));
}

TEST_P(Processors, MultiplyI8IntoI32) {
  const auto function = [](const auto& x) { return matmul(x[0], x[1], int32); };
  EXPECT_THAT(check(function, factors, int8, 0),
              has("vp(maddwd|mulld)[^\n]*zmm", "(mla|smlal2?|smull2?)\tv[0-9]+\\.4s"));
}

Tensor attend(const std::vector<Tensor>& x) { return nn::attention(x[0], x[1], x[2], {.causal = true}); }

TEST_P(Processors, Attend) {
  const Shape keys = {1, 2, 83, 40};
  EXPECT_THAT(check(attend, {keys, keys, keys}, float32, f32_tolerance), has_f32_products());
  EXPECT_THAT(check(attend, {{1, 2, 1, 40}, keys, keys}, float32, f32_tolerance), has_f32_products());
}

// The gradients of the squares of `function`'s result, end to end.
template <class Function>
auto gradients_of(Function function) {
  return [function](const std::vector<Tensor>& inputs) {
    const auto loss = [&](const std::vector<Tensor>& x) { return sum(square(function(x))); };
    return concat(grad(loss)(inputs), std::nullopt);
  };
}

TEST_P(Processors, DifferentiateAttention) {
  const Shape keys = {1, 2, 83, 40};
  EXPECT_THAT(check(gradients_of(attend), {keys, keys, keys}, float32, 2 * f32_tolerance),
              has_f32_products());
}

// Winograd's transforms, where they are chosen, magnify rounding errors several times.
TEST_P(Processors, ConvolvePoolAndDifferentiate) {
  const auto function = [](const std::vector<Tensor>& x) {
    return nn::max_pool2d(nn::conv2d(x[0], x[1], {}, {.padding = 1}), 2);
  };
  EXPECT_THAT(check(gradients_of(function), {{2, 19, 13, 21}, {21, 19, 3, 3}}, float32, 8 * f32_tolerance),
              has_f32_products());
}

TEST_P(Processors, ConvolveManyChannels) {
  const auto plain = [](const std::vector<Tensor>& x) { return nn::conv2d(x[0], x[1], {}, {.padding = 1}); };
  const auto strided = [](const std::vector<Tensor>& x) { return nn::conv2d(x[0], x[1], {}, {.stride = 2}); };
  EXPECT_THAT(check(gradients_of(plain), {{1, 67, 19, 15}, {128, 67, 3, 3}}, float32, 1e-4),
              has_f32_products());
  EXPECT_THAT(check(gradients_of(strided), {{1, 19, 11, 27}, {131, 19, 3, 3}}, float32, 2 * f32_tolerance),
              has_f32_products());
}

TEST_P(Processors, PoolManySmallImages) {
  const auto pool = [](const std::vector<Tensor>& x) { return nn::max_pool2d(x[0], 2); };
  EXPECT_THAT(check(gradients_of(pool), {{71, 7, 9}}, float64, 0),
              has("vaddpd[^\n]*zmm", "fadd\tv[0-9]+\\.2d"));
}

#if defined(__x86_64__)
TEST(Avx512, TilesKeepTheirSumsInRegisters) {
  add_code_generators();
  const device::Target target{.features = {.bf16_dot = true}, .vector_bytes = 64, .vector_registers = 32};
  for (const auto& [processor, wide, product] : {std::tuple{"skylake-avx512", float32, "vfmadd"},
                                                 {"znver4", float32, "vfmadd"},
                                                 {"znver4", lower::cpu::bf16_pairs, "vdpbf16ps"}}) {
    cpu::Compiler compiler({std::string("x86_64") + linux_system, processor, ""});
    for (const auto define : {lower::cpu::multiply_rows, lower::cpu::multiply_few_columns}) {
      const lower::cpu::Routine routine = define(wide, target);
      const std::string code = disassemble(compiler.compile(shader::print_mlir_unit(*routine, "entry", {})));
      EXPECT_THAT(code, ContainsRegex(product));
      EXPECT_FALSE(::testing::Value(code, ContainsRegex("%zmm[0-9]+, [^\n]*\\(%rsp\\)")))
          << routine->name << " spills on " << processor;
    }
  }
}
#endif

// Both systems pass these arguments alike, so macOS's format can run on either.
TEST(MachO, ReadsConstantsAndCallsImports) {
  cpu::Processor processor = cpu::host_processor();
  processor.triple = processor.triple.substr(0, processor.triple.find('-')) + apple_system;
  const std::string object = cpu::Compiler(processor).compile(R"(
    func.func private @twice(f64) -> f64
    func.func @entry(%x: f64) -> f64 {
      %constant = arith.constant 1234.5678 : f64
      %doubled = func.call @twice(%x) : (f64) -> f64
      %sum = arith.addf %doubled, %constant : f64
      return %sum : f64
    })");
  const auto twice = +[](double x) { return 2 * x; };
  const std::array imports = {cpu::Import{"twice", reinterpret_cast<void*>(twice)}};
  const cpu::LoadedObject loaded(object, "entry", imports);
  EXPECT_EQ(reinterpret_cast<double (*)(double)>(loaded.entry())(3), 6 + 1234.5678);
}

}  // namespace
}  // namespace frit
