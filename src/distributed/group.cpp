#include "frit/distributed/group.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "frit/ops.hpp"

namespace frit::distributed {
namespace {

using Kind = detail::Collective::Kind;

// A group of one. Only its messages to itself get this far, since all else gives back what it takes.
class Alone final : public detail::Channel {
 public:
  Alone() noexcept : Channel(0, 1, 0) {}

  std::uint64_t start(const detail::Transfer& transfer) noexcept override {
    const std::lock_guard lock(mutex_);
    const detail::Collective& collective = *transfer.collective;
    if (failure_) return 0;
    if (collective.kind == Kind::send) {
      messages_.push_back({collective.contents, {transfer.input.begin(), transfer.input.end()}});
    } else if (messages_.empty()) {
      failure_ = "distributed: the only rank calls " + collective.name + ", and has sent nothing";
    } else if (const Message& next = messages_.front();
               next.contents != collective.contents || next.bytes.size() != transfer.output.size()) {
      failure_ =
          "distributed: the only rank has sent " + next.contents + ", but expects " + collective.contents;
    } else {
      std::ranges::copy(next.bytes, transfer.output.begin());
      messages_.pop_front();
    }
    return 0;
  }

  void finish(std::uint64_t /*number*/) noexcept override {}

  std::optional<std::string> failure() const override {
    const std::lock_guard lock(mutex_);
    return failure_;
  }

  Channel& split(int /*color*/, int /*key*/) override { return *new Alone; }

 private:
  struct Message {
    std::string contents;
    std::vector<std::byte> bytes;
  };

  mutable std::mutex mutex_;
  std::deque<Message> messages_;
  std::optional<std::string> failure_;
};

detail::Channel& alone() {
  static auto& channel = *new Alone;  // Never destroyed, since cached plans name it.
  return channel;
}

}  // namespace

Group::Group() : channel_(&alone()) {}

void Group::barrier() const {
  if (size() > 1) run({Kind::all_sum, "barrier"}, zeros({}, int32));
}

Group Group::split(int color, int key) const {
  if (color < 0) detail::fail(ErrorKind::value, "split: the color must not be negative, got ", color);
  detail::run_collectives();
  return Group(channel_->split(color, key));
}

}  // namespace frit::distributed
