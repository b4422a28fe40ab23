// Reassociated products, and sums of squares from Gram matrices.
#include <cmath>
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::HasSubstr;
using testing::Not;
using OfOperands = std::function<Expr(const Exprs&)>;

/// No product is then too small to be avoided.
spadix::Options factoring() {
  spadix::Options options;
  options.max_dense_bytes = 0;
  return options;
}

Exprs operands_from(const std::vector<Sample>& samples) {
  Exprs x;
  for (const Sample& sample : samples) x.push_back(expr_of(sample));
  return x;
}

std::string kernels_of(const Expr& x) { return spadix::explain(exec(), x, factoring()); }

/// Matches a line of `explain` whose result has those extents, either way round.
auto has_result(int rows, int cols) {
  const auto line = [](int a, int b) {
    return testing::ContainsRegex("[a-z] +" + std::to_string(a) + " x " + std::to_string(b) + " ");
  };
  return testing::AnyOf(line(rows, cols), line(cols, rows));
}

/// x[0] x[1] is 30 x 28. Then come a thin matrix, a vector, a scalar and a sparse 30 x 28.
std::vector<Sample> thin_operands(Form sparse_form) {
  Generator random(1);
  return {random.sample(Form::right, 30, 2),   random.sample(Form::left, 2, 28),
          random.sample(Form::strided, 28, 1), random.sample(Form::vector, 1, 30),
          sample_of(Form::number, 0.75),       random.sample(sparse_form, 30, 28, 0.03)};
}

void expect_right_without_the_product(const std::vector<Function>& functions) {
  for (std::size_t k = 0; k < functions.size(); ++k) {
    const std::vector<Sample> samples = thin_operands(sparse_forms[k % sparse_forms.size()]);
    EXPECT_THAT(kernels_of(functions[k].on_exprs(operands_from(samples))), Not(has_result(30, 28)))
        << functions[k].text;
    check(functions[k], samples, all_modes, factoring());
  }
}

TEST(ChainsLarge, AgreeWithTheOracle) {
  expect_right_without_the_product({
      FUNCTION(matmul(x[3], -matmul(x[0], x[1]) / x[4])),
      FUNCTION(matmul(transpose(as_column(x[3]) * matmul(x[0], x[1]) * transpose(x[2])), x[0])),
      FUNCTION(matmul(matmul(matmul(x[0], x[1]), transpose(x[5])), x[3])),
      FUNCTION(sum(x[5] * matmul(matmul(matmul(x[0], x[1]), x[2]), transpose(x[2])), 0)),
  });
}

TEST(GramLarge, AgreesWithTheOracle) {
  expect_right_without_the_product({
      FUNCTION(mse(matmul(x[0], x[1]), x[5])),
      FUNCTION(norm(transpose(x[5] - x[4] * matmul(x[0], x[1])))),
      FUNCTION(sum(0.5 * pow(matmul(x[0], x[1]) * transpose(x[2]) - x[5] / 3 + x[5], 2))),
      FUNCTION(square(norm(matmul(x[0], x[1]))) + norm(matmul(x[0], x[1]) - as_column(x[3]))),
  });
}

TEST(Factor, LeavesWhatIsSmallOrNeededWholeOrNoCheaper) {
  const Exprs x = operands_from(thin_operands(Form::csr));
  const Expr product = matmul(x[0], x[1]);
  const auto has_product = has_result(30, 28);
  spadix::Options as_written = factoring();
  as_written.rewrite = false;
  for (const Expr& y : {sum(square(matmul(product, x[2]))), mse(product, x[5]), norm(product)}) {
    EXPECT_THAT(kernels_of(y), Not(has_product));
    EXPECT_THAT(kernels_of(y + sum(x[5] * exp(product)) + sum(product)), Not(has_product));
    EXPECT_THAT(spadix::explain(exec(), y), has_product);
    EXPECT_THAT(spadix::explain(exec(), y, as_written), has_product);
    const Expr beside_whole = y + sum(exp(product));
    EXPECT_EQ(kernels_of(beside_whole), spadix::explain(exec(), beside_whole));
  }
  const Expr wide = make<Dense<double>>(Generator(2).matrix(30, 30));
  EXPECT_THAT(kernels_of(matmul(wide, matmul(wide, x[0]))), Not(has_result(30, 30)));
  EXPECT_THAT(kernels_of(norm(matmul(wide, wide))), Not(HasSubstr("extended")));
  EXPECT_THAT(kernels_of(mse(product, slice_columns(wide, 0, 28))), Not(HasSubstr("extended")));
}

TEST(Chains, InFloatHaveTheRangeOfTheProductAsWritten) {
  for (const double size : {1e30, 1e-30}) {
    const auto filled = [](int rows, int cols, double value) -> Expr {
      return make<Dense<float>>(generate({rows, cols}, [=](int, int) { return value; }));
    };
    const Expr y =
        matmul(matmul(filled(400, 1, 1 / size), filled(1, 400, size)), filled(400, 1, size));
    EXPECT_THAT(spadix::explain(exec(), y), Not(has_result(400, 400)));
    EXPECT_NEAR(spadix::evaluate<float>(exec(), mean(relu(y))) / size, 400, 1e-3);
  }
}

TEST(Chains, KeepThePatternOfTheProductAsWritten) {
  // The second row of S has an entry, but its product is 0. The third has none.
  Sample s{Form::csr, 400, 400, {0, 1}, {0, 1}, {1, 0}, {}};
  const Expr S = expr_of(s);
  const Expr ones = make<Dense<double>>(generate({400, 400}, [](int, int) { return 1; }));
  const Expr column = slice_columns(ones, 0, 1);
  EXPECT_EQ(entries_of(to_csr(matmul(matmul(S, ones), column))).values.size(), 1U);
  EXPECT_EQ(entries_of(to_csr(matmul(S, matmul(ones, column)))).values.size(), 2U);

  // A column times a row fills in. Row 0 of the first factor meets only an empty row of the second.
  Sample a{Form::csr, 400, 2, {0}, {1}, {1}, {}};
  Sample b{Form::csr, 2, 400, {}, {}, {}, {}};
  for (int k = 1; k < 400; ++k) {
    a.add(k, 0, k % 2);
    b.add(0, k, 1);
  }
  const Expr y = matmul(matmul(expr_of(a), expr_of(b)), column);
  EXPECT_THAT(spadix::explain(exec(), y), Not(HasSubstr("spgemm")));
  EXPECT_EQ(entries_of(to_csr(y)).values.size(), 399U);

  // So do gradients. Of the two rows that S reads, one has slopes of 0.
  const auto entries = [](const std::function<Expr(const Expr&)>& loss, const Dense<double>& x) {
    return std::get<0>(spadix::grad(exec(), loss)(spadix::gradient_as<Csr<double>>(x))).nnz();
  };
  const Dense<double> table("table", 400, 400);
  EXPECT_EQ(entries([&](const Expr& x) { return sum(exp(matmul(matmul(S, x), column))); }, table),
            800);
  EXPECT_EQ(entries([&](const Expr& x) { return sum(exp(matmul(S, matmul(x, column)))); }, table),
            400);
  // Only the row of the second factor that the first does not meet has an entry in column 400.
  Sample first{Form::csr, 400, 2, {}, {}, {}, {}};
  Sample second{Form::csr, 2, 401, {1}, {400}, {1}, {}};
  for (int k = 0; k < 400; ++k) {
    first.add(k, 0, 1);
    second.add(0, k, k % 2);
  }
  const Expr product = matmul(expr_of(first), expr_of(second));
  EXPECT_EQ(entries([&](const Expr& x) { return sum(exp(matmul(product, x))); },
                    Dense<double>("x", 401, 1)),
            400);
}

/// U V is 0 outside its first rows and columns, where T is U V + misfit, rounded.
template <class Scalar>
struct NearFit {
  static constexpr int n = 1500;  // so long that the Gram matrices are summed in pieces
  static constexpr int rank = 5;
  static constexpr int filled = 24;
  using Long = long double;

  NearFit(double misfit, double of_u = 1, double of_v = 1) {
    Generator random(1);
    const auto place = [](int k) { return k * 65; };
    for (int k = 0; k < filled * rank; ++k) {
      u(place(k / rank), k % rank) = static_cast<Scalar>(random.value() / 3 * of_u);
      v(k % rank, place(k / rank)) = static_cast<Scalar>(random.value() / 7 * of_v);
    }
    for (int k = 0; k < filled * filled; ++k) {
      const int i = place(k / filled);
      const int j = place(k % filled);
      Long product = 0;
      for (int r = 0; r < rank; ++r) product += Long{u.at(i, r)} * v.at(r, j);
      t.add(i, j, static_cast<Scalar>(product + Long{misfit} * of_u * of_v * random.value()));
      const Long residual = product - t.values.back();
      squares += residual * residual;
      for (int r = 0; r < rank; ++r) {
        du[i * rank + r] += 2 * residual * v.at(r, j);
        dv[r * n + j] += 2 * residual * u.at(i, r);
      }
    }
  }

  /// The value and gradients of the norm or its square, each over the largest right one.
  void expect_near(bool as_norm, double tolerance) const {
    const Expr T = make<Csr<Scalar>>(t);
    const auto f = [&](const Expr& a, const Expr& b) {
      return as_norm ? norm(matmul(a, b) - T) : sum(square(T - matmul(a, b)));
    };
    const auto [value, da, db] =
        spadix::value_and_grad(exec(), f)(make<Dense<Scalar>>(u), make<Dense<Scalar>>(v));
    EXPECT_NEAR(static_cast<double>(value / (as_norm ? std::sqrt(squares) : squares)), 1,
                tolerance);
    for (const auto& [found, right] : {std::pair(values_of(da), du), {values_of(db), dv}}) {
      const Long chain = as_norm ? 0.5L / std::sqrt(squares) : 1;
      Long error = 0;
      Long largest = 0;
      for (std::size_t k = 0; k < found.size(); ++k) {
        error += std::abs(found[k] - chain * right[k]);
        largest += std::abs(chain * right[k]);
      }
      EXPECT_LT(error / largest, tolerance);
    }
  }

  Mat u{n, rank};
  Mat v{rank, n};
  Sample t{Form::csr, n, n, {}, {}, {}, {}};
  Long squares = 0;
  std::vector<Long> du = std::vector<Long>(std::size_t{n} * rank);
  std::vector<Long> dv = du;
};

// As written, the rounding of U V alone would leave errors of 1 in float, and 1e-6 in double.
TEST(Gram, KeepsTheDigitsOfANearlyExactFit) {
  for (const bool as_norm : {false, true}) {
    NearFit<float>(0).expect_near(as_norm, 2e-7);
    NearFit<double>(1e-11).expect_near(as_norm, 1e-8);
    NearFit<double>(1).expect_near(as_norm, 1e-15);
  }
}

TEST(Gram, HasTheRangeOfTheResult) {
  NearFit<float>(1e-3, 1e18, 1e18).expect_near(true, 2e-7);
  NearFit<float>(1e-3, 1e-15, 1e-15).expect_near(true, 2e-7);
  NearFit<float>(1e-3, 1e25, 1e-25).expect_near(false, 2e-7);
  NearFit<double>(1e-3, 1e150, 1e150).expect_near(true, 1e-14);
  NearFit<double>(1e-3, 1e-145, 1e-145).expect_near(true, 1e-14);
  NearFit<double>(1e-3, 1e250, 1e-250).expect_near(false, 1e-14);
}

TEST(Gram, OfAFitThatIsExactButForRoundingIsNeverNegative) {
  for (int seed = 0; seed < 8; ++seed) {
    Generator random(seed);
    const Expr U = make<Dense<double>>(random.matrix(600, 2) / 3);
    const Expr V = make<Dense<double>>(random.matrix(2, 600) / 7);
    const auto misfit = [&](const Expr& u) { return matmul(u * 3, V) - matmul(u, V * 3); };
    const auto f = [&](const Expr& u) { return norm(misfit(u)); };
    const auto within = [](double most) {
      return testing::AllOf(testing::Ge(0), testing::Le(most));
    };
    EXPECT_THAT(evaluated(f(U))[0], within(1e-13));
    EXPECT_THAT(evaluated(sum(square(misfit(U))))[0], within(1e-26));
    EXPECT_THAT(evaluated(norm(std::get<0>(spadix::grad(exec(), f)(U))))[0], within(1e-10));
  }
}

TEST(Gram, HasTheSlopeAndCurvatureOfAFactorOfZeros) {
  const Dense<double> zeros("zeros", 400, 1);
  const auto ones = make<Dense<double>>(generate({400, 1}, [](int, int) { return 1; }));
  const Expr T = expr_of({Form::coo, 400, 400, {0}, {3}, {5}, {}});
  const auto squares = [&](const Expr& u) {
    return sum(square(matmul(u, spadix::transpose(ones)) - T));
  };
  EXPECT_EQ(values_of(std::get<0>(spadix::grad(exec(), squares)(zeros)))[0], -10);
  EXPECT_THAT(values_of(std::get<0>(spadix::hvp(exec(), squares)(std::tie(zeros), std::tie(ones)))),
              testing::Each(800));
  const auto length = [&](const Expr& u) { return norm(matmul(u, spadix::transpose(ones))); };
  EXPECT_THAT(values_of(std::get<0>(spadix::grad(exec(), length)(zeros))), testing::Each(0));
}

// A CPU takes the columns of a factor in strips, whose own arithmetic has no infinities.
TEST(Gram, OfManyColumnsIsRightAndAnExpandedSumKeepsAnInfinity) {
  Generator random(3);
  const Mat u = random.matrix(300, 35);
  Mat v = random.matrix(35, 2);
  const Expr U = make<Left<double>>(u);
  const auto repeated = [](const Mat& x) {
    return make<Dense<double>>(generate({35, 1000}, [&](int i, int j) { return x.at(i, j % 2); }));
  };
  const Expr tall = transpose(spadix::concat_columns(Exprs(10, transpose(U))));
  const Expr squares = sum(square(matmul(tall, repeated(v))));
  ASSERT_THAT(spadix::explain(exec(), squares), HasSubstr("extended_product"));
  EXPECT_TRUE(near(evaluated(squares), (5000 * sum(square(matmul(u, v)))).elements, 1e-14));

  v(3, 1) = infinity;
  const std::vector<double> sums = evaluated(sum(matmul(abs(U) + 1, repeated(v)), 0));
  EXPECT_TRUE(near({sums[998]}, {sum(matmul(abs(u) + 1, v), 0).elements[0]}, 1e-14));
  EXPECT_EQ(sums[999], infinity);
}

TEST(FactorLarge, EveryModeRunsAtAHundredThousandSquared) {
  constexpr int n = 100'000;
  Generator random(1);
  Sample t{Form::csr, n, n, {}, {}, {}, {}};  // its first row and column are full
  for (int k = 0; k < n; ++k) t.add(0, k, random.value());
  for (int k = 1; k < n; ++k) t.add(k, 0, random.value());
  const Expr T = expr_of(t);
  const Expr X = make<Dense<double>>(random.matrix(n, 1));
  const Exprs at{make<Dense<double>>(random.matrix(n, 2)),
                 make<Dense<double>>(random.matrix(2, n))};

  const auto by_gram = [&](const Exprs& x) {
    return dot(matmul(transpose(x[0]), x[0]), matmul(x[1], transpose(x[1]))) -
           2 * sum(T * matmul(x[0], x[1])) + sum(square(T));
  };
  const std::vector<std::pair<OfOperands, OfOperands>> written_and_by_hand{
      {[&](const Exprs& x) { return mse(matmul(x[0], x[1]), T); },
       [&](const Exprs& x) { return by_gram(x) / n / n; }},
      {[&](const Exprs& x) { return norm(matmul(T, matmul(x[0], x[1]))); },
       [&](const Exprs& x) {
         const Expr left = matmul(T, x[0]);
         return sqrt(dot(matmul(transpose(left), left), matmul(x[1], transpose(x[1]))));
       }},
      {[&](const Exprs& x) { return norm(matmul(matmul(x[0], x[1]), X)); },
       [&](const Exprs& x) { return norm(matmul(x[0], matmul(x[1], X))); }},
      {[&](const Exprs& x) { return norm(matmul(x[1], transpose(2 * matmul(T, square(T))))); },
       [&](const Exprs& x) { return 2 * norm(matmul(T, matmul(square(T), transpose(x[1])))); }}};
  const auto figures = [&](const OfOperands& f) {
    const auto [value, tangent] = spadix::jvp(exec(), f)(std::tie(at), std::tie(at));
    const Exprs slopes = std::get<0>(spadix::grad(exec(), f)(at));
    const Exprs curvatures = std::get<0>(spadix::hvp(exec(), f)(std::tie(at), std::tie(at)));
    const Expr first = view_of<double>({1});
    return evaluated(spadix::concat_columns(
        {first * value, first * tangent, sum(matmul(slopes[1], X), 1), sum(curvatures[0] * X, 0)}));
  };
  const Recorder recorder;
  for (const auto& [written, by_hand] : written_and_by_hand)
    EXPECT_TRUE(near(figures(written), figures(by_hand), 1e-12));
  EXPECT_LT(recorder.peak_bytes, 1000 * n);
}

TEST(Factor, ServesACheckpointAndAPullbackAndASteadyLoopAllocatesNothing) {
  const NearFit<float> fit(0.1);
  const Expr T = make<Csr<float>>(fit.t);
  const Expr V = make<Dense<float>>(fit.v);
  const auto U = make<Dense<float>>(fit.u);
  const std::function<Expr(const Expr&)> loss = [&](const Expr& u) {
    return sum(square(matmul(u, V) - T)) + norm(matmul(matmul(u, V), transpose(V)));
  };
  const auto step = spadix::value_and_grad(exec(), loss);
  const std::vector<double> slopes = values_of(std::get<1>(step(U)));
  const std::function<Expr(const Expr&)> in_checkpoint = spadix::checkpoint(loss);
  Recorder recorder;
  step(U);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
  // The Gram matrices, S V and the squares of S serve both the value and the slope, which adds one.
  EXPECT_EQ(
      std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::extended::product"), 5);
  EXPECT_TRUE(near(values_of(std::get<0>(spadix::grad(exec(), in_checkpoint)(U))), slopes, 1e-6));
  EXPECT_TRUE(near(values_of(std::get<0>(std::get<1>(spadix::vjp<float>(exec(), loss)(U))(1))),
                   slopes, 1e-6));
  EXPECT_LT(recorder.peak_bytes, 2'000'000);
}

}  // namespace
}  // namespace test
