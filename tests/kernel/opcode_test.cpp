// Runs each opcode on `cpu`, against the same operation in C++.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "kernel/builder.hpp"
#include "support/run_kernel.hpp"

namespace frit::kernel {
namespace {

using ::testing::ElementsAre;
using testing::HostKernel;
using testing::run_kernel;

template <class T>
struct Case {
  std::string name;
  Value (*build)(Value a, Value b);
  T (*expected)(T a, T b);
};

/// Runs each case on each pair of the eight `samples`, as scalars and as vectors.
template <class T>
void check(DType dtype, const std::array<T, 8>& samples, const std::vector<Case<T>>& cases) {
  constexpr int pairs = 64;
  std::vector<T> left(pairs), right(pairs), results(pairs * cases.size());
  for (int i = 0; i < pairs; ++i) std::tie(left[i], right[i]) = std::pair(samples[i / 8], samples[i % 8]);
  for (const int lanes : {1, 8}) {
    Builder builder("cases");
    builder.loop(0, pairs, lanes, [&](Value i) {
      const Value a = load(builder.buffer(0, dtype), i, lanes);
      const Value b = load(builder.buffer(1, dtype), i, lanes);
      for (std::size_t row = 0; row < cases.size(); ++row) {
        store(builder.buffer(2, dtype), i + row * pairs, convert(cases[row].build(a, b), dtype));
      }
    });
    run_kernel(builder.finish(), {.buffers = {left.data(), right.data(), results.data()}});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const T a = left[i % pairs], b = right[i % pairs], got = results[i];
      const T want = cases[i / pairs].expected(a, b);
      EXPECT_TRUE(std::isnan(want) ? std::isnan(got) : got == want && std::signbit(got) == std::signbit(want))
          << cases[i / pairs].name << " on " << dtype.name() << 'x' << lanes << ' ' << +a << ", " << +b
          << " gave " << +got << ", not " << +want;
    }
  }
}

// One expression, which is both built and computed.
#define SAME(expression)                                                      \
  {#expression, [](Value a, [[maybe_unused]] Value b) { return expression; }, \
   [](T a, [[maybe_unused]] T b) { return static_cast<T>(expression); }}

template <class T>
void check_comparisons(DType dtype, const std::array<T, 8>& samples) {
  check<T>(dtype, samples,
           {SAME(a == b),
            SAME(a != b),
            SAME(a < b),
            SAME(a <= b),
            SAME(a > b),
            SAME(a >= b),
            {"min", [](Value a, Value b) { return min(a, b); }, [](T a, T b) { return a < b ? a : b; }},
            {"max", [](Value a, Value b) { return max(a, b); }, [](T a, T b) { return a > b ? a : b; }},
            {"not", [](Value a, Value b) { return ~(a < b); }, [](T a, T b) { return T(!(a < b)); }}});
}

template <class T>
void check_floats(DType dtype) {
  using std::abs, std::ceil, std::floor, std::fma, std::sqrt, std::trunc;
  using Limits = std::numeric_limits<T>;
  const std::array<T, 8> samples = {
      -0.0, T(0.1), 2.5, -3.5, T(1) / 3, Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()};
  check<T>(dtype, samples,
           {SAME(a + b),
            SAME(a - b),
            SAME(a * b),
            SAME(a / b),
            SAME(-a),
            SAME(abs(a)),
            SAME(sqrt(a)),
            SAME(floor(a)),
            SAME(ceil(a)),
            SAME(trunc(a)),
            SAME(fma(a, b, -(a * b))),
            SAME(a * b - a),
            SAME(a + 0),
            {"round", [](Value a, Value) { return round(a); }, [](T a, T) { return std::nearbyint(a); }}});
  check_comparisons(dtype, samples);
}

template <class T>
void check_integers(DType dtype) {
  using Wide = std::uint64_t;
  const std::array<T, 8> samples = {
      0, 1, 7, 100, T(-1), T(-100), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  check<T>(
      dtype, samples,
      {SAME(a & b),
       SAME(a | b),
       SAME(a ^ b),
       SAME(~a),
       SAME(a / ((b & 62) | 2)),
       SAME(a % ((b & 62) | 2)),
       SAME(a >> (b & 7)),
       {"<<", [](Value a, Value b) { return a << (b & 7); }, [](T a, T b) { return T(Wide(a) << (b & 7)); }},
       {"+", [](Value a, Value b) { return a + b; }, [](T a, T b) { return T(Wide(a) + b); }},
       {"-", [](Value a, Value b) { return a - b; }, [](T a, T b) { return T(Wide(a) - b); }},
       {"fma", [](Value a, Value b) { return fma(a, b, a); }, [](T a, T b) { return T(Wide(a) * b + a); }},
       {"narrow", [](Value a, Value) { return convert(a, int8); }, [](T a, T) { return T(std::int8_t(a)); }},
       {"widen", [](Value a, Value) { return convert(a, int64) >> 8; },
        [](T a, T) { return T(std::int64_t(a) >> 8); }},
       {"by float", [](Value a, Value) { return convert(a, float32) * 0.75; },
        [](T a, T) { return T(float(a) * 0.75F); }}});
  check_comparisons(dtype, samples);
}

TEST(Opcodes, FloatsFollowIeee754) {
  check_floats<float>(float32);
  check_floats<double>(float64);
}

TEST(Opcodes, IntegersWrapAndRespectTheirSign) {
  check_integers<std::int8_t>(int8);
  check_integers<std::uint16_t>(uint16);
  check_integers<std::int32_t>(int32);
  check_integers<std::uint32_t>(uint32);
  check_integers<std::int64_t>(int64);
  check_integers<std::uint64_t>(uint64);
}

TEST(Opcodes, HalfConversionRoundsToNearestEven) {
  if (!device::host_target().features.f16_conversion)
    GTEST_SKIP() << "this processor has no such instruction";
  std::vector<float> x = {1, 2049, 2051, 1e6};
  std::vector<std::uint16_t> bits(4);
  Builder builder("half");
  const Value half = convert(load(builder.buffer(0, float32), 0, 4), float16);
  store(builder.buffer(1, uint16), 0, bitcast(half, uint16));
  store(builder.buffer(0, float32), 0, convert(half, float32));
  run_kernel(builder.finish(), {.buffers = {x.data(), bits.data()}});
  EXPECT_THAT(bits, ElementsAre(0x3C00, 0x6800, 0x6802, 0x7C00));
  EXPECT_THAT(x, ElementsAre(1, 2048, 2052, INFINITY));
}

TEST(Opcodes, LanesMove) {
  std::vector<std::int32_t> x = {10, 20, 30, 40};
  std::vector<std::int32_t> out(24);
  Builder builder("lanes");
  const Value a = load(builder.buffer(0, int32), 0, 4);
  const Value lane = builder.lane_index(int32, 4);
  const Value y = builder.buffer(1, int32);
  store(y, 0, shuffle(a, lane, {7, 0, 5, 3}));
  store(y, 4, splat(extract(a, 2), 4) + convert(builder.lane_index(float32, 4), int32));
  store(y, 8, gather(builder.table(int32, {-1, 2, -3, 4}), 3 - lane));
  store(y, 12, convert(take_lanes(bitcast(a, uint16), 2, 4), int32));
  store(y, 16, make_vector(std::array{convert(any(a > 39), int32), convert(any(a > 40), int32)}));
  store(y, 18, fold_lanes(a, std::plus<>()));
  store(y, 19, bitcast(convert(extract(a, 0), float32), int32));
  store(y, 20, select(extract(a, 0) == 10, a, lane));
  run_kernel(builder.finish(), {.buffers = {x.data(), out.data()}});
  EXPECT_THAT(out, ElementsAre(3, 10, 1, 40, 30, 31, 32, 33, 4, -3, 2, -1, 20, 0, 30, 0, 1, 0, 100,
                               0x41200000, 10, 20, 30, 40));
}

TEST(Opcodes, PartialAccessesTouchNothingPastTheirCount) {
  constexpr int lanes = 8;
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* pages = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::uint8_t* end = static_cast<std::uint8_t*>(pages) + page;
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);

  for (const DType dtype : {uint8, uint16, uint32, uint64}) {
    Builder builder("partial");
    const Value x = builder.buffer(0, dtype);
    const Value loaded = load(x, 0, lanes, builder.size(0));
    store(builder.buffer(1, dtype), 0, loaded);
    store(x, 0, ~loaded, builder.size(0));
    prefetch(x, 100);
    const HostKernel kernel(builder.finish());

    for (const std::int64_t count : {-(1L << 32) + 3, -1L, 0L, 1L, 7L, 8L, 9L, 1L << 32}) {
      const std::int64_t bytes = std::clamp<std::int64_t>(count, 0, lanes) * dtype.size_in_bytes();
      std::vector<std::uint8_t> got(std::size_t{lanes} * dtype.size_in_bytes(), 0xFF), want(got.size());
      std::iota(want.begin(), want.begin() + bytes, 1);
      std::iota(end - bytes, end, 1);
      kernel({.buffers = {end - bytes, got.data()}, .sizes = {count}});
      EXPECT_EQ(got, want) << dtype.name() << ", count " << count;
      for (std::int64_t i = 0; i < bytes; ++i) EXPECT_EQ(end[i - bytes], 255 - want[i]);
    }
  }
  munmap(pages, 2 * page);
}

TEST(Opcodes, VariablesCarryValuesThroughLoopsAndBranches) {
  Builder builder("collatz");
  builder.loop(1, builder.size(0), 2, [&](Value start) {
    const Variable n(start);
    const Variable arrived(builder.constant(bool_, false));
    const Variable out(builder.buffer(0, int64));
    builder.loop(builder.scalar(0, int32), [&](Value) {
      builder.branch(n.get() % 2 == 0, [&] { n.set(n.get() / 2); }, [&] { n.set(3 * n.get() + 1); });
      arrived.set(arrived.get() | (n.get() == 1));
    });
    out.set(advance(out.get(), start / 2));
    store(out.get(), 0, select(arrived.get(), -n.get(), n.get()));
  });
  std::vector<std::int64_t> out(5);
  run_kernel(builder.finish(), {.buffers = {out.data()}, .sizes = {8}, .scalars = {5}});
  EXPECT_THAT(out, ElementsAre(-2, 4, -1, 52, 0));
}

TEST(Opcodes, EachTaskHasItsOwnScratchAndArrays) {
  constexpr int tasks = 200, length = 1000;
  Builder builder("private");
  const Value scratch = builder.scratch(int64, 8);
  const Value array = builder.array(int64, length);
  builder.loop(length, [&](Value i) { store(scratch, i, builder.task_index() + i); });
  builder.loop(length, [&](Value i) { store(array, length - 1 - i, load(scratch, i)); });
  const Variable sum(builder.index(0));
  builder.loop(length, [&](Value i) { sum.set(sum.get() + load(array, i)); });
  store(builder.buffer(0, int64), builder.task_index(), sum.get());
  std::vector<std::int64_t> sums(tasks);
  run_kernel(builder.finish(), {.buffers = {sums.data()}, .tasks = tasks, .scratch_bytes = 8 + 8 * length});
  for (int task = 0; task < tasks; ++task) EXPECT_EQ(sums[task], task * length + length * (length - 1) / 2);
}

TEST(Opcodes, RoutinesTakeArgumentsInOrderAndCallEachOther) {
  Builder inner("scale", true);
  const Value factor = inner.scalar(0, float32);
  const Value target = inner.buffer(0, float32);
  store(target, inner.task_index(), load(target, inner.task_index()) * factor);
  const auto scale = std::make_shared<const Kernel>(inner.finish());

  Builder middle("scale_twice", true);
  middle.size(0);
  const Value data = middle.buffer(0, float32);
  middle.call(scale, {2, data});
  middle.call(scale, {middle.scalar(0, float32), data});
  const auto scale_twice = std::make_shared<const Kernel>(middle.finish());

  Builder outer("caller");
  outer.call(scale_twice, {0, advance(outer.buffer(0, float32), 1), outer.scalar(0, float32)});
  std::vector<float> x = {1, 2, 3, 4};
  run_kernel(outer.finish(),
             {.buffers = {x.data()}, .scalars = {std::bit_cast<std::uint32_t>(1.5F)}, .tasks = 2});
  EXPECT_THAT(x, ElementsAre(1, 6, 9, 4));
}

}  // namespace
}  // namespace frit::kernel
