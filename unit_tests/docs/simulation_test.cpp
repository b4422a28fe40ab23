// docs/simulation.md
#include <cmath>
#include <spadix/grad/jacobian.hpp>

#include "scene.hpp"

namespace manual {
namespace {

TEST_F(Manual, RecoversACoefficient) {
  // Three springs in a row, held at one end and pulled at the other. Each stretches by 1 / kappa.
  const test::Coo<double> elements(exec, 3, 3, view_of<int>({0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2}),
                                   view_of<int>({0, 0, 0, 0, 0, 1, 0, 1, 1, 2, 1, 2}),
                                   test::Vector<double>("unused", 12));
  const auto local_stiffness = make<Matrix>(Mat{{1, 0, 0, 0}, {1, -1, -1, 1}, {1, -1, -1, 1}});
  const auto load = view_of<double>({0, 0, 1});
  const auto observed = view_of<double>({1, 1.5, 1.75});
  const auto kappa = view_of<double>({1.5, 1.5, 3});
#include "manual/simulation/gradients-in-a-simulation-code.inc"
  EXPECT_TRUE(holds(kappa, {1, 2, 4}, 1e-5));
}

#include "manual/simulation/your-own-kernels.inc"

TEST_F(Manual, DifferentiatesTheUsersKernels) {
  const auto A = make<Sparse>(Mat{{1, 0}, {-2, 3}});
#include "manual/simulation/your-own-kernels-2.inc"
  EXPECT_EQ(loss, 20);
  EXPECT_TRUE(holds(dA, {3, 12, 27}));

  const auto U = make<Matrix>(Mat{{1}, {2}});
#include "manual/simulation/element-by-element.inc"
  EXPECT_EQ(fit, 1 - 8 * 8 + 27 * 64);  // u0^6 - 8 (u0 u1)^3 + 27 u1^6
  EXPECT_TRUE(holds(dU, {6 - 24 * 8, -24 * 4 + 27 * 6 * 32}));
}

TEST_F(Manual, StatesAnOpsPattern) {
  const auto mesh = make<Sparse>(Mat{{1, 2, 0}, {0, 3, 4}, {0, 0, 5}});
  const auto load = view_of<double>({1, 1, 1});
  const auto x = view_of<double>({1, 2, 3});
  const auto v = view_of<double>({0.3, -0.7, 0.2});
  const auto multiply = [](const Expr& a, const Op::Input& in, const Op::Output& out) {
    test::set_values(out, values_of(spadix::evaluate<Matrix>(Exec(), matmul(a, Expr(in)))));
  };
  Op flux("flux");
  flux.forward = [&](auto&, auto& in, auto& y) { multiply(mesh, in[0], y); };
  flux.adjoint = [&](auto&, auto&, auto& dy, auto& dx) {
    multiply(transpose(Expr(mesh)), dy, dx[0]);
  };
  flux.tangent = [&](auto&, auto&, auto& along, auto& dy) { multiply(mesh, along[0], dy); };
#include "manual/simulation/its-pattern.inc"
  EXPECT_TRUE(holds(J, {1, 2, 3, 4, 5}));
  EXPECT_LT(error, 1e-14);
}

TEST_F(Manual, StepsInCheckpoints) {
  const double dt = 1e-4;
  const auto K = make<Sparse>(Mat{{-1}});
  const auto initial = view_of<double>({3});
#include "manual/simulation/time-stepping.inc"
  const double decay = std::pow(1 - dt, 20'000);
  EXPECT_NEAR(value, 9 * decay, 1e-9);
  EXPECT_TRUE(holds(dK, {9 * 20'000 * dt * decay / (1 - dt)}, 1e-9));
  EXPECT_TRUE(holds(dinitial, {6 * decay}, 1e-9));
}

TEST_F(Manual, PullsBackThroughTheUsersLoop) {
  const double dt = 0.5;
  const int steps = 2;
  const auto K = make<Sparse>(Mat{{2}});
  const auto u = make<Matrix>(Mat{{1}});
  auto du = make<Matrix>(Mat{{1}});
#include "manual/simulation/your-own-time-loop.inc"
  // u + u^2 takes 1 to 2 to 6, with the slopes 3 and 5.
  EXPECT_TRUE(holds(u, {6}));
  EXPECT_TRUE(holds(du, {15}));
}

}  // namespace
}  // namespace manual
