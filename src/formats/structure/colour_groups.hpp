// What a sweep takes from one side of a structure's colouring: for all its colours at once, or for
// a group of them at a time.
#pragma once

#include <spadix/formats/structure/colouring.hpp>

namespace spadix::detail {

/// Sets a row of `seeds` for each colour from `first` on.
void write_seeds(const Context& ctx, const LineColours& side, Offset first, const Array& seeds);

/// Those of all the colours, kept with the structure.
Array seeds_of(const Context& ctx, const StructurePtr& structure, const LineColours& side,
               ScalarType type);

/// The side's `entries` in two steps, so that no group's products need outlive it.
struct ColourGroups {
  /// Each collects a group's entries from its products.
  std::vector<EntryMapPtr> parts;
  /// Collects all the entries from those parts, one after another.
  EntryMapPtr entries;
};

/// For groups of `width` colours. Kept too.
std::shared_ptr<const ColourGroups> colour_groups(const Context& ctx, const StructurePtr& structure,
                                                  const LineColours& side, Offset width);

}  // namespace spadix::detail
