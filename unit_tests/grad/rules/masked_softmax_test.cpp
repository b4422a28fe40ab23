// A softmax under a sparse mask that is written with `where`, and logsumexp.
#include <cmath>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using MaskedLoss = std::function<Expr(const Exprs&)>;

/// Q K^T for x = {Q, K, ...}.
Expr scores_of(const Exprs& x) { return matmul(x[0], transpose(x[1])); }

/// The value, gradients, tangent and Hessian-vector products.
std::vector<double> in_every_mode(const MaskedLoss& f, const Exprs& at, bool rewrite) {
  Exprs along;
  for (const Expr& x : at) along.push_back(cos(x));
  const auto [value, tangent] = spadix::jvp(exec(), f)(std::tie(at), std::tie(along));
  Exprs parts{value * view_of<double>({1}), tangent * view_of<double>({1})};
  for (const Exprs& all : {std::get<0>(spadix::grad(exec(), f)(at)),
                           std::get<0>(spadix::hvp(exec(), f)(std::tie(at), std::tie(along)))}) {
    for (std::size_t k = 0; k < all.size(); ++k) parts.push_back(sum(all[k] * along[k], 0));
  }
  spadix::Options options;
  options.rewrite = rewrite;
  return values_of(
      spadix::evaluate<Vector<double>>(exec(), spadix::concat_columns(parts), options));
}

TEST(MaskedSoftmax, MatchesTheDenseOneAndMakesNoDenseArray) {
  constexpr int n = 23;
  Generator random(1);
  const Exprs at{expr_of(random.sample(Form::right, n, 2)),
                 expr_of(random.sample(Form::left, n, 2)),
                 expr_of(random.sample(Form::right, n, 3))};
  for (const Form form : sparse_forms) {
    // It has empty rows, stored zeros and repeats.
    const Expr M = expr_of(random.sample(form, n, n, 0.2, Tidiness::messy));
    const Expr other = expr_of(random.sample(Form::csr, n, n, 0.2));
    const auto masked = [&](const Exprs& x) { return where(M, scores_of(x) / 2, -infinity); };
    for (const MaskedLoss& f : std::vector<MaskedLoss>{
             [&](const Exprs& x) { return norm(matmul(softmax(masked(x)), x[2])); },
             [&](const Exprs& x) {
               return norm(matmul(transpose(x[2]), dropout(softmax(masked(x) * 3, 0), 0.25, 1)));
             },
             [&](const Exprs& x) {
               const Expr p = softmax(scores_of(x) + where(M > 0, 0, -infinity));
               return sum(xlogy(p, p)) + norm(p) + sum(other * transpose(p));
             },
             [&](const Exprs& x) {
               return sum(square(matmul(exp(log_softmax(transpose(masked(x)))), x[2]))) +
                      sum(softplus(logsumexp(masked(x), 0)));
             }}) {
      EXPECT_TRUE(near(in_every_mode(f, at, true), in_every_mode(f, at, false), 1e-13));
      if (form != Form::csr) continue;
      const Expr slope = std::get<0>(spadix::grad(exec(), f)(at))[0];
      EXPECT_THAT(spadix::explain(exec(), slope * f(at)),
                  testing::Not(testing::ContainsRegex("[a-z] +23 x 23  ")));
    }
  }
}

TEST(MaskedSoftmax, IsStillDenseAndKeepsThePatternsOfWhatFollows) {
  const Expr M = expr_of({Form::csr, 2, 3, {0, 0, 0, 1}, {0, 1, 2, 1}, {1, 0, 1, 0}, {}});
  const Expr logits = where(M, Dense<double>("zeros", 2, 3), -infinity);
  const Expr p = softmax(logits);
  EXPECT_THAT(evaluated(stored::map(p, [](const Expr& x) { return x + 1; })),
              ElementsAre(1.5, 1, 1.5, 1, 1, 1));
  EXPECT_THAT(evaluated(stored::mean(p, 1)), ElementsAre(DoubleEq(1.0 / 3), 0));
  EXPECT_THAT(entries_of(p).values, ElementsAre(0.5, 0.5));
  EXPECT_THAT(entries_of(to_csr(2 * p)).values, ElementsAre(1, 1));
  EXPECT_THAT(entries_of(to_csr(matmul(p, transpose(p)))).values, ElementsAre(0.5));

  const auto half = DoubleEq(std::log(0.5));
  const double none = -infinity;
  EXPECT_THAT(evaluated(log_softmax(logits)), ElementsAre(half, none, half, none, none, none));
  // A masked label has an infinite loss, but the slope that it has as written.
  const auto loss = [&](const Expr& z) { return cross_entropy(where(M, z, none), ints({0, 0})); };
  const auto of_masked = [&](const Expr& z) {
    return cross_entropy(where(M * view_of<double>({0, 0, 1}) + 0 * M, z, none), ints({0, 0}));
  };
  const Dense<double> z("z", 2, 3);
  EXPECT_THAT(values_of(std::get<0>(spadix::grad(exec(), loss)(z))),
              ElementsAre(-0.25, 0, 0.25, 0, 0, 0));
  const Expr last = expr_of({Form::csr, 2, 3, {0}, {2}, {1}, {}});
  const auto outside = [&](const Expr& a) {
    return cross_entropy(where(last, a, none), ints({0, 0}));
  };
  for (const auto& slope : {std::get<0>(spadix::grad(exec(), of_masked)(z)),
                            std::get<0>(spadix::grad(exec(), outside)(z))})
    EXPECT_THAT(values_of(slope), ElementsAre(0, 0, 0.5, 0, 0, 0));
}

TEST(MaskedSoftmax, LeavesGradientsThePatternsThatTheyHaveAsWritten) {
  // The second row has one entry, whose slope is 0. The stored zero leaves its column unread.
  const Expr M = expr_of({Form::csr, 3, 3, {0, 0, 0, 1}, {0, 1, 2, 1}, {1, 1, 0, 1}, {}});
  const auto X = make<Dense<double>>(Generator(1).matrix(3, 3));
  const auto weights = [&](const Expr& s) { return softmax(s + where(M, 0, -infinity)); };
  using Loss = std::function<Expr(const Expr&)>;
  for (const auto& [loss, entries] : std::vector<std::pair<Loss, int>>{
           {[&](const Expr& s) { return sum(square(weights(s))); }, 2},
           {[&](const Expr& v) { return sum(square(matmul(weights(X), v))); }, 6},
           {[&](const Expr& g) { return sum(weights(X) * g); }, 3},
           {[&](const Expr& g) { return norm(weights(X) * g); }, 3},
           {[&](const Expr& s) { return sum(exp(logsumexp(s + where(M, 0, -infinity), 1))); },
            3}}) {
    for (const bool rewrite : {false, true}) {
      const auto f = spadix::grad(exec(), loss, {rewrite});
      EXPECT_EQ(std::get<0>(f(spadix::gradient_as<Csr<double>>(X))).nnz(), entries);
    }
    const Expr slopes = std::get<0>(spadix::grad(exec(), loss)(Expr(X)));
    EXPECT_EQ(entries_of(to_csr(slopes)).values.size(), static_cast<std::size_t>(entries));
  }
}

TEST(MaskedSoftmax, CostsWhatTheStoredOneDoesAtAHundredThousandSquared) {
  constexpr int n = 100'000;
  Generator random(2);
  const Expr M = expr_of({Form::coo, n, n, {4, 4, 4, n - 1}, {0, 9, n - 1, 9}, {1, 2, 3, 4}, {}});
  const Expr column = expr_of(random.sample(Form::right, n, 1));
  const Exprs at{column, 2 * column};
  const MaskedLoss written = [&](const Exprs& x) {
    return norm(matmul(softmax(where(M, scores_of(x), -infinity)), x[1]));
  };
  const MaskedLoss by_hand = [&](const Exprs& x) {
    const Expr logits = stored::map(M, [&](const Expr&) { return scores_of(x); });
    return norm(matmul(stored::softmax(logits), x[1]));
  };
  const Recorder recorder;
  EXPECT_TRUE(near(in_every_mode(written, at, true), in_every_mode(by_hand, at, true), 1e-13));
  EXPECT_LT(recorder.peak_bytes, 400 * n);
}

TEST(LogSumExp, HoldsAtTheEndsOfTheRange) {
  const double none = -infinity;
  const Mat lines{{1000, 1000, none}, {none, none, none}, {-1000, none, none}, {0, -50, none}};
  const Expr x = make<Dense<double>>(lines);
  EXPECT_THAT(evaluated(logsumexp(x, 1)),
              ElementsAre(DoubleEq(1000 + std::log(2)), none, -1000, DoubleEq(std::exp(-50))));
  EXPECT_THAT(pulled_back([](const Exprs& a) { return logsumexp(a[0], 1); }, {x},
                          view_of<double>({1, 1, 1, 1}))[0],
              ElementsAre(0.5, 0.5, 0, 0, 0, 0, 1, 0, 0, 1, DoubleEq(std::exp(-50)), 0));
  EXPECT_EQ(spadix::evaluate<float>(exec(), spadix::logsumexp(view_of<float>({3e38, 3e38}))),
            3e38F);
  EXPECT_THAT(evaluated(spadix::logsumexp(view_of<double>({infinity, 1}))), ElementsAre(infinity));
  EXPECT_THAT(evaluated(spadix::logsumexp(view_of<double>({not_a_number, infinity}))),
              ElementsAre(testing::IsNan()));
  EXPECT_THAT(evaluated(spadix::logsumexp(Vector<double>("empty", 0))), ElementsAre(none));
  EXPECT_ERROR(logsumexp(x, 2), "spadix::logsumexp");
}

TEST(LogSumExp, CountsAbsentEntriesAsZerosUnlessItIsTheStoredOne) {
  const double none = -infinity;
  const Expr A = expr_of(
      {Form::csr, 5, 2, {0, 2, 3, 3, 4}, {0, 0, 0, 1, 1}, {1000, -50, -1000, none, none}, {}});
  EXPECT_THAT(evaluated(logsumexp(A, 1)),
              ElementsAre(1000, DoubleEq(std::log(2)), DoubleEq(std::exp(-50)), -1000, 0));
  EXPECT_THAT(evaluated(stored::logsumexp(A, 1)), ElementsAre(1000, none, -50, -1000, none));
  EXPECT_THAT(pulled_back([](const Exprs& a) { return sum(logsumexp(a[0], 1)); }, {A}, 1)[0],
              ElementsAre(1, DoubleEq(std::exp(-50)), 1, 0, 0));
  const Expr vast = expr_of({Form::coo, 2'000'000'000, 2'000'000'000, {7}, {9}, {1}, {}});
  EXPECT_THAT(evaluated(logsumexp(vast)), ElementsAre(DoubleEq(std::log(4e18))));
}

}  // namespace
}  // namespace test
