// A user's program: the sparse likelihood and its gradients, where the answer is known.
#include <cmath>
#include <cstdio>
#include <spadix/spadix.hpp>
#include <vector>

namespace {

using Dense = spadix::Dense<double>;

Dense matrix(std::size_t rows, const std::vector<double>& values) {
  Dense result("matrix", rows, values.size() / rows);
  const auto host = Kokkos::create_mirror_view(result);
  for (std::size_t k = 0; k < values.size(); ++k) host.data()[k] = values[k];
  Kokkos::deep_copy(result, host);
  return result;
}

bool agrees(double value, double expected) { return std::abs(value - expected) < 1e-8; }

bool agrees(const Dense& values, const std::vector<double>& expected) {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), values);
  bool same = host.size() == expected.size();
  for (std::size_t k = 0; same && k < expected.size(); ++k)
    same = agrees(host.data()[k], expected[k]);
  return same;
}

bool run(const char* counts) {
  const Kokkos::DefaultExecutionSpace exec;
  const auto T = spadix::read_matrix_market<spadix::Csr<double>>(exec, counts);
  const auto nll =
      spadix::value_and_grad(exec, [&](const spadix::Expr& phi, const spadix::Expr& theta) {
        return -sum(T * log(matmul(phi, theta) + 1e-9));
      });

  // At the counts 1, 2 and 4, the product is 2, 8 and 8.
  const auto [loss, dphi, dtheta] = nll(matrix(2, {1, 2, 3, 4}), matrix(2, {1, 2, 4, 0.5, 0.5, 2}));
  const bool right = agrees(loss, -19 * std::log(2.0)) && agrees(dphi, {-1.5, -0.75, -1, -0.25}) &&
                     agrees(dtheta, {-0.5, -1.5, -0.25, -1, -2, -0.5});
  std::printf("loss %g: the value and gradients are %s\n", loss, right ? "right" : "wrong");
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  try {
    return argc == 2 && run(argv[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
