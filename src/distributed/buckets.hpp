#pragma once

#include "frit/distributed/group.hpp"

namespace frit::distributed {

/// Records `collective` for each of `tensors`. Small ones of one dtype and device travel together. Buckets
/// fill from the last tensor to the first, since that is the order in which a model's gradients are made.
/// `lines` describe the tensors, for `Collective::contents`.
detail::Tensors in_buckets(detail::Collective collective, std::span<const Tensor> tensors,
                           std::span<const std::string> lines, std::int64_t bucket_bytes);

}  // namespace frit::distributed
