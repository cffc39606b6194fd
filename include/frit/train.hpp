#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "frit/checkpoint.hpp"
#include "frit/compile.hpp"
#include "frit/grad.hpp"

namespace frit::train {

/// Numbers by name, such as `loss` and `accuracy`.
using Metrics = std::map<std::string, double>;

/// A log of numbers over steps, in a new file in `folder`, that `tensorboard --logdir` opens.
class EventLog {
 public:
  explicit EventLog(const std::string& folder);

  /// Adds the numbers of one step, by name.
  void write(std::int64_t step, const Metrics& metrics);

 private:
  struct File;
  std::shared_ptr<File> file_;
};

}  // namespace frit::train

namespace frit::detail {

/// Averages metrics over an epoch. It reads them a few times a second, for a progress bar on standard error
/// and a log.
class Monitor {
 public:
  /// An empty `log_folder` keeps no log. Of a `group`, only rank 0 shows and logs.
  Monitor(std::int64_t epochs, std::int64_t batches_per_epoch, bool shows_progress,
          const std::string& log_folder, const distributed::Group& group = {});

  /// Takes the 0-d `metrics` of the batch at `position`.
  void add(data::Position position, const std::map<std::string, Tensor>& metrics);
  /// The means over the epoch's batches, with the ranks' means of `extra`, which are logged too.
  train::Metrics finish_epoch(const train::Metrics& extra = {});

 private:
  struct Totals;
  std::shared_ptr<Totals> totals_;
};

}  // namespace frit::detail

namespace frit::train {

/// The options of `fit`.
struct FitOptions {
  /// It runs until the loader has finished this many, so a run that was restored goes on where it was.
  std::int64_t epochs = 1;
  optim::Schedule schedule = {};
  /// Called after each epoch, for metrics such as those on held-out data.
  std::function<Metrics()> evaluate = {};
  std::string checkpoint = {};  ///< A file to save to after each epoch.
  std::string log_folder = {};
  bool progress = true;
};

/// Trains `model`, and gives each epoch's metrics. `loss(model, batch)` gives the loss, or a pair of it and a
/// map of further 0-d metrics by name. The step is compiled, so `loss` cannot read values. After
/// `distributed::data_parallel`, metrics are means over the ranks.
template <class Model, class Batch, class Loss>
std::vector<Metrics> fit(Model& model, optim::Optimizer& optimizer, data::Loader<Batch>& loader,
                         const Loss& loss, const FitOptions& options = {}) {
  using Named = std::map<std::string, Tensor>;
  const auto step = compile([&](Model& trained, optim::Optimizer& updater, const Batch& batch) {
    const auto [result, grads] = value_and_grad([&](const Model& same) {
      std::pair<Tensor, Named> both;
      if constexpr (std::convertible_to<decltype(loss(same, batch)), Tensor>) {
        both.first = loss(same, batch);
      } else {
        both = loss(same, batch);
      }
      both.second["loss"] = both.first;
      return std::pair(updater.scaled(both.first), both.second);
    })(trained);
    updater.step(trained, grads);
    const distributed::Group group = updater.group();
    return group.size() > 1 ? group.all_mean(result.second) : result.second;
  });
  detail::Monitor monitor(options.epochs, loader.size(), options.progress, options.log_folder,
                          optimizer.group());
  std::vector<Metrics> history;
  while (loader.position().epoch < options.epochs) {
    const data::Position position = loader.position();
    if (options.schedule) optimizer.set_lr(options.schedule(position.epoch * loader.size() + position.batch));
    monitor.add(position, step(model, optimizer, loader.next()));
    if (loader.position().batch != 0) continue;
    history.push_back(monitor.finish_epoch(options.evaluate ? options.evaluate() : Metrics()));
    if (!options.checkpoint.empty()) save_checkpoint(options.checkpoint, model, &optimizer, &loader);
  }
  return history;
}

}  // namespace frit::train
