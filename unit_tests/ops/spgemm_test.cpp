#include <map>
#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace test::spgemm {
namespace {

/// Compares positions, their order and values with a map that adds up every term.
void check_product(const Sample& a, const Sample& b) {
  std::map<std::pair<int, int>, double> expected;
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    for (std::size_t q = 0; q < b.values.size(); ++q) {
      if (a.columns[p] == b.row_indices[q])
        expected[{a.row_indices[p], b.columns[q]}] += a.values[p] * b.values[q];
    }
  }
  const Sample c = sample_from(spadix::evaluate<Csr<double>>(
      exec(), spadix::matmul(make<Csr<double>>(a), make<Csr<double>>(b))));
  ASSERT_EQ(c.values.size(), expected.size());
  std::size_t p = 0;
  for (const auto& [position, value] : expected) {
    ASSERT_EQ(std::pair(c.row_indices[p], c.columns[p]), position);
    ASSERT_NEAR(c.values[p++], value, 1e-12);
  }
}

Sample with_columns_apart(Sample sample, int step) {
  sample.cols *= step;
  for (int& column : sample.columns) column *= step;
  return sample;
}

TEST(Spgemm, MergesColumnsThatAreAPowerOfTwoApart) {
  Generator random(1);
  // The lists are short and long, and their rows wider and narrower than a window.
  for (const int cols : {5, 40, 400}) {
    for (const int step : {1, 64, 1 << 20}) {
      check_product(random.sample(Form::csr, 30, 12, 0.5),
                    with_columns_apart(random.sample(Form::csr, 12, cols, 0.3), step));
    }
  }
}

TEST(Spgemm, TellsRepeatedRowsFromOnesThatOnlyBeginAlike) {
  Sample a{Form::csr, 7, 4, {}, {}, {}, {}};
  const std::vector<std::vector<int>> rows{{0, 1}, {0, 1}, {0, 1, 2}, {0, 1}, {}, {}, {0, 3}};
  for (int i = 0; i < a.rows; ++i) {
    for (const int j : rows[i]) a.add(i, j, i + j + 1);
  }
  check_product(a, Generator(2).sample(Form::csr, 4, 50, 0.2));
}

TEST(Spgemm, SearchesALongRowForAFewMaskedColumns) {
  Generator random(3);
  const Sample a = random.sample(Form::csr, 6, 5, 0.8);
  Sample b = random.sample(Form::csr, 5, 300, 0.05);
  for (int j = 0; j < 300; j += 2) b.add(2, j, random.value());
  Sample mask{Form::csr, 6, 300, {}, {}, {}, {}};
  for (int k = 0; k < 18; ++k) mask.add(k / 3, 11 * k, 1);
  const spadix::Expr product = spadix::matmul(make<Csr<double>>(a), make<Csr<double>>(b));
  const auto masked = spadix::evaluate<Csr<double>>(exec(), make<Csr<double>>(mask) * product);
  EXPECT_TRUE(near(values_of(masked), mask.pick(matmul(a.dense(), b.dense())), 1e-12));
}

}  // namespace
}  // namespace test::spgemm
