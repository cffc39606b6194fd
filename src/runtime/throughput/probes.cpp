#include "runtime/throughput/probes.hpp"

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/gpu/templates/core_product.hpp"

namespace frit::runtime {
namespace {

using device::Target;
using kernel::Builder;
using kernel::Value;
using kernel::Variable;

// Results lie this far apart on a CPU, so that no two cores write to one cache line.
constexpr int cpu_result_bytes = 128;

/// A probe in the making, with enough workers to fill the device. A worker is a task on a CPU, and a thread
/// on a GPU.
class ProbeBuilder : public Builder {
 public:
  ProbeBuilder(const ThroughputKey& key, const Target& target, int threads, int workgroup = 256)
      : Builder("peak_" + to_string(key.kind)),
        on_gpu(target.family == Target::Family::gpu),
        tasks(on_gpu ? 8 * target.multiprocessors : threads),
        workers(on_gpu ? tasks * workgroup : tasks),
        worker(task_index()),
        result_bytes_(on_gpu ? target.vector_bytes : cpu_result_bytes) {
    if (!on_gpu) return;
    set_workgroup(workgroup);
    worker = worker * workgroup + convert(thread_index(), int64);
  }

  Value rounds() { return size(0); }

  /// Stores each worker's `result`.
  Probe finish(Value result, std::int64_t count) {
    const DType dtype = result.dtype();
    store(buffer(0, dtype), worker * (result_bytes_ / dtype.size_in_bytes()), result);
    return {Builder::finish(), tasks, count, workers * result_bytes_};
  }

  const bool on_gpu;
  const std::int64_t tasks, workers;
  Value worker;

 private:
  int result_bytes_;
};

Value total(const std::vector<Variable>& parts) {
  Value sum = parts[0].get();
  for (std::size_t i = 1; i < parts.size(); ++i) sum = sum + parts[i].get();
  return sum;
}

// Independent chains of x * x + c, which no compiler can shorten. For floats they settle at a normal number.
Probe arithmetic_probe(const ThroughputKey& key, const Target& target, int threads) {
  ProbeBuilder builder(key, target, threads);
  const DType dtype = arithmetic_type(key.dtype);
  const bool in_pairs = dtype == int8 && !builder.on_gpu;
  const DType element = dtype == int8 ? int32 : dtype;
  const int lanes = builder.on_gpu ? 1 : target.vector_bytes / element.size_in_bytes();
  const int chains = target.vector_registers * 3 / 4;
  const int steps = builder.on_gpu ? 16 : 2;
  const auto spread = [&](int chain) {
    const Value seed = convert(convert(builder.worker & 7, int32) + chain, element);
    return splat(element.is_float() ? seed * (1.0 / 256) : seed, lanes);
  };
  const Value addend = spread(chains);
  std::vector<Variable> values;
  for (int chain = 0; chain < chains; ++chain) values.emplace_back(spread(chain));
  builder.loop(builder.rounds(), [&](Value) {
    for (int step = 0; step < steps; ++step) {
      for (const Variable& value : values) {
        const Value x = value.get();
        value.set(in_pairs ? pair_dot(x, x) + addend : fma(x, x, addend));
      }
    }
  });
  return builder.finish(total(values), builder.workers * chains * steps * lanes * (in_pairs ? 4 : 2));
}

// A CPU's only matrix hardware. The factors cancel, so the sums stay where they start.
Probe bf16_dot_probe(const ThroughputKey& key, const Target& target, int threads) {
  ProbeBuilder builder(key, target, threads);
  const int lanes = target.vector_bytes / 4;
  const int chains = target.vector_registers * 3 / 4;
  const Value a = splat(builder.constant(int32, 0x3F353F35), lanes);
  const Value b = splat(builder.constant(int32, 0x3F4DBF4D), lanes);
  std::vector<Variable> sums;
  for (int chain = 0; chain < chains; ++chain)
    sums.emplace_back(splat(convert(builder.worker + chain, float32), lanes));
  builder.loop(builder.rounds(), [&](Value) {
    for (const Variable& sum : sums)
      sum.set(builder.emit(kernel::Opcode::bf16_dot, {float32, lanes}, {sum.get(), a, b}));
  });
  return builder.finish(total(sums), builder.workers * chains * lanes * 4);
}

// The matmul template's largest block, on tiles that stay in shared memory.
Probe matrix_probe(const ThroughputKey& key, const Target& target, int threads) {
  if (target.family == Target::Family::cpu) return bf16_dot_probe(key, target, threads);
  using namespace lower::gpu::templates;
  const MatrixUnits units = matrix_units(target);
  const CoreTiling tiling =
      units == MatrixUnits::tiles ? CoreTiling{128, 256, 8, 1} : CoreTiling{128, 128, 2, 2};
  ProbeBuilder builder(key, target, threads, tiling.threads());
  constexpr int line = kernel::panel_line_bytes;
  const int bytes = (tiling.rows + tiling.columns) * line;
  const Value room = builder.shared(uint8, bytes);
  // Small numbers of either sign in every element type. On zeros a GPU draws less power and runs too fast.
  builder.loop(convert(builder.thread_index(), int64), bytes / 4, tiling.threads(), [&](Value word) {
    store(bitcast(room, uint32), word, ((convert(word, uint32) * 0x9E3779B1U) & 0x83FF83FFU) | 0x2C002C00U);
  });
  await_tiles(builder, units, 0);
  const SharedTile a{room, tiling.rows, line, false};
  const SharedTile b{advance(room, a.bytes()), tiling.columns, line, false};
  CoreProduct product(builder, units, key.dtype, tiling);
  const auto multiply = [&](Value) {
    product.start(a, b);
    product.await(1);
  };
  builder.loop(0, builder.rounds(), 1, multiply, 1);
  product.await(0);
  Value sum;
  for (int i = 0; i < product.thread_rows(); ++i) {
    for (int j = 0; j < product.thread_columns(); ++j)
      sum = sum ? sum + product.get(i, j) : product.get(i, j);
  }
  return builder.finish(sum,
                        2 * builder.tasks * tiling.rows * tiling.columns * line / key.dtype.size_in_bytes());
}

// The working set is cut into streams that advance together, which keeps more requests in flight than one
// does. A core has a part of each to itself. A GPU's threads take neighbouring vectors, and share them if
// there are too few.
Probe memory_probe(const ThroughputKey& key, const Target& target, int threads) {
  constexpr int streams = 4;
  ProbeBuilder builder(key, target, threads);
  const int lanes = target.vector_bytes / 4;
  const int vectors = builder.on_gpu ? 1 : std::max(1, 64 / target.vector_bytes);
  const int run = lanes * vectors;
  const std::int64_t unit = builder.on_gpu ? run : run * builder.workers;
  const std::int64_t elements = std::max<std::int64_t>(key.bytes / 4 / streams / unit, 1) * unit;

  const Value memory = builder.buffer(1, uint32);
  const Value span = builder.size(1);
  const Value begin = builder.on_gpu ? builder.worker * run % span : builder.worker * span;
  const Value end = builder.on_gpu ? span : begin + span;
  const Value apart = builder.on_gpu ? span : span * builder.workers;
  std::vector<Variable> sums;
  for (int i = 0; i < streams; ++i) sums.emplace_back(splat(builder.constant(uint32, 0), lanes));
  const int sources = key.kind == ThroughputKind::read   ? streams
                      : key.kind == ThroughputKind::copy ? streams / 2
                                                         : 0;
  builder.loop(builder.rounds(), [&](Value round) {
    const auto move = [&](Value first) {
      const auto at = [&](int i) { return advance(advance(memory, apart * (i / vectors)), first); };
      std::vector<Value> values;
      for (int i = 0; i < streams * vectors; ++i) {
        const int lane = i % vectors * lanes;
        if (i < sources * vectors) {
          values.push_back(load_aligned(at(i), lane, lanes));
        } else {
          store_aligned(
              at(i), lane,
              sources == 0 ? splat(convert(round, uint32) + 1, lanes) : values[i - sources * vectors]);
        }
        if (sources == streams) sums[i / vectors].set(sums[i / vectors].get() + values.back());
      }
    };
    builder.loop(begin, end, builder.on_gpu ? run * builder.workers : run, move, 1);
  });
  Probe probe = builder.finish(total(sums), std::max(elements, run * builder.workers) * streams * 4);
  probe.working_bytes = elements * streams * 4;
  probe.span = builder.on_gpu ? elements : elements / builder.workers;
  return probe;
}

Probe launch_probe(const ThroughputKey& key, const Target& target, int threads) {
  ProbeBuilder builder(key, target, threads);
  Probe probe = builder.finish(builder.worker, 1);
  if (builder.on_gpu) probe.tasks = target.multiprocessors;
  return probe;
}

}  // namespace

DType arithmetic_type(DType dtype) { return kernel::register_type(dtype.real()); }

Probe make_probe(const ThroughputKey& key, const Target& target, int threads) {
  switch (key.kind) {
    case ThroughputKind::arithmetic: return arithmetic_probe(key, target, threads);
    case ThroughputKind::matrix: return matrix_probe(key, target, threads);
    case ThroughputKind::launch: return launch_probe(key, target, threads);
    default: return memory_probe(key, target, threads);
  }
}

}  // namespace frit::runtime
