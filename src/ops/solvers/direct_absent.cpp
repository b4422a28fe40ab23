// What a build without MUMPS has in place of direct.cpp and log_determinant.cpp.
#ifndef SPADIX_HAS_MUMPS

#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <spadix/ops/solvers/log_determinant.hpp>

namespace spadix::detail {
namespace {

[[noreturn]] void refuse_without_mumps(const char* op, const char* what = "a direct solve") {
  throw SolveFailure(join("spadix::", op, ": ", what, " needs MUMPS, and this spadix was built ",
                          "without it; install the sequential MUMPS (libmumps-seq-dev on Debian) ",
                          "and configure with -DSPADIX_ENABLE_MUMPS=ON"));
}

}  // namespace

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

LogDeterminant::LogDeterminant(const Context&, const Operand&, int) {
  refuse_without_mumps("logdet", "a sparse or a large matrix");
}

void LogDeterminant::write_value(const Context&, const Array&) const {
  refuse_without_mumps("logdet");
}

void LogDeterminant::write_chain(const Context&, const std::vector<Array>&, const Array&) const {
  refuse_without_mumps("logdet");
}

}  // namespace spadix::detail

#endif
