#pragma once

#include <span>
#include <vector>

#include "frit/device.hpp"
#include "graph/program.hpp"
#include "graph/storage.hpp"

namespace frit::runtime {

/// Runs a program that has loops, or collectives on a device that takes no kernels, and gives its required
/// outputs. It builds the graph again and steps through those on the host, so the stretches between them and
/// each body get plans of their own.
std::vector<graph::Storage> run_in_steps(Device device, const graph::Program& program,
                                         std::span<const graph::Storage* const> inputs,
                                         std::span<const std::uint64_t> scalars);

/// A program with the same kernels, for `explain`: each loop's body stands once, between its arguments and
/// its results.
graph::Program with_loops_unrolled_once(graph::Program program);

}  // namespace frit::runtime
