#include "train/replica.hpp"

#include "frit/ops.hpp"

namespace frit::train {
namespace {

using distributed::Reduction;
using Kind = detail::Collective::Kind;

Tensor trimmed(const Tensor& flat, const Shape& shape) {
  return reshape(slice(flat, 0, {0, element_count(shape)}), shape);
}

}  // namespace

Tensor Replica::padded(const Tensor& whole) const {
  const std::int64_t ranks = sharing_.group.size(), missing = (ranks - whole.size() % ranks) % ranks;
  const Tensor flat = reshape(whole, {whole.size()});
  return missing == 0 ? flat : concat({flat, zeros({missing}, flat.dtype(), flat.device())});
}

Tensor Replica::own(const Tensor& whole) const {
  if (!is_sharded()) return whole;
  const std::int64_t ranks = sharing_.group.size(), length = (whole.size() + ranks - 1) / ranks;
  const std::int64_t first = sharing_.group.rank() * length;
  // Not a view of `whole`, whose memory could then be neither freed nor written over.
  const Tensor part = slice(reshape(whole * 1, {whole.size()}), 0, {first, first + length});
  return part.size() == length ? part
                               : concat({part, zeros({length - part.size()}, part.dtype(), part.device())});
}

Tensor Replica::whole(const std::string& path, const Tensor& part, const Shape& shape) const {
  if (!is_sharded()) return part;
  NamedState one = {{path, part}};
  exchange({Kind::all_gather, "the joining of a sharded tensor"}, one, {&path, 1});
  return trimmed(one.at(path), shape);
}

void Replica::exchange(detail::TreeCollective collective, NamedState& tensors,
                       std::span<const std::string> order) const {
  // Parts are bucketed as their gradients were, so that the gathered parameters fit in the gradients' memory.
  const std::int64_t parts = collective.kind == Kind::all_gather ? sharing_.group.size() : 1;
  collective.bucket_bytes = (sharing_.bucket_bytes - 1) / parts + 1;
  detail::Tensors given;
  std::vector<std::string> paths;
  for (const std::string& path : order) {
    if (!tensors.contains(path)) continue;
    given.push_back(tensors.at(path));
    paths.push_back(path);
  }
  given = record_on_leaves(detail::channel_of(sharing_.group), collective, given, paths);
  for (std::size_t i = 0; i < paths.size(); ++i) tensors[paths[i]] = std::move(given[i]);
}

void Replica::average(NamedState& gradients, const detail::LeafOrder& order) const {
  if (sharing_.group.size() == 1) return;
  if (is_sharded()) {
    for (auto& [path, gradient] : gradients) gradient = padded(gradient);
  }
  exchange({is_sharded() ? Kind::reduce_scatter : Kind::all_sum, "step", 0, Reduction::mean}, gradients,
           order.all);
}

Tensor Replica::norm(const NamedState& gradients) const {
  Tensor local = optim::global_norm(tree_leaves(gradients));
  if (!is_sharded()) return local;
  const std::string path = "the gradients' norm";
  NamedState one = {{path, square(local)}};
  exchange({Kind::all_sum, "step"}, one, {&path, 1});
  return sqrt(one.at(path));
}

void Replica::spread(NamedState& updated, const NamedState& model, const detail::LeafOrder& order) const {
  if (sharing_.group.size() == 1) return;
  if (is_sharded()) {
    exchange({Kind::all_gather, "step"}, updated, order.all);
    for (auto& [path, flat] : updated) flat = trimmed(flat, model.at(path).shape());
  }
  for (const std::string& path : order.state) updated.try_emplace(path, model.at(path));
  exchange({Kind::broadcast, "step"}, updated, order.state);
}

}  // namespace frit::train
