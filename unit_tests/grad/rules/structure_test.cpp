// Known answers and errors of indexing, of formats, and of the ops over stored entries.
#include <cmath>
#include <spadix/grad/transforms.hpp>

#include "support/check.hpp"
#include "support/containers.hpp"

namespace test {
namespace {

using testing::ElementsAre;

Expr vector_of(const std::vector<double>& values) { return view_of<double>(values); }

/// The values in one row after another, from column 0 on. Other rows are empty.
Expr rows_of(Form form, const std::vector<std::vector<double>>& rows, int cols) {
  Sample sample{form, static_cast<int>(rows.size()), cols, {}, {}, {}, {}};
  for (int i = 0; i < sample.rows; ++i) {
    if (!rows[i].empty()) sample.listed_rows.push_back(i);
    for (std::size_t j = 0; j < rows[i].size(); ++j) sample.add(i, static_cast<int>(j), rows[i][j]);
  }
  return expr_of(sample);
}

TEST(Indexing, AnAdjointAddsUpOverRepeatedIndices) {
  const Expr g = vector_of({1, 2, 4, 8});
  for (const Function& f : {FUNCTION(gather(x[0], 0, ints({2, 0, 2, 2}))),
                            FUNCTION(take_rows(x[0], ints({2, 0, 2, 2})))}) {
    EXPECT_THAT(evaluated(f.on_exprs({vector_of({10, 20, 30})})), ElementsAre(30, 10, 30, 30));
    EXPECT_THAT(pulled_back(f.on_exprs, {vector_of({10, 20, 30})}, g)[0], ElementsAre(2, 0, 13));
  }
  EXPECT_THAT(evaluated(scatter_add(vector_of({0, 5, 0}), 0, ints({2, 0, 2, 2}), g)),
              ElementsAre(2, 5, 13));
  EXPECT_THAT(evaluated(scatter_add(vector_of({0, 5, 0}), -1, ints({2, 0, 2, 2}), 1)),
              ElementsAre(1, 5, 3));
}

TEST(Indexing, OnVectorsTransposesAndSparseSources) {
  Generator random(1);
  check(FUNCTION(concat_columns(std::vector{slice_columns(x[0], 1, 3), x[0], softmax(x[0], 0)}) *
                 stored::max(x[0], 0)),
        {random.sample(Form::vector, 1, 4)});
  for (const Form form : matrix_forms) {
    check(FUNCTION(scatter_add(x[0], 1, picks(4, 3, 1, 5), x[1])),
          {random.sample(Form::coo, 4, 5), random.sample(form, 4, 3)});
    check(FUNCTION(take_rows(transpose(x[0]), picks(6, 5))), {random.sample(form, 4, 5)});
    check(FUNCTION(stored::matmul(x[1], x[0], Reduce::min) +
                   stored::matmul(x[1], x[0], Reduce::mean)),
          {random.sample(form, 4, 5), random.sample(Form::vector, 1, 4)});
    check(FUNCTION(take_rows(tanh(matmul(x[0], x[1])), picks(3, 4))),
          {random.sample(form, 4, 5), random.sample(Form::left, 5, 2)});
    check(
        FUNCTION(stored::max(x[0], 1) + stored::min(transpose(x[0]), 0) + sum(softmax(x[0], 0), 1)),
        {random.sample(form, 40, 1)});
  }
}

TEST(Indexing, ReadsTheIndicesOnEveryCall) {
  const auto x = view_of<double>({10, 20, 30});
  const auto indices = view_of<std::uint8_t>({2, 2});
  const auto offsets = view_of<long>({0, 1, 2});
  const auto f = spadix::vjp<Vector<double>>(exec(), [&](const Expr& a) {
    return sum(embedding_bag(as_column(a), indices, offsets), 1) + gather(a, 0, indices);
  });
  const auto [first, pullback] = f(x);
  set_values(indices, {0, 1});
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {20, 40}));
  set_values(offsets, {0, 2, 2});
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {40, 20}));
  EXPECT_TRUE(near(values_of(first), {60, 60}));
  EXPECT_TRUE(near(values_of(std::get<0>(pullback(vector_of({1, 2})))), {0, 0, 6}));

  set_values(indices, {0, 3});
  EXPECT_ERROR(f(x), "indices[1] is 3");
  EXPECT_ERROR(f(x), "indices[1] is 3");
  set_values(indices, {0, 0});
  EXPECT_TRUE(near(values_of(std::get<0>(f(x))), {30, 10}));
}

TEST(Indexing, ErrorsNameTheOpAndTheNumbers) {
  const Expr a = expr_of(Generator(2).sample(Form::csr, 2, 3));
  const Ints one = ints({0});
  EXPECT_ERROR(
      evaluated(gather(a, 1, Ints{2, 2, 2, {0, 1, 3, 0}})),
      "spadix::gather: entry 2 is out of range: indices[1][0] is 3, but the matrix has 3 columns");
  EXPECT_ERROR(evaluated(take_rows(a, ints({0, -1}))),
               "spadix::take_rows: entry 1 is out of range");
  EXPECT_ERROR(evaluated(cross_entropy(a, ints({0, 3}))), "spadix::cross_entropy: entry 1");
  EXPECT_ERROR(evaluated(embedding_bag(a, one, ints({0, 2}))), "offsets[1] is 2");
  EXPECT_ERROR(embedding_bag(a, one, ints({})), "there are no offsets");
  EXPECT_ERROR(embedding_bag(a, one, ints({0, 1}), Reduce::sum, a), "the weights are 2 x 3");
  EXPECT_ERROR(gather(a, 1, one), "2 x 3 and the indices are a vector of 1");
  EXPECT_ERROR(gather(a, 1, picks(3, 1, 1, 3)), "2 x 3 and the indices are 3 x 1");
  EXPECT_ERROR(scatter_add(a, 1, picks(2, 1, 1, 3), a), "the source is 2 x 3");
  EXPECT_ERROR(evaluated(sum(take_rows(a, picks(1, 1, 0, 2)))), "write to_dense() of the table");
  EXPECT_ERROR(cross_entropy(a, one), "the labels must be a vector of 2");
  EXPECT_ERROR(diagonal(sum(a, 0)), "a vector of 3 but must be a matrix");
  EXPECT_ERROR(slice_columns(a, 2, 4), "has no columns [2, 4)");
  EXPECT_ERROR(concat_columns(a, transpose(a)), "the parts are 2 x 3 and 3 x 2");
  EXPECT_ERROR(concat_columns(Exprs()), "there are no parts");
  EXPECT_ERROR(evaluated(values(2 * a)), "has no order of entries");
  EXPECT_ERROR(with_values(a, vector_of(std::vector<double>(9))), "the values are a vector of 9");
  EXPECT_ERROR(stored::map(sum(a, 0), [&](const Expr&) { return 2 * a; }),
               "the function returns 2 x 3");
}

TEST(Stored, ExtremesStartFromTheEntries) {
  for (const Form form : sparse_forms) {
    const Expr a = rows_of(form, {{-3, -8}, {}}, 2);
    EXPECT_THAT(evaluated(stored::max(a, 1)), ElementsAre(-3, 0));
    EXPECT_THAT(evaluated(stored::min(-a, 1)), ElementsAre(3, 0));
    EXPECT_THAT(evaluated(stored::mean(transpose(a), 0)), ElementsAre(-5.5, 0));
    EXPECT_THAT(pulled_back(FUNCTION(stored::max(x[0], 1)).on_exprs, {a}, vector_of({1, 1}))[0],
                ElementsAre(1, 0));
    EXPECT_THAT(evaluated(stored::max(rows_of(form, {{-infinity}, {}}, 1), 1)),
                ElementsAre(-infinity, 0));
  }
}

TEST(Stored, TiesShareTheGradient) {
  for (const Form form : matrix_forms) {
    for (const Function& f : {FUNCTION(stored::max(x[0], 1)), FUNCTION(stored::max(x[0])),
                              FUNCTION(-stored::min(-transpose(x[0]), 0))}) {
      EXPECT_THAT(pulled_back(f.on_exprs, {rows_of(form, {{6, -1, 6}}, 3)}, 4)[0],
                  ElementsAre(2, 0, 2));
    }
  }
}

TEST(Stored, AMaskedRowHasASoftmaxOfZeroAndNoGradient) {
  for (const Form form : matrix_forms) {
    const Expr a = rows_of(form, {{-infinity, 0, 0}, {-infinity, -infinity, -infinity}}, 3);
    const Expr g = rows_of(Form::right, {{1, 2, 6}, {1, 2, 3}}, 3);
    for (const Function& f :
         {FUNCTION(stored::softmax(x[0], 1)), FUNCTION(transpose(softmax(transpose(x[0]), 0)))}) {
      EXPECT_THAT(evaluated(f.on_exprs({a})), ElementsAre(0, 0.5, 0.5, 0, 0, 0));
      EXPECT_THAT(pulled_back(f.on_exprs, {a}, g)[0], ElementsAre(0, -1, 1, 0, 0, 0));
    }
    const Expr targets = rows_of(Form::right, {{0, 1, 0}, {0, 0, 0}}, 3);
    EXPECT_TRUE(near(evaluated(cross_entropy(a, targets)), {std::log(2) / 2}, 1e-15));
  }
  EXPECT_TRUE(entries_of(stored::softmax(rows_of(Form::csr, {{}, {}}, 4))).values.empty());
}

TEST(Conversions, ADenseOperandLosesItsZeros) {
  const Expr a = rows_of(Form::left, {{0, 2}, {0, 0}}, 2);
  EXPECT_THAT(entries_of(to_csr(a)).values, ElementsAre(2));
  EXPECT_THAT(entries_of(to_hybrid(a)).values, ElementsAre(0, 2));
  EXPECT_THAT(pulled_back(FUNCTION(sum(to_coo(x[0]))).on_exprs, {a}, 1)[0],
              ElementsAre(0, 1, 0, 0));
}

}  // namespace
}  // namespace test
