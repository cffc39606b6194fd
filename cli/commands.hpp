#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "frit/hub.hpp"
#include "frit/models/generation.hpp"
#include "frit/models/sentence_encoder.hpp"
#include "frit/tuning.hpp"

/// What each command does, once its arguments are parsed.
namespace frit::cli {

/// Where a command computes.
struct DeviceArguments {
  std::optional<std::string> device;
  std::optional<int> threads;
};

/// Which model a command loads, and how.
struct ModelArguments : DeviceArguments {
  std::string model;
  std::optional<std::string> dtype;
  hub::Options hub;
};

struct ProfileArguments {
  bool table = false;
  std::optional<std::string> trace;
  std::optional<std::string> roofline;
};

/// Runs `command`, under a profiler if `arguments` ask for anything.
void run_profiled(const ProfileArguments& arguments, const std::function<void()>& command);

/// What `generate` and `chat` share.
struct LanguageModelArguments : ModelArguments {
  models::GenerateOptions options;
  bool json = false;
  bool quiet = false;
};

struct GenerateArguments : LanguageModelArguments {
  std::vector<std::string> prompts;
  std::optional<std::string> prompt_file;
  ProfileArguments profile;
  bool ignore_end = false;
};

void generate(GenerateArguments arguments);

struct ChatArguments : LanguageModelArguments {
  std::optional<std::string> system;
  std::string variables;
};

void chat(const ChatArguments& arguments);

struct ClassifyArguments : ModelArguments {
  std::vector<std::string> images;
  std::int64_t top = 5;
  bool json = false;
};

void classify(const ClassifyArguments& arguments);

struct ConvertArguments {
  std::string input;
  std::string output;
  std::optional<std::string> dtype;
  std::optional<std::int64_t> max_shard_bytes;
  hub::Options hub;
  bool quiet = false;
};

void convert(const ConvertArguments& arguments);

void list_devices(bool json);

struct EmbedArguments : ModelArguments {
  std::vector<std::string> texts;
  std::optional<std::string> file;
  models::EmbedOptions options;
  bool json = false;
};

void embed(const EmbedArguments& arguments);

struct InspectArguments {
  std::string file;
  bool json = false;
};

void inspect(const InspectArguments& arguments);

struct RunArguments : DeviceArguments {
  std::string model;
  std::vector<std::string> inputs;  ///< Each is `NAME=FILE`.
  std::string output;
};

void run_model(const RunArguments& arguments);

struct TuneArguments : ModelArguments {
  bool has_model = false;
  std::vector<std::int64_t> prompt_tokens = {16, 128, 512};
  TuneOptions options;
};

void tune(TuneArguments arguments);

struct ThroughputArguments : DeviceArguments {
  bool json = false;
};

void print_throughput(const ThroughputArguments& arguments);

}  // namespace frit::cli
