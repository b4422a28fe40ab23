// Builds the plan, once, on the host.
#include <numeric>
#include <spadix/dist/halo.hpp>
#include <spadix/dist/planning.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/validation.hpp>

namespace spadix::detail {
namespace {

constexpr const char* matrix_op = "dist::Matrix";
Support pattern_of(const Context& ctx, Offset cols, const Offsets& offsets,
                   const std::vector<Index>& columns) {
  return {Structure::compressed(ctx, count_of(offsets) - 1, cols, count_of(columns),
                                uploaded(ctx, offsets), uploaded(ctx, columns))};
}

/// Sets the local pattern, and returns the ghosts' global columns, in order.
Offsets number_columns(const Context& ctx, Halo& halo, const Integers& row_offsets,
                       const Offsets& columns) {
  const auto is_own = [&](Offset j) {
    return j >= halo.first_col && j < halo.first_col + halo.own_cols;
  };
  Offsets ghosts;
  for (std::size_t p = 0; p < columns.size(); ++p) {
    if (columns[p] < 0 || columns[p] >= halo.cols) {
      fail(matrix_op, "columns[", p, "] is ", columns[p], ", but the ranks own ", halo.cols,
           " columns in all");
    }
    if (!is_own(columns[p])) ghosts.push_back(columns[p]);
  }
  sort_without_repeats(ghosts);
  halo.ghosts = count_of(ghosts);
  halo.lower = place_in(ghosts, halo.first_col);
  check_sparse_extents(matrix_op, halo.own_rows, halo.own_cols + halo.ghosts);

  std::vector<Index> local;
  local.reserve(columns.size());
  for (const Offset j : columns) {
    local.push_back(static_cast<Index>(is_own(j) ? halo.lower + j - halo.first_col
                                                 : place_in(ghosts, j) +
                                                       (j < halo.first_col ? 0 : halo.own_cols)));
  }
  const Buffer<Index> buffer = uploaded(ctx, local);
  halo.given =
      validated_csr(ctx, halo.own_rows, halo.own_cols + halo.ghosts, row_offsets,
                    {buffer.get(), count_of(local), 1, sizeof(Index), true}, nullptr, buffer);
  halo.pattern = {coalesced(ctx, halo.given).structure};

  Offsets global = ghosts;
  const auto own = global.insert(global.begin() + halo.lower, halo.own_cols, 0);
  std::iota(own, own + halo.own_cols, halo.first_col);
  halo.global_columns = uploaded(ctx, global);
  return ghosts;
}

}  // namespace

std::optional<Overlap> overlap_of(const Context& ctx, const Halo& halo) {
  if (halo.ghosts == 0) return std::nullopt;
  const auto groups = row_groups(ctx, halo.pattern);
  const Offsets offsets = ctx.read(groups->offsets.get(), halo.own_rows + 1);
  std::vector<Index> columns = ctx.read(groups->columns.get(), groups->entries);
  const auto is_ghost = [&](Offset j) { return j < halo.lower || j >= halo.lower + halo.own_cols; };

  Offsets rows;
  Offsets entries;
  Offsets edge_offsets(1, 0);
  for (Offset i = 0; i < halo.own_rows; ++i) {
    if (std::none_of(columns.begin() + offsets[i], columns.begin() + offsets[i + 1], is_ghost))
      continue;
    rows.push_back(i);
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) entries.push_back(p);
    edge_offsets.push_back(count_of(entries));
  }
  if (4 * entries.size() > columns.size()) return std::nullopt;

  Offsets read;
  for (const Offset p : entries) {
    if (!is_ghost(columns[p])) read.push_back(columns[p] - halo.lower);
  }
  sort_without_repeats(read);
  std::vector<Index> edge_columns;
  for (const Offset p : entries) {
    const Offset j = columns[p];
    edge_columns.push_back(
        static_cast<Index>(is_ghost(j) ? count_of(read) + (j < halo.lower ? j : j - halo.own_cols)
                                       : place_in(read, j - halo.lower)));
  }

  std::vector<Index> first_rows;
  Offsets first_entries;
  for (Offset i = 0; i < halo.own_rows; ++i) {
    for (Offset p = offsets[i]; p < offsets[i + 1]; ++p) {
      if (columns[p] != halo.lower) continue;
      first_rows.push_back(static_cast<Index>(i));
      first_entries.push_back(p);
    }
  }
  for (Index& j : columns) j = is_ghost(j) ? 0 : static_cast<Index>(j - halo.lower);

  Overlap overlap;
  overlap.interior = {Structure::compressed(ctx, halo.own_rows, halo.own_cols, count_of(columns),
                                            groups->offsets, uploaded(ctx, columns))};
  overlap.edge = pattern_of(ctx, count_of(read) + halo.ghosts, edge_offsets, edge_columns);
  overlap.rows = list_of(ctx, rows);
  overlap.columns = list_of(ctx, read);
  overlap.entries = list_of(ctx, entries);
  overlap.first_column = pattern_of(ctx, halo.own_rows, {0, count_of(first_rows)}, first_rows);
  overlap.first_entries = list_of(ctx, first_entries);
  return overlap;
}

std::shared_ptr<const Block> own_block(const Context& ctx, const Halo& halo, bool only_diagonal) {
  const auto build = [&] {
    const auto groups = row_groups(ctx, halo.pattern);
    const Offsets all_offsets = ctx.read(groups->offsets.get(), halo.own_rows + 1);
    const std::vector<Index> all_columns = ctx.read(groups->columns.get(), groups->entries);
    Offsets offsets(1, 0);
    std::vector<Index> columns;
    Offsets entries;
    for (Offset i = 0; i < halo.own_rows; ++i) {
      for (Offset p = all_offsets[i]; p < all_offsets[i + 1]; ++p) {
        const Offset j = all_columns[p] - halo.lower;
        if (j < 0 || j >= halo.own_cols) continue;
        if (only_diagonal && j / halo.parts != i / halo.parts) continue;
        columns.push_back(static_cast<Index>(j));
        entries.push_back(p);
      }
      offsets.push_back(count_of(entries));
    }
    Block block{pattern_of(ctx, halo.own_cols, offsets, columns), {}};
    block.values = {groups->entries, count_of(entries), uploaded(ctx, entries), nullptr};
    return block;
  };
  return halo.pattern.structure->cached(ctx, build, nullptr, {only_diagonal ? 1 : 0, 0, 0});
}

std::shared_ptr<const Halo> make_halo(const Context& ctx, Offset own_rows, Offset own_cols,
                                      const Integers& row_offsets, const Integers& columns,
                                      const Array& values) {
  Offsets on_host;
  coordinated(ctx, [&] { on_host = downloaded(ctx, matrix_op, "columns", columns); });
  return make_halo(ctx, own_rows, own_cols, row_offsets, std::move(on_host), &values);
}

std::shared_ptr<const Halo> make_halo(const Context& ctx, Offset own_rows, Offset own_cols,
                                      const Integers& row_offsets, std::vector<Offset> columns,
                                      const Array* values) {
  const Region region("spadix::dist::make_halo");
  const Group& group = group_of(ctx, matrix_op);
  coordinated(ctx, [&] { check_sparse_extents(matrix_op, own_rows, own_cols); });
  const Offsets row_starts = starts_of(group, own_rows);
  const Offsets col_starts = starts_of(group, own_cols);

  const auto halo = std::make_shared<Halo>();
  halo->rows = row_starts.back();
  halo->cols = col_starts.back();
  halo->first_row = row_starts[group.rank()];
  halo->first_col = col_starts[group.rank()];
  halo->own_rows = own_rows;
  halo->own_cols = own_cols;
  for (int r = 0; r < group.size(); ++r)
    halo->most_own_rows = std::max(halo->most_own_rows, row_starts[r + 1] - row_starts[r]);
  Offsets ghosts;
  coordinated(ctx, [&] {
    ghosts = number_columns(ctx, *halo, row_offsets, columns);
    columns = Offsets();
    if (values != nullptr) check_values(matrix_op, halo->given, *values);
    halo->overlap = overlap_of(ctx, *halo);
  });
  Offsets shared =
      connect(ctx, matrix_op, *halo, col_starts, std::move(ghosts), [](Offset j) { return j; });
  coordinated(ctx, [&] {
    for (Offset& j : shared) j -= halo->first_col;
    halo->shared = list_of(ctx, shared);
  });
  return halo;
}

}  // namespace spadix::detail

const spadix::detail::Halo& spadix::dist::MatrixExpr::halo() const {
  if (!halo_)
    detail::fail("dist::Matrix", "the matrix is default-constructed or moved from: assign to it");
  return *halo_;
}
