// In the real form of a complex matrix, each row, column and ghost has become two.
#include <spadix/dist/planning.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

Offsets doubled(const Offsets& items) {
  Offsets both;
  both.reserve(2 * items.size());
  for (const Offset item : items) both.insert(both.end(), {2 * item, 2 * item + 1});
  return both;
}

EntryMapPtr map_from_blocks(const Context& ctx, const Support& pattern) {
  const Offsets offsets = ctx.read(row_groups(ctx, pattern)->offsets.get(), pattern.rows() + 1);
  const Offset nnz = pattern.nnz();
  Offsets sources;
  sources.reserve(4 * nnz);
  for (Offset row = 0; row < 2 * pattern.rows(); ++row) {
    const Offset left = row % 2 * 2 * nnz;
    for (Offset p = offsets[row / 2]; p < offsets[row / 2 + 1]; ++p)
      sources.insert(sources.end(), {left + p, left + nnz + p});
  }
  return std::make_shared<EntryMap>(EntryMap{4 * nnz, 4 * nnz, uploaded(ctx, sources), nullptr});
}

}  // namespace

const std::shared_ptr<const Halo>& real_halo(const Context& ctx, const Halo& halo) {
  if (halo.real_form) return halo.real_form;
  const auto twice = std::make_shared<Halo>(halo);
  twice->pattern = real_pattern(ctx, halo.pattern);
  twice->given = twice->pattern.structure;
  for (Offset* count :
       {&twice->rows, &twice->cols, &twice->first_row, &twice->first_col, &twice->own_rows,
        &twice->own_cols, &twice->most_own_rows, &twice->ghosts, &twice->lower}) {
    *count *= 2;
  }
  for (Links::Side* side : {&twice->owned, &twice->ghost}) {
    for (Links::Run& run : *side) run = {run.rank, 2 * run.first, 2 * run.count};
  }
  twice->shared = list_of(ctx, doubled(ctx.read(halo.shared.items.get(), halo.shared.count)));
  twice->global_columns =
      uploaded(ctx, doubled(ctx.read(halo.global_columns.get(), halo.pattern.cols())));
  twice->overlap = overlap_of(ctx, *twice);
  twice->parts = 2;
  twice->complex_pattern = halo.pattern;
  twice->from_blocks = map_from_blocks(ctx, halo.pattern);
  return halo.real_form = twice;
}

}  // namespace spadix::detail
