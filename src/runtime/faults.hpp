#pragma once

#include <functional>
#include <memory>

#include "device/backend.hpp"
#include "frit/detail/collective.hpp"
#include "frit/error.hpp"

namespace frit::runtime {

using SharedFault = std::shared_ptr<const graph::Fault>;

/// Words for a report that failed.
using Describe = std::function<std::string(const device::IndexReport&)>;
/// Those of `check`: a `check_index`, or a user's kernel.
Describe describer(const graph::Program& program, const graph::Instruction& check);

/// A fault that throws `message`.
SharedFault known_fault(ErrorKind kind, std::string message);

/// The fault of a check that has reported, or none if it passed.
SharedFault index_fault(const Describe& describe, const device::IndexReport& report);

/// The fault of a check whose report is on its way, at `place` among `reports`.
SharedFault pending_fault(Describe describe, std::shared_ptr<const device::Download> reports,
                          std::size_t place);

/// The fault of what `collective` has given, or none if its channel works.
SharedFault collective_fault(const detail::Collective& collective);

/// Waits for `fault`, and throws if it has failed.
void check(const graph::Fault& fault);

/// A fault that fails as `first` does, or else as `second` does. Either may be none.
SharedFault join(const SharedFault& first, const SharedFault& second);

}  // namespace frit::runtime
