#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.hpp"

namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

void add_device_options(CLI::App& command, frit::cli::DeviceArguments& arguments) {
  command.add_option("--device", arguments.device,
                     "One that 'frit devices' lists (default: FRIT_DEVICE, else cpu)");
  command.add_option("--threads", arguments.threads, "CPU threads (default: FRIT_THREADS, else all cores)");
}

void add_hub_options(CLI::App& command, frit::hub::Options& options) {
  command.option_defaults()->group("Downloading");
  command.add_option("--revision", options.revision, "A branch, a tag or a commit")->capture_default_str();
  command.add_flag("--refresh", options.refresh, "Look for a newer commit of a model that is cached");
}

void add_model_options(CLI::App& command, frit::cli::ModelArguments& arguments) {
  command.option_defaults()->group("Computing");
  command.add_option(
      "--dtype", arguments.dtype,
      "f32, bf16, f16, flex32, f64, or a scheme such as q8_0 (default: as the weights are stored)");
  add_device_options(command, arguments);
  add_hub_options(command, arguments.hub);
}

void add_profile_options(CLI::App& command, frit::cli::ProfileArguments& arguments) {
  command.option_defaults()->group("Profiling");
  command.add_flag("--profile", arguments.table, "Print the time and the rates of each kernel at the end");
  command.add_option("--profile-trace", arguments.trace, "Write a trace for Perfetto to this file");
  command.add_option("--profile-roofline", arguments.roofline, "Write a roofline plot to this SVG file");
}

void add_language_model_options(CLI::App& command, frit::cli::LanguageModelArguments& arguments) {
  frit::models::GenerateOptions& options = arguments.options;
  command.option_defaults()->group("Sampling");
  CLI::Option* temperature = command
                                 .add_option("--temperature", options.temperature,
                                             "0 takes the likeliest token; higher is more random")
                                 ->capture_default_str();
  command.add_option("--top-k", options.top_k, "Draw from this many of the likeliest tokens")
      ->needs(temperature);
  command
      .add_option("--top-p", options.top_p, "Draw from the likeliest tokens that add up to this probability")
      ->needs(temperature);
  command.add_option("--seed", options.seed, "Make the draws repeatable");
  add_model_options(command, arguments);
}

void add_generate(CLI::App& program, frit::cli::GenerateArguments& arguments) {
  CLI::App& command = *program.add_subcommand("generate", "Continue a text with a language model");
  frit::models::GenerateOptions& options = arguments.options;
  command
      .add_option("MODEL", arguments.model,
                  "A Hugging Face name such as distilbert/distilgpt2, a folder or a GGUF file")
      ->required();
  CLI::Option* prompt =
      command.add_option("-p,--prompt", arguments.prompts, "The text to continue; repeat it for a batch")
          ->allow_extra_args(false);
  CLI::Option* prompt_file = command
                                 .add_option("-f,--prompt-file", arguments.prompt_file,
                                             "A file that holds it, or - for standard input")
                                 ->excludes(prompt);
  command.add_option("-n,--max-tokens", options.max_tokens.emplace(64), "The most new tokens")
      ->capture_default_str();
  command.add_flag("--ignore-end", arguments.ignore_end, "Go on past the model's end token");
  command.add_flag("--json", arguments.json, "Print the text, the tokens and the speed as one JSON object");
  command.add_flag("-q,--quiet", arguments.quiet, "Print no progress and no speed");

  add_language_model_options(command, arguments);
  add_profile_options(command, arguments.profile);

  command.footer(
      "Example:\n  frit generate distilbert/distilgpt2 -p \"Once upon a time\" -n 40 --temperature 0.8");
  command.callback([=, &arguments] {
    if (prompt->count() + prompt_file->count() == 0) throw CLI::RequiredError("--prompt");
    frit::cli::run_profiled(arguments.profile, [&] { frit::cli::generate(arguments); });
  });
}

void add_chat(CLI::App& program, frit::cli::ChatArguments& arguments) {
  CLI::App& command = *program.add_subcommand("chat", "Talk with a language model, a line a turn");
  command
      .add_option("MODEL", arguments.model,
                  "A Hugging Face name, a folder or a GGUF file, with a chat template")
      ->required();
  command.add_option("--system", arguments.system, "The system prompt (default: the template's)");
  command.add_option("--variables", arguments.variables, "A JSON object of variables for the template");
  command
      .add_option("-n,--max-tokens", arguments.options.max_tokens.emplace(1024), "The most tokens in a reply")
      ->capture_default_str();
  command.add_flag("--json", arguments.json, "Print each reply as one JSON object");
  command.add_flag("-q,--quiet", arguments.quiet, "Print no progress and no hints");
  add_language_model_options(command, arguments);
  command.footer("Example:\n  frit chat HuggingFaceTB/SmolLM2-135M-Instruct --system \"Be brief.\"");
  command.callback([&arguments] { frit::cli::chat(arguments); });
}

void add_devices(CLI::App& program, bool& json) {
  CLI::App& command = *program.add_subcommand("devices", "List the devices, and say why a back end has none");
  command.add_flag("--json", json, "Print a list of objects");
  command.callback([&json] { frit::cli::list_devices(json); });
}

void add_classify(CLI::App& program, frit::cli::ClassifyArguments& arguments) {
  CLI::App& command = *program.add_subcommand("classify", "Say what images show");
  command
      .add_option("MODEL", arguments.model, "A Hugging Face name such as microsoft/resnet-50, or a folder")
      ->required();
  command.add_option("IMAGE", arguments.images, "JPEG or PNG files")->required();
  command.add_option("--top", arguments.top, "How many labels to print for each")
      ->capture_default_str()
      ->check(CLI::Range(1, 1 << 30));
  command.add_flag("--json", arguments.json, "Print a list with an object for each image");
  add_model_options(command, arguments);
  command.callback([&arguments] { frit::cli::classify(arguments); });
}

void add_convert(CLI::App& program, frit::cli::ConvertArguments& arguments) {
  CLI::App& command =
      *program.add_subcommand("convert", "Rewrite a model or a tensor file in another format or dtype");
  command
      .add_option("IN", arguments.input,
                  "A Hugging Face name, a folder, or a safetensors, GGUF, NumPy or PyTorch file")
      ->required();
  command
      .add_option("OUT", arguments.output,
                  "A folder, or a .gguf, .safetensors, .safetensors.index.json, .npz or .npy file")
      ->required();
  command.add_option("--dtype", arguments.dtype,
                     "f32, f16, bf16, or a scheme such as q4_0 (default: as stored)");
  command.add_option("--max-shard-bytes", arguments.max_shard_bytes,
                     "The most bytes of tensors in a shard, for an index or a folder");
  command.add_flag("-q,--quiet", arguments.quiet, "Print no progress");
  add_hub_options(command, arguments.hub);
  command.callback([&arguments] { frit::cli::convert(arguments); });
}

void add_inspect(CLI::App& program, frit::cli::InspectArguments& arguments) {
  CLI::App& command = *program.add_subcommand("inspect", "List the tensors and the metadata of a file");
  command
      .add_option("FILE", arguments.file, "A safetensors, GGUF, NumPy or PyTorch file, or an index of shards")
      ->required();
  command.add_flag("--json", arguments.json, "Print one JSON object");
  command.callback([&arguments] { frit::cli::inspect(arguments); });
}

void add_tune(CLI::App& program, frit::cli::TuneArguments& arguments) {
  CLI::App& command =
      *program.add_subcommand("tune", "Search for the quickest tiles and algorithms, and save them");
  CLI::Option* model =
      command.add_option("MODEL", arguments.model, "A language model (default: common sizes)");
  command.add_option("--seconds", arguments.options.seconds, "The time budget")->capture_default_str();
  command.add_option("-o,--output", arguments.options.file, "The file to add to (default: one in the cache)");
  command.add_option("--prompt-tokens", arguments.prompt_tokens, "The lengths of the prompts to tune for")
      ->capture_default_str()
      ->delimiter(',')
      ->check(CLI::Range(1, 1 << 20))
      ->needs(model);
  add_model_options(command, arguments);
  for (const char* name : {"--dtype", "--revision", "--refresh"}) command.get_option(name)->needs(model);
  command.callback([=, &arguments] {
    arguments.has_model = model->count() > 0;
    frit::cli::tune(arguments);
  });
}

void add_embed(CLI::App& program, frit::cli::EmbedArguments& arguments) {
  CLI::App& command = *program.add_subcommand("embed", "Turn texts into vectors with a sentence model");
  command
      .add_option("MODEL", arguments.model,
                  "A Hugging Face name such as sentence-transformers/all-MiniLM-L6-v2, or a folder")
      ->required();
  CLI::Option* texts = command.add_option("TEXT", arguments.texts, "The texts");
  command.add_option("-f,--file", arguments.file, "A file with a text on each line, or - for standard input")
      ->excludes(texts);
  command.add_option("--batch-size", arguments.options.batch_size, "The most texts to compute at once")
      ->capture_default_str()
      ->check(CLI::Range(1, 1 << 30));
  command.add_flag("--json", arguments.json, "Print the embeddings as one JSON object");
  add_model_options(command, arguments);
  command.callback([&arguments] {
    if (arguments.texts.empty() && !arguments.file) throw CLI::RequiredError("TEXT or --file");
    frit::cli::embed(arguments);
  });
}

void add_run(CLI::App& program, frit::cli::RunArguments& arguments) {
  CLI::App& command = *program.add_subcommand("run", "Run an ONNX model on tensors from files");
  command.add_option("MODEL", arguments.model, "An .onnx file")->required();
  command.add_option("-i,--input", arguments.inputs, "NAME=FILE.npy, for each of its inputs");
  command.add_option("-o,--output", arguments.output, "The .npz or .safetensors file to write")->required();
  add_device_options(command, arguments);
  command.callback([&arguments] { frit::cli::run_model(arguments); });
}

void add_throughput(CLI::App& program, frit::cli::ThroughputArguments& arguments) {
  CLI::App& command =
      *program.add_subcommand("throughput", "Measure a device's peak arithmetic, bandwidth and launches");
  add_device_options(command, arguments);
  command.add_flag("--json", arguments.json, "Print a list of objects");
  command.callback([&arguments] { frit::cli::print_throughput(arguments); });
}

int run(int count, char** words) {
  CLI::App program("frit runs neural networks through fused kernels, compiled for this machine.", "frit");
  program.set_version_flag("--version", "frit " FRIT_VERSION, "Print the version and exit");
  program.require_subcommand(0, 1);
  program.footer("Run 'frit SUBCOMMAND --help' for its options.");

  frit::cli::GenerateArguments generate_arguments;
  add_generate(program, generate_arguments);
  frit::cli::ChatArguments chat_arguments;
  add_chat(program, chat_arguments);
  frit::cli::ClassifyArguments classify_arguments;
  add_classify(program, classify_arguments);
  frit::cli::ConvertArguments convert_arguments;
  add_convert(program, convert_arguments);
  bool devices_as_json = false;
  add_devices(program, devices_as_json);
  frit::cli::EmbedArguments embed_arguments;
  add_embed(program, embed_arguments);
  frit::cli::InspectArguments inspect_arguments;
  add_inspect(program, inspect_arguments);
  frit::cli::RunArguments run_arguments;
  add_run(program, run_arguments);
  frit::cli::TuneArguments tune_arguments;
  add_tune(program, tune_arguments);
  frit::cli::ThroughputArguments throughput_arguments;
  add_throughput(program, throughput_arguments);

  try {
    program.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : exit_usage;
  }
  if (program.get_subcommands().empty()) {
    std::cerr << program.help();
    return exit_usage;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int count, char** words) try { return run(count, words); } catch (const std::exception& error) {
  std::cerr << "frit: " << error.what() << '\n';
  return exit_failure;
}
