// TensorBoard's event files: protocol buffers, each framed by its length and two checksums.

#include <unistd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <filesystem>
#include <fstream>

#include "frit/train.hpp"

namespace frit::train {
namespace {

// The first byte of a field: its number in Event, Summary or Summary.Value, and its wire type.
enum Tag : char {
  event_wall_time = 1 << 3 | 1,
  event_step = 2 << 3 | 0,
  event_file_version = 3 << 3 | 2,
  event_summary = 5 << 3 | 2,
  summary_value = 1 << 3 | 2,
  value_tag = 1 << 3 | 2,
  value_simple = 2 << 3 | 5,
};

std::string little_endian(std::uint64_t bits, int bytes) {
  std::string text;
  for (int byte = 0; byte < bytes; ++byte) text += static_cast<char>(bits >> 8 * byte);
  return text;
}

std::string varint(std::uint64_t number) {
  std::string text;
  for (; number >= 0x80; number >>= 7) text += static_cast<char>(number | 0x80);
  return text + static_cast<char>(number);
}

std::string field(Tag tag, const std::string& bytes) {
  return static_cast<char>(tag) + varint(bytes.size()) + bytes;
}

// CRC-32C, rotated and offset as the record format asks.
std::string checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8, 4);
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

struct EventLog::File {
  std::string path;
  std::ofstream stream;

  void append(const std::string& fields) {
    const std::string event = static_cast<char>(event_wall_time) +
                              little_endian(std::bit_cast<std::uint64_t>(seconds_now()), 8) + fields;
    const std::string length = little_endian(event.size(), 8);
    stream << length << checksum(length) << event << checksum(event) << std::flush;
    if (!stream) detail::fail(ErrorKind::io, "cannot write the log ", path);
  }
};

EventLog::EventLog(const std::string& folder) : file_(std::make_shared<File>()) {
  static std::atomic<int> logs_made;
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  file_->path = detail::text(folder, "/events.out.tfevents.", static_cast<std::int64_t>(seconds_now()),
                             ".frit.", getpid(), '.', logs_made++);
  file_->stream.open(file_->path, std::ios::binary);
  file_->append(field(event_file_version, "brain.Event:2"));
}

void EventLog::write(std::int64_t step, const Metrics& metrics) {
  std::string summary;
  for (const auto& [name, number] : metrics) {
    summary +=
        field(summary_value, field(value_tag, name) + static_cast<char>(value_simple) +
                                 little_endian(std::bit_cast<std::uint32_t>(static_cast<float>(number)), 4));
  }
  file_->append(static_cast<char>(event_step) + varint(step) + field(event_summary, summary));
}

}  // namespace frit::train
