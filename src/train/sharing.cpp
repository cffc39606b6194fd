// How an optimizer's state and the random generator go between the ranks' forms and that of one process.

#include "frit/checkpoint.hpp"
#include "frit/distributed.hpp"
#include "frit/generator.hpp"
#include "frit/ops.hpp"
#include "train/replica.hpp"
#include "train/seeds.hpp"

namespace frit::detail {
namespace {

bool is_gradient_sum(const std::string& name) { return name.ends_with("/sum"); }

// Whether a sharded optimizer keeps only a part of it.
bool is_cut(const std::string& name) {
  return name.find('/') != std::string::npos && !is_gradient_sum(name) && !name.ends_with("/steps_before");
}

}  // namespace

NamedState whole_state(const Sharing& sharing, const NamedState& state, const NamedState& model) {
  if (sharing.group.size() == 1) return state;
  const train::Replica replica(sharing);
  NamedState whole;
  for (const auto& [name, part] : state) {
    Tensor tensor = is_gradient_sum(name) ? sharing.group.all_mean(part) : part;
    if (is_cut(name) && replica.is_sharded()) {
      const auto parameter = model.find(name.substr(0, name.rfind('/')));
      if (parameter == model.end())
        fail(ErrorKind::value, "save_checkpoint: the optimizer has ", name,
             ", whose parameter the model lacks");
      tensor = replica.whole(name, part, parameter->second.shape());
      run_collectives();
      // A GPU has room for its own part, and perhaps for no more.
      if (sharing.group.rank() == 0) tensor = tensor.to(Device("reference"));
    }
    if (sharing.group.rank() == 0) whole[name] = tensor;
  }
  return whole;
}

NamedState own_state(const Sharing& sharing, NamedState state) {
  const train::Replica replica(sharing);
  for (auto& [name, tensor] : state) {
    if (!is_cut(name) || !replica.is_sharded()) continue;
    // A copy, since a view would keep the whole alive.
    tensor = replica.own(tensor) * 1;
    eval(tensor);
  }
  return state;
}

void set_own_generator(const distributed::Group& group, std::span<const std::uint64_t, 2> first) {
  random::set_generator_state({train::seed_of_rank(first[0], group.rank()), first[1]});
}

void share_training(const distributed::DataParallelOptions& options, Sharing& sharing, NamedState& state,
                    data::Batches* loader) {
  if (options.bucket_bytes < 1)
    fail(ErrorKind::value, "data_parallel: bucket_bytes must be positive, got ", options.bucket_bytes);
  if (sharing.group.size() > 1) fail(ErrorKind::value, "data_parallel: the optimizer is shared already");
  const Sharing wanted{options.group ? *options.group : distributed::init(), options.shard_optimizer,
                       options.bucket_bytes};
  if (loader != nullptr) loader->shard(wanted.group);
  if (wanted.group.size() > 1) {
    const random::GeneratorState mine = random::generator_state();
    const Tensor words = asarray<std::uint64_t>({mine.seed, mine.keys_given}, Device("reference"));
    const auto first = wanted.group.broadcast(words).to_vector<std::uint64_t>();
    set_own_generator(wanted.group, std::span(first).first<2>());
    state = own_state(wanted, wanted.group.broadcast(state));
  }
  sharing = wanted;
}

}  // namespace frit::detail
