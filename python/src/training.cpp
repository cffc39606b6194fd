// The parts of optimizers, loaders, logs and checkpoints that C++ and Python share.

#include "frit/distributed.hpp"
#include "frit/train.hpp"
#include "module.hpp"
#include "trees.hpp"

namespace frit::python {
namespace {

using detail::NamedState;
using detail::UpdateRule;

template <class T>
T field(nb::handle settings, const char* name, T fallback = {}) {
  const nb::object value = settings.attr("get")(name);
  return value.is_none() ? fallback : read(Argument{value, "optimizer", name}, As<T>{});
}

NamedState named_tensors(nb::handle dict) {
  NamedState named;
  for (const auto [name, tensor] : nb::borrow<nb::dict>(dict)) {
    named[nb::str(name).c_str()] = read(Argument{tensor, "train", "each value"}, As<Tensor>{});
  }
  return named;
}

std::vector<std::string> names_in(nb::handle names) {
  std::vector<std::string> all;
  for (const nb::handle name : names) all.emplace_back(nb::str(name).c_str());
  return all;
}

template <class T>
nb::dict as_dict(const std::map<std::string, T>& named) {
  nb::dict dict;
  for (const auto& [name, value] : named) dict[name.c_str()] = to_python(value);
  return dict;
}

train::Metrics as_metrics(const nb::dict& dict) {
  train::Metrics metrics;
  for (const auto [name, number] : dict)
    metrics[nb::str(name).c_str()] = static_cast<double>(nb::float_(number));
  return metrics;
}

/// An optimizer's settings, which never change.
struct Settings {
  Settings(int kind, const nb::dict& given)
      : rule{static_cast<UpdateRule::Kind>(kind),  field<double>(given, "weight_decay"),
             field<double>(given, "momentum"),     field<double>(given, "dampening"),
             field<double>(given, "square_decay"), field<double>(given, "eps"),
             field<bool>(given, "nesterov"),       field<bool>(given, "centered"),
             field<bool>(given, "amsgrad"),        field<std::int64_t>(given, "ns_steps")},
        options{{},
                field<std::optional<double>>(given, "max_grad_norm"),
                field<std::int64_t>(given, "accumulate"),
                field<bool>(given, "master_weights"),
                field<std::optional<double>>(given, "loss_scale"),
                field<std::int64_t>(given, "growth_interval")} {
    for (const nb::handle group : given["groups"]) {
      options.groups.push_back({nb::str(group["pattern"]).c_str(), field<double>(group, "lr_scale", 1),
                                field<std::optional<double>>(group, "weight_decay")});
    }
  }

  /// Rebinds the tensors in `parameters`, of which `model_state` names those that are state, and gives the
  /// optimizer's new state.
  nb::dict step(const nb::dict& parameters, const nb::list& model_state, const nb::dict& gradients,
                const nb::dict& old_state) const {
    NamedState state = named_tensors(old_state);
    detail::LeafOrder order;
    if (sharing.group.size() > 1) order = {names_in(parameters), names_in(model_state)};
    const NamedState updated = detail::take_step(rule, options, sharing, named_tensors(parameters), order,
                                                 named_tensors(gradients), state);
    for (const auto& [name, tensor] : updated) *find_tensor(parameters[name.c_str()]) = tensor;
    return as_dict(state);
  }

  UpdateRule rule;
  optim::Options options;
  detail::Sharing sharing;
};

/// Its thread may be waiting for the interpreter's lock, so whatever waits for that thread lets go of the
/// lock.
struct Loader : data::Batches {
  Loader(nb::handle source, std::int64_t examples, std::int64_t batch_size, bool shuffle, bool drop_last,
         std::uint64_t seed)
      : Batches(examples < 0 ? detail::example_count(tensors_in(source)) : examples,
                examples < 0 ? rows_of(source) : calls_of(source), {batch_size, shuffle, drop_last, seed}) {}
  Loader(const Loader&) = delete;
  ~Loader() { go_to(position()); }  // NOLINT(bugprone-exception-escape): its own position is valid.

  static Fetch rows_of(nb::handle tree) {
    return [all = tensors_in(tree)](std::span<const std::int64_t> indices) {
      return detail::FlatOutputs{detail::take_examples(all, indices)};
    };
  }
  static Fetch calls_of(nb::handle function) {
    return [function, owner = share(nb::borrow(function))](std::span<const std::int64_t> indices) {
      const nb::gil_scoped_acquire acquired;
      const nb::object batch = function(to_python(std::vector(indices.begin(), indices.end())));
      return detail::FlatOutputs{tensors_in(batch), {share(batch), batch.ptr()}};
    };
  }

  void go_to(data::Position place) {
    without_gil([&] { seek(place); });
  }
  /// The batch that the function gave, or else a list of tensors.
  nb::object next() {
    const detail::FlatOutputs batch = without_gil([&] { return next_flat(); });
    return batch.structure ? nb::borrow(static_cast<const PyObject*>(batch.structure.get()))
                           : to_python(batch.tensors);
  }
};

/// Gives the settings and the state of an optimizer that `group` shares.
nb::tuple share_training(Settings settings, const distributed::Group& group, bool is_sharded,
                         std::int64_t bucket_bytes, const nb::dict& old_state, Loader* loader) {
  NamedState state = named_tensors(old_state);
  without_gil(
      [&] { detail::share_training({group, is_sharded, bucket_bytes}, settings.sharing, state, loader); });
  return nb::make_tuple(settings, as_dict(state));
}

void bind_schedules(nb::module_& module) {
  const auto wrap = [](const optim::Schedule& schedule) {
    return nb::cpp_function([schedule](std::int64_t step) { return schedule(step); });
  };
  const auto first = nb::arg("first"), steps = nb::arg("steps");
  module.def(
      "cosine_decay",
      [=](double from, std::int64_t count, double to) { return wrap(optim::cosine_decay(from, count, to)); },
      first, steps, nb::arg("last"));
  module.def(
      "linear_schedule",
      [=](double from, std::int64_t count, double to) {
        return wrap(optim::linear_schedule(from, count, to));
      },
      first, steps, nb::arg("last"));
  module.def(
      "step_decay",
      [=](double from, std::int64_t count, double factor) {
        return wrap(optim::step_decay(from, count, factor));
      },
      first, nb::arg("interval"), nb::arg("factor"));
  module.def(
      "warmup",
      [=](std::int64_t count, const nb::callable& then) {
        return wrap(optim::warmup(count, [then](std::int64_t step) { return nb::cast<double>(then(step)); }));
      },
      steps, nb::arg("then"));
}

#if FRIT_MODELS
detail::Checkpoint as_checkpoint(nb::handle model, nb::handle optimizer, nb::handle loader) {
  detail::Checkpoint checkpoint{named_tensors(model)};
  if (!loader.is_none()) {
    const data::Batches& batches = nb::cast<const Loader&>(loader.attr("_batches"));
    checkpoint.position = batches.position();
    checkpoint.sharing.group = batches.group();
  }
  if (!optimizer.is_none()) {
    checkpoint.optimizer = named_tensors(optimizer.attr("state"));
    const auto& settings = nb::cast<const Settings&>(optimizer.attr("_settings"));
    checkpoint.sharing = settings.sharing;
    checkpoint.optimizer_kind = settings.rule.kind;
  }
  return checkpoint;
}

void bind_checkpoints(nb::module_& module) {
  define(module, "write_checkpoint(path, model, optimizer, loader)", "",
         [](const Argument& path, const Argument& model, const Argument& optimizer, const Argument& loader) {
           without_gil(detail::write_checkpoint, read_path(path),
                       as_checkpoint(model.object, optimizer.object, loader.object));
         });
  define(module, "read_checkpoint(path, model, optimizer, loader)", "",
         [](const Argument& path, const Argument& model, const Argument& optimizer,
            const Argument& loader) -> nb::object {
           detail::Checkpoint like = as_checkpoint(model.object, optimizer.object, loader.object);
           if (like.position) like.position = {0, static_cast<std::int64_t>(nb::len(loader.object))};
           const detail::Checkpoint saved = without_gil(detail::read_checkpoint, read_path(path), like);
           for (const auto& [name, tensor] : saved.model) *find_tensor(model.object[name.c_str()]) = tensor;
           const data::Position place = saved.position.value_or(data::Position());
           return nb::make_tuple(as_dict(saved.optimizer.value_or(NamedState())), place.epoch, place.batch);
         });
}
#endif

}  // namespace

void bind_training(nb::module_ module) {
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<int, const nb::dict&>())
      .def("first_state", [](const Settings& self,
                             double lr) { return as_dict(detail::first_state(self.rule, self.options, lr)); })
      .def("step", &Settings::step)
      .def("group", [](const Settings& self) { return self.sharing.group; })
      .def("share", share_training, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  define(module, "learning_rate(lr)", "", detail::learning_rate);
  define(module, "global_norm(tree)", "The root of the sum of the squares of all elements.",
         [](const Argument& tree) { return optim::global_norm(tensors_in(tree.object)); });
  bind_schedules(module);
  nb::class_<Loader>(module, "Batches")
      .def(nb::init<nb::handle, std::int64_t, std::int64_t, bool, bool, std::uint64_t>())
      .def("size", [](const Loader& self) { return self.size(); })
      .def("position",
           [](const Loader& self) { return nb::make_tuple(self.position().epoch, self.position().batch); })
      .def("seek", [](Loader& self, std::int64_t epoch, std::int64_t batch) { self.go_to({epoch, batch}); })
      .def("shard",
           [](Loader& self, const distributed::Group& group) { without_gil([&] { self.shard(group); }); })
      .def("group", [](const Loader& self) { return self.group(); })
      .def("next", &Loader::next);
  nb::class_<train::EventLog>(module, "EventLog",
                              "A log of numbers over steps that `tensorboard --logdir` opens.")
      .def(
          "__init__",
          [](train::EventLog* self, nb::handle folder) {
            new (self) train::EventLog(read_path({folder, "EventLog", "folder"}));
          },
          nb::arg("folder"))
      .def(
          "write",
          [](train::EventLog& self, std::int64_t step, const nb::dict& metrics) {
            self.write(step, as_metrics(metrics));
          },
          nb::arg("step"), nb::arg("metrics"), "Adds the numbers of one step, by name.")
      .attr("__module__") = "frit.train";
  nb::class_<detail::Monitor>(module, "Monitor")
      .def("__init__",
           [](detail::Monitor* self, std::int64_t epochs, std::int64_t batches, bool progress,
              nb::handle folder, const distributed::Group& group) {
             new (self)
                 detail::Monitor(epochs, batches, progress, read_path({folder, "fit", "log_folder"}), group);
           })
      .def("add",
           [](detail::Monitor& self, std::int64_t epoch, std::int64_t batch, const nb::dict& metrics) {
             without_gil([&](const NamedState& named) { self.add({epoch, batch}, named); },
                         named_tensors(metrics));
           })
      .def("finish_epoch", [](detail::Monitor& self, const nb::dict& extra) {
        return as_dict(without_gil([&](const train::Metrics& more) { return self.finish_epoch(more); },
                                   as_metrics(extra)));
      });
#if FRIT_MODELS
  bind_checkpoints(module);
#endif
}

}  // namespace frit::python
