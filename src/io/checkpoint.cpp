#include "frit/checkpoint.hpp"

#include <algorithm>
#include <array>

#include "frit/generator.hpp"
#include "frit/io.hpp"
#include "frit/ops.hpp"

namespace frit::detail {
namespace {

constexpr std::int64_t format_version = 1;

// In the order of `UpdateRule::Kind`. Files hold these names.
constexpr auto optimizer_names = std::to_array<std::string_view>({"SGD", "Adam", "AdamW", "RMSprop", "Muon"});

std::string_view optimizer_name(const Checkpoint& checkpoint) {
  return optimizer_names.at(static_cast<std::size_t>(checkpoint.optimizer_kind));
}

// The tensors whose names start with `prefix`, without it.
NamedState part(const NamedState& all, const std::string& prefix) {
  NamedState found;
  for (const auto& [name, tensor] : all) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

// What is wrong with a file, gathered so that one error can say it all.
class Faults {
 public:
  void compare(const std::string& prefix, const NamedState& saved, const NamedState& expected) {
    for (const auto& [name, tensor] : expected) {
      const auto found = saved.find(name);
      found == saved.end() ? missing(prefix + name)
                           : compare(prefix + name, found->second, tensor.shape(), tensor.dtype());
    }
    for (const auto& [name, tensor] : saved) {
      if (!expected.contains(name)) add(extra_, prefix + name);
    }
  }
  void compare(const std::string& name, const Tensor& saved, const Shape& shape, DType dtype) {
    if (saved.shape() == shape && saved.dtype() == dtype) return;
    add(misshapen_, text(name, " (", saved.dtype(), saved.shape(), " in the file, ", dtype, shape, " here)"));
  }
  void missing(const std::string& name) { add(missing_, name); }

  void raise(const std::string& path) const {
    const auto line = [](const char* label, const std::string& names) {
      return names.empty() ? names : text("\n  ", label, ": ", names);
    };
    const std::string all = line("missing", missing_) + line("extra", extra_) + line("misshapen", misshapen_);
    if (!all.empty()) fail(ErrorKind::value, "the checkpoint ", path, " does not fit:", all);
  }

 private:
  static void add(std::string& list, const std::string& name) { list += (list.empty() ? "" : ", ") + name; }

  std::string missing_, extra_, misshapen_;
};

// An optimizer makes its slots, which are named `parameter/slot`, at its first step. So they are held to the
// model.
void compare_optimizer(Faults& faults, const NamedState& saved, const Checkpoint& like) {
  NamedState expected;
  for (const auto& [name, tensor] : *like.optimizer) {
    if (name.find('/') == std::string::npos) expected[name] = tensor;
  }
  for (const auto& [name, tensor] : saved) {
    const auto parameter = like.model.find(name.substr(0, name.rfind('/')));
    if (name.find('/') != std::string::npos && parameter != like.model.end()) {
      expected[name] = zeros(name.ends_with("/steps_before") ? Shape() : parameter->second.shape(),
                             tensor.dtype(), tensor.device());
    }
    if (name == "accumulated" && expected.contains(name)) expected[name] = tensor;  // Its length is a count.
  }
  faults.compare("optimizer.", saved, expected);
}

// Kinds of optimizer share the names of their slots and mean other things by them, so the slots cannot tell.
void check_optimizer_kind(const std::string& path, const Tensor& letters, std::string_view expected) {
  std::string saved;
  if (letters.dtype() == uint8) {
    const auto bytes = letters.to_vector<std::uint8_t>();
    saved.assign(bytes.begin(), bytes.end());
  }
  if (saved == expected) return;
  if (std::ranges::find(optimizer_names, saved) == optimizer_names.end()) saved = "an unknown optimizer";
  fail(ErrorKind::value, "the checkpoint ", path, " holds the state of ", saved, ", which ", expected,
       " cannot take; leave the optimizer out to load the rest");
}

void write_file(const std::string& path, const Checkpoint& checkpoint) {
  const random::GeneratorState generator = random::generator_state();
  NamedTensors tensors = {{"frit_checkpoint_version", asarray(format_version)},
                          {"random", asarray<std::uint64_t>({generator.seed, generator.keys_given})}};
  for (const auto& [name, tensor] : checkpoint.model) tensors.emplace_back("model." + name, tensor);
  if (checkpoint.optimizer) {
    const std::string_view kind = optimizer_name(checkpoint);
    tensors.emplace_back("optimizer_kind", asarray(std::vector<std::uint8_t>(kind.begin(), kind.end())));
    for (const auto& [name, tensor] : *checkpoint.optimizer)
      tensors.emplace_back("optimizer." + name, tensor);
  }
  if (checkpoint.position)
    tensors.emplace_back("loader",
                         asarray<std::int64_t>({checkpoint.position->epoch, checkpoint.position->batch}));
  save_leaves(path, tensors, {});
}

}  // namespace

void write_checkpoint(const std::string& path, const Checkpoint& checkpoint) {
  const distributed::Group& group = checkpoint.sharing.group;
  if (group.size() == 1) return write_file(path, checkpoint);
  // Gives whether any rank has failed. So no rank goes on, and perhaps loads, before the file is there.
  const auto meet = [&](bool has_failed) {
    const Tensors flags = {asarray(has_failed, bool_, Device("reference"))};
    const TreeCollective any{Collective::Kind::all_sum, "save_checkpoint"};
    return record_on_leaves(channel_of(group), any, flags, std::array{std::string()})[0].item<bool>();
  };
  // An index out of range on one rank has spoilt every rank's gradients, and only that rank knows of it.
  try {
    for (const auto& [name, tensor] : checkpoint.model) {
      if (!tensor.dtype().is_quantized())
        any(slice(reshape(tensor, {tensor.size()}), 0, {0, 1})).item<bool>();
    }
  } catch (const Error&) {
    meet(true);
    throw;
  }
  if (meet(false)) fail(ErrorKind::value, "save_checkpoint: the model holds an error on another rank");
  Checkpoint whole = checkpoint;
  if (whole.optimizer) whole.optimizer = whole_state(whole.sharing, *whole.optimizer, whole.model);
  try {
    if (group.rank() == 0) write_file(path, whole);
  } catch (const Error&) {
    meet(true);
    throw;
  }
  if (meet(false)) fail(ErrorKind::io, "save_checkpoint: rank 0 could not write ", path);
}

Checkpoint read_checkpoint(const std::string& path, const Checkpoint& like) {
  const NamedState all = load(path, like.model.empty() ? Device() : like.model.begin()->second.device());
  const auto version = all.find("frit_checkpoint_version");
  if (version == all.end() || version->second.size() != 1 || version->second.dtype() != int64) {
    fail(ErrorKind::value, path, " holds tensors but is no checkpoint; `load` reads it");
  }
  if (const auto number = version->second.item<std::int64_t>(); number != format_version) {
    fail(ErrorKind::value, "the checkpoint ", path, " has format version ", number, ", and this frit reads ",
         format_version);
  }
  Checkpoint saved{part(all, "model.")};
  Faults faults;
  faults.compare("model.", saved.model, like.model);
  const auto expect_pair = [&](const std::string& name, DType dtype) {
    all.contains(name) ? faults.compare(name, all.at(name), {2}, dtype) : faults.missing(name);
  };
  if (like.optimizer) {
    const auto kind = all.find("optimizer_kind");
    kind != all.end() ? check_optimizer_kind(path, kind->second, optimizer_name(like))
                      : faults.missing("optimizer_kind");
    compare_optimizer(faults, saved.optimizer.emplace(part(all, "optimizer.")), like);
    expect_pair("random", uint64);
  }
  if (like.position) expect_pair("loader", int64);
  faults.raise(path);

  for (auto& [name, tensor] : saved.model) tensor = tensor.to(like.model.at(name).device());
  if (like.position) {
    const auto numbers = all.at("loader").to_vector<std::int64_t>();
    if (numbers[0] < 0 || numbers[1] < 0 || numbers[1] >= like.position->batch) {
      fail(ErrorKind::value, "the checkpoint ", path, " is at batch ", numbers[1], ", but the loader has ",
           like.position->batch);
    }
    saved.position = {numbers[0], numbers[1]};
  }
  if (like.optimizer) {
    const auto numbers = all.at("random").to_vector<std::uint64_t>();
    saved.optimizer = own_state(like.sharing, std::move(*saved.optimizer));
    set_own_generator(like.sharing.group, std::span(numbers).first<2>());
  }
  return saved;
}

}  // namespace frit::detail
