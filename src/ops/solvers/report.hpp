// Filling in a SolveReport.
#pragma once

#include <chrono>
#include <spadix/ops/solvers/krylov.hpp>

namespace spadix::detail {

/// Such as "cg+amg", or "cg" without a preconditioner.
std::string method_name(const SolveOptions& options);

/// Adds to a report, which may be null. Its own lifetime counts as seconds.
class Reporter {
 public:
  explicit Reporter(SolveReport* report) : report_(report) {}
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  void add_set_up(Offset count = 1) const;
  void set_method(const std::string& method) const;
  void add_solve(const Convergence& reached) const;

 private:
  SolveReport* report_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace spadix::detail
