// SuiteSparse's UMFPACK as a spadix::Solver: a pattern for plugging in any direct solver.
#pragma once

#include <memory>
#include <spadix/grad/solve.hpp>

namespace example {

/// It keeps the factors of the last matrix that it saw, so a solve and its adjoint share them.
class DirectSolver {
 public:
  DirectSolver();

  spadix::Solver<double> callbacks() const;
  int factorizations() const;

 private:
  class Factors;
  std::shared_ptr<Factors> factors_;
};

}  // namespace example
