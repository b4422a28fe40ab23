#include <spadix/backends/primitives/search.hpp>
#include <spadix/formats/structure/row_plans.hpp>

namespace spadix::detail {
namespace {

CutRows cut(const Context& ctx, const RowGroups& whole) {
  const char* label = "spadix::pattern::cut_rows";
  const Offset rows = whole.rows;
  const Offset* offsets = whole.offsets.get();
  const auto first_pieces = ctx.allocate<Offset>(label, rows + 1);
  Offset* first = first_pieces.get();
  for_each(
      ctx, label, rows, KOKKOS_LAMBDA(Offset i) {
        first[i] = (offsets[i + 1] - offsets[i] + RowPlan::piece - 1) / RowPlan::piece;
      });
  exclusive_scan(ctx, label, first, rows);
  const Offset count = ctx.read(first + rows);
  if (count > max_extent) fail("spmm", "the rows need ", count, " pieces, above ", max_extent);

  RowGroups pieces = whole;
  pieces.rows = count;
  pieces.offsets = ctx.allocate<Offset>(label, count + 1);
  Offset* starts = pieces.offsets.get();
  for_each(
      ctx, label, count + 1, KOKKOS_LAMBDA(Offset k) {
        const Offset row = bisect(rows, [&](Offset i) { return first[i + 1] > k; });
        starts[k] = offsets[row] + (k - first[row]) * RowPlan::piece;
      });
  RowPlan joints = survey(ctx, {rows, count, first_pieces, ramp(ctx, count, 1), nullptr});
  joints.chain = longest_chain / 8;  // its rounding comes on top of that of the pieces
  return {survey(ctx, pieces), joints};
}

}  // namespace

std::shared_ptr<const RowPlan> row_plan(const Context& ctx, const Support& support) {
  return support.structure->cached(ctx, [&] { return survey(ctx, *row_groups(ctx, support)); },
                                   nullptr,
                                   {support.transposed, static_cast<Offset>(ctx.schedule())});
}

std::shared_ptr<const CutRows> cut_rows(const Context& ctx, const Support& support) {
  return support.structure->cached(ctx, [&] { return cut(ctx, *row_groups(ctx, support)); },
                                   nullptr,
                                   {support.transposed, static_cast<Offset>(ctx.schedule())});
}

}  // namespace spadix::detail
