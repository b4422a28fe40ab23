// What a multigrid keeps of its grids, and the cycle over them. Each level is scaled to unit
// weights, so its numbers are near 1 and fit a float whatever the size of the matrix's own.
#pragma once

#include <array>
#include <spadix/ops/solvers/coarsest.hpp>
#include <spadix/ops/solvers/level_matrix.hpp>

namespace spadix::detail {

class MultigridCycle {
 public:
  /// prolongators[l] leads to grids[l] from the next. The cycle holds `type`. Without an inverse,
  /// the last grid is only smoothed.
  MultigridCycle(const Context& ctx, ScalarType type, std::vector<Grid> grids,
                 std::vector<Operand> prolongators, std::optional<CoarsestInverse> coarsest);

  /// Uninitialized, in scratch memory and in the layout that `solve` needs.
  Array right_hand_sides(const Context& ctx, Offset rows, Offset cols) const;
  /// An approximate solution for the finest scaled matrix or its transpose. It may overwrite b.
  Array solve(const Context& ctx, bool transposed, const Array& b) const;

  ScalarType type() const { return type_; }

 private:
  struct Transfers {
    LevelMatrix prolongator;
    LevelMatrix restrictor;
  };
  struct Level {
    LevelMatrix a;
    LevelMatrix transposed;
    /// The smoother is x += step (b - A x) for each of these.
    std::array<double, 2> steps;
    bool is_visited_twice;
  };

  bool goes_by_columns(Offset cols) const {
    return takes_one_column_ && cols != LevelMatrix::panel;
  }
  Array descend(const Context& ctx, std::size_t depth, bool transposed, const Array& b) const;
  Array visit(const Context& ctx, std::size_t depth, bool transposed, const Array& b) const;
  Array vectors(const Context& ctx, Offset rows, Offset cols) const;

  ScalarType type_;
  bool takes_one_column_;
  std::vector<Level> levels_;  // without the coarsest, if that has an inverse
  std::vector<Transfers> transfers_;
  std::optional<CoarsestInverse> coarsest_;
};

}  // namespace spadix::detail
