#include <algorithm>
#include <spadix/ops/solvers/report.hpp>

namespace spadix::detail {

std::string method_name(const SolveOptions& options) {
  const char* method = options.method == Krylov::cg       ? "cg"
                       : options.method == Krylov::minres ? "minres"
                       : options.method == Krylov::gmres  ? "gmres"
                                                          : "bicgstab";
  const char* preconditioner = options.preconditioner == Preconditioner::amg      ? "+amg"
                               : options.preconditioner == Preconditioner::ilu    ? "+ilu"
                               : options.preconditioner == Preconditioner::jacobi ? "+jacobi"
                                                                                  : "";
  return std::string(method) + preconditioner;
}

Reporter::~Reporter() {
  if (report_ == nullptr) return;
  report_->seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Reporter::add_set_up(Offset count) const {
  if (report_ != nullptr) report_->setups += count;
}

void Reporter::set_method(const std::string& method) const {
  if (report_ != nullptr) report_->method = method;
}

void Reporter::add_solve(const Convergence& reached) const {
  if (report_ == nullptr) return;
  report_->iterations = std::max(report_->iterations, reached.iterations);
  report_->residual = std::max(report_->residual, reached.residual);
}

}  // namespace spadix::detail
