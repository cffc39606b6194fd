// A group's operations, in terms of the collectives that the graph has.

#include <array>

#include "distributed/buckets.hpp"
#include "frit/ops.hpp"

namespace frit::detail {
namespace {

using distributed::Reduction;
using Kind = Collective::Kind;

constexpr auto reduction_names = std::to_array<std::string_view>({"sum", "mean", "max", "min", "prod"});

/// One leaf on its way: `prepare` makes what travels, and `finish` the result from what arrives.
class Leaf {
 public:
  Leaf(const Channel& channel, const TreeCollective& operation, const Tensor& x)
      : channel_(channel), operation_(operation), x_(x) {}

  static bool reduces(const TreeCollective& operation) {
    return operation.kind == Kind::all_sum || operation.kind == Kind::reduce_scatter;
  }
  // Channels only add. For the other reductions each rank gathers, and so NaN spreads as it does elsewhere.
  static Kind carrier(const TreeCollective& operation) {
    return reduces(operation) && operation.reduction > Reduction::mean ? Kind::all_gather : operation.kind;
  }

  Tensor prepare() const {
    const DType dtype = x_.dtype();
    if (dtype.is_quantized()) {
      if (!reduces(operation_)) return quantized_bytes(x_);
      fail(ErrorKind::type, operation_.name, ": cannot combine ", dtype, " tensors; dequantize them first");
    }
    Tensor x = x_;
    if (operation_.kind == Kind::reduce_scatter) x = reshape(x, in_parts(x.shape()));
    if (operation_.reduction != Reduction::mean) return x;
    return astype(x, dtype.is_inexact() ? dtype.accumulator() : sum(x).dtype());
  }

  Tensor finish(Tensor arrived) const {
    if (operation_.kind == Kind::send) return x_;
    if (operation_.kind == Kind::all_gather) return joined(arrived);
    if (x_.dtype().is_quantized()) return requantized(arrived);
    if (carrier(operation_) != operation_.kind && operation_.kind == Kind::reduce_scatter)
      arrived = squeeze(slice(arrived, 1, {channel_.rank, channel_.rank + 1}), 1);
    switch (operation_.reduction) {
      case Reduction::sum: return arrived;
      case Reduction::mean:
        if (channel_.size > 1 || !x_.dtype().is_inexact()) arrived = arrived / channel_.size;
        return x_.dtype().is_inexact() ? astype(arrived, x_.dtype()) : arrived;
      case Reduction::max: return astype(max(arrived, 0), x_.dtype());
      case Reduction::min: return astype(min(arrived, 0), x_.dtype());
      case Reduction::prod: break;
    }
    return astype(prod(arrived, 0), x_.dtype());
  }

 private:
  Shape in_parts(Shape shape) const {
    if (shape.empty() || shape[0] % channel_.size != 0) {
      fail(ErrorKind::value, operation_.name, ": cannot cut the first axis of ", shape, " into ",
           channel_.size, " equal parts");
    }
    shape[0] /= channel_.size;
    shape.insert(shape.begin(), channel_.size);
    return shape;
  }

  Tensor requantized(const Tensor& bytes) const {
    const int axis = quantized_axis(x_);
    return moveaxis(from_quantized_bytes(bytes, x_.dtype(), x_.shape(axis)), -1, axis);
  }

  Tensor joined(const Tensor& stacked) const {
    if (x_.dtype().is_quantized()) {
      Tensors parts;
      for (const Tensor& bytes : unstack(stacked)) parts.push_back(requantized(bytes));
      return concat(parts);
    }
    if (x_.ndim() == 0) return stacked;
    Shape shape = x_.shape();
    shape[0] *= channel_.size;
    return reshape(stacked, shape);
  }

  const Channel& channel_;
  const TreeCollective& operation_;
  const Tensor& x_;
};

}  // namespace

Tensors record_on_leaves(Channel& channel, const TreeCollective& operation, std::span<const Tensor> tensors,
                         std::span<const std::string> paths) {
  if (operation.peer < 0 || operation.peer >= channel.size)
    fail(ErrorKind::value, operation.name, ": there is no rank ", operation.peer, " in a group of ",
         channel.size);
  Collective collective{&channel, Leaf::carrier(operation), operation.peer, std::string(operation.name)};
  if (operation.reduction != Reduction::sum)
    collective.name += text(" (", reduction_names[static_cast<std::size_t>(operation.reduction)], ')');
  Tensors moving;
  for (const Tensor& x : tensors) moving.push_back(Leaf(channel, operation, x).prepare());
  if (channel.size > 1 || collective.kind == Kind::send || collective.kind == Kind::receive) {
    std::vector<std::string> lines;
    for (std::size_t i = 0; i < tensors.size(); ++i)
      lines.push_back(text(paths[i], paths[i].empty() ? "" : ": ", tensors[i].dtype(), tensors[i].shape()));
    moving = distributed::in_buckets(collective, moving, lines, operation.bucket_bytes);
  } else {
    for (Tensor& x : moving) {
      if (collective.kind == Kind::all_gather) x = expand_dims(x, 0);
      if (collective.kind == Kind::reduce_scatter) x = squeeze(x, 0);
    }
  }
  for (std::size_t i = 0; i < moving.size(); ++i)
    moving[i] = Leaf(channel, operation, tensors[i]).finish(moving[i]);
  return moving;
}

}  // namespace frit::detail
