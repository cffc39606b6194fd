// What a kernel's body can say.

#include <numeric>

#include "custom/support.hpp"

namespace frit::kernel_tests {
namespace {

using namespace kernels;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using I32 = std::int32_t;

class Language : public test::OnEachDevice {};
INSTANTIATE_TEST_SUITE_P(Kernels, Language, kernel_devices(), device_label);

template <NumberElement T>
void square_and_add(Input<T> x, const Value<T>& shift, Output<T> y, Output<bool> is_large) {
  const Int i = global_index();
  when(i < x.size(), [&] {
    y[i] = x[i] * x[i] + shift;
    is_large[i] = y[i] > 9;
  });
}

TEST_P(Language, EachElementTypeRoundsAndWrapsAsTensorsDo) {
  for (const DType dtype :
       {uint8, int16, int32, uint64, f8e4m3::dtype, float16, bfloat16, float32, float64}) {
    if (!Device().supports(dtype)) continue;
    SCOPED_TRACE(to_string(dtype));
    const Tensor x = astype(abs(sample({7, 11})) * 20, dtype);
    const auto [y, is_large] = with_element(dtype, [&]<NumberElement T>() {
      return launch({.workgroups = {3}, .threads = 32}, square_and_add<T>, here(x), 3, x.shape(), x.shape());
    });
    const Tensor expected = astype(astype(x * x, dtype) + 3, dtype);
    expect_near(y, expected);
    expect_near(is_large, expected > 9);
  }
}

TEST_P(Language, MathFunctionsGiveTheBitsOfTensorOperations) {
  const Tensor x = here(sample({64}));
  const auto kernel = [](Input<float> x, Input<bool> mask, Output<float> y) {
    const Int i = thread_index();
    y(i) = where(mask(i), exp(x(i)) / tanh(x(i)), maximum(0.25, pow(abs(x(i)), sin(-x(i)))));
  };
  expect_near(launch({.threads = 64}, kernel, x, x > 0, x.shape()),
              where(x > 0, exp(x) / tanh(x), maximum(0.25, pow(abs(x), sin(-x)))));
}

TEST_P(Language, IntegerDivisionFloorsAndTakesZero) {
  const auto kernel = [](Input<I32> x, const Value<I32>& zero, Output<I32> y) {
    loop(2, [&](const Int& i) {
      vector_at<5>(y, i, 0) = Value<I32, 5>({x(i) / 4, x(i) % 4, x(i) / 3, x(i) % -3, x(i) / zero});
    });
  };
  EXPECT_THAT(numbers(launch({.threads = 32}, kernel, asarray<I32>({-7, 7}), 0, Shape{2, 5})),
              ElementsAre(-2, 1, -3, -1, 0, 1, 3, 2, -2, 0));
}

TEST_P(Language, VectorsReadAnyLayout) {
  const auto kernel = [](Input<float> x, Output<float> y, Output<float> sums) {
    const Int row = workgroup_index(0), quad = workgroup_index(1);
    const auto four = vector_at<4>(x, row, quad * 4);
    vector_at<4>(y, row, quad * 4) = where(four < 0, four * x[row * 8 + 1], 2);
    sums(row, quad) = sum(four);
  };
  const Tensor whole = round(sample({16, 16}) * 50);
  const std::vector<std::function<Tensor(const Tensor&)>> views = {
      [](const Tensor& x) { return x[{Slice{3, 9}, Slice{1, 9}}]; },
      [](const Tensor& x) { return x.T()[{Slice{0, 6}, Slice{.step = -2}}]; },
      [](const Tensor& x) { return broadcast_to(x[{Slice{0, 6}, Slice{2, 3}}], {6, 8}); },
      [](const Tensor& x) { return reshape(x.T()[Slice{0, 3}] + 1, {6, 8}); }};
  for (const auto& view : views) {
    const Tensor x = view(whole);
    const auto [y, sums] =
        launch({.workgroups = {6, 2}, .threads = 32}, kernel, view(here(whole)), x.shape(), Shape{6, 2});
    expect_near(y, where(x < 0, x * x[{Slice{}, Slice{1, 2}}], 2));
    expect_near(sums, sum(reshape(x, {6, 2, 4}), 2));
  }
}

TEST_P(Language, ACopyOfAVariableKeepsItsValue) {
  const auto kernel = [](const Int& count, const Int& step, Output<std::int64_t> y) {
    Variable<std::int64_t> a = 0, b = 1;
    loop(0, count, step, [&](const Int&) {
      const Int before = a;
      a = b;
      b += before;
    });
    y() = a;
  };
  EXPECT_EQ(launch({.threads = 32}, kernel, 80, 1, Shape{}).item<std::int64_t>(), 23416728348467685);
  EXPECT_EQ(launch({.threads = 32}, kernel, 80, 0, Shape{}).item<std::int64_t>(), 0);
}

// Each turn passes values to the next thread. Variables, vectors, bools and local arrays live across the
// barriers.
void pass_round(Input<I32> turns, Output<I32> y) {
  const Int me = thread_index(), group = workgroup_index();
  const Shared<I32> ring({workgroup_size()});
  const Local<I32> seen({2});
  Variable<I32> held = cast<I32>(me);
  Variable<I32, 2> steps = 0;
  Variable<I32> last_turn = -1;
  const Bool is_late = y(group, me, 0) + held > 2;
  loop(cast<std::int64_t>(turns(group)), [&](const Int& turn) {
    when(
        turn != 1,
        [&] {
          ring(me) = held;
          barrier();
          held = ring((me + 1) % workgroup_size());
          seen(turn % 2) += held;
          barrier();
          last_turn = cast<I32>(turn);
        },
        [&] { steps += Value<I32, 2>({1, held}); });
  });
  vector_at<5>(y, group, me, 0) =
      Value<I32, 5>({held, seen(0) * 100 + seen(1), sum(steps), last_turn, cast<I32>(is_late)});
}

TEST_P(Language, BarriersWorkInsideLoopsAndBranchesThatThreadsAgreeOn) {
  constexpr int threads = 32;
  const std::vector<I32> turns = {0, 5, 2};
  std::vector<I32> expected;
  for (const int count : turns) {
    for (int me = 0; me < threads; ++me) {
      int held = me, steps = 0, last_turn = -1;
      std::array<int, 2> seen = {};
      for (int turn = 0; turn < count; ++turn) {
        if (turn == 1) {
          steps += 1 + held;
          continue;
        }
        held = (held + 1) % threads;
        seen[turn % 2] += held;
        last_turn = turn;
      }
      expected.insert(expected.end(), {held, seen[0] * 100 + seen[1], steps, last_turn, me > 2});
    }
  }
  const Tensor y =
      launch({.workgroups = {3}, .threads = threads}, pass_round, asarray(turns), Shape{3, threads, 5});
  EXPECT_EQ(y.to_vector<I32>(), expected);
}

TEST_P(Language, SubgroupsExchangeAndReduce) {
  const auto kernel = [](Input<I32> x, Output<I32> y) {
    const Int i = global_index();
    const auto own = x[i];
    y(0, i) = subgroup_xor(own, 5);
    y(1, i) = subgroup_read(Value<I32, 2>({0, own}), i + 1)[1];
    y(2, i) = subgroup_sum(own);
    y(3, i) = subgroup_min(own);
    y(4, i) = workgroup_max(own);
    y(5, i) = cast<I32>(subgroup_xor(own > 0, 1));
  };
  const Tensor x = astype(sample({192}) * 1000, int32);
  const std::vector<I32> values = x.to_vector<I32>();
  std::vector<I32> expected(6 * values.size());
  for (int i = 0; i < 192; ++i) {
    const auto subgroup = std::span(values).subspan(i - i % 32, 32);
    expected[i] = values[i ^ 5];
    expected[192 + i] = subgroup[(i + 1) % 32];
    expected[2 * 192 + i] = std::accumulate(subgroup.begin(), subgroup.end(), 0);
    expected[3 * 192 + i] = std::ranges::min(subgroup);
    expected[4 * 192 + i] = std::ranges::max(std::span(values).subspan(i - i % 96, 96));
    expected[5 * 192 + i] = values[i ^ 1] > 0;
  }
  EXPECT_EQ(launch({.workgroups = {2}, .threads = 96}, kernel, here(x), Shape{6, 192}).to_vector<I32>(),
            expected);
}

TEST_P(Language, AWorkgroupOfAnySizeAddsInOneOrder) {
  const auto kernel = [](Input<float> x, Output<float> y) {
    y(thread_index()) = workgroup_sum(x(thread_index()));
  };
  for (const auto& [threads, run] : {std::pair(1, 1), {7, 1}, {24, 8}, {128, 32}}) {
    // The stand-in for CUDA models whole warps only.
    if (threads % 32 != 0 && GetParam().starts_with("cuda")) continue;
    const Tensor x = sample({threads});
    std::vector<float> parts = x.to_vector<float>();
    float total = 0;
    for (int first = 0; first < threads; first += run) {
      for (int half = run / 2; half > 0; half /= 2) {
        for (int i = first; i < first + half; ++i) parts[i] += parts[i + half];
      }
      total += parts[first];
    }
    EXPECT_THAT(launch({.threads = threads}, kernel, here(x), x.shape()).to_vector<float>(), Each(total));
  }
}

template <AtomicElement T>
void combine_all(Output<T> y, Output<T> tickets) {
  const Shared<T> own({6});
  const auto mine = cast<T>(global_index()) - 5;
  const auto combine = [](const Array<T, Place>& to, const auto& value) {
    atomic_add(to(0), value(0));
    atomic_min(to(1), value(1));
    atomic_max(to(2), value(2));
    atomic_and(to(3), value(3));
    atomic_or(to(4), value(4));
    atomic_xor(to(5), value(5));
  };
  when(thread_index() == 0, [&] { vector_at<6>(own, 0) = Value<T, 6>({0, mine, mine, mine, 0, 0}); });
  barrier();
  combine(own, [&](int) { return mine; });
  barrier();
  when(thread_index() == 0, [&] { combine(y, own); });
  atomic_exchange(tickets(atomic_add(y(6), 1)), 1);
}

template <AtomicElement T>
void expect_atomics_to_lose_nothing() {
  constexpr int workgroups = 130, threads = 32;
  std::vector<T> expected = {3, 9, 9, T(~0), 0, 0, 0};
  const auto [y, tickets] = launch({.workgroups = {workgroups}, .threads = threads}, combine_all<T>,
                                   asarray(expected), Shape{std::int64_t{workgroups} * threads});
  for (int i = 0; i < workgroups * threads; ++i) {
    const auto mine = static_cast<T>(i - 5);
    expected = {expected[0] + mine, std::min(expected[1], mine), std::max(expected[2], mine),
                expected[3] & mine, expected[4] | mine,          expected[5] ^ mine,
                expected[6] + 1};
  }
  EXPECT_EQ(y.template to_vector<T>(), expected);
  EXPECT_THAT(numbers(tickets), Each(1));
}

TEST_P(Language, AtomicsLoseNothing) {
  expect_atomics_to_lose_nothing<I32>();
  expect_atomics_to_lose_nothing<std::uint32_t>();
}

void probe(Input<float> x, const Int& read, const Int& write, const Int& share, Output<float> y) {
  const Shared<float> pair({2});
  pair(share) = 1;
  barrier();
  vector_at<2>(y, write) = x(1, read) + pair(0);
}

TEST_P(Language, AnAccessOutOfRangeIsAnErrorWhenItsResultIsRead) {
  const Tensor x = ones({2, 3});
  const auto run = [&](std::int64_t read, int write, int share) {
    return launch({.name = "probe", .threads = 32}, probe, x, read, write, share, Shape{4});
  };
  const auto message = [](const Tensor& y) { return error_of([&] { sum(y * 2).item(); }); };
  EXPECT_THAT(numbers(run(2, 2, 0)), ElementsAre(0, 0, 2, 2));
  EXPECT_EQ(message(run(3, 0, 0)),
            "probe: index 3 is out of range for axis 1 of argument 0, whose shape is [2, 3]");
  EXPECT_THAT(message(run(-(std::int64_t{1} << 40), 0, 0)),
              HasSubstr("index -1099511627776 is out of range"));
  EXPECT_EQ(message(run(0, 3, 0)),
            "probe: index 4 is out of range for axis 0 of argument 4, whose shape is [4]");
  EXPECT_THAT(message(run(0, 1 << 30, 0)), HasSubstr("index 1073741824 is out of range"));
  EXPECT_EQ(message(run(0, 0, -1)),
            "probe: index -1 is out of range for axis 0 of a shared array, whose shape is [2]");

  const Tensor bad = run(9, 0, 0), good = run(0, 0, 0) + 1;
  eval(bad, good);
  EXPECT_THAT(numbers(good), ElementsAre(3, 3, 1, 1));
}

TEST_P(Language, OnlyChecksThatCannotFailAreLeftOut) {
  const auto run = [](const std::function<void(Output<I32>)>& kernel) {
    return launch({.threads = 32}, kernel, Shape{40});
  };
  const Tensor proven = run([](auto y) {
    const Shared<I32> tile({4, 8});
    tile(thread_index() / 8, thread_index() % 8) = 1;
    barrier();
    when(global_index() < y.size(),
         [&] { y[global_index()] = sum(vector_at<4>(tile, 3, thread_index() & 4)); });
  });
  EXPECT_THAT(explain(proven, "ir"), testing::Not(HasSubstr("atomic")));
  EXPECT_EQ(sum(astype(proven, float32)).item<float>(), 4 * 32);

  const auto error = [&](const auto& kernel) { return error_of([&] { numbers(run(kernel)); }); };
  EXPECT_THAT(error([](auto y) { when(thread_index() - 1 < y.size(), [&] { y[thread_index() - 1] = 1; }); }),
              HasSubstr("index -1 "));
  EXPECT_THAT(error([](auto y) {
                const Int i = thread_index() + 9;
                when(i < y.size(), [] {}, [&] { y[i] = 1; });
              }),
              HasSubstr("index 40 "));
  EXPECT_THAT(error([](auto y) { loop(y.size(), [&](const Int& i) { vector_at<2>(y, i) = 1; }); }),
              HasSubstr("index 40 "));
  EXPECT_THAT(error([](auto y) { y(0) = Local<I32>({31})(thread_index()); }), HasSubstr("index 31 "));
  EXPECT_THAT(error([](auto y) {
                const Int wraps = thread_index() / 16 * (std::int64_t{1} << 62) * 2;
                when(wraps < y.size(), [&] { y[wraps] = 1; });
              }),
              HasSubstr("index -9223372036854775808 "));
}

TEST_P(Language, ALongLoopFinishesOrIsAnError) {
  const auto kernel = [](const Int& count, Output<I32> y) {
    Variable<I32> state = 0;
    loop(count, [&](const Int&) { state = (state + 1) % 1000; });
    y() = state;
  };
  const Tensor y = launch({.threads = 32}, kernel, 100123, Shape{});
  const std::string message = error_of([&] { EXPECT_EQ(y.item<I32>(), 123); });
  EXPECT_THAT(message, testing::AnyOf("no error", HasSubstr("the device ends a thread's loops")));
}

TEST_P(Language, MisuseIsAnErrorAtTheLaunch) {
  const auto error = [](const LaunchOptions& options, const std::function<void(Output<I32>)>& kernel) {
    return error_of([&] { launch(options, kernel, Shape{4}); });
  };
  const auto error_in = [&](const std::function<void(Output<I32>)>& kernel) {
    return error({.threads = 32}, kernel);
  };
  const auto nothing = [](Output<I32>) {};
  const auto divergent = HasSubstr("kernel: every thread of a workgroup must reach");
  EXPECT_THAT(error_in([](auto) { when(thread_index() < 4, barrier); }), divergent);
  EXPECT_THAT(error_in([](auto y) { loop(thread_index(), [&](const Int&) { y(0) = subgroup_sum(y(1)); }); }),
              divergent);
  EXPECT_THAT(error_in([](auto) {
                Variable<bool> flag;
                loop(9, [&](const Int&) {
                  when(flag, barrier);
                  when(thread_index() == 1, [&] { flag = true; });
                });
              }),
              divergent);
  EXPECT_THAT(error_in([](auto y) {
                Value<I32> total;
                loop(4, [&](const Int& i) { total += y(i); });
                y(0) = total;
              }),
              HasSubstr("used outside the loop or branch that made it"));
  EXPECT_THAT(error_in([](auto y) { y(0) = Shared<I32>({1 << 20})(thread_index()); }),
              HasSubstr("4194304 bytes of shared memory are more than"));
  EXPECT_THAT(error_in([](auto) { Shared<I32>({4, -1}); }), HasSubstr("got the shape [4, -1]"));
  EXPECT_THAT(error_in([](auto) { atomic_add(Local<I32>({1})(0), 1); }), HasSubstr("not of a Local"));
  EXPECT_THAT(error_in([](auto y) { y(0, 0) = 1; }), HasSubstr("an array with 1 axes is given 2 indices"));
  EXPECT_THAT(error_in([](auto y) { y(0) = std::int64_t{1} << 40; }),
              HasSubstr("1099511627776 does not fit i32"));
  EXPECT_THAT(error_in([](auto) { workgroup_index(1); }), HasSubstr("axis 1 is out of range"));
  EXPECT_THAT(error({.threads = 8}, [](auto y) { subgroup_sum(y(0)); }),
              HasSubstr("a multiple of 32 threads, got 8"));
  EXPECT_THAT(error({.threads = 4096}, nothing), HasSubstr("a workgroup of 4096 threads is more than"));
  EXPECT_THAT(error({.threads = 0}, nothing), HasSubstr("at least 1, got 0"));
  EXPECT_THAT(error({.workgroups = {1 << 20, 1 << 20}}, nothing), HasSubstr("at most 2147483647 workgroups"));
  EXPECT_THAT(error({.name = "a b"}, nothing), HasSubstr("got 'a b'"));
  EXPECT_THAT(error({.device = "reference"}, nothing), HasSubstr("the device reference generates no code"));

  std::optional<Int> escaped;
  EXPECT_EQ(error_in([&](auto) { escaped = thread_index(); }), "no error");
  EXPECT_THAT(error_in([&](auto y) { y(*escaped) = 1; }), HasSubstr("a value of another launch"));
  EXPECT_THAT(error_of([&] { *escaped + 1; }), HasSubstr("only inside the function that launch calls"));
}

// What the types forbid.
template <class A, class B>
concept Adds = requires(A a, B b) { a + b; };
static_assert(Adds<Float, int> && Adds<Value<float, 4>, Float> && Adds<Variable<float>, Place<float>>);
static_assert(!Adds<Float, Int> && !Adds<Int, double> && !Adds<Bool, Bool> &&
              !Adds<Value<float, 4>, Value<float, 2>>);
static_assert(!std::is_assignable_v<decltype(std::declval<Input<float>>()(0)), Float>);

}  // namespace
}  // namespace frit::kernel_tests
