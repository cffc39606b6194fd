// A histogram. Each workgroup counts in shared memory, and then adds its counts to the output.

#pragma once

#include <frit/kernel.hpp>

namespace example {

using frit::IntElement;
using frit::Tensor;
using namespace frit::kernels;

template <IntElement T>
void count(int bins, Input<T> x, Output<std::int32_t> counts) {
  const Shared<std::int32_t> own({bins});
  loop(thread_index(), bins, workgroup_size(), [&](const Int& bin) { own(bin) = 0; });
  barrier();
  loop(global_index(), x.size(), workgroup_count() * workgroup_size(),
       [&](const Int& i) { atomic_add(own(x[i]), 1); });
  barrier();
  loop(thread_index(), bins, workgroup_size(), [&](const Int& bin) { atomic_add(counts(bin), own(bin)); });
}

/// How many elements of `x`, of any integer type, equal each number below `bins`. Any other element is an
/// error.
inline Tensor histogram(const Tensor& x, int bins) {
  constexpr std::int64_t elements_each = 16384;
  return with_element(x.dtype(), [&]<IntElement T>() {
    return launch({.name = "histogram", .workgroups = {divide_up(x.size(), elements_each)}, .threads = 128},
                  count<T>, bins, x, frit::Shape{bins});
  });
}

}  // namespace example
