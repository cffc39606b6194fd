#pragma once

#include <string>

#include "commands.hpp"
#include "frit/models/load_options.hpp"
#include "progress_bar.hpp"

/// What commands read.
namespace frit::cli {

/// The text of a file, or for `-` of standard input, with no byte-order mark and with LF for each CRLF.
std::string read_input(const std::string& path);

/// Sets the count of threads that `arguments` ask for, and gives their device.
Device set_up_device(const DeviceArguments& arguments);

/// Sets up the device, and loads the model that `arguments` ask for.
template <class Model>
Model load_model(const ModelArguments& arguments, bool shows_progress = true) {
  ProgressBar bar;
  models::LoadOptions options{.hub = arguments.hub};
  if (arguments.dtype) options.dtype = dtype(*arguments.dtype);
  options.device = set_up_device(arguments);
  if (shows_progress) options.hub.on_progress = [&](const hub::Progress& progress) { bar.update(progress); };
  return Model::load(arguments.model, options);
}

}  // namespace frit::cli
