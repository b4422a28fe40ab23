// find_root within graphs: its derivatives, what a residual may hold, and loops.
#include <numeric>
#include <spadix/grad/find_root.hpp>
#include <spadix/grad/jacobian.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/system_matrices.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::find_root;
using OfOne = std::function<Expr(const Expr&)>;
using OfTwo = std::function<Expr(const Expr&, const Expr&)>;

struct Roots : testing::Test {
  /// Against differences in every mode, for the matrix and the vector.
  void expect_derivatives(const OfTwo& f) const {
    const auto check = spadix::check_gradients(exec(), f)(A, b);
    EXPECT_TRUE(check.passed) << check.report;
  }
  /// The same for a root, at which the residual must also be 0.
  void expect_root(const std::function<Expr(const Expr&, const Expr&, const Expr&)>& f) const {
    const OfTwo root = [&](const Expr& a, const Expr& p) {
      return find_root([&](const Expr& u) { return f(a, p, u); }, zeros, {}, tight);
    };
    EXPECT_TRUE(near(evaluated(f(A, b, root(A, b))), values_of(zeros), 1e-11));
    expect_derivatives(root);
  }
  Expr plain(const Expr& a, const Expr& p) const {
    return find_root([&](const Expr& u) { return matmul(a, u) + exp(u) * u - p; }, zeros, options,
                     tight);
  }

  Csr<double> A = matrix_of(systems::convection(2, 1));
  Vector<double> b = view_of<double>({0.5, -1, 2, 1});
  Vector<double> zeros = view_of<double>({0, 0, 0, 0});
  spadix::Automatic tight{1e-13};
  spadix::RootOptions options{0, 50, std::make_shared<spadix::RootReport>()};
};

TEST_F(Roots, HaveTheKnownDerivativesUpToTheThird) {
  const auto root = [](const Expr& a, const Expr& q, const Expr& c) {
    const auto residual = [&](const Expr& x) {
      const Expr x0 = slice_columns(x, 0, 1);
      const Expr x1 = slice_columns(x, 1, 2);
      return concat_columns(x0 * x0 * x0 + a * x1 - q, x1 - c * x0);
    };
    return find_root(residual, view_of<double>({0, 0}));
  };
  EXPECT_TRUE(near(evaluated(root(1, 3, 2)), {1, 2}, 1e-14));
  const auto first = [&](const Expr& a, const Expr& q, const Expr& c) {
    return sum(slice_columns(root(a, q, c), 0, 1));
  };
  const auto [da, dq, dc] = spadix::grad(exec(), first)(1.0, 3.0, 2.0);
  EXPECT_TRUE(near({da, dq, dc}, {-0.4, 0.2, -0.2}, 1e-10));

  OfOne f = [&](const Expr& q) { return first(1, q, 2); };
  for (const double expected : {0.2, -0.048, 0.02496}) {  // (3 g''^2 - g' g''') / g'^5 is the last
    f = [f](const Expr& q) { return std::get<0>(spadix::grad(exec(), f)(q)); };
    EXPECT_NEAR(spadix::evaluate<double>(exec(), f(3)), expected, 1e-10);
  }
}

TEST_F(Roots, PassTaylorTestsInEveryFormatAndShape) {
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    return matmul(transpose(to_coo(a)), u * (2 + tanh(u * p))) - sin(p);
  });
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    return matmul(to_dense(a), u) + 0.1 * sum(u * u) - p;
  });
  // A matrix whose values depend on u.
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    return matmul(a * exp(0.2 * matmul(as_column(u), transpose(as_column(p)))), u) - 1;
  });
  expect_derivatives([&](const Expr& a, const Expr& p) {
    const Expr rhs = matmul(as_column(p), make<Dense<double>>(Mat{{1, -2, 0.5}}));
    return find_root([&](const Expr& u) { return matmul(a, u) + u * u * u - rhs; }, 0 * rhs);
  });
  expect_derivatives([&](const Expr& a, const Expr& p) {
    return find_root([&](const Expr& u) { return exp(u) + sum(a * a) * u - sum(p); }, 0);
  });
}

TEST_F(Roots, TakeAResidualThatIsAssembledFromElements) {
  const auto ends = view_of<int>(std::vector<int>{0, 1, 1, 2, 2, 3});
  const OfOne root = [&](const Expr& p) {
    const OfOne residual = [&](const Expr& u) {
      const Expr local = reshape(gather(u, 0, ends), {3, 2, 1});
      const Expr stiffness = exp(0.3 * sum(local, 1));
      const Expr fluxes =
          reshape(stiffness, {3, 1, 1}) * matmul(make<Dense<double>>(Mat{{1, -1}, {-1, 1}}), local);
      return scatter_add(u - p, 0, ends, reshape(fluxes, {6}));
    };
    return find_root(residual, zeros, {}, tight);
  };
  EXPECT_NEAR(evaluated(sum(root(b)))[0], 2.5, 1e-13);
  for (const bool rewrite : {true, false}) {
    const auto check = spadix::check_gradients(exec(), root, 0, {rewrite})(b);
    EXPECT_TRUE(check.passed) << check.report;
  }
}

TEST_F(Roots, SolveABatchAsOneSystem) {
  const Expr scales = spadix::reshape(view_of<double>({1, 2, 3}), {3, 1, 1});
  const OfTwo all = [&](const Expr& a, const Expr& p) {
    const Expr rhs = scales * as_column(p);
    return find_root([&](const Expr& u) { return matmul(a, u) + exp(u) * u - rhs; }, 0 * rhs);
  };
  EXPECT_TRUE(near(evaluated(reshape(all(A, b), {-1})),
                   evaluated(spadix::concat_columns(
                       {plain(A, b), plain(A, 2 * Expr(b)), plain(A, 3 * Expr(b))})),
                   1e-12));
  expect_derivatives(all);
  const OfOne lacks_one = [&](const Expr& u) { return u * u + square(scales - 2) * -2 + 1; };
  EXPECT_ERROR(evaluated(reshape(find_root(lacks_one, scales + 1), {-1})), "member 1: ");
}

TEST_F(Roots, GiveTheStartNoDerivative) {
  const OfOne f = [&](const Expr& start) {
    return sum(find_root([&](const Expr& u) { return u * u * u + u - b; }, start));
  };
  EXPECT_TRUE(near(values_of(std::get<0>(spadix::grad(exec(), f)(b))), values_of(zeros), 0));
}

TEST_F(Roots, TakeAResidualThatIsAGradient) {
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    const OfOne energy = [&](const Expr& v) { return sum(square(matmul(a, v))) + sum(exp(v * p)); };
    return std::get<0>(spadix::grad(exec(), energy)(u));
  });
  // In something else than u, and from a pullback that is older than u.
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    const OfOne f = [&](const Expr& q) { return dot(sin(0.3 * q), matmul(a, u)); };
    return std::get<0>(spadix::grad(exec(), f)(p)) - 1;
  });
  expect_derivatives([&](const Expr& a, const Expr& p) {
    const OfOne f = [&](const Expr& q) { return matmul(a, exp(0.3 * q)); };
    const auto recorded = spadix::vjp(exec(), f)(p);
    const OfOne residual = [&](const Expr& u) {
      return std::get<0>(std::get<1>(recorded)(u)) + u * u * u - std::get<0>(recorded);
    };
    return find_root(residual, zeros);
  });
}

TEST_F(Roots, TakeAResidualWithSolvesCheckpointsDropoutAndRoots) {
  tight.report = std::make_shared<spadix::SolveReport>();
  expect_root(
      [&](const Expr& a, const Expr& p, const Expr& u) { return u - solve(a, p + cos(u), tight); });
  expect_root([](const Expr& a, const Expr& p, const Expr& u) {
    const auto part =
        spadix::checkpoint([&](const Expr& v) { return matmul(a, v + 0.2 * sin(v * p)); });
    return part(part(u)) + dropout(u, 0.5, 7) - p;
  });
  expect_root([&](const Expr& a, const Expr& p, const Expr& u) { return u + plain(a, u * p + 1); });

  const auto report = std::make_shared<spadix::SolveReport>();
  report->setups = -1000;
  evaluated(find_root(
      [&](const Expr& u) {
        return u - solve(A, cos(u), spadix::Automatic{0, report});
      },
      zeros));
  EXPECT_GT(report->setups, 0);
}

TEST_F(Roots, TakeAResidualWithACustomOp) {
  using Op = spadix::CustomOp<double>;
  Op twice("twice");
  twice.is_pointwise = true;
  const auto doubled = [](const Exec& instance, const Op::Input& x, const Op::Output& y) {
    Kokkos::deep_copy(instance, y, spadix::evaluate<Dense<double>>(instance, 2 * Expr(x)));
  };
  twice.forward = [=](const Exec& e, const Op::Inputs& x, const Op::Output& y) {
    doubled(e, x[0], y);
  };
  twice.adjoint = [=](const Exec& e, const Op::Inputs&, const Op::Input& dy,
                      const Op::Outputs& dx) { doubled(e, dy, dx[0]); };
  const OfOne f = [&](const Expr& p) {
    return sum(find_root([&](const Expr& u) { return twice(u) - p; }, zeros));
  };
  EXPECT_NEAR(evaluated(f(b))[0], 1.25, 1e-14);
  twice.tangent = [=](const Exec& e, const Op::Inputs&, const Op::Inputs& v, const Op::Output& dy) {
    doubled(e, v[0], dy);
  };
  const auto [value, gradient] = spadix::value_and_grad(exec(), f)(b);
  EXPECT_NEAR(value, 1.25, 1e-14);
  EXPECT_TRUE(near(values_of(gradient), {0.5, 0.5, 0.5, 0.5}, 1e-14));
}

TEST_F(Roots, LieWithinJacobiansAndHessians) {
  const OfOne root = [&](const Expr& p) { return plain(A, p); };
  const Expr u = root(b);
  const Expr product =
      matmul(to_dense(spadix::jacobian(exec(), root)(b)), matmul(A, b) + exp(u) * (1 + u) * b);
  EXPECT_TRUE(near(evaluated(product), values_of(b), 1e-10));

  const OfOne loss = [&](const Expr& p) { return sum(square(root(p))); };
  const auto [expected] = spadix::hvp(exec(), loss)(std::tuple(b), std::tuple(b));
  EXPECT_TRUE(
      near(evaluated(matmul(spadix::hessian(exec(), loss)(b), b)), values_of(expected), 1e-10));
  expect_derivatives([&](const Expr& a, const Expr& p) {
    return to_dense(spadix::jacobian(exec(), OfOne([&](const Expr& q) { return plain(a, q); }))(p));
  });
}

TEST_F(Roots, ServeAPullbackAfterTheInputsHaveChanged) {
  const OfTwo chain = [&](const Expr& a, Expr p) {
    for (int step = 0; step < 7; ++step) p = 4 * plain(a, p);
    return p;
  };
  const auto weights = view_of<double>({1, 2, 3, 4});
  const OfTwo loss = [&](const Expr& a, const Expr& p) { return dot(chain(a, p), weights); };
  const auto [dA, db] = spadix::grad(exec(), loss)(A, b);
  for (const OfTwo& f : std::vector<OfTwo>{chain, spadix::checkpoint(chain)}) {
    const auto a = A.with_values(view_of<double>(values_of(A)));
    const auto p = view_of<double>(values_of(b));
    const auto [value, pullback] = spadix::vjp(exec(), f)(a, p);
    fill(a, not_a_number);
    fill(p, not_a_number);
    fill(value, not_a_number);
    for (int call = 0; call < 2; ++call) {
      const auto [own_dA, own_db] = pullback(weights);
      EXPECT_TRUE(near(values_of(own_dA), values_of(dA), 1e-9));
      EXPECT_TRUE(near(values_of(own_db), values_of(db), 1e-9));
    }
  }
  expect_derivatives([&](const Expr& a, const Expr& p) {
    const auto step = spadix::checkpoint([&](const Expr& v) { return 4 * plain(a, v); });
    return step(step(p));
  });
}

TEST_F(Roots, TakeTheirGradientFromTheJacobianAfterTheLastStep) {
  const OfOne root = [&](const Expr& p) {
    return find_root([&](const Expr& u) { return exp(u) - p; }, 1 + 5e-11);
  };
  EXPECT_NEAR(std::get<0>(spadix::grad(exec(), root)(M_E)), 1 / M_E, 1e-14);
}

TEST_F(Roots, ReportTheWholeCallAndHandTheirSetUpToTheGradient) {
  const OfOne f = [&](const Expr& p) { return sum(plain(A, p)); };
  evaluated(f(b));
  const spadix::RootReport alone = *options.report;
  EXPECT_GT(alone.iterations, 2);
  EXPECT_GT(alone.evaluations, alone.iterations);
  EXPECT_LT(alone.residual, 1e-14);
  EXPECT_GT(alone.seconds, 0);
  spadix::value_and_grad(exec(), f)(b);
  EXPECT_EQ(options.report->setups, alone.setups);
  evaluated(f(b) + f(b));
  EXPECT_EQ(options.report->iterations, alone.iterations);
  EXPECT_EQ(options.report->evaluations, 2 * alone.evaluations);
}

TEST_F(Roots, KeepATimeLoopToItsStatesAndOnePattern) {
  const auto L = matrix_of(systems::diffusion(2, 8));
  const auto u0 = view_of<double>(systems::noise(64));
  std::vector<int> order(64);
  std::iota(order.rbegin(), order.rend(), 0);
  const auto mirror = view_of<int>(order);
  struct Cost {
    double gradient;
    std::int64_t bytes;
    std::ptrdiff_t analyses;
  };
  const auto cost_of = [&](int parts, bool forgets) {
    const OfOne loss = [&](const Expr& k) {
      OfOne part = [&](Expr u) {
        for (int step = 0; step < 6; ++step)
          u = find_root(
              [&](const Expr& v) {
                return v - u + 0.01 * (matmul(L, v) + k * v * v * gather(v, 0, mirror));
              },
              u);
        return u;
      };
      if (forgets) part = spadix::checkpoint(part);
      Expr u = u0;
      for (int done = 0; done < parts; ++done) u = part(u);
      return sum(square(u));
    };
    const Recorder recorder;
    const auto [gradient] = spadix::grad(exec(), loss)(1.0);
    return Cost{
        gradient, recorder.peak_bytes,
        std::count(recorder.regions.begin(), recorder.regions.end(), "spadix::direct::plan")};
  };
  cost_of(1, false);
  const Cost few = cost_of(2, false);
  const Cost many = cost_of(6, false);
  const Cost forgetting = cost_of(6, true);
  constexpr std::int64_t state = 4096;  // the pool's least block
  EXPECT_LE(many.bytes - few.bytes, 48 * state);
  EXPECT_EQ(many.analyses, few.analyses);
  EXPECT_LT(forgetting.bytes, many.bytes);
  EXPECT_NEAR(forgetting.gradient, many.gradient, 1e-9);
}

TEST_F(Roots, AllocateNothingInASteadyLoopAndRepeat) {
  const spadix::SolveOptions linear{spadix::Krylov::gmres, spadix::Preconditioner::jacobi};
  const auto f = spadix::value_and_grad(
      exec(), OfOne([&](const Expr& k) {
        return sum(
            find_root([&](const Expr& u) { return matmul(A, u) + k * exp(u); }, zeros, {}, linear));
      }));
  const auto first = f(0.5);
  f(0.5);
  const Recorder recorder;
  EXPECT_EQ(f(0.5), first);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST_F(Roots, ComputeOnceWhatDoesNotDependOnTheUnknownAndOnlyWhereItIsRead) {
  const auto L = matrix_of(systems::diffusion(2, 30));
  const Expr p = spadix::as_column(view_of<double>(systems::noise(900)));
  const Expr outer = matmul(p, transpose(p));
  const Expr u = find_root(
      [&](const Expr& v) { return matmul(L * (1 + 0.01 * outer * tanh(v)), v) - cos(p); }, 0 * p);
  const std::string text = spadix::explain(exec(), u);
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("900 x 900  ")));
  EXPECT_THAT(text, testing::ContainsRegex("cos.*find_root.*each residual:.*each Jacobian:"));
  EXPECT_THAT(text.substr(text.find("find_root")), testing::Not(testing::HasSubstr("cos")));

  spadix::Options strict;
  strict.max_dense_bytes = 1000;
  const Expr dense = find_root([&](const Expr& v) { return v + sum(v * v) - p; }, p);
  EXPECT_ERROR(spadix::evaluate<Dense<double>>(exec(), dense, strict), "refusing");
  const Expr wide =
      find_root([&](const Expr& v) { return v + sum(exp(stop_gradient(v) * transpose(p))); }, p);
  EXPECT_ERROR(spadix::evaluate<Dense<double>>(exec(), wide, strict), "refusing");
}

TEST_F(Roots, RefuseWhatCannotWork) {
  const OfOne same = [](const Expr& u) { return u; };
  EXPECT_ERROR(find_root([](const Expr& u) { return sum(u); }, b), "must have one shape");
  EXPECT_ERROR(find_root(same, b, {-1}), "tolerance is -1");
  EXPECT_ERROR(find_root(same, b, {0, 0}), "max_iterations 0");
  EXPECT_ERROR(find_root(same, b, {}, spadix::Automatic{2}), "tolerance is 2");
  EXPECT_ERROR(evaluated(find_root(same, b, {}, spadix::Solver<float>{})),
               "the solver takes float");

  Expr kept;
  const Expr root = find_root([&](const Expr& u) { return (kept = u) - 1; }, b);
  EXPECT_ERROR(evaluated(root + kept), "has no values outside the iteration");
  const OfOne asks = [](const Expr& u) { return u + sum(to_csr(as_column(u))); };
  EXPECT_ERROR(evaluated(find_root(asks, b)), "has no values outside the iteration");
  // The root itself may decide a pattern.
  expect_derivatives(
      [&](const Expr& a, const Expr& p) { return sum(square(to_csr(as_column(plain(a, p))))); });
  EXPECT_TRUE(evaluated(find_root(same, Vector<double>("empty", 0))).empty());
}

namespace own {
template <class Function, class Start>
int find_root(Function /*residual*/, const Start& /*start*/) {
  return 7;
}
TEST_F(Roots, YieldToAUsersFunctionOfTheName) {
  EXPECT_EQ(find_root([](const Expr& u) { return u; }, Expr(1)), 7);
}
}  // namespace own

}  // namespace
}  // namespace test
