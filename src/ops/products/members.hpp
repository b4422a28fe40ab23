// What the kernels that take batches share.
#pragma once

#include <spadix/backends/primitives/row_access.hpp>
#include <spadix/backends/primitives/row_groups.hpp>
#include <spadix/backends/primitives/spans.hpp>
#include <spadix/backends/runtime/device.hpp>
#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {

/// How many members of the inputs add up to one of the result: all of theirs if it is no batch.
inline Offset summed_members(const Array& result, const Array& first, const Array& second) {
  return result.members != 1 ? 1 : first.members != 1 ? first.members : second.members;
}

/// Whether all the members are one matrix.
inline bool is_shared(const Array& x) { return x.members == 1 || x.member_stride == 0; }

/// The sum of the members, in scratch memory.
Array sum_of_members(const Context& ctx, const Array& x);

/// The members as one matrix, with their columns side by side, if strides can express that.
inline std::optional<Array> side_by_side(const Array& x) {
  return x.exchanged().regrouped(1, x.rows, x.members * x.cols);
}

/// `x`, or a copy whose rows are contiguous. Members that are one matrix stay so.
Array with_unit_columns(const Context& ctx, const Array& x);

/// Whether each row of each member is a whole number of aligned blocks of this many bytes.
inline bool has_member_rows_of(const Array& x, Offset block_bytes) {
  return x.has_rows_of(block_bytes) && x.member(1).has_rows_of(block_bytes);
}

/// For y = a x + beta y: what one member reads, and what all write.
RowAccess access_of_members(const RowGroups& groups, const Array& x, double beta, const Array& y);

/// A sparse batch's values, with a row for each member.
template <class T>
Strided<T> values_by_member(const Array& values) {
  return {values.as<T>(), values.members > 1 ? values.member_stride : 0, values.col_stride};
}

/// An item of a batch's member, where the items are numbered through all the members.
struct MemberItem {
  KOKKOS_FORCEINLINE_FUNCTION MemberItem(Offset number, Offset each)
      : member(number < each ? 0 : number / each), index(number - member * each) {}

  Offset member;
  Offset index;
};

/// Calls visit(member, its own items) for the members that a run of such numbers reaches.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void for_member_runs(Offset begin, Offset end, Offset each,
                                                 const Visit& visit) {
  if (begin >= end) return;
  for (MemberItem at(begin, each); at.member * each < end; ++at.member, at.index = 0) {
    const Offset left = end - at.member * each;
    visit(at.member, Span{at.index, left < each ? left : each});
  }
}

}  // namespace spadix::detail
