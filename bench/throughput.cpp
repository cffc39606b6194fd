// Checks `device_throughput` against loops written by hand with x86 intrinsics, on the same number of
// threads. The two take turns, and the best of each counts.

#include "frit/throughput.hpp"

#include <immintrin.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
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

// The same two instructions with the multiplication in the chain, as the probe has them.
std::int64_t i8_chain_loop(int /*thread*/) {
  return accumulate(WIDEST(set1_epi16)(3), vector_bytes,
                    [](auto x, auto sum) { return WIDEST(add_epi32)(x, WIDEST(madd_epi16)(sum, sum)); });
}

// Goes over the four quarters of one thread's `count` vectors together, two vectors at a time.
template <ThroughputKind Kind>
std::int64_t memory_loop(Integers* memory, std::int64_t count) {
  const std::int64_t quarter = count / 4;
  const std::int64_t rounds = std::max<std::int64_t>(bytes_in_run / (count * vector_bytes), 1);
  const Integers pattern = WIDEST(set1_epi32)(1);
  for (std::int64_t round = 0; round < rounds; ++round) {
    for (Integers* first = memory; first < memory + quarter; first += 2) {
#pragma GCC unroll 8
      for (int i = 0; i < (Kind == ThroughputKind::copy ? 4 : 8); ++i) {
        Integers* const place = first + i / 2 * quarter + i % 2;
        Integers value = Kind == ThroughputKind::write ? pattern : *place;
        keep(value);
        if (Kind == ThroughputKind::write) *place = value;
        if (Kind == ThroughputKind::copy) place[2 * quarter] = value;
      }
    }
    asm volatile("" ::: "memory");
  }
  return rounds * count * vector_bytes;
}

// On huge pages, as frit's large buffers are.
std::shared_ptr<void> allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  bytes = (bytes + huge_page - 1) / huge_page * huge_page;
  std::shared_ptr<void> memory(std::aligned_alloc(huge_page, bytes), std::free);
  if (!memory) throw std::bad_alloc();
  madvise(memory.get(), bytes, MADV_HUGEPAGE);
  std::memset(memory.get(), 1, bytes);
  return memory;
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

void compare(const frit::ThroughputKey& key, const std::vector<Loop>& loops) {
  double own = 0;
  double by_hand = 0;
  for (int turn = 0; turn < 6; ++turn) {
    own = std::max(own, frit::device_throughput("cpu", {key})[0].per_second());
    for (const Loop& loop : loops) by_hand = std::max(by_hand, best_rate(loop, frit::thread_count()));
  }
  std::printf("%-18s %10.1f %10.1f %8.2f\n", to_string(key).c_str(), own / 1e9, by_hand / 1e9, own / by_hand);
}

template <ThroughputKind Kind>
void compare_memory() {
  for (const frit::ThroughputKey& key : frit::throughput_keys("cpu")) {
    if (key.kind != Kind) continue;
    const int threads = frit::thread_count();
    const std::int64_t count = std::max<std::int64_t>(key.bytes / threads / vector_bytes / 8, 1) * 8;
    const std::shared_ptr<void> memory = allocate(threads * count * vector_bytes);
    auto* const vectors = static_cast<Integers*>(memory.get());
    compare(key, {[&](int thread) { return memory_loop<Kind>(vectors + thread * count, count); }});
  }
}

}  // namespace

int main() try {
  std::printf("%s\n%-18s %10s %10s %8s\n", frit::Device("cpu").description().c_str(), "10^9 a second", "frit",
              "by hand", "ratio");
  compare({ThroughputKind::arithmetic, frit::float32}, {f32_loop});
  compare({ThroughputKind::arithmetic, frit::float64}, {f64_loop});
  compare({ThroughputKind::arithmetic, frit::int8}, {i8_loop, i8_chain_loop});
  compare_memory<ThroughputKind::read>();
  compare_memory<ThroughputKind::write>();
  compare_memory<ThroughputKind::copy>();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
