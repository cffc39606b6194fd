#include "runtime/faults.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "frit/detail/message.hpp"
#include "graph/custom.hpp"
#include "lower/custom/custom.hpp"

namespace frit::runtime {
namespace {

// A value waits on at most this many checks. Past that, the host waits for the oldest.
constexpr std::size_t most_pending = 128;

struct KnownFault final : graph::Fault {
  KnownFault(ErrorKind kind, std::string text) : kind(kind), text(std::move(text)) {}
  bool cleared() const override { return false; }
  std::optional<std::string> message() const override { return text; }

  ErrorKind kind;
  std::string text;
};

class PendingFault final : public graph::Fault {
 public:
  PendingFault(Describe describe, std::shared_ptr<const device::Download> reports, std::size_t place)
      : describe_(std::move(describe)), reports_(std::move(reports)), place_(place) {}

  bool cleared() const override { return passed_ || (reports_->is_done() && !message()); }

  std::optional<std::string> message() const override {
    if (passed_) return std::nullopt;
    device::IndexReport report;
    std::memcpy(&report, reports_->wait().data() + place_ * sizeof(report), sizeof(report));
    if (report.failed != 0) return describe_(report);
    passed_ = true;
    return std::nullopt;
  }

 private:
  Describe describe_;
  std::shared_ptr<const device::Download> reports_;
  std::size_t place_;
  mutable std::atomic<bool> passed_ = false;
};

struct JoinedFault final : graph::Fault {
  bool cleared() const override { return std::ranges::all_of(parts, &Fault::cleared); }

  std::optional<std::string> message() const override {
    for (const SharedFault& part : parts) {
      if (std::optional<std::string> found = part->message()) return found;
    }
    return std::nullopt;
  }

  std::vector<SharedFault> parts;  // None is joined itself.
};

std::span<const SharedFault> parts_of(const SharedFault& fault) {
  const auto* joined = dynamic_cast<const JoinedFault*>(fault.get());
  return joined != nullptr ? std::span(joined->parts) : std::span(&fault, 1);
}

bool contains(std::span<const SharedFault> faults, const SharedFault& fault) {
  return std::ranges::find(faults, fault) != faults.end();
}

bool covers(const SharedFault& whole, const SharedFault& some) {
  return std::ranges::all_of(
      parts_of(some), [all = parts_of(whole)](const SharedFault& part) { return contains(all, part); });
}

}  // namespace

Describe describer(const graph::Program& program, const graph::Instruction& check) {
  const graph::Attributes& attributes = check.operation.attributes;
  if (check.operation.primitive == graph::Primitive::check_index) {
    return [limit = attributes[0], wraps = attributes[1] != 0](const device::IndexReport& report) {
      return wraps ? detail::text("index ", report.index, " is out of range for an axis of size ", limit)
                   : detail::text("offset or length ", report.index,
                                  " is out of range: it must be from 0 to ", limit - 1);
    };
  }
  const int batch_rank = graph::Custom::of(check.operation).batch_rank;
  std::vector<Shape> shapes;
  for (const int input : check.inputs) {
    const Shape& shape = program.instructions[input].operation.shape;
    shapes.emplace_back(std::span(shape.data(), shape.size()).subspan(batch_rank));
  }
  return [rule = check.rule, shapes = std::move(shapes)](const device::IndexReport& report) {
    return describe_failure(static_cast<const lower::custom::Script&>(*rule), shapes, report.failed,
                            report.index);
  };
}

SharedFault known_fault(ErrorKind kind, std::string message) {
  return std::make_shared<KnownFault>(kind, std::move(message));
}

SharedFault index_fault(const Describe& describe, const device::IndexReport& report) {
  return report.failed == 0 ? nullptr : known_fault(ErrorKind::index, describe(report));
}

SharedFault pending_fault(Describe describe, std::shared_ptr<const device::Download> reports,
                          std::size_t place) {
  return std::make_shared<PendingFault>(std::move(describe), std::move(reports), place);
}

SharedFault collective_fault(const detail::Collective& collective) {
  std::optional<std::string> failure = collective.channel->failure();
  return failure ? known_fault(ErrorKind::device, std::move(*failure)) : nullptr;
}

void check(const graph::Fault& fault) {
  const auto* known = dynamic_cast<const KnownFault*>(&fault);
  if (const std::optional<std::string> message = fault.message())
    throw Error(known != nullptr ? known->kind : ErrorKind::index, *message);
}

SharedFault join(const SharedFault& first, const SharedFault& second) {
  if (!first || !second || first == second) return first ? first : second;
  if (dynamic_cast<const KnownFault*>(first.get()) != nullptr || covers(first, second)) return first;
  auto joined = std::make_shared<JoinedFault>();
  std::vector<SharedFault>& parts = joined->parts;
  for (const SharedFault* side : {&first, &second}) {
    for (const SharedFault& part : parts_of(*side)) {
      if (!contains(parts, part) && !part->cleared()) parts.push_back(part);
    }
  }
  for (; parts.size() > most_pending; parts.erase(parts.begin())) {
    if (std::optional<std::string> message = parts.front()->message())
      return known_fault(ErrorKind::index, std::move(*message));
  }
  return parts.empty() ? nullptr : joined;
}

}  // namespace frit::runtime
