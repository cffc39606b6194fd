#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/faults.hpp"

/// A plan that is interrupted cannot start again, since it may have overwritten its inputs. So its outputs
/// are stored, each with a fault that holds the rest of the work, and whoever needs one of them first does
/// that.
namespace frit::runtime {

/// Goes on from where it last stopped. It gives each output's own fault in a storage that is otherwise empty,
/// or throws and may be called again.
using Remainder = std::function<std::vector<graph::Storage>()>;

/// Makes `outputs` wait for `remainder`, which dies with the last of them.
void leave_unfinished(std::span<graph::Storage> outputs, Remainder remainder);

/// Whether `storage` was left unfinished, and still is.
bool is_unfinished(const graph::Storage& storage);

/// Does the work that `storage` waits for, if there is any.
void complete(const graph::Storage& storage);

/// The fault of memory that another thread was overwriting when this process was forked.
SharedFault lost_in_fork();

}  // namespace frit::runtime
