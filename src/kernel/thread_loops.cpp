// Barriers, and the loops and branches round them, are the frame, which a task runs once. What lies between
// two parts of the frame is a stretch, which it runs once for each thread.

#include "kernel/thread_loops.hpp"

#include <algorithm>
#include <set>

#include "dtype/sizes.hpp"
#include "kernel/rewriter.hpp"
#include "kernel/subgroups.hpp"

namespace frit::kernel {
namespace {

constexpr int frame = -1;

// How a value reaches the stretches that use it.
enum class Home : std::uint8_t {
  stretch,     // Only its own uses it.
  frame,       // It is the same for all threads, and is computed once.
  recomputed,  // From the thread's index.
  memory,      // Each thread has a slot for it.
};

struct Stretch {
  std::vector<Id> instructions;  // Those at its outermost level.
  std::set<Id> imports;          // Values and variables of earlier stretches.
  std::set<Id> read, written;    // Variables.
};

struct Partition {
  explicit Partition(const Kernel& kernel)
      : kernel(kernel),
        stretch_of(kernel.instructions.size(), frame),
        homes(kernel.instructions.size()),
        offsets(kernel.instructions.size(), -1) {
    split(0);
    const auto count = static_cast<Id>(kernel.instructions.size());
    for (Id id = 0; id < count; ++id) {
      const Instruction& it = kernel.instructions[id];
      for (const Id operand : it.operands) import(operand, stretch_of[id]);
      if (it.opcode == Opcode::shared) reserve(id, it.immediate * it.type.element.size_in_bytes());
      if (it.opcode == Opcode::read) stretches[stretch_of[id]].read.insert(it.operands[0]);
      if (it.opcode == Opcode::write) stretches[stretch_of[id]].written.insert(it.operands[0]);
    }
  }

  const Kernel& kernel;
  std::vector<int> stretch_of;
  std::vector<Home> homes;
  std::vector<std::int64_t> offsets;  // In scratch memory, of what is kept there.
  std::vector<Stretch> stretches;
  std::int64_t scratch_bytes = 0;

 private:
  bool has_barrier(Id id) const {
    const Instruction& it = kernel.instructions[id];
    return it.opcode == Opcode::barrier || std::ranges::any_of(it.blocks, [&](int block) {
             return block >= 0 &&
                    std::ranges::any_of(kernel.blocks[block], [&](Id inner) { return has_barrier(inner); });
           });
  }

  void split(int block) {
    int open = frame;
    for (const Id id : kernel.blocks[block]) {
      if (has_barrier(id)) {
        homes[id] = Home::frame;
        open = frame;
        for (const int inner : kernel.instructions[id].blocks) {
          if (inner >= 0) split(inner);
        }
        continue;
      }
      if (open == frame) {
        open = static_cast<int>(stretches.size());
        stretches.emplace_back();
      }
      stretches[open].instructions.push_back(id);
      homes[id] = cheapest_home(kernel.instructions[id]);
      assign(id, open);
    }
  }

  Home cheapest_home(const Instruction& it) const {
    if (it.opcode == Opcode::shared) return Home::frame;
    if (it.opcode == Opcode::thread_index || it.opcode == Opcode::array) return Home::recomputed;
    if (!facts(it.opcode).pure) return Home::stretch;
    Home home = Home::frame;
    for (const Id operand : it.operands) {
      if (homes[operand] == Home::stretch) return Home::stretch;
      home = std::max(home, homes[operand]);
    }
    return home;
  }

  void assign(Id id, int stretch) {
    stretch_of[id] = stretch;
    for (const int block : kernel.instructions[id].blocks) {
      if (block < 0) continue;
      for (const Id inner : kernel.blocks[block]) assign(inner, stretch);
    }
  }

  void import(Id id, int user) {
    if (homes[id] == Home::frame || stretch_of[id] == user) return;
    if (user != frame && !stretches[user].imports.insert(id).second) return;
    const Instruction& it = kernel.instructions[id];
    if (it.opcode == Opcode::array) {
      reserve(id, kernel.workgroup_size * it.immediate * it.type.element.size_in_bytes());
    } else if (homes[id] == Home::recomputed) {
      for (const Id operand : it.operands) import(operand, user);
    } else {
      homes[id] = Home::memory;
      reserve(id, std::int64_t{kernel.workgroup_size} * it.type.lanes *
                      shared_type(it.type.element).size_in_bytes());
    }
  }

  void reserve(Id id, std::int64_t bytes) {
    constexpr std::int64_t cache_line = 64;
    if (offsets[id] >= 0) return;
    offsets[id] = scratch_bytes;
    scratch_bytes += round_up(bytes, cache_line);
  }
};

Value combine(Atomic how, Value a, Value b) {
  switch (how) {
    case Atomic::add: return a + b;
    case Atomic::minimum: return min(a, b);
    case Atomic::maximum: return max(a, b);
    case Atomic::bit_and: return a & b;
    case Atomic::bit_or: return a | b;
    case Atomic::bit_xor: return a ^ b;
    default: return b;
  }
}

class ThreadLooper final : public Rewriter {
 public:
  explicit ThreadLooper(const Kernel& kernel) : Rewriter(kernel), partition_(kernel) {
    builder_.set_workgroup(0);
  }

  Kernel run_workgroups(int first_size) {
    const Value each = builder_.size(first_size);
    const Value first = builder_.task_index() * each;
    builder_.loop(first, min(first + each, builder_.size(first_size + 1)), 1, [&](Value workgroup) {
      workgroup_ = workgroup;
      run_frame(0);
    });
    return builder_.finish();
  }

 private:
  void run_frame(int block) {
    for (const Id id : old_.blocks[block]) {
      if (const int number = partition_.stretch_of[id]; number != frame) {
        if (partition_.stretches[number].instructions[0] == id) run_stretch(partition_.stretches[number]);
        continue;
      }
      // The threads agree on bounds and conditions, so the first one's serve.
      const auto agreed = [&](std::size_t position) {
        const Id source = old(id).operands[position];
        return is_in_memory(source) ? fetch(source, builder_.index(0)) : value(source);
      };
      const std::array<int, 2>& blocks = old(id).blocks;
      if (old(id).opcode == Opcode::loop) {
        const std::array bounds = {agreed(0), agreed(1), agreed(2)};
        builder_.loop(bounds[0], bounds[1], bounds[2], [&](Value counter) {
          bind(id, counter);
          run_frame(blocks[0]);
        });
      } else if (old(id).opcode == Opcode::branch) {
        builder_.branch(agreed(0), [&] { run_frame(blocks[0]); }, [&] { run_frame(blocks[1]); });
      }
    }
  }

  void run_stretch(const Stretch& stretch) {
    stretch_ = &stretch;
    for (const Id id : stretch.instructions) {
      if (partition_.homes[id] == Home::frame) rewrite(id);
    }
    builder_.loop(old_.workgroup_size, [&](Value thread) {
      thread_ = thread;
      for (const Id id : stretch.imports) import(id);
      for (const Id id : stretch.instructions) {
        if (partition_.homes[id] != Home::frame) rewrite(id);
      }
      for (const Id id : stretch.instructions) {
        if (is_in_memory(id)) save(id, current(id));
      }
      for (const Id id : stretch.written) {
        if (stretch.imports.contains(id) && !is_written_through(id)) save(id, current(id));
      }
    });
  }

  void import(Id id) {
    if (!is_in_memory(id)) return rewrite(id);
    const Value saved = fetch(id, thread_);
    bind(id,
         old(id).opcode == Opcode::variable ? builder_.emit(Opcode::variable, old(id).type, {saved}) : saved);
  }

  void rewrite(Id id) override {
    const Instruction& it = old(id);
    switch (it.opcode) {
      case Opcode::task_index: return bind(id, workgroup_);
      case Opcode::thread_index: return bind(id, convert(thread_, int32));
      case Opcode::convert:
        if (old(it.operands[0]).opcode != Opcode::thread_index || it.type.element != int64) break;
        return bind(id, thread_);
      case Opcode::shared: return bind(id, memory(id, it.type.element));
      case Opcode::array:
        if (partition_.offsets[id] < 0) break;
        return bind(id, advance(memory(id, it.type.element), thread_ * it.immediate));
      case Opcode::write:
        if (!is_written_through(it.operands[0])) break;
        return save(it.operands[0], operand(id, 1));
      case Opcode::atomic:
        // Only one of a workgroup's threads runs at a time.
        if (old(it.operands[0]).opcode != Opcode::shared) break;
        bind(id, load(operand(id, 0), operand(id, 1)));
        return store(operand(id, 0), operand(id, 1),
                     combine(static_cast<Atomic>(it.immediate), value(id), operand(id, 2)));
      default: break;
    }
    copy(id);
  }

  bool is_in_memory(Id id) const { return partition_.homes[id] == Home::memory; }

  // A variable that a stretch never reads is not worth a register there.
  bool is_written_through(Id variable) const {
    return stretch_->imports.contains(variable) && !stretch_->read.contains(variable);
  }

  Value current(Id id) {
    return old(id).opcode == Opcode::variable ? builder_.emit(Opcode::read, old(id).type, {value(id)})
                                              : value(id);
  }

  Value memory(Id id, DType element) { return builder_.scratch(element, partition_.offsets[id]); }

  Value fetch(Id id, Value thread) {
    const Type type = old(id).type;
    return convert(load(memory(id, shared_type(type.element)), thread * type.lanes, type.lanes),
                   type.element);
  }

  void save(Id id, Value saved) {
    const DType held = shared_type(saved.dtype());
    store(memory(id, held), thread_ * saved.lanes(), convert(saved, held));
  }

  Partition partition_;
  const Stretch* stretch_ = nullptr;
  Value workgroup_, thread_;
};

}  // namespace

Kernel with_threads_as_loops(const Kernel& kernel, int first_size) {
  return ThreadLooper(kernel).run_workgroups(first_size);
}

std::int64_t thread_loops_scratch_bytes(const Kernel& kernel) { return Partition(kernel).scratch_bytes; }

}  // namespace frit::kernel
