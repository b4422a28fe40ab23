// Broadcasts, shapes and layouts beyond those of the op table.
#include <cmath>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ElementsAre;

const std::vector<Function>& binary_functions() {
  static const std::vector<Function> functions{FUNCTION(x[0] + x[1]), FUNCTION(x[0] - x[1]),
                                               FUNCTION(x[0] * x[1]),
                                               FUNCTION(x[0] / (square(x[1]) + 0.5))};
  return functions;
}

TEST(Pointwise, OnVectorsNumbersAndTransposes) {
  Generator random(2);
  for (const Form form : {Form::vector, Form::number}) {
    check(FUNCTION(2 / (3 - exp(x[0] * x[0]) / 2) + tanh(transpose(x[0]))),
          {random.sample(form, 1, 4)});
  }
  for (const Form a : matrix_forms) {
    for (const Form b : matrix_forms) {
      for (const Function& f :
           {FUNCTION(x[0] - transpose(x[1])), FUNCTION(transpose(transpose(x[0]) * x[1]))}) {
        check(f, {random.sample(a, 5, 4), random.sample(b, 4, 5)});
      }
    }
  }
}

TEST(Pointwise, Broadcasts) {
  Generator random(3);
  for (const Function& f : binary_functions()) {
    for (const Form a : {Form::left, Form::csr, Form::hybrid}) {
      std::vector<Sample> small{random.sample(Form::vector, 1, 4),
                                random.sample(Form::number, 1, 1)};
      for (const Form b : {Form::strided, Form::coo, Form::hybrid}) {
        for (const auto& [rows, cols] : {std::pair{1, 4}, {5, 1}, {1, 1}}) {
          small.push_back(random.sample(b, rows, cols, 0.8));
        }
        check(f, {random.sample(a, 5, 1, 0.8), random.sample(b, 1, 4, 0.8)});
      }
      for (const Sample& b : small) {
        check(f, {random.sample(a, 5, 4), b});
        check(f, {b, random.sample(a, 5, 4)});
      }
    }
  }
}

TEST(Pointwise, CancellationAndStoredZerosKeepTheirEntries) {
  for (const Form form : {Form::csr, Form::coo}) {
    const Sample a{form, 1, 3, {0, 0}, {0, 1}, {4, 1}, {}};
    const Sample b{form, 1, 3, {0, 0}, {0, 2}, {4, 0}, {}};
    const Sample difference = entries_of(expr_of(a) - expr_of(b));
    EXPECT_THAT(difference.columns, ElementsAre(0, 1, 2));
    EXPECT_THAT(difference.values, ElementsAre(0, 1, 0));
    EXPECT_THAT(entries_of(expr_of(a) * expr_of(b)).columns, ElementsAre(0));
    EXPECT_THAT(entries_of(expr_of(b) * 0).columns, ElementsAre(0, 2));
  }
}

TEST(Pointwise, AnAbsentEntryTimesOrOverAnythingIsZero) {
  const double inf = std::numeric_limits<double>::infinity();
  const Expr wild = expr_of(sample_of(Form::right, {{2, 2}, {inf, 0}}));
  for (const Form form : sparse_forms) {
    const Expr a = expr_of(sample_of(form, {{4, 6}, {0, 0}}));
    EXPECT_THAT(entries_of(a * wild).values, ElementsAre(8, 12));
    EXPECT_THAT(entries_of(a / wild).values, ElementsAre(2, 3));
    EXPECT_THAT(entries_of(a / a).values, ElementsAre(1, 1));
    EXPECT_THAT(entries_of(wild * expr_of(sample_of(form, {{3}, {0}}))).values, ElementsAre(6, 6));
    EXPECT_THAT(entries_of(1 / a).values, ElementsAre(0.25, 1 / 6.0, inf, inf));
  }
}

TEST(Pointwise, SharesAPatternWithoutLookingItUp) {
  Generator random(8);
  for (const Form form : sparse_forms) {
    check(FUNCTION(maximum(x[0] * sin(x[0]), x[0] - with_values(x[0], square(values(x[0]))))),
          {random.sample(form, 5, 4)});
  }
}

TEST(Pointwise, KinksHaveTheirDocumentedSlopes) {
  const Expr zero = expr_of(sample_of(Form::vector, Mat{{0}}));
  const auto slope = [&](const Function& f) { return pulled_back(f.on_exprs, {zero}, 1)[0][0]; };
  EXPECT_EQ(slope(FUNCTION(abs(x[0]))), 0);
  EXPECT_EQ(slope(FUNCTION(relu(x[0]))), 0);
  EXPECT_EQ(slope(FUNCTION(leaky_relu(x[0], 0.25))), 0.25);
  EXPECT_EQ(slope(FUNCTION(maximum(x[0], 0))), 0.5);
  EXPECT_EQ(slope(FUNCTION(norm(x[0]))), 0);
  EXPECT_EQ(slope(FUNCTION(pow(x[0], 0) + pow(x[0], 1) + pow(0, x[0] + 1))), 1);
  EXPECT_EQ(slope(FUNCTION(sqrt(x[0]))), HUGE_VAL);
  EXPECT_EQ(slope(FUNCTION(where(x[0] > 0, log(x[0]) + sqrt(x[0] - 1), 3 * x[0]))), 3);
}

TEST(Pointwise, AStoredZeroOffTheOtherPatternHasNoInfiniteSlope) {
  const Expr mask = expr_of({Form::coo, 1, 2, {0}, {1}, {8}, {}});
  const Expr a = expr_of({Form::csr, 1, 2, {0, 0}, {0, 1}, {0, 4}, {}});
  EXPECT_THAT(pulled_back([&](const Exprs& x) { return sum(mask * sqrt(x[0])); }, {a}, 1)[0],
              ElementsAre(0, 2));
}

TEST(Pointwise, TheOtherSideOfWhereSpoilsNoSecondDerivative) {
  const Expr at = expr_of(sample_of(Form::vector, Mat{{0, -1, 4}}));
  for (const Function& inner :
       {FUNCTION(x[0] * log(x[0])), FUNCTION(square(log(x[0]))), FUNCTION(x[0] * sqrt(x[0])),
        FUNCTION(exp(sqrt(x[0]))), FUNCTION(log1p(1 / x[0])), FUNCTION(rsqrt(x[0]) / tanh(x[0])),
        FUNCTION(pow(x[0], x[0] - 0.5)), FUNCTION(sigmoid(log(x[0])))}) {
    const auto slopes = [&](const Exprs& a) {
      return std::get<0>(spadix::grad(
          exec(), [&](const Expr& v) { return sum(where(v > 0, inner.on_exprs({v}), 0)); })(a[0]));
    };
    EXPECT_THAT(pulled_back(slopes, {at}, 0 * at + 1)[0],
                ElementsAre(0, 0, testing::Not(testing::IsNan())))
        << inner.text;
  }
}

TEST(Pointwise, ExtremeValuesNeitherOverflowNorHideNan) {
  const Expr far = expr_of(sample_of(Form::vector, Mat{{-1000, 1000}}));
  EXPECT_THAT(evaluated(softplus(far)), ElementsAre(0, 1000));
  EXPECT_THAT(evaluated(sigmoid(far)), ElementsAre(0, 1));
  EXPECT_THAT(evaluated(log_softmax(far)), ElementsAre(-2000, 0));
  const Function smooth = FUNCTION(sum(softplus(x[0]) + sigmoid(x[0]) + tanh(x[0])));
  EXPECT_THAT(pulled_back(smooth.on_exprs, {far}, 1)[0], ElementsAre(0, 1));

  const Expr nan = expr_of({Form::csr, 1, 3, {0, 0, 0}, {0, 1, 2}, {1, std::nan(""), 2}, {}});
  for (const Expr& y :
       {relu(nan), leaky_relu(nan), maximum(nan, 0), minimum(0, nan), stored::max(nan, 1),
        stored::min(nan), stored::max(to_dense(nan), 1), stored::softmax(nan)}) {
    EXPECT_THAT(evaluated(sum(y)), ElementsAre(testing::IsNan()));
  }
}

TEST(Dropout, DropsItsRateIndependentlyForEachSeed) {
  constexpr int size = 400;
  const Expr ones = expr_of(sample_of(Form::right, Mat(size, size) + 1));
  const auto average = [](const Expr& x) { return evaluated(mean(x))[0]; };
  const Expr first = dropout(ones, 0.25, 1);
  EXPECT_NEAR(average(first > 0), 0.75, 0.005);
  EXPECT_EQ(evaluated(stored::max(first))[0], 1 / 0.75);
  EXPECT_NEAR(average(first * dropout(ones, 0.25, 2)), 1, 0.01);
  EXPECT_NEAR(average(first * transpose(first)), 1, 0.01);
  EXPECT_NEAR(average(slice_columns(first, 1, size) * slice_columns(first, 0, size - 1)), 1, 0.01);
  EXPECT_EQ(average(abs(first - dropout(ones, 0.25, 1))), 0);
  EXPECT_EQ(average(dropout(ones, 0, 1)), 1);
  EXPECT_EQ(average(dropout(ones * HUGE_VAL, 1, 1)), 0);
  EXPECT_ERROR(dropout(ones, 1.5, 1), "the rate is 1.5");
}

TEST(Matmul, EveryPairWithADenseOperand) {
  Generator random(4);
  const Function product = FUNCTION(matmul(x[0], x[1]));
  for (const Form any : matrix_forms) {
    for (const Form dense : dense_forms) {
      check(product, {random.sample(any, 5, 4), random.sample(dense, 4, 3)});
      check(product, {random.sample(dense, 3, 5), random.sample(any, 5, 4)});
      check(FUNCTION(matmul(transpose(x[0]), x[1])),
            {random.sample(any, 5, 4), random.sample(dense, 5, 3)});
    }
    check(product, {random.sample(any, 5, 4), random.sample(Form::vector, 1, 4)});
    check(product, {random.sample(Form::vector, 1, 5), random.sample(any, 5, 4)});
    check(FUNCTION(mean(square(addmm(x[0], x[1], transpose(x[2])) - 1))),
          {random.sample(Form::vector, 1, 5), random.sample(Form::right, 3, 4),
           random.sample(any, 5, 4)});
  }
  check(product, {random.sample(Form::vector, 1, 5), random.sample(Form::vector, 1, 5)});
}

TEST(Sums, AlongEveryAxis) {
  Generator random(5);
  for (const Function& f :
       {FUNCTION(sum(x[0])), FUNCTION(sum(x[0], 0)), FUNCTION(sum(x[0], 1)), FUNCTION(mean(x[0])),
        FUNCTION(mean(x[0], -2)), FUNCTION(mean(x[0], -1)), FUNCTION(sum(transpose(x[0]), 0))}) {
    for (const Form form : matrix_forms) {
      for (const auto& [rows, cols] : {std::pair{5, 4}, {1, 4}, {4, 1}, {1, 1}, {35, 2}, {2, 35}}) {
        check(f, {random.sample(form, rows, cols)});
      }
    }
  }
  check(FUNCTION(sum(x[0], 0) + mean(x[0], -1)), {random.sample(Form::vector, 1, 300)});
}

TEST(Rules, NoEntriesAndZeroExtents) {
  Generator random(6);
  for (const Form form : matrix_forms) {
    for (const auto& [rows, cols] : {std::pair{2, 0}, {0, 2}, {0, 0}, {2, 4}}) {
      const Sample empty = random.sample(form, rows, cols, 0);
      const Sample other = random.sample(Form::right, rows, cols);
      for (const Function& f : binary_functions()) check(f, {empty, other});
      check(FUNCTION(mean(x[0], 0) + sum(x[0] + x[0]) + sum(exp(x[0]) + 1, 0)), {empty});
      check(FUNCTION(matmul(x[0], x[1])), {empty, random.sample(Form::left, cols, 3)});
      check(FUNCTION(x[0] * matmul(x[1], x[2])),
            {empty, random.sample(Form::right, rows, 0), random.sample(Form::right, 0, cols)});
    }
  }
}

TEST(Rules, ShapeErrorsNameBothOperands) {
  Generator random(7);
  const Expr a = expr_of(random.sample(Form::csr, 2, 3));
  const Expr b = expr_of(random.sample(Form::right, 4, 5));
  EXPECT_ERROR(a + b, "spadix::add: the operands are 2 x 3 and 4 x 5");
  EXPECT_ERROR(matmul(a, b), "spadix::matmul: the operands are 2 x 3 and 4 x 5");
  EXPECT_ERROR(matmul(a, 2.0), "2 x 3 and a scalar");
  EXPECT_ERROR(sum(a, 2), "2 x 3 and has no axis 2");
  EXPECT_ERROR(mean(sum(a, 0), -2), "a vector of 3 and has no axis -2");
  EXPECT_ERROR(entries_of(stored::matmul(a, transpose(a), Reduce::max)), "needs one dense");
  EXPECT_ERROR(mse(a, sum(a, 0)), "2 x 3 and a vector of 3, but must have one shape");
  EXPECT_ERROR(dot(a, b), "spadix::dot");
  EXPECT_ERROR(where(a, 1, b), "spadix::where: the operands are 2 x 3 and 4 x 5");
  EXPECT_ERROR(as_column(a), "2 x 3 but must be a vector");
  EXPECT_ERROR(Expr() + a, "default-constructed");
  EXPECT_EQ(transpose(b).extent(0), 5);
  EXPECT_EQ(sum(b, 1).extent(-1), 4);
}

}  // namespace
}  // namespace test
