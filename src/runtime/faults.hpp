#pragma once

#include <memory>

#include "device/backend.hpp"

namespace frit::runtime {

using SharedFault = std::shared_ptr<const graph::Fault>;

/// The fault of a `check_index` that has reported, or none if it passed.
SharedFault index_fault(const graph::Operation& check, const device::IndexReport& report);

/// The fault of a `check_index` whose report is on its way, at `place` among `reports`.
SharedFault pending_fault(const graph::Operation& check, std::shared_ptr<const device::Download> reports,
                          std::size_t place);

/// A fault that fails as `first` does, or else as `second` does. Either may be none.
SharedFault join(const SharedFault& first, const SharedFault& second);

}  // namespace frit::runtime
