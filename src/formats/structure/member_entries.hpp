// The loop over the entries of a structure, for all the members of a batch in one launch.
#pragma once

#include <spadix/backends/primitives/member_loops.hpp>
#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {

template <class Kernel>
struct MemberEntry : EntryBody<Kernel> {
  KOKKOS_FUNCTION MemberEntry member(Offset b) const { return {{this->body.member(b), this->at}}; }
};

/// `for_entries`, for a kernel as in member_loops.hpp.
template <class Kernel>
void for_entries_of_members(const Context& ctx, const char* label, Offset members,
                            const StructurePtr& structure, const Kernel& kernel) {
  const MemberEntry<Kernel> entry{{kernel, positions_of(ctx, structure)}};
  if (structure->row_list) {
    for_elements_of_members(ctx, label, members, structure->row_list->nnz, structure->cols, entry);
  } else {
    for_items_of_members<true>(ctx, label, members, structure->nnz, entry);
  }
}

}  // namespace spadix::detail
