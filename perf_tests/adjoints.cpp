// What a gradient costs beside its forward step, at a million unknowns. docs/performance.md
// describes the method.
#include <Kokkos_Random.hpp>
#include <atomic>
#include <iomanip>
#include <spadix/ops/products/spgemm.hpp>
#include <spadix/spadix.hpp>

#include "harness.hpp"

namespace perf {
namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Csr = spadix::Csr<double>;
using Vector = Kokkos::View<double*>;
using spadix::Expr;
namespace detail = spadix::detail;

/// The seven-point Laplacian on n^3 points.
Csr laplacian(int n) {
  const int size = n * n * n;
  const Kokkos::View<int*> rows("rows", 7L * size);
  const Kokkos::View<int*> columns("columns", 7L * size);
  const Vector values("values", 7L * size);
  Kokkos::parallel_for(
      "laplacian", size, KOKKOS_LAMBDA(int i) {
        long p = 7L * i;
        const auto add = [&](bool exists, int step, double value) {
          rows(p) = i;
          columns(p) = exists ? i + step : i;
          values(p++) = exists ? value : 0;
        };
        add(true, 0, 6);
        for (int step = 1; step < size; step *= n) {
          add(i / step % n > 0, -step, -1);
          add(i / step % n < n - 1, step, -1);
        }
      });
  return spadix::to_csr(Exec(), spadix::Coo<double>(Exec(), size, size, rows, columns, values));
}

Vector random_vector(std::int64_t size, std::uint64_t seed) {
  Vector view("random", size);
  Kokkos::fill_random(view, Kokkos::Random_XorShift64_Pool<Exec>(seed), -1.0, 1.0);
  return view;
}

std::atomic<std::int64_t> bytes = 0;
std::atomic<std::int64_t> peak = 0;

/// The most that `call` holds at once, beyond what exists already.
double peak_megabytes(const std::function<void()>& call) {
  namespace tools = Kokkos::Tools::Experimental;
  bytes = peak = 0;
  tools::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t size) {
        peak = std::max(peak.load(), bytes += static_cast<std::int64_t>(size));
      });
  tools::set_deallocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t size) {
        bytes -= static_cast<std::int64_t>(size);
      });
  call();
  tools::set_allocate_data_callback(nullptr);
  tools::set_deallocate_data_callback(nullptr);
  return static_cast<double>(peak) / 1e6;
}

class Costs : public Medians {
 public:
  /// The first call is the warm-up, and shows the memory, with that of the work on patterns.
  void add(const std::string& name, const std::function<void()>& call) {
    megabytes_[name] = peak_megabytes(call);
    benchmark::RegisterBenchmark(name.c_str(),
                                 [call](benchmark::State& state) {
                                   for ([[maybe_unused]] auto iteration : state) {
                                     call();
                                     Kokkos::fence();
                                   }
                                 })
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }

  void Finalize() override {
    GetErrorStream() << '\n';
    std::ostream& out = GetOutputStream() << std::fixed << std::setprecision(2);
    const auto times = medians();
    for (const auto& [name, ms] : times) {
      out << name << ": " << ms << " ms, " << megabytes_[name] << " MB";
      const auto forward = times.find(name.substr(0, name.find('/')) + "/forward");
      if (forward != times.end() && forward->first != name)
        out << ", " << ms / forward->second << "x forward";
      out << '\n';
    }
  }

 private:
  std::map<std::string, double> megabytes_;
};

void run(const std::vector<std::string>& arguments) {
  const int n = std::atoi(arguments[0].c_str());
  if (arguments.size() > 1 || n < 2 || n > 600)
    throw std::runtime_error("N must be one number from 2 to 600");
  const Csr A = laplacian(n);
  const Csr B = laplacian(n).with_values(random_vector(A.nnz(), 1));
  const Vector b = random_vector(A.rows(), 2);
  const Vector target = random_vector(A.rows(), 3);
  const spadix::SolveOptions options{spadix::Krylov::cg, spadix::Preconditioner::jacobi};
  const detail::Context ctx = detail::make_context(Exec());
  Costs costs;

  const auto misfit = spadix::value_and_grad(
      Exec(), [&](const Expr& a, const Expr& rhs) { return mse(solve(a, rhs, options), target); });
  costs.add("solve/value_and_grad", [&] { misfit(A, b); });
  const detail::Workspace pooled(ctx, {});  // so that the solve alone allocates nothing either
  costs.add("solve/forward",
            [&] { pooled.run("solve", {spadix::solve(A, b, options)}, {detail::Wanted()}); });

  const auto squares = spadix::value_and_grad(
      Exec(), [](const Expr& a, const Expr& c) { return sum(square(matmul(a, c))); });
  costs.add("product/value_and_grad", [&] { squares(A, B); });
  const auto C = spadix::evaluate<Csr>(Exec(), spadix::matmul(A, B));
  costs.add("product/forward", [&] {
    detail::spgemm(ctx, {detail::describe(A), detail::describe(B), detail::describe(C)}, 2);
  });

  benchmark::AddCustomContext("entries", std::to_string(A.nnz()) + " in each factor, " +
                                             std::to_string(C.nnz()) + " in the product");
  benchmark::RunSpecifiedBenchmarks(&costs);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_benchmarks(
      argc, argv,
      "Usage: adjoints N [--benchmark_...]\nThe matrix is the Laplacian on N^3 points: try 100.\n",
      true, perf::run);
}
