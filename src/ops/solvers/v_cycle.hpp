// What a multigrid keeps of its grids, and the cycle over them. Each level is scaled to unit
// weights, so its numbers are near 1 and fit a float whatever the size of the matrix's own.
#pragma once

#include <spadix/ops/solvers/coarsening.hpp>
#include <spadix/ops/solvers/coarsest.hpp>

namespace spadix::detail {

class VCycle {
 public:
  /// plans[l] and prolongators[l] lie between grids[l] and the next. The cycle holds `type`, and
  /// empties the grids and prolongators as it goes.
  VCycle(const Context& ctx, ScalarType type, std::vector<Grid>& grids,
         const std::vector<Coarsening>& plans, std::vector<Operand>& prolongators,
         std::optional<CoarsestInverse> coarsest);

  /// An approximate solution for the finest scaled matrix or its transpose, in scratch memory.
  Array solve(const Context& ctx, bool transposed, const Array& b) const {
    return descend(ctx, 0, transposed, b);
  }

  ScalarType type() const { return type_; }

 private:
  struct Level {
    Operand a;
    Operand transposed;
    /// The smoother is x += step (b - A x) for each of these, of which there are two or more.
    std::vector<double> steps;
    Operand prolongator;
    Operand restrictor;
  };

  Array descend(const Context& ctx, std::size_t depth, bool transposed, const Array& b) const;

  ScalarType type_;
  std::vector<Level> levels_;  // without the coarsest, if that has an inverse
  std::optional<CoarsestInverse> coarsest_;
};

}  // namespace spadix::detail
