#include "distributed/buckets.hpp"

#include <algorithm>

#include "frit/ops.hpp"

namespace frit::distributed {
namespace {

using detail::Collective;
using detail::Tensors;
using Kind = Collective::Kind;

struct Bucket {
  std::vector<std::size_t> places = {};
  std::int64_t bytes = 0;
};

// The buckets in the order in which they are complete.
std::vector<Bucket> fill_buckets(std::span<const Tensor> tensors, std::int64_t bucket_bytes) {
  std::vector<Bucket> full, open;
  for (std::size_t place = tensors.size(); place-- > 0;) {
    const Tensor& tensor = tensors[place];
    const std::int64_t bytes = tensor.size() * tensor.dtype().size_in_bytes();
    auto bucket = std::ranges::find_if(open, [&](const Bucket& one) {
      const Tensor& first = tensors[one.places[0]];
      return bytes < bucket_bytes && first.dtype() == tensor.dtype() && first.device() == tensor.device();
    });
    if (bucket == open.end()) bucket = open.emplace(open.end());
    bucket->places.push_back(place);
    bucket->bytes += bytes;
    if (bucket->bytes < bucket_bytes) continue;
    full.push_back(std::move(*bucket));
    open.erase(bucket);
  }
  full.insert(full.end(), open.begin(), open.end());
  return full;
}

Shape with_ranks(Shape shape, std::int64_t ranks) {
  shape.insert(shape.begin(), ranks);
  return shape;
}

// Each tensor is flattened, but for its axis of ranks if it has one, and they lie end to end along the last
// axis.
Tensors record_together(const Collective& collective, const Tensors& tensors) {
  if (tensors.size() == 1) return {record_collective(collective, tensors[0])};
  const std::int64_t ranks = collective.channel->size;
  const bool takes_ranks = collective.kind == Kind::reduce_scatter;
  Tensors parts;
  for (const Tensor& tensor : tensors)
    parts.push_back(
        reshape(tensor, takes_ranks ? Shape{ranks, tensor.size() / ranks} : Shape{tensor.size()}));
  const Tensor all = record_collective(collective, concat(parts, -1));
  if (collective.kind == Kind::send) return tensors;
  std::int64_t start = 0;
  for (std::size_t place = 0; place < parts.size(); ++place) {
    const std::int64_t first = std::exchange(start, start + parts[place].shape(-1));
    Shape shape = tensors[place].shape();
    if (takes_ranks) shape.erase(shape.begin());
    if (collective.kind == Kind::all_gather) shape = with_ranks(shape, ranks);
    parts[place] = reshape(slice(all, -1, {first, start}), shape);
  }
  return parts;
}

}  // namespace

Tensors in_buckets(Collective collective, std::span<const Tensor> tensors, std::span<const std::string> lines,
                   std::int64_t bucket_bytes) {
  Tensors results(tensors.size());
  for (const Bucket& bucket : fill_buckets(tensors, bucket_bytes)) {
    Tensors members;
    collective.contents.clear();
    for (const std::size_t place : bucket.places) {
      if (!members.empty()) collective.contents += '\n';
      collective.contents += lines[place];
      members.push_back(tensors[place]);
    }
    members = record_together(collective, members);
    for (std::size_t i = 0; i < members.size(); ++i) results[bucket.places[i]] = std::move(members[i]);
  }
  return results;
}

}  // namespace frit::distributed
