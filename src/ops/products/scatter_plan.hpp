// An EntryMap turned round, so that a CPU's threads can add each source to its target as they
// compute it. A target whose sources several threads share is a seam. Those sources are set aside
// and summed afterwards, so every target adds its sources in their order, whatever the threads.
#pragma once

#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

struct ScatterPlan {
  /// The first source of each thread, and then their count.
  std::vector<Offset> bounds;
  /// For each source its target or, as ~k, row k of those set aside. Unused sources share row 0.
  Buffer<Index> places;
  Offset aside = 0;
  /// The target of each row that is set aside, in ascending order. That of row 0 is -1.
  Buffer<Index> seams;
};

/// Whether 32 bits can number the map's sources and targets, of which there are some.
bool can_scatter(const EntryMap& map);

/// The map keeps the last plan. Each target's sources ascend, as in all the maps of `coalesced`.
std::shared_ptr<const ScatterPlan> scatter_plan(const Context& ctx, const EntryMap& map,
                                                const std::vector<Offset>& bounds);

/// Sets the seams among the contiguous `targets` to the sums of their rows in `aside`.
void sum_seams(const Context& ctx, const ScatterPlan& plan, const Array& aside,
               const Array& targets);

}  // namespace spadix::detail
