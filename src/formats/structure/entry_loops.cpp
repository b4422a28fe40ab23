#include <spadix/backends/primitives/chains.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>

namespace spadix::detail {
namespace {

bool find_long_row(const Context& ctx, const RowEntries& rows) {
  const auto is_long = KOKKOS_LAMBDA(Offset k) { return rows.line(k).size() > longest_chain; };
  return find_first(ctx, "spadix::pattern::long_rows", rows.lines, is_long) < rows.lines;
}

}  // namespace

RowEntries row_entries(const Context& ctx, const Support& support) {
  const Index* listed = nullptr;
  Support lines = support;
  if (is_hypersparse(support)) {
    const CompactRows compact = compact_rows(ctx, support);
    listed = compact.list->row_indices.get();
    lines = {compact.entries};
  }
  const auto groups = row_groups(ctx, lines);
  return {groups->rows, listed, groups->offsets.get(), groups->columns.get(), groups->order.get()};
}

bool has_long_rows(const Context& ctx, const Support& support) {
  return *support.structure->cached(ctx,
                                    [&] { return find_long_row(ctx, row_entries(ctx, support)); },
                                    nullptr, {support.transposed});
}

}  // namespace spadix::detail
