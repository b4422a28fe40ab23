// What a build without MUMPS has in place of direct.cpp.
#ifndef SPADIX_HAS_MUMPS

#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/direct_absent.hpp>

namespace spadix::detail {

bool has_direct_solver() { return false; }

bool has_complex_factors() { return false; }

DirectCost direct_cost(const Context&, const Operand&, bool) { refuse_without_mumps("solve"); }

std::vector<Index> pivot_turns(const Context&, const char* op, const Support&) {
  refuse_without_mumps(op);
}

DirectFactor::DirectFactor(const Context&, const Operand&, bool, const char* op, Use) {
  refuse_without_mumps(op);
}

DirectFactor::DirectFactor(const Context&, const Support&, const std::vector<double>&, bool,
                           const char* op, Use) {
  refuse_without_mumps(op);
}

void DirectFactor::solve(const Context&, bool, const Array&, const Array&) const {
  refuse_without_mumps("solve");
}

void DirectFactor::solve_on_host(bool, double*, Offset) const { refuse_without_mumps("solve"); }

double DirectFactor::log_determinant() const { refuse_without_mumps("logdet"); }

std::vector<double> DirectFactor::inverse_entries(const std::vector<Offset>&,
                                                  const std::vector<Index>&) const {
  refuse_without_mumps("logdet");
}

const char* DirectFactor::method() const { refuse_without_mumps("solve"); }

Offset DirectFactor::negative_pivots() const { refuse_without_mumps("solve"); }

}  // namespace spadix::detail

#endif
