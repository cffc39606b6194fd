#include "runtime/evaluate.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "device/interrupts.hpp"
#include "frit/detail/message.hpp"
#include "graph/build.hpp"
#include "graph/quantized.hpp"
#include "runtime/faults.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/unfinished.hpp"
#include "runtime/walk.hpp"

namespace frit::runtime {
namespace {

using graph::Node;
using graph::Value;

// Laziness ends where a chain of pending nodes is this long, or pins this many bytes.
constexpr int most_depth = 8192;
constexpr int most_tally_depth = 32;
constexpr std::int64_t most_pinned_bytes = std::int64_t{4} << 30;

// Whether a new node adds one more number, such as a step's loss, to a running total. Nothing is gained by
// leaving a long one pending, and each number holds a buffer.
bool is_tally(const Node& node) {
  const auto is_sum = [](const Node* one) {
    return one->operation.primitive == graph::Primitive::elementwise &&
           one->operation.op == graph::ScalarOp::add;
  };
  const auto is_ready = [](const Node* one) {
    return one->stored() || one->depth <= 2 || one->operation.primitive == graph::Primitive::result;
  };
  if (!node.shape().empty() || !is_sum(&node) || graph::Observer::innermost() != nullptr) return false;
  return std::ranges::any_of(node.inputs, is_sum) && std::ranges::any_of(node.inputs, is_ready);
}

// The nodes that an evaluation has taken.
struct Claim {
  Walk walk;
  std::atomic<bool> is_overwriting = false;  // Whether the donated inputs may have changed.
};

// What evaluations share. `graph_mutex` guards it.
struct Shared {
  std::condition_variable claims_released;
  int waiting = 0;
  std::vector<const Claim*> claims;
};

void release_claims(const Walk& walk) {
  for (const Walk::Visit& visit : walk.visits()) {
    if (!visit.stored && (!visit.constant || visit.keep == Walk::Keep::yes)) visit.node->claimed = false;
  }
}

// In a forked child, for a claim whose thread is gone. Its nodes can be computed again, but not from inputs
// that are half overwritten.
void abandon(const Claim& claim) {
  release_claims(claim.walk);
  if (!claim.is_overwriting) return;
  for (const Walk::Visit& visit : claim.walk.visits()) {
    if (visit.donated) visit.node->storage.fault = lost_in_fork();
  }
}

Shared& shared() {
  static Shared* const state = [] {
    // The threads that claimed nodes or waited for them do not exist in a forked child.
    pthread_atfork(nullptr, nullptr, [] {
      Shared& inherited = shared();
      for (const Claim* claim : inherited.claims) abandon(*claim);
      inherited.claims.clear();
      inherited.waiting = 0;
      new (&inherited.claims_released) std::condition_variable;
    });
    return new Shared;
  }();
  return *state;
}

// One evaluation on one device. Its vectors are kept for the thread's next.
class Evaluation {
 public:
  void run(std::span<const Value> roots, Device device) {
    const PlanSettings settings = PlanSettings::current();
    try {
      std::optional<graph::Program> program;
      std::shared_ptr<const Plan> plan = claim(roots, device, settings, program);
      if (!walk_.visits().empty()) {
        if (program) plan = make_plan(device, std::move(*program), settings);
        claim_.is_overwriting.store(plan->works_in_place(), std::memory_order_relaxed);
        plan->run(inputs_, scalars_, outputs_);
      }
    } catch (...) {
      finish(false);
      throw;
    }
    finish(true);
  }

 private:
  // Takes the pending nodes that `roots` need. Gives their plan if it is known, and otherwise their program.
  std::shared_ptr<const Plan> claim(std::span<const Value> roots, Device device, const PlanSettings& settings,
                                    std::optional<graph::Program>& program) {
    Shared& state = shared();
    std::unique_lock lock(graph::graph_mutex());
    while (!walk_.gather(roots, device)) {
      ++state.waiting;
      state.claims_released.wait_for(lock, std::chrono::milliseconds(100));
      --state.waiting;
      lock.unlock();
      detail::allow_interrupt();
      lock.lock();
    }
    walk_.decide();
    const std::array<std::int64_t, 5> prefix = {reinterpret_cast<std::intptr_t>(&detail::backend_of(device)),
                                                settings.fuse, settings.threads, settings.winograd,
                                                settings.tuning_generation};
    key_ = walk_.key(prefix);
    std::shared_ptr<const Plan> plan = find_plan(key_);
    if (!plan) program = walk_.program();
    claim_.is_overwriting.store(false, std::memory_order_relaxed);
    state.claims.push_back(&claim_);
    claimed_ = true;
    for (const Walk::Visit& visit : walk_.visits()) {
      Node& node = *visit.node;
      if (visit.stored) {
        inputs_.push_back(&node.storage);
        continue;
      }
      if (!visit.constant || visit.keep == Walk::Keep::yes) node.claimed = true;
      if (node.operation.primitive == graph::Primitive::scalar)
        scalars_.push_back(node.operation.attributes[0]);
    }
    return plan;
  }

  std::shared_ptr<const Plan> make_plan(Device device, graph::Program program,
                                        const PlanSettings& settings) const {
    auto plan = std::make_shared<const Plan>(detail::backend_of(device), std::move(program), settings);
    keep_plan(key_, plan);
    return plan;
  }

  void finish(bool succeeded) noexcept {
    if (std::exchange(claimed_, false)) {
      Shared& state = shared();
      const std::lock_guard lock(graph::graph_mutex());
      if (succeeded) store_outputs();
      release_claims(walk_);
      std::erase(state.claims, &claim_);
      if (state.waiting > 0) state.claims_released.notify_all();
    }
    for (Node* input : dropped_) graph::release(input, Node::one_reader);
    walk_.release();
    dropped_.clear();
    inputs_.clear();
    scalars_.clear();
    outputs_.clear();
  }

  void store_outputs() {
    auto output = outputs_.begin();
    for (const Walk::Visit& visit : walk_.visits()) {
      if (visit.keep == Walk::Keep::no) continue;
      Node& node = *visit.node;
      graph::Storage& storage = *output++;
      if (!storage.buffer) {
        node.revisited = true;
        continue;
      }
      if (node.operation.primitive == graph::Primitive::result) {
        node.inputs[0]->call->results[node.operation.attributes[0]] = nullptr;
      }
      node.storage = std::move(storage);
      node.is_stored.store(true, std::memory_order_release);
      dropped_.insert(dropped_.end(), node.inputs.begin(), node.inputs.end());
      node.inputs.clear();
    }
  }

  Claim claim_;
  Walk& walk_ = claim_.walk;
  bool claimed_ = false;
  std::string_view key_;
  std::vector<const graph::Storage*> inputs_;
  std::vector<std::uint64_t> scalars_;
  std::vector<graph::Storage> outputs_;
  std::vector<Node*> dropped_;
};

bool is_computed(const Value& value) {
  return value->stored() && (value->storage.fault == nullptr || !is_unfinished(value->storage));
}

void compute(std::span<const Value> values) {
  thread_local std::unique_ptr<Evaluation> spare;
  for (const Value& value : values) {
    if (!value->stored()) {
      // Freeing a borrowed buffer runs its owner's code, which may evaluate too.
      std::unique_ptr<Evaluation> evaluation = spare ? std::move(spare) : std::make_unique<Evaluation>();
      evaluation->run(values, value->device);
      spare = std::move(evaluation);
    }
    if (value->storage.fault != nullptr) complete(value->storage);
  }
}

// Set while the thread has a queue. It is apart from that because it needs no construction, and so is quick
// to read.
thread_local detail::Channel* queued_channel = nullptr;

std::vector<Value>& queued_collectives() {
  thread_local std::vector<Value> queue;
  return queue;
}

// A walk visits its roots in turn, so the collectives keep their order in the program.
void evaluate_after_collectives(std::span<const Value> values) {
  const detail::Channel& channel = *std::exchange(queued_channel, nullptr);
  std::vector<Value> roots = std::exchange(queued_collectives(), {});
  roots.insert(roots.end(), values.begin(), values.end());
  // The other ranks wait for these collectives, so an interrupt must not drop them.
  device::run_interruptibly([&] { evaluate(roots); }, false);
  if (const std::optional<std::string> failure = channel.failure()) throw Error(ErrorKind::device, *failure);
}

}  // namespace

void queue_collective(Value value, detail::Channel& channel) {
  // Devices are evaluated one after another, which could change the order.
  if (queued_channel != nullptr && queued_collectives().back()->device != value->device) evaluate({});
  queued_collectives().push_back(std::move(value));
  queued_channel = &channel;
}

bool has_queued_collectives() noexcept { return queued_channel != nullptr; }

void evaluate(std::span<const Value> values) {
  if (queued_channel != nullptr) return evaluate_after_collectives(values);
  for (const Value& value : values) {
    if (value->dtype().is_quantized()) return evaluate(graph::unwrapped(values));
    if (!value->traced) continue;
    detail::fail(
        ErrorKind::value, "cannot read a traced tensor of shape ", value->shape(),
        ": inside compile, vmap, scan or recompute it has no data, and it must not escape from there");
  }
  if (!std::ranges::all_of(values, is_computed)) device::run_interruptibly([values] { compute(values); });
}

void evaluate_and_wait(std::span<const Value> values) {
  evaluate(values);
  const device::Backend* last = nullptr;
  for (const Value& value : values) {
    device::Backend& backend = detail::backend_of(value->device);
    if (std::exchange(last, &backend) != &backend) backend.synchronize();
  }
}

const graph::Storage& read(const Value& value) {
  if (value->dtype().is_quantized()) {
    detail::fail(ErrorKind::type, "cannot read the elements of a ", value->dtype(),
                 " tensor: call dequantize for its values, or quantized_bytes for its blocks");
  }
  evaluate({&value, 1});
  if (value->storage.fault != nullptr) check(*value->storage.fault);
  return value->storage;
}

Value contiguous(const Value& value) {
  if (value->traced) return value;
  if (value->dtype().is_quantized())
    return graph::Quantized::of(value).wrap(contiguous(graph::unwrapped(value)));
  if (!graph::is_view(value->operation.primitive)) evaluate({&value, 1});
  if (value->stored() && graph::is_row_major(value->shape(), value->storage.layout.strides)) return value;
  Value copy = value->shape().empty() ? value : graph::concat({&value, 1}, 0);
  evaluate({&copy, 1});
  return copy;
}

void bound_pending(const Value& value) {
  if (value->depth < most_tally_depth && value->pinned_bytes < most_pinned_bytes) return;
  if (value->depth < most_depth && value->pinned_bytes < most_pinned_bytes && !is_tally(*value.get())) return;
  if (!value->traced && !graph::is_view(value->operation.primitive)) evaluate({&value, 1});
}

}  // namespace frit::runtime
