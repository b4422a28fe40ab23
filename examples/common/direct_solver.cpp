#include "direct_solver.hpp"

#include <umfpack.h>

#include "views.hpp"

namespace example {
namespace {

using Csr = spadix::Csr<double>;
using Long = SuiteSparse_long;

template <class T, class View>
std::vector<T> to_vector(const View& view) {
  const auto host = on_host(view);
  return {host.data(), host.data() + host.size()};
}

void check(Long status) {
  if (status == UMFPACK_WARNING_singular_matrix)
    throw spadix::Error("UMFPACK: the matrix is singular");
  if (status < 0) throw spadix::Error("UMFPACK: failed with status " + std::to_string(status));
}

}  // namespace

// UMFPACK reads compressed columns, so it takes these rows for the transpose's columns.
class DirectSolver::Factors {
 public:
  void solve(const Csr& A, const spadix::Dense<const double>& b, const spadix::Dense<double>& x,
             bool transposed) {
    factor(A);
    const auto host_b = on_host(b);
    const auto host_x = Kokkos::create_mirror_view(x);
    std::vector<double> column(b.extent(0));
    std::vector<double> solution(b.extent(0));
    for (std::size_t j = 0; j < b.extent(1); ++j) {
      for (std::size_t i = 0; i < column.size(); ++i) column[i] = host_b(i, j);
      check(umfpack_dl_solve(transposed ? UMFPACK_A : UMFPACK_At, offsets_.data(), columns_.data(),
                             values_.data(), solution.data(), column.data(), numeric_.get(),
                             nullptr, nullptr));
      for (std::size_t i = 0; i < column.size(); ++i) host_x(i, j) = solution[i];
    }
    Kokkos::deep_copy(x, host_x);
  }

  int count = 0;

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  void factor(const Csr& A) {
    std::vector<double> values = to_vector<double>(A.values());
    if (numeric_ && A.pattern() == pattern_ && values == values_) return;
    numeric_.reset();
    values_ = std::move(values);
    if (!symbolic_ || A.pattern() != pattern_) {
      pattern_ = A.pattern();
      offsets_ = to_vector<Long>(A.row_offsets());
      columns_ = to_vector<Long>(A.columns());
      void* symbolic = nullptr;
      const Long status = umfpack_dl_symbolic(A.rows(), A.rows(), offsets_.data(), columns_.data(),
                                              values_.data(), &symbolic, nullptr, nullptr);
      symbolic_.reset(symbolic);
      check(status);
    }
    void* numeric = nullptr;
    const Long status = umfpack_dl_numeric(offsets_.data(), columns_.data(), values_.data(),
                                           symbolic_.get(), &numeric, nullptr, nullptr);
    Handle fresh(numeric, numeric_.get_deleter());
    check(status);
    numeric_ = std::move(fresh);
    ++count;
  }

  spadix::Pattern<> pattern_;
  std::vector<Long> offsets_;
  std::vector<Long> columns_;
  std::vector<double> values_;
  Handle symbolic_{nullptr, [](void* handle) { umfpack_dl_free_symbolic(&handle); }};
  Handle numeric_{nullptr, [](void* handle) { umfpack_dl_free_numeric(&handle); }};
};

DirectSolver::DirectSolver() : factors_(std::make_shared<Factors>()) {}

int DirectSolver::factorizations() const { return factors_->count; }

spadix::Solver<double> DirectSolver::callbacks() const {
  spadix::Solver<double> solver;
  solver.solve = [factors = factors_](const auto& A, const auto& b, const auto& x) {
    factors->solve(A, b, x, false);
  };
  solver.solve_transposed = [factors = factors_](const auto& A, const auto& b, const auto& x) {
    factors->solve(A, b, x, true);
  };
  return solver;
}

}  // namespace example
