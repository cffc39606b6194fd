// Checks `device_throughput` against loops written by hand with x86 intrinsics, on the same number of
// threads. The two take turns, and the best of each counts.

#include "frit/throughput.hpp"

#include <immintrin.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "frit/settings.hpp"

#if defined(__AVX512BW__)
#define WIDEST(name) _mm512_##name
using Integers = __m512i;
constexpr int chains = 24;
#elif defined(__AVX2__) && defined(__FMA__)
#define WIDEST(name) _mm256_##name
using Integers = __m256i;
constexpr int chains = 12;
#else
#error "this benchmark needs AVX2 and FMA"
#endif

namespace {

using frit::ThroughputKind;
using Clock = std::chrono::steady_clock;

constexpr std::int64_t vector_bytes = sizeof(Integers);
constexpr std::int64_t arithmetic_rounds = 1 << 19;
constexpr std::int64_t bytes_in_run = 64 << 20;

/// One thread's run. It gives the operations or bytes that it did.
using Loop = std::function<std::int64_t(int thread)>;

// The compiler must take `value` to be both used and changed.
template <class Vector>
void keep(Vector& value) {
  asm volatile("" : "+v"(value));
}

// The accumulators of a matmul's register tile, with no loads.
template <class Vector, class Step>
std::int64_t accumulate(Vector factor, std::int64_t operations, Step step) {
  Vector sums[chains] = {};
  for (std::int64_t round = 0; round < arithmetic_rounds; ++round) {
#pragma GCC unroll 24
    for (Vector& sum : sums) {
      keep(factor);
      sum = step(factor, sum);
      keep(sum);
    }
  }
  return arithmetic_rounds * chains * operations;
}

std::int64_t f32_loop(int /*thread*/) {
  return accumulate(WIDEST(set1_ps)(0.5F), vector_bytes / 2,
                    [](auto x, auto sum) { return WIDEST(fmadd_ps)(x, x, sum); });
}

std::int64_t f64_loop(int /*thread*/) {
  return accumulate(WIDEST(set1_pd)(0.5), vector_bytes / 4,
                    [](auto x, auto sum) { return WIDEST(fmadd_pd)(x, x, sum); });
}

std::int64_t i8_loop(int /*thread*/) {
  return accumulate(WIDEST(set1_epi16)(3), vector_bytes,
                    [](auto x, auto sum) { return WIDEST(add_epi32)(sum, WIDEST(madd_epi16)(x, x)); });
}

struct Slot {
  Integers value;
};

// Goes over the two halves of one thread's memory together.
template <ThroughputKind Kind>
std::int64_t memory_loop(std::vector<Slot>& memory) {
  const std::int64_t half = std::ssize(memory) / 2;
  const std::int64_t rounds = std::max<std::int64_t>(bytes_in_run / (2 * half * vector_bytes), 1);
  Slot* const first = memory.data();
  Slot* const second = first + half;
  Integers pattern = WIDEST(set1_epi32)(1);
  keep(pattern);
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < half; ++i) {
      Integers value = Kind == ThroughputKind::write ? pattern : first[i].value;
      keep(value);
      if (Kind == ThroughputKind::write) first[i].value = value;
      if (Kind == ThroughputKind::read) {
        value = second[i].value;
        keep(value);
      } else {
        second[i].value = value;
      }
    }
    asm volatile("" ::: "memory");
  }
  return rounds * 2 * half * vector_bytes;
}

double best_rate(const Loop& loop, int threads) {
  constexpr int runs = 12;
  std::atomic<std::int64_t> count = 0;
  Clock::time_point start;
  double best = 0;
  std::barrier finished(threads, [&]() noexcept {
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::max(best, static_cast<double>(count.exchange(0)) / seconds);
    start = Clock::now();
  });
  std::vector<std::jthread> team;
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      for (int run = 0; run <= runs; ++run) {
        if (run > 0) count += loop(thread);
        finished.arrive_and_wait();
      }
    });
  }
  team.clear();
  return best;
}

void compare(const frit::ThroughputKey& key, const Loop& loop) {
  double own = 0;
  double by_hand = 0;
  for (int turn = 0; turn < 2; ++turn) {
    own = std::max(own, frit::device_throughput("cpu", {key})[0].per_second());
    by_hand = std::max(by_hand, best_rate(loop, frit::thread_count()));
  }
  std::printf("%-18s %10.1f %10.1f %8.2f\n", to_string(key).c_str(), own / 1e9, by_hand / 1e9, own / by_hand);
}

template <ThroughputKind Kind>
void compare_memory() {
  for (const frit::ThroughputKey& key : frit::throughput_keys("cpu")) {
    if (key.kind != Kind) continue;
    const int threads = frit::thread_count();
    std::vector<std::vector<Slot>> memory(threads);
    for (std::vector<Slot>& part : memory)
      part.resize(std::max<std::int64_t>(key.bytes / threads / vector_bytes, 2));
    compare(key, [&](int thread) { return memory_loop<Kind>(memory[thread]); });
  }
}

}  // namespace

int main() try {
  std::printf("%s\n%-18s %10s %10s %8s\n", frit::Device("cpu").description().c_str(), "10^9 a second", "frit",
              "by hand", "ratio");
  compare({ThroughputKind::arithmetic, frit::float32}, f32_loop);
  compare({ThroughputKind::arithmetic, frit::float64}, f64_loop);
  compare({ThroughputKind::arithmetic, frit::int8}, i8_loop);
  compare_memory<ThroughputKind::read>();
  compare_memory<ThroughputKind::write>();
  compare_memory<ThroughputKind::copy>();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
