#include "frit/convert.hpp"

#include "commands.hpp"
#include "progress_bar.hpp"

namespace frit::cli {

void convert(const ConvertArguments& arguments) {
  ProgressBar bar;
  ConvertOptions options{.max_shard_bytes = arguments.max_shard_bytes, .hub = arguments.hub};
  if (arguments.dtype) options.dtype = dtype(*arguments.dtype);
  if (!arguments.quiet)
    options.hub.on_progress = [&](const hub::Progress& progress) { bar.update(progress); };
  frit::convert(arguments.input, arguments.output, options);
}

}  // namespace frit::cli
