// What a Jacobian's pattern costs, when it is kept, and when it is refused.
#include <numeric>
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/custom_op.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/jacobian.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/grad/systems.hpp>

#include "grad/table/dependence_check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

Expr twos(int n) { return view_of<double>(std::vector<double>(n, 2)); }

Csr<double> three_point_stencil(int n) {
  Sample band{Form::csr, n, n, {}, {}, {}, {}};
  for (int i = 0; i < n; ++i) {
    for (int j = std::max(i - 1, 0); j < std::min(i + 2, n); ++j) band.add(i, j, i == j ? 2 : -1);
  }
  return make<Csr<double>>(band);
}

VectorFunction as_gradient(const VectorFunction& loss) {
  return [loss](const Expr& x) { return std::get<0>(spadix::grad(exec(), loss)(x)); };
}

Expr last_of(const Expr& x) { return slice_columns(x, x.extent(0) - 1, x.extent(0)); }
Expr all_but_last(const Expr& x) { return slice_columns(x, 0, x.extent(0) - 1); }

/// A strip of n - 2 triangles whose nodes move with the solution, held at both ends.
VectorFunction strip_residual(int n) {
  std::vector<int> nodes;
  Sample positions{Form::coo, n, n, {}, {}, {}, {}};
  for (int e = 0; e + 2 < n; ++e) {
    for (int k = 0; k < 9; ++k) positions.add(e + k / 3, e + k % 3, 0);
    nodes.insert(nodes.end(), {e, e + 1, e + 2});
  }
  const Vector<int> elements = view_of<int>(nodes);
  const Vector<int> ends = view_of<int>({0, n - 1});
  const Expr like = expr_of(positions);
  const Expr slopes = make<Dense<double>>(Mat{{-1, 1, 0}, {-1, 0, 1}});
  const Expr corners = make<Dense<double>>(Mat{{0, 0}, {1, 0}, {0, 1}});
  return [=](const Expr& u) {
    const Expr own = reshape(take_rows(as_column(u), elements), {-1, 3, 1});
    const Expr map = matmul(slopes, corners + own);
    const Expr g = matmul(inv(map), slopes);
    const Expr a = assemble(like, matmul(transpose(g), g) * reshape(det(map), {-1, 1, 1}));
    const auto [fixed, b] = spadix::dirichlet(a, sin(u), ends, 1.0);
    return matmul(fixed, u) - b;
  };
}

TEST(Dependence, HoldsForAllValues) {
  const Expr zeros = view_of<double>({0, 0, 0});
  const Csr<double> stored_zeros = three_point_stencil(3);
  fill(stored_zeros, 0);
  const auto entries = [&](const VectorFunction& f) {
    return listed_entries(jacobian_pattern(pattern_setting(), f, twos(3)));
  };
  const EntrySet diagonal{{0, 0}, {1, 1}, {2, 2}};
  const EntrySet with_last{{0, 0}, {1, 1}, {2, 2}, {0, 2}, {1, 2}};
  EXPECT_EQ(entries([&](const Expr& u) { return zeros * u; }), diagonal);
  EXPECT_EQ(entries([](const Expr& u) { return 0.0 * u; }), diagonal);
  EXPECT_EQ(entries([&](const Expr& u) { return where(zeros, last_of(u), u); }), with_last);
  EXPECT_EQ(entries([](const Expr& u) { return maximum(u, last_of(u) - 100); }), with_last);
  EXPECT_EQ(entries([&](const Expr& u) { return matmul(stored_zeros, u); }).size(), 7U);
  // No derivative passes these.
  EXPECT_EQ(entries([](const Expr& u) { return where(sum(u) > 0, u, -u); }), diagonal);
  EXPECT_EQ(entries([](const Expr& u) { return u * stop_gradient(sum(u)); }), diagonal);
  EXPECT_EQ(entries([](const Expr& u) { return u > 0; }), EntrySet());
  EXPECT_EQ(entries([](const Expr&) { return twos(5); }), EntrySet());
}

TEST(Dependence, SeesThroughASumThatIsRewritten) {
  const int n = 600;
  const auto f = [](const Expr& u) { return sum(matmul(as_column(u), transpose(as_column(u)))); };
  EXPECT_EQ(jacobian_pattern(pattern_setting(), f, twos(n)).nnz(), n);
}

TEST(Dependence, ExpandsLongRowsWithinLongRows) {
  const int n = 160;
  const Expr a = three_point_stencil(n);
  const auto many_steps = [&](Expr u) {
    for (int step = 0; step < 75; ++step) u = u + tanh(matmul(a, u));
    return u;
  };
  EntrySet band;
  for (int i = 0; i < n; ++i) {
    for (int j = std::max(i - 75, 0); j <= std::min(i + 75, n - 1); ++j) band.emplace(i, j);
  }
  EXPECT_TRUE(listed_entries(jacobian_pattern(pattern_setting(), many_steps, twos(n))) == band);
}

TEST(Dependence, GrowsAsItsEntriesDo) {
  struct Case {
    const char* name;
    std::function<VectorFunction(int)> function;
    int per_unknown;
    int more;
  };
  const auto always = [](const VectorFunction& f) { return [f](int) { return f; }; };
  const std::vector<Case> cases{
      {"a sum that is summed again",
       always([](const Expr& u) { return sum(exp(u / norm(u * sum(u)))); }), 1, 0},
      {"a slice of what is dense",
       always([](const Expr& u) { return slice_columns(softmax(u, 0) * sum(u), 3, 5); }), 2, 0},
      {"a constraint and its multiplier",
       [](int n) {
         return [a = Expr(three_point_stencil(n - 1))](const Expr& x) {
           const Expr u = all_but_last(x);
           return concat_columns(matmul(a, u) + last_of(x) * u, reshape(sum(u * u), {1}));
         };
       },
       5, -7},
      {"the Hessian of a Lagrangian", always(as_gradient([](const Expr& x) {
         return sum(exp(all_but_last(x))) + sum(last_of(x) * sum(square(all_but_last(x))));
       })),
       3, -3},
      {"finite elements", strip_residual, 5, -6}};
  for (const Case& own : cases) {
    SCOPED_TRACE(own.name);
    std::vector<std::int64_t> peaks;
    for (const int n : {500, 4000}) {
      const VectorFunction f = own.function(n);
      const Expr x = twos(n);
      const Recorder recorder;
      EXPECT_EQ(jacobian_pattern(pattern_setting(), f, x).nnz(), own.per_unknown * n + own.more);
      peaks.push_back(recorder.peak_bytes);
    }
    EXPECT_LT(peaks[1], 10 * peaks[0]);
  }
}

TEST(Dependence, TakesNoWorkForOpsOnSingleElements) {
  const Expr a = three_point_stencil(50);
  const auto kernels = [&](int ops) {
    const auto f = [&](const Expr& u) {
      Expr y = matmul(a, exp(u)) + u;
      for (int k = 0; k < ops; ++k) y = transpose(reshape(sin(y) * u + k, {-1, 1}));
      return y;
    };
    const Expr x = twos(50);
    const Recorder recorder;
    EXPECT_EQ(jacobian_pattern(pattern_setting(), f, x).nnz(), 148);
    return recorder.kernels.size();
  };
  kernels(0);
  EXPECT_EQ(kernels(1), kernels(2000));
}

TEST(Dependence, IsKeptWhileOnlyValuesAndNumbersChange) {
  const spadix::detail::Setting setting = pattern_setting();
  const Csr<double> a = three_point_stencil(20);
  const VectorFunction elements = strip_residual(20);
  const auto step = [&](double dt) {
    const Expr before = twos(20);
    const auto inner = spadix::checkpoint([&](const Expr& u) { return matmul(a, u * before); });
    const auto f = [&](const Expr& u) { return u - before + dt * inner(u) + elements(u); };
    return jacobian_pattern(setting, f, twos(20));
  };
  const auto first = step(0.1);
  // As the steps of one time loop, and then of later calls.
  for (const double dt : {0.2, 1.0, 0.0, 0.3}) {
    if (dt != 0.2) setting.patterns->next_round();
    fill(a, dt);
    const Recorder recorder;
    EXPECT_TRUE(step(dt) == first);
    EXPECT_THAT(recorder.kernels, Each(Not(testing::ContainsRegex("relation|pattern|coalesce"))));
  }
}

TEST(Dependence, FollowsIndicesAndPatternsThatChange) {
  const spadix::detail::Setting setting = pattern_setting();
  const Vector<int> indices = view_of<int>({0, 2});
  const auto picked = [&](const Expr& u) { return take_rows(as_column(u), indices); };
  EXPECT_EQ(listed_entries(jacobian_pattern(setting, picked, twos(3))), (EntrySet{{0, 0}, {1, 2}}));
  for (const int first : {1, 2, 0}) {
    if (first != 2) setting.patterns->next_round();
    set_values(indices, {static_cast<double>(first), 1});
    EXPECT_EQ(listed_entries(jacobian_pattern(setting, picked, twos(3))),
              (EntrySet{{0, first}, {1, 1}}));
  }
  // Each matrix is likely to get the address of the one before.
  for (int j = 0; j < 6; ++j) {
    const auto f = [j](const Expr& u) {
      return matmul(expr_of({Form::csr, 1, 3, {0}, {j % 3}, {1}, {}}), u);
    };
    EXPECT_EQ(listed_entries(jacobian_pattern(setting, f, twos(3))), (EntrySet{{0, j % 3}}));
  }
}

TEST(Dependence, SharesEqualPatternsAndForgetsIdleOnes) {
  const spadix::detail::Setting setting = pattern_setting();
  const Expr a = three_point_stencil(9);
  const Expr b = three_point_stencil(9);
  const auto of = [&](const Expr& matrix) {
    return jacobian_pattern(
               setting, [&](const Expr& u) { return matmul(matrix, u); }, twos(9))
        .structure;
  };
  const std::weak_ptr<const spadix::detail::Structure> kept = of(a);
  EXPECT_EQ(of(b), kept.lock());
  for (int round = 0; round < 20; ++round) setting.patterns->next_round();
  EXPECT_TRUE(kept.expired());
}

TEST(Dependence, RefusesADensePatternBeforeAllocatingItAndNamesTheOp) {
  const int n = 30000;
  const Expr a = three_point_stencil(n);
  const Expr x = twos(n);
  const auto refuses = [&](const VectorFunction& f, const char* text) {
    const Recorder recorder;
    EXPECT_ERROR(jacobian_pattern(pattern_setting(), f, x), text);
    EXPECT_LT(recorder.peak_bytes, 1000 * n);
  };
  refuses([&](const Expr& u) { return matmul(a, u * sum(matmul(a, u))) + u; }, "`sum` makes");
  refuses([](const Expr& u) { return u / norm(u); }, "`norm` makes");
  refuses([](const Expr& u) { return softmax(u, 0); }, "`softmax` makes");
  refuses(
      [&](const Expr& u) {
        return solve(a, concat_columns(all_but_last(u), reshape(sum(u), {1})));
      },
      "`solve` makes");
  refuses([](const Expr& u) { return spadix::CustomOp<double>("mine")(u); },
          "`mine` makes many elements depend on many others. Set the op's `pattern`");

  const auto dense = [](const Expr& u) { return u * sum(u); };
  EXPECT_ERROR(jacobian_pattern(pattern_setting({true, 1000}), dense, twos(200)),
               "at least 40000 entries");
  EXPECT_EQ(jacobian_pattern(pattern_setting(), dense, twos(200)).nnz(), 40000);
}

/// y = (S a) (T b), element by element.
struct StatedPatterns : testing::Test {
  using Op = spadix::CustomOp<double>;

  StatedPatterns() {
    const auto set = [](const Op::Output& target, const Expr& x) {
      set_values(target, evaluated(x));
    };
    const auto adjoints = [this, set](const Op::Inputs& x, const Expr& dy, const Op::Outputs& dx) {
      set(dx[0], matmul(transpose(Expr(s)), dy * matmul(t, Expr(x[1]))));
      set(dx[1], matmul(transpose(Expr(t)), dy * matmul(s, Expr(x[0]))));
    };
    op.shape = [](const Exprs&) { return std::vector<std::int64_t>{3}; };
    op.forward = [this, set](auto&, auto& x, auto& y) { set(y, built_in(x[0], x[1])); };
    op.adjoint = [adjoints](auto&, auto& x, auto& dy, auto& dx) { adjoints(x, dy, dx); };
    op.tangent = [this, set](auto&, auto& x, auto& v, auto& dy) {
      set(dy, built_in(v[0], x[1]) + built_in(x[0], v[1]));
    };
    op.curvature = [adjoints](auto&, auto&, auto& dy, auto& v, auto& h) { adjoints(v, dy, h); };
    op.pattern = [this](const Exprs&) { return stated; };
  }

  Expr built_in(const Expr& a, const Expr& b) const { return matmul(s, a) * matmul(t, b); }

  Csr<double> s = make<Csr<double>>(Mat{{1, 2, 0, 0}, {0, 0, 0, 3}, {0, 4, 5, 0}});
  Coo<double> t =
      make<Coo<double>>({Form::coo, 3, 2, {2, 0, 1, 2}, {1, 1, 0, 1}, {1, 2, 3, 4}, {}});
  Op::Patterns stated{s.pattern(), t.pattern()};
  Op op{"mine"};
};

TEST_F(StatedPatterns, ServeTheOpAndAllItsDerivatives) {
  Generator random(3);
  const Variables variables{{random.sample(Form::vector, 1, 4), random.sample(Form::vector, 1, 2)}};
  const auto f = [&](const Exprs& x) { return op(x[0], x[1]); };
  const auto entries = [&](Mode mode) {
    PatternCheck total;
    check_pattern(f, variables, mode, random, total);
    return total.entries;
  };
  EXPECT_EQ(entries(Mode::value), 8U);
  EXPECT_EQ(entries(Mode::forward), 16U);
  EXPECT_EQ(entries(Mode::reverse), 8U + 8 + 2 + 2 * 4);  // in dy, then S^T S, T^T T and S^T T
  stated[0] = {};
  EXPECT_EQ(entries(Mode::value), 15U);
  EXPECT_GT(entries(Mode::reverse), 26U);
  op.pattern = nullptr;
  EXPECT_EQ(entries(Mode::value), 18U);
}

TEST_F(StatedPatterns, GiveTheJacobianAndTheHessianOfBuiltInOps) {
  const Vector<double> x = view_of<double>({1, -2, 3, 0.5, 4, -1});
  const auto matrices = [&](const std::function<Expr(const Expr&, const Expr&)>& product) {
    const VectorFunction f = [&](const Expr& u) {
      return product(slice_columns(u, 0, 4), slice_columns(u, 4, 6));
    };
    const VectorFunction loss = [&](const Expr& u) { return sum(square(f(u))); };
    return std::pair(elements_of(spadix::jacobian(exec(), f)(x)),
                     elements_of(spadix::hessian(exec(), loss)(x)));
  };
  const auto own = matrices([&](const Expr& a, const Expr& b) { return op(a, b); });
  const auto expected = matrices([&](const Expr& a, const Expr& b) { return built_in(a, b); });
  EXPECT_TRUE(near(own.first.elements, expected.first.elements, 1e-12));
  EXPECT_TRUE(near(own.second.elements, expected.second.elements, 1e-12));
}

TEST_F(StatedPatterns, AreCheckedWhenTheOpIsCalled) {
  EXPECT_ERROR(op(twos(5), twos(2)),
               "`pattern` gives 3 x 4 for operand 0, but that is a vector of 5 and the result a "
               "vector of 3, so it must be 3 x 5");
  EXPECT_ERROR(op(twos(4)), "one pattern for each operand, but it gives 2 for 1");
  op.shape = nullptr;
  op.is_pointwise = true;
  EXPECT_ERROR(op(twos(4), twos(4)), "leave `pattern` unset");
}

}  // namespace
}  // namespace test
