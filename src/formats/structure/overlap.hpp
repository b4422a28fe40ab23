// Whether arrays share memory.
#pragma once

#include <optional>
#include <spadix/formats/structure/array.hpp>
#include <vector>

namespace spadix::detail {

/// False if the arrays certainly share no element, as with two column blocks of one matrix.
bool may_overlap(const Array& a, const Array& b);

/// The positions, in order, of two arrays that may overlap, of which the first is below `written`.
std::optional<std::pair<std::size_t, std::size_t>> find_overlap(
    const std::vector<const Array*>& arrays, std::size_t written);

/// Whether two of the array's elements have one address, as with a stride of zero.
bool overlaps_itself(const Array& a);

}  // namespace spadix::detail
