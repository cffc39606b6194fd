#include "io/shards.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>

#include "frit/detail/clean_text.hpp"
#include "io/hub_cache.hpp"
#include "io/json.hpp"
#include "io/safetensors.hpp"

namespace frit::io {
namespace {

constexpr std::size_t max_index_size = 100'000'000;

std::string five_digits(std::size_t number) {
  const std::string digits = std::to_string(number);
  return std::string(5 - std::min<std::size_t>(digits.size(), 5), '0') + digits;
}

struct Shard {
  std::vector<PendingTensor> tensors = {};
  std::vector<std::string> tensor_names = {};
  std::string name = {};        ///< The usual one, such as `model-00001-of-00003.safetensors`.
  std::string first_name = {};  ///< The same, or a spare one while an older file has that.
};

std::vector<Shard> split(std::vector<PendingTensor> tensors, std::int64_t max_shard_bytes) {
  std::vector<Shard> shards;
  std::int64_t room = 0;
  for (PendingTensor& tensor : tensors) {
    const std::int64_t bytes = tensor.byte_count().value();
    if (shards.empty() || bytes > room) {
      shards.emplace_back();
      room = max_shard_bytes;
    }
    room -= bytes;
    shards.back().tensor_names.push_back(tensor.name);
    shards.back().tensors.push_back(std::move(tensor));
  }
  return shards;
}

void give_names(std::vector<Shard>& shards, const std::string& folder, const std::string& stem) {
  for (std::size_t number = 0; Shard & shard : shards) {
    const std::string start =
        detail::text(stem, '-', five_digits(++number), "-of-", five_digits(shards.size()));
    shard.first_name = shard.name = start + ".safetensors";
    for (int spare = 1; file_size(folder + shard.first_name); ++spare)
      shard.first_name = detail::text(start, '.', spare, ".safetensors");
  }
}

/// Whether `give_names` could have made `name`.
bool is_own_name(std::string_view name, const std::string& stem) {
  return name.starts_with(stem + '-') && name.find("-of-", stem.size()) == stem.size() + 6 &&
         name.find('/') == name.npos;
}

/// The shards that an earlier save to `path` wrote.
std::set<std::string> earlier_shards(const std::string& path, const std::string& stem) {
  std::set<std::string> names;
  try {
    for (const auto& [name, tensors] : read_index(MappedFile(path).bytes(), path)) {
      if (is_own_name(name, stem)) names.insert(name);
    }
  } catch (const Error&) {
    return {};  // There is no index, or a damaged one.
  }
  return names;
}

void write_index(const std::string& path, const std::vector<Shard>& shards, std::string Shard::* name,
                 std::int64_t total) {
  JsonNode::Object places;
  for (const Shard& shard : shards) {
    for (const std::string& tensor : shard.tensor_names) places.members.push_back({tensor, shard.*name});
  }
  AtomicFile index(path);
  index.write(write_json({.value = JsonNode::Object{{{"metadata", JsonNode::Object{{{"total_size", total}}}},
                                                     {"weight_map", std::move(places)}}}}));
  flush_folder_of(path);
  index.commit();
  flush_folder_of(path);
}

/// Moves a saved checkpoint from its spare names to the usual ones. It has both meanwhile, so the index is
/// right at each step. False where that fails, as without hard links: the spare names then stay.
bool take_usual_names(const std::string& path, const std::vector<Shard>& shards, std::int64_t total) {
  const auto has_spare = [](const Shard& shard) { return shard.first_name != shard.name; };
  if (std::ranges::none_of(shards, has_spare)) return true;
  const std::string folder = folder_of(path);
  try {
    for (const Shard& shard : shards) {
      if (has_spare(shard)) link_over(folder + shard.first_name, folder + shard.name);
    }
    write_index(path, shards, &Shard::name, total);
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace

bool is_index(std::string_view content) {
  // The size at the start of a safetensors file may look like a brace, but it has zero bytes.
  const std::string_view start = detail::without_byte_order_mark(content).substr(0, 256);
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  return first != start.npos && start[first] == '{' && start.find('\0') == start.npos;
}

std::map<std::string, std::set<std::string>> read_index(std::string_view content, const std::string& path) {
  if (content.size() > max_index_size)
    detail::fail(ErrorKind::io, path, ": the index has ", content.size(), " bytes, over the limit of ",
                 max_index_size);
  const JsonNode tree = parse_json(content, path);
  const Json places = Json(tree, path)["weight_map"];
  if (places.is_null())
    detail::fail(ErrorKind::value, path,
                 ": this is JSON, but it has no weight_map, so it is no index of shards");
  std::map<std::string, std::set<std::string>> shards;
  for (const Json& place : places.members()) {
    if (!hub::is_inner_path(place.string()))
      place.reject("is '", place.string(), "', which is not a path inside the model's folder");
    shards[place.string()].insert(place.key());
  }
  return shards;
}

void write_shards(const std::string& path, std::vector<PendingTensor> tensors, const gguf::Metadata& metadata,
                  std::int64_t max_shard_bytes) {
  if (max_shard_bytes < 1)
    detail::fail(ErrorKind::value, "save: max_shard_bytes must be at least 1, but is ", max_shard_bytes);
  std::int64_t total = 0;
  for (const PendingTensor& tensor : tensors) total += tensor.byte_count().value();
  const std::string folder = folder_of(path);
  const std::string stem = path.substr(folder.size(), path.size() - folder.size() - index_ending.size());
  std::vector<Shard> shards = split(std::move(tensors), max_shard_bytes);
  give_names(shards, folder, stem);
  std::set<std::string> unused = earlier_shards(path, stem);

  std::deque<AtomicFile> files;
  for (Shard& shard : shards) {
    write_safetensors(files.emplace_back(folder + shard.first_name), std::move(shard.tensors), metadata);
    files.back().finish();
  }
  try {
    for (AtomicFile& file : files) file.commit();
    write_index(path, shards, &Shard::first_name, total);  // The step from the old checkpoint to the new.
  } catch (...) {
    for (const Shard& shard : shards) std::remove((folder + shard.first_name).c_str());
    throw;
  }

  const bool has_usual_names = take_usual_names(path, shards, total);
  for (const Shard& shard : shards) {
    unused.insert(shard.first_name);
    unused.erase(has_usual_names ? shard.name : shard.first_name);
  }
  for (const std::string& name : unused) std::remove((folder + name).c_str());
}

}  // namespace frit::io
