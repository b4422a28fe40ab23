// What a build without MUMPS has in place of log_determinant.cpp.
#ifndef SPADIX_HAS_MUMPS

#include <spadix/ops/implicit/log_determinant.hpp>
#include <spadix/ops/solvers/direct_absent.hpp>

namespace spadix::detail {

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
