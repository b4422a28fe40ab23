#pragma once

#include <spadix/formats/structure/index_view.hpp>

namespace spadix::detail {

/// Writes the column of each row's largest element, or -1 if it has none. NaN is the largest, and
/// the first of a tie wins. A sparse `a` is canonical, and its absent entries count as zeros unless
/// `among_stored`.
void argmax_of_rows(const Context& ctx, const Operand& a, bool among_stored,
                    const Integers& places);

}  // namespace spadix::detail
