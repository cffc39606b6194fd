#include <algorithm>

#include "schedule/draft.hpp"

namespace frit::schedule {
namespace {

bool can_merge(const Draft& draft, int early, int late, int entry) {
  const Account& first = draft.accounts[early];
  const Account& second = draft.accounts[late];
  if (early <= late || !second.movable || second.latest_producer <= early || draft.groups[early].ordered)
    return false;
  if (first.cost + second.cost > most_cost || first.buffers + second.buffers > draft.limits.max_buffers)
    return false;
  // Neither may cost the other its place in a template's epilogue.
  const auto template_of = [&](int group) {
    if (draft.groups[group].heavy >= 0) return draft.uses[draft.groups[group].heavy].entry;
    return draft.groups[group].space.reduced() == 0 && draft.accounts[group].heavy_wanted <= entry
               ? draft.accounts[group].heavy_wanted
               : -1;
  };
  const int a = template_of(early);
  const int b = template_of(late);
  if (a >= 0 && b >= 0) return a == b;
  return (a < 0 && b < 0) ||
         (draft.groups[early].space.reduced() == 0 && draft.groups[late].space.reduced() == 0);
}

// Moves the group of `moved` into that of `kept`, lining their axes up so that the two uses become equal.
bool merge(Draft& draft, int kept, int moved) {
  const int target = draft.uses[kept].group;
  const int source = draft.uses[moved].group;
  Group& from = draft.groups[source];
  Space joined = draft.groups[target].space;
  // The source's axes, outermost first, are a shape that the shared index runs through in row-major order.
  const Affine shared = from.space.current(draft.uses[moved].index);
  if (from.space.position(from.space.all(), shared) != shared) return false;
  std::vector<int> order(from.space.rank());
  for (int axis = 0; axis < from.space.rank(); ++axis) order[axis] = axis;
  std::ranges::sort(order, std::greater(), [&](int axis) { return shared.coefficients[axis]; });
  Shape shape;
  for (const int axis : order) shape.push_back(from.space.extent(axis));
  std::vector<Affine> images(order.size());
  for (std::size_t place = 0; place < order.size(); ++place) {
    Layout unit{Strides::filled(order.size(), 0)};
    unit.strides[place] = 1;
    const std::optional<Affine> image = joined.relayout(draft.uses[kept].index, shape, unit);
    if (!image) return false;
    images[order[place]] = *image;
  }
  const auto translate = [&](const Affine& index) {
    const Affine full = from.space.current(index);
    Affine result = joined.current({full.offset});
    for (std::size_t axis = 0; axis < images.size(); ++axis) {
      result = joined.combine(images[axis], full.coefficients[axis], result);
    }
    return result;
  };
  Group& into = draft.groups[target];
  if (from.space.reduced() != 0) {
    const Affine reduced_index = translate(from.reduced_index);
    if (joined.reduced() == 0) {
      joined.mark_reduced(joined.used(reduced_index));
      into.reduced_index = reduced_index;
    }
    if (joined.reduced() != joined.used(reduced_index)) return false;
  }
  for (const int use : from.uses) {
    draft.uses[use].index = translate(draft.uses[use].index);
    draft.uses[use].group = target;
    into.uses.push_back(use);
  }
  for (Write& write : from.writes) {
    write.index = translate(write.index);
    into.writes.push_back(write);
  }
  into.space = joined;
  from = {};
  Account& account = draft.accounts[target];
  account.cost += draft.accounts[source].cost;
  account.buffers += draft.accounts[source].buffers;
  account.latest_producer = std::min(account.latest_producer, draft.accounts[source].latest_producer);
  account.heavy_wanted = std::max(account.heavy_wanted, draft.accounts[source].heavy_wanted);
  return true;
}

}  // namespace

bool merge_siblings(Draft& draft, int entry, const UseList& uses) {
  const Entry& value = draft.tape[entry];
  const auto reads_all = [&](int use) {
    return draft.space(use).covers(draft.uses[use].index, value.count()) &&
           draft.space(use).used(draft.uses[use].index) == draft.space(use).all();
  };
  if (uses.size() < 2 || value.inputs.empty() != (value.primitive() == Primitive::input)) return false;
  bool merged = false;
  int kept = -1;
  for (const int use : uses) {
    if (!reads_all(use)) continue;
    if (kept >= 0 && can_merge(draft, draft.uses[kept].group, draft.uses[use].group, entry) &&
        merge(draft, kept, use)) {
      merged = true;
    } else {
      kept = use;
    }
  }
  return merged;
}

}  // namespace frit::schedule
