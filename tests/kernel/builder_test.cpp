#include "kernel/builder.hpp"

#include <gmock/gmock.h>

#include "frit/error.hpp"
#include "kernel/fold.hpp"

namespace frit::kernel {
namespace {

auto fails_with(const std::string& part) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(part));
}

TEST(Builder, SharesEqualPureInstructionsButNotLoads) {
  Builder builder("share");
  const Value x = builder.buffer(0, float32);
  const Value n = builder.size(0);
  EXPECT_EQ((n * 3 + 1).id(), (builder.size(0) * 3 + 1).id());
  EXPECT_NE((n * 3).id(), (n * 4).id());
  EXPECT_NE(builder.constant(float32, 0.0).id(), builder.constant(float32, -0.0).id());
  EXPECT_NE(load(x, n).id(), load(x, n).id());
  EXPECT_EQ(load_invariant(x, n).id(), load_invariant(x, n).id());
  EXPECT_NE(load_invariant(x, n).id(), load(x, n).id());
}

TEST(Builder, HoistsOutOfLoopsAsFarAsOperandsAllow) {
  Builder builder("scale");
  const Value x = builder.buffer(0, float32);
  const Value n = builder.size(0);
  builder.loop(n, [&](Value row) {
    builder.loop(0, n, 4, [&](Value column) {
      const Value at = row * n + column;
      const Value factor = load_invariant(x, row) * 0.5;
      const Value scaled = load(x, at, 4) * factor;
      store(x, at, scaled);
    });
  });
  EXPECT_EQ(to_string(builder.finish()), R"(kernel scale {
  %0: *f32 = parameter buffer 0
  %1: i64 = parameter size 0
  %2: i64 = constant 0
  %3: i64 = constant 1
  %4: i64 = constant 4
  %5: f32 = constant 0.5
  %6: i64 = loop %2, %1, %3 {
    %7: i64 = multiply %6, %1
    %8: f32 = load %0, %6
    %9: f32 = multiply %8, %5
    %10: f32x4 = splat %9
    %11: i64 = loop %2, %1, %4 {
      %12: i64 = add %7, %11
      %13: f32x4 = load %0, %12
      %14: f32x4 = multiply %13, %10
      store %0, %12, %14
    }
  }
}
)");
}

TEST(Builder, KeepsBranchesAndIntegerDivisionsWhereTheyAre) {
  Builder builder("guarded");
  const Value x = builder.buffer(0, int64);
  const Value n = builder.size(0);
  const auto then = [&] { builder.loop(n, [&](Value i) { store(x, i, (n + 7) / n); }); };
  builder.branch(n != 0, then, [&] { store(x, n, n + 7); });
  EXPECT_EQ(to_string(builder.finish()), R"(kernel guarded {
  %0: *i64 = parameter buffer 0
  %1: i64 = parameter size 0
  %2: i64 = constant 0
  %3: bool = not_equal %1, %2
  %4: i64 = constant 1
  %5: i64 = constant 7
  branch %3 {
    %7: i64 = add %1, %5
    %8: i64 = loop %2, %1, %4 {
      %9: i64 = divide %7, %1
      store %0, %8, %9
    }
  } else {
    %11: i64 = add %1, %5
    store %0, %1, %11
  }
}
)");
}

TEST(Builder, FoldsIntegersAtTheirOwnWidth) {
  Builder builder("fold");
  EXPECT_EQ(known_integer(builder.constant(int8, 100) + 100), -56);
  EXPECT_EQ(known_integer(builder.constant(uint8, 100) - 101), 255);
  EXPECT_EQ(known_integer(builder.constant(int32, -7) / 2), -3);
  EXPECT_EQ(known_integer(builder.constant(int32, -7) % 2), -1);
  EXPECT_EQ(known_integer(builder.constant(int16, -8) >> 1), -4);
  EXPECT_EQ(known_integer(builder.constant(uint16, -8) >> 1), 0x7FFC);
  EXPECT_EQ(known_integer(builder.constant(uint64, -1) < 1), 0);
  EXPECT_EQ(known_integer(builder.constant(int64, -1) < 1), 1);
  EXPECT_EQ(known_integer(convert(builder.constant(int8, -1), uint32)), 0xFFFFFFFF);
  EXPECT_EQ(known_integer(~builder.constant(bool_, true)), 0);
  EXPECT_EQ(known_integer(extract(splat(builder.index(5), 4), 2)), 5);
  EXPECT_EQ(known_integer(builder.index(1) / 0), std::nullopt);
}

TEST(Builder, FoldsIntegerIdentitiesAndNoFloatOnes) {
  Builder builder("identities");
  const Value n = builder.size(0);
  for (const Value same : {n + 0, 0 + n, n - 0, n * 1, n / 1, n << 0, n >> 0, n | 0, n & -1, fma(n, 1, 0),
                           select(builder.index(1) < 2, n, 9)}) {
    EXPECT_EQ(same.id(), n.id());
  }
  for (const Value zero : {n * 0, 0 * n, n & 0, n % 1}) EXPECT_EQ(known_integer(zero), 0);
  EXPECT_NE((0 - n).id(), n.id());

  const Value x = builder.scalar(0, float32);
  EXPECT_EQ(builder.instruction(x + 0).opcode, Opcode::add);
  EXPECT_EQ(builder.instruction(x * 1).opcode, Opcode::multiply);
  EXPECT_EQ(builder.instruction(builder.constant(float32, 1) / 3).opcode, Opcode::divide);
}

TEST(Builder, ResolvesControlFlowOnConstants) {
  Builder builder("straight");
  const Value x = builder.buffer(0, int64);
  const auto unreachable = [] { ADD_FAILURE(); };
  builder.loop(0, [&](Value) { unreachable(); });
  builder.loop(3, 5, 8, [&](Value i) { builder.branch(i > 3, unreachable, [&] { store(x, i, i); }); });
  EXPECT_EQ(to_string(builder.finish()), R"(kernel straight {
  %0: *i64 = parameter buffer 0
  %1: i64 = constant 3
  store %0, %1, %1
}
)");
}

Kernel build_with_unused_parts(bool is_routine) {
  Builder builder("sparse", is_routine);
  const Value n = builder.size(0);
  const Value unused = builder.buffer(0, int64);
  const Value out = builder.buffer(1, int64);
  const Variable sum(n);
  builder.loop(
      n, [&](Value i) { sum.set(sum.get() + load(unused, i) + load(builder.table(int64, {4, 5}), i)); });
  store(out, 0, builder.index(0));
  return builder.finish();
}

TEST(DeadCode, DropsUnusedLoadsVariablesLoopsAndParameters) {
  const Kernel kernel = build_with_unused_parts(false);
  EXPECT_EQ(to_string(kernel), R"(kernel sparse {
  %0: *i64 = parameter buffer 1
  %1: i64 = constant 0
  store %0, %1, %1
}
)");
  EXPECT_EQ(kernel.parameters.size(), 1);
  EXPECT_TRUE(kernel.lists.empty());
}

TEST(DeadCode, KeepsTheParametersOfARoutine) {
  EXPECT_EQ(build_with_unused_parts(true).parameters.size(), 3);
}

TEST(Builder, NamesWhatIsWrongWithAnOperand) {
  Builder builder("wrong");
  Builder other("other");
  const Value n = builder.size(0);
  Value escaped;
  builder.loop(n, [&](Value i) { escaped = i + 1; });
  EXPECT_THAT([&] { escaped + n; }, fails_with("used outside the loop or branch"));
  EXPECT_THAT([&] { n + other.size(0); }, fails_with("not a value of this kernel"));
  EXPECT_THAT([&] { n + Value(); }, fails_with("has no value"));
  EXPECT_THAT([&] { n + builder.scalar(0, float32); }, fails_with("expected i64, got f32"));
  EXPECT_THAT([&] { n * 0.5; }, fails_with("cannot make a constant of i64 from 0.5"));
  EXPECT_THAT([&] { splat(n, 4) + splat(n, 8); }, fails_with("cannot spread i64x4 over 8 lanes"));
  EXPECT_THAT([&] { load(n, 0); }, fails_with("expected a pointer, got i64"));
}

/// Builds a kernel in which `body` is given a pointer to i32.
auto building(const std::function<void(Value)>& body) {
  return [=] {
    Builder builder("broken");
    body(builder.buffer(0, int32));
    builder.finish();
  };
}

TEST(Verifier, NamesTheInstructionAndTheRule) {
  EXPECT_THAT(building([](Value x) { store(x, 0, sqrt(load(x, 0))); }),
              fails_with("kernel broken is invalid at `%3: i32 = sqrt %2`: its type must be a float"));
  EXPECT_THAT(building([](Value x) { store(x, 0, convert(load(x, 0), int8)); }),
              fails_with("operand 0 must be *i8, not *i32"));
  EXPECT_THAT(building([](Value x) { store(x, 0, extract(load(x, 0, 4), 4)); }), fails_with("no such lane"));
  EXPECT_THAT(building([](Value x) { store(x, 0, take_lanes(load(x, 0, 4), 7, 2)); }),
              fails_with("no such lane"));
  EXPECT_THAT(building([](Value x) { store(x, 0, convert(convert(load(x, 0), float8_e5m2), int32)); }),
              fails_with("registers do not hold this type"));
  EXPECT_THAT(building([](Value x) { store(x, 0, convert(bitcast(load(x, 0, 3), int64), int32)); }),
              fails_with("differ in size"));
  EXPECT_THAT(building([](Value x) { x.builder().loop(0, 9, 0, [&](Value i) { prefetch(x, i); }); }),
              fails_with("its step must be positive"));
  EXPECT_THAT(building([](Value x) { x.builder().branch(load(x, 0, 4) > 0, [&] { prefetch(x, 0); }); }),
              fails_with("operand 0 must be bool, not boolx4"));
}

TEST(Verifier, RejectsAValueThatIsUsedBeforeItIsDefined) {
  Kernel kernel = build_with_unused_parts(false);
  std::swap(kernel.blocks[0][1], kernel.blocks[0][2]);
  EXPECT_THAT([&] { verify(kernel); }, fails_with("`store %0, %1, %1`: an operand is not defined here"));
}

}  // namespace
}  // namespace frit::kernel
