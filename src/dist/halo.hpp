// A rank's share of a matrix, and the plan by which it gets the rows of a dense operand that its
// entries read but other ranks own: its ghosts.
#pragma once

#include <spadix/dist/group.hpp>
#include <spadix/dist/ops.hpp>
#include <spadix/formats/structure/entries.hpp>

namespace spadix::detail {

/// Positions in the instance's memory.
struct List {
  Buffer<Offset> items;
  Offset count = 0;
  std::optional<Offset> first;  // if they are consecutive
};

/// What lets a product start before the ghosts arrive. The rows with a ghost column are the edge.
struct Overlap {
  /// The pattern over the own columns, with column 0 for every ghost. So it shares the values, and
  /// is right in all rows but the edge's, and in all columns but the first.
  Support interior;
  /// The edge's rows alone, over the own columns that they read and then the ghosts.
  Support edge;
  List rows;
  List columns;
  List entries;
  /// What truly lies in the first own column, as one row.
  Support first_column;
  List first_entries;
};

/// Who sends what to whom. A rank's local items are `lower` ghosts, its own, and the other ghosts.
struct Links {
  /// One side of an exchange: for each rank that has any, its run of the rows.
  struct Run {
    int rank;
    Offset first;
    Offset count;
  };
  using Side = std::vector<Run>;

  std::shared_ptr<Group> group;
  Offset number = 0;

  Offset ghosts = 0;
  Offset lower = 0;
  Side owned;
  Side ghost;
  List shared;  // the own items that the neighbours have as ghosts, for one after another
};

/// The items are the local columns. They keep the global order, so that sorted rows stay sorted.
struct Halo : Links {
  static const std::shared_ptr<const Halo>& of(const dist::MatrixExpr& a) {
    a.halo();
    return a.halo_;
  }
  static const Expr& local_of(const dist::MatrixExpr& a) { return a.local_; }

  Offset rows = 0;
  Offset cols = 0;
  Offset first_row = 0;
  Offset first_col = 0;
  Offset own_rows = 0;
  Offset own_cols = 0;
  Offset most_own_rows = 0;  // of any rank

  Buffer<Offset> global_columns;
  StructurePtr given;
  Support pattern;  // canonical
  /// None if there are no ghosts, or too few interior entries to repay doing the edge twice.
  std::optional<Overlap> overlap;

  /// 2 for the real form of a complex matrix, as in ops/solvers/real_form.hpp, which has the rest.
  int parts = 1;
  Support complex_pattern;
  /// Collects the values from those of the four places in a block, by rows, one place after
  /// another.
  EntryMapPtr from_blocks;
  mutable std::shared_ptr<const Halo> real_form;  // once `real_halo` has made it
};

/// The halo of the real form. It takes no communication, and is found once.
const std::shared_ptr<const Halo>& real_halo(const Context& ctx, const Halo& halo);
std::optional<Overlap> overlap_of(const Context& ctx, const Halo& halo);

/// The entries in the own columns, over those alone, and the map that collects their values.
struct Block {
  Support pattern;
  EntryMap values;
};
/// Found once. With `only_diagonal`, it leaves out the other entries.
std::shared_ptr<const Block> own_block(const Context& ctx, const Halo& halo, bool only_diagonal);

/// Collective. These throw on all ranks if the input is bad on one. The values, if there are any
/// yet, are only checked.
std::shared_ptr<const Halo> make_halo(const Context& ctx, Offset own_rows, Offset own_cols,
                                      const Integers& row_offsets, const Integers& columns,
                                      const Array& values);
std::shared_ptr<const Halo> make_halo(const Context& ctx, Offset own_rows, Offset own_cols,
                                      const Integers& row_offsets, std::vector<Offset> columns,
                                      const Array* values);

/// Collective: this rank's rows of a file, with their values in scratch memory.
std::pair<std::shared_ptr<const Halo>, Array> read_share(const Context& ctx,
                                                         const std::string& path, ScalarType type);

}  // namespace spadix::detail
