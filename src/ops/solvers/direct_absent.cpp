// What a build without MUMPS has in place of direct.cpp.
#ifndef SPADIX_HAS_MUMPS

#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {
namespace {

[[noreturn]] void refuse_without_mumps(const char* op) {
  throw SolveFailure(join("spadix::", op,
                          ": a direct solve needs MUMPS, and this spadix was built ",
                          "without it; install the sequential MUMPS (libmumps-seq-dev on Debian) ",
                          "and configure with -DSPADIX_ENABLE_MUMPS=ON"));
}

}  // namespace

bool has_direct_solver() { return false; }

bool has_complex_factors() { return false; }

DirectCost direct_cost(const Context&, const Operand&, bool) { refuse_without_mumps("solve"); }

DirectFactor::DirectFactor(const Context&, const Operand&, bool, const char* op, Use) {
  refuse_without_mumps(op);
}

void DirectFactor::solve(const Context&, bool, const Array&, const Array&) const {
  refuse_without_mumps("solve");
}

const char* DirectFactor::method() const { refuse_without_mumps("solve"); }

Offset DirectFactor::negative_pivots() const { refuse_without_mumps("solve"); }

}  // namespace spadix::detail

#endif
