// A user's program that solves directly, and has an MPI and a parallel MUMPS of its own. These
// three functions stand for them, and spadix must call none.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <spadix/spadix.hpp>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void mpi_comm_rank_() { std::abort(); }
void mpi_bcast_() { std::abort(); }
void dmumps_c() { std::abort(); }
}
// NOLINTEND(readability-identifier-naming)

namespace {

bool run() {
  const Kokkos::DefaultExecutionSpace exec;
  const spadix::Dense<double> elements("elements", 2, 2);
  const auto host = Kokkos::create_mirror_view(elements);
  host(0, 1) = 2;
  host(1, 0) = 4;
  Kokkos::deep_copy(elements, host);
  const Kokkos::View<double*> ones("ones", 2);
  Kokkos::deep_copy(ones, 1);

  const auto total =
      spadix::value_and_grad(exec, [A = spadix::to_csr(exec, elements)](const spadix::Expr& b) {
        return sum(solve(A, b, spadix::Direct{}));
      });
  const double value = std::get<0>(total(ones));
  std::printf("the solution sums to %g\n", value);
  return std::abs(value - 0.75) < 1e-14;
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return std::string(error.what()).find("needs MUMPS") == std::string::npos ? 1 : 0;
  }
}
