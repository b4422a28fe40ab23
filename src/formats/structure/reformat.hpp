// The untyped half of convert.hpp. Values may be complex, and a result is never `conjugated`.
#pragma once

#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// Calls move(source, target) on real arrays: these, or each part of them if both are complex.
template <class Move>
void move_parts(const Array& source, const Array& target, const Move& move) {
  if (!is_complex(source.type)) return move(source, target);
  for (const int k : {0, 1}) move(source.part(k), target.part(k));
}

/// `source` itself or, if it is `conjugated`, a copy in scratch memory that holds the conjugates.
Operand without_conjugation(const Context& ctx, const Operand& source);

/// The sparse `source` on a canonical support: itself, or a copy in scratch memory.
Operand without_repeats(const Context& ctx, const Operand& source);

/// The sparse `source`, canonical, not transposed, and with contiguous values that are grouped by
/// row.
Operand in_row_order(const Context& ctx, const Operand& source);

/// The canonical structure that holds `source` in `format`; null for dense.
StructurePtr converted_structure(const Context& ctx, const Operand& source, Format format);

/// Sets the values of `target`, which has the structure that converted_structure gave. A real
/// source suits a complex target.
void convert_values(const Context& ctx, const Operand& source, const Operand& target);

/// The elements of `source`: its own if it is dense, or else a copy in scratch memory.
Array elements_of(const Context& ctx, const Operand& source);

template <class Result, class Allocator>
Result convert(const Context& ctx, Allocator& allocator, const Operand& source) {
  const Region region("spadix::convert::call");
  const StructurePtr structure = converted_structure(ctx, source, Traits<Result>::format);
  Result result = Traits<Result>::create(ctx, allocator, source.shape(), structure);
  convert_values(ctx, source, describe(result));
  return result;
}

}  // namespace spadix::detail
