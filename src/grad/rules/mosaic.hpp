// Dense blocks laid into a larger array: rows end to end, and the adjoints of slices.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// A term, with the row and the column at which it starts.
struct PlacedTerm {
  Term term;
  Offset top;
  Offset left;
};

/// The rows x cols array in which the blocks add up, with zeros elsewhere. There is at least one.
Term mosaic(const std::vector<PlacedTerm>& blocks, Offset rows, Offset cols);

/// The blocks of a mosaic, in the order of its inputs. None for any other term.
std::vector<PlacedTerm> blocks_of(const Term& x);

/// The block, if `x` is a mosaic of only one or the transpose of such.
std::optional<PlacedTerm> only_block_of(const Term& x);

/// A mosaic's elements at a support, from those of its blocks. Null for any other term.
Term mosaic_at(const Term& x, const Support& support);

}  // namespace spadix::detail::term
