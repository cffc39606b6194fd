#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/node.hpp"

/// One function for each primitive. They trust their arguments: `ops` checks what users pass, promotes and
/// broadcasts. All inputs of a node are on one device. Axes are non-negative.
namespace frit::graph {

/// A value that is in memory already.
Value stored(Device device, DType dtype, Shape shape, Storage storage);

/// An argument of a function that is being traced, inside `depth` - 1 other traces.
Value placeholder(Device device, DType dtype, Shape shape, std::uint16_t depth);

/// A 0-d value of a real dtype or bool, given by its stored bits, that kernels take as an argument.
/// Attributes: the bits. In a `Program` they move to the bound scalars.
Value scalar(Device device, DType dtype, std::uint64_t bits);

/// The same, compiled into kernels: for the library's own constants. Attributes: the bits.
Value literal(Device device, DType dtype, std::uint64_t bits);

/// 0, 1, ... `count` - 1, as i64.
Value iota(Device device, std::int64_t count);

/// `op` on each element. Every input has the result's shape or is 0-d. `dtype` is the result's.
Value elementwise(ScalarOp op, DType dtype, const Value& a);
Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b);
Value elementwise(ScalarOp op, DType dtype, const Value& a, const Value& b, const Value& c);

// Views. One that changes nothing returns its input; one of a stored value shares its buffer at once.

Value reshape(const Value& x, Shape shape);
/// Axis i of the result is axis `axes[i]` of `x`. Attributes: `axes`.
Value permute(const Value& x, const Attributes& axes);
/// NumPy's broadcasting to `shape`.
Value broadcast(const Value& x, Shape shape);
/// result[i...] = x[starts + i * steps...]. Steps may be negative. Attributes: `starts`, then `steps`.
Value slice(const Value& x, const Shape& starts, const Shape& steps, Shape shape);

/// Inputs of one dtype, end to end along `axis`. Attributes: `axis`.
Value concat(std::span<const Value> parts, int axis);

/// `base` with base[starts + i * steps...] = patch[i...]. With `shift`, a 0-d result of `check_index`, the
/// window moves that far along `shift_axis`. Inputs: `base`, `patch`, `shift` if any.
/// Attributes: `starts`, `steps`, `shift_axis`.
Value update(const Value& base, const Value& patch, const Shape& starts, const Shape& steps,
             const Value& shift = {}, int shift_axis = 0);

/// Combines the axes whose bits are set in `axes` with `add`, `multiply`, `maximum` or `minimum`, in the
/// dtype of `x`: bool, an integer, f32 or f64. None of those axes is empty. `shape` is the result's, with or
/// without them as 1. Attributes: `axes`.
Value reduce(ScalarOp op, const Value& x, std::uint32_t axes, Shape shape);

/// The inclusive running `reduce` along `axis`. Attributes: `axis`.
Value scan(ScalarOp op, const Value& x, int axis);

/// A stable sort along the last axis of a real or bool `x`, NaN counting as largest and -0 as equal to 0. It
/// gives the values, or their places as i64. Attributes: `descending`, `places`.
Value sort(const Value& x, bool descending, bool places);

/// i64 `indices` brought into [0, `limit`), where `limit` is at least 1: with `wrap`, negative ones count
/// from the end. One out of range becomes 0, and reading anything that depends on it throws. Attributes:
/// `limit`, `wrap`.
Value check_index(const Value& indices, std::int64_t limit, bool wrap);

/// result[i, j, k] = x[i, indices[i, j, k], k] for `axis` 1. `indices` are i64, in range, and have the shape
/// of `x` but along `axis`. Attributes: `axis`.
Value gather(const Value& x, const Value& indices, int axis);

/// `base` with base[i, indices[i, j, k], k] set to, or combined by `op` with, updates[i, j, k], in order of
/// j. `indices` are as for `gather`, and `updates` have their shape. A complex `base` is only set.
/// Attributes: `axis`, whether there is an `op`.
Value scatter(const Value& base, const Value& indices, const Value& updates, int axis,
              std::optional<ScalarOp> op);

/// [batch..., M, K] by [batch..., K, N], of one integer or real float dtype and equal batch shapes, with K at
/// least 1. `dtype` is the result's: the same, or a wider one of that kind. Floats narrower than f32
/// accumulate in f32, and integers wrap.
Value matmul(const Value& a, const Value& b, DType dtype);

/// softmax(q k' `scale` + mask) v. A row with every key masked gives zeros.
/// q is [B, H, Q, D], k is [B, G, K, D] and v is [B, G, K, E], of one float dtype; query head h reads head
/// h / (H / G); K and D are at least 1. `scale` is 0-d, of that dtype's accumulator. `mask`, if any, is
/// [B, H, Q, K]: bool (true attends), or q's dtype (added). `length`, if any, is a 0-d result of
/// `check_index` in [0, K]: later keys are not read. With `causal`, query i sees keys up to i + length - Q.
/// Inputs: q, k, v, `scale`, `mask` if any, `length` if any. Attributes: `causal`, has mask, has length.
Value attention(const Value& q, const Value& k, const Value& v, const Value& scale, const Value& mask,
                const Value& length, bool causal);

/// `x`, as a node of its own that is never an alias made at once. With `opaque` no gradient flows through it.
/// It is a `reshape`. Attributes: `opaque`.
Value identity(const Value& x, bool opaque);

/// Any of the above but an `input` or a `scalar`, on other inputs.
Value rebuild(Device device, const Operation& operation, std::span<const Value> inputs);

/// The first `count` of `values` again, now evaluated together. Attributes: `count`.
std::vector<Value> bundle(std::span<const Value> values, std::size_t count,
                          std::shared_ptr<const Rule> rule = {});

/// The shape of a `loop`. Its body takes the carries, a step of each sequence, and the constants, and gives
/// the carries and a step of each result. Sequences and results run along their first axis.
struct LoopShape {
  std::int64_t steps, carries, sequences;
  bool reverse;

  static LoopShape of(const Operation& loop) {
    return {loop.attributes[1], loop.attributes[2], loop.attributes[3], loop.attributes[4] != 0};
  }
};

/// The last carries and the stacked results. Attributes: the body's identity, then the fields of `shape`.
std::vector<Value> loop(Device device, std::shared_ptr<const Program> body, const LoopShape& shape,
                        std::span<const Value> arguments);

/// The outputs of `callee`, which are evaluated together.
std::vector<Value> call(Device device, std::shared_ptr<const Program> callee,
                        std::span<const Value> arguments);

/// While it lives, it is told of each node with one output that its thread makes from others.
class Observer {
 public:
  Observer() noexcept;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer();

  /// The thread's newest, or null. Each leads to the one before it.
  static Observer* innermost() noexcept;
  Observer* outer() const noexcept { return outer_; }

  virtual void observe(const Operation& operation, std::span<const Value* const> inputs,
                       const Value& result) = 0;

 private:
  Observer* outer_;
};

/// Tells the observers that the stored `copy` holds `original` on another device. They see an `input`
/// operation.
void announce_copy(const Value& original, const Value& copy);

/// While it lives, the nodes that its thread makes are a repetition, which is never merged with the original.
class Repetition {
 public:
  Repetition() noexcept;
  Repetition(const Repetition&) = delete;
  Repetition& operator=(const Repetition&) = delete;
  ~Repetition();
};

}  // namespace frit::graph
