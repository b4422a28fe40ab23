#include <map>
#include <set>
#include <spadix/formats/structure/product.hpp>
#include <spadix/ops/products/spgemm.hpp>
#include <spadix/spadix.hpp>

#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test::spgemm {
namespace {

/// Calls visit(p, q) for each entry p of a and q of b that make a term.
template <class Visit>
void for_terms(const Sample& a, const Sample& b, const Visit& visit) {
  std::multimap<int, std::size_t> rows;
  for (std::size_t q = 0; q < b.values.size(); ++q) rows.emplace(b.row_indices[q], q);
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    for (auto [met, end] = rows.equal_range(a.columns[p]); met != end; ++met) visit(p, met->second);
  }
}

/// Compares positions, their order and values with a map that adds up every term.
void check_product(const Sample& a, const Sample& b) {
  std::map<std::pair<int, int>, double> expected;
  for_terms(a, b, [&](std::size_t p, std::size_t q) {
    expected[{a.row_indices[p], b.columns[q]}] += a.values[p] * b.values[q];
  });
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

/// Row i has the columns i + step that exist. Row `odd` lacks its last.
Sample banded(int size, const std::vector<int>& steps, int odd) {
  Generator random(odd);
  Sample band{Form::csr, size, size, {}, {}, {}, {}};
  for (int i = 0; i < size; ++i) {
    for (const int step : steps) {
      if (i + step >= 0 && i + step < size && (i != odd || step != steps.back()))
        band.add(i, i + step, random.value());
    }
  }
  return band;
}

TEST(Spgemm, MovesARowAlongOnlyWhereBothFactorsDo) {
  const std::vector<int> steps{-70, -1, 0, 1, 64};
  check_product(banded(1500, steps, 300), banded(1500, steps, 901));
}

TEST(Spgemm, SortsRowsOfEveryLengthAndSpread) {
  Generator random(4);
  // In the last two, most words are empty.
  for (const int cols : {20, 5000, 6'000'000, 2'000'000'000}) {
    Sample a{Form::csr, 0, 60, {}, {}, {}, {}};
    Sample b{Form::csr, 60, cols, {}, {}, {}, {}};
    for (int k = 0; k < b.rows; ++k) {
      std::set<int> columns{k % 2 == 0 ? 0 : cols - 1};
      for (int n = 0; n < k % 4; ++n) columns.insert(random.below(cols));
      for (const int j : columns) b.add(k, j, random.value());
    }
    for (; a.rows < 50; ++a.rows) {
      for (int k = 0; k < a.rows; ++k) a.add(a.rows, (7 * k + a.rows) % a.cols, random.value());
    }
    check_product(a, b);
  }
}

TEST(SpgemmLarge, SortsWordsThatLieFarApart) {
  Generator random(5);
  // The row that is never met lets the words keep their numbers.
  const int cols = 3'000'000;
  Sample b{Form::csr, 2, cols, {}, {}, {}, {}};
  for (int k = 0; k < 40; ++k) b.add(0, k * 75'000 + random.below(1000), random.value());
  for (int j = 0; j < 400'000; ++j) b.add(1, j, 1);
  Sample a{Form::csr, 1, 2, {}, {}, {}, {}};
  a.add(0, 0, 2);
  check_product(a, b);
}

// A set of columns for each of 32 threads would pass the bound.
TEST(SpgemmLarge, MemoryFollowsTheEntriesOnAnyNumberOfThreads) {
  Generator random(7);
  const int rows = 20'000;
  Sample a{Form::csr, rows, rows, {}, {}, {}, {}};
  Sample b{Form::csr, rows, 2'000'000'000, {}, {}, {}, {}};
  for (int p = 0; p < 3 * rows; ++p) {
    a.add(p / 3, random.below(a.cols), 1);
    b.add(p / 3, random.below(b.cols), 1);
  }
  const spadix::Expr product = spadix::matmul(make<Csr<double>>(a), make<Csr<double>>(b));
  const Recorder recorder;
  EXPECT_GT(spadix::evaluate<Csr<double>>(exec(), product).nnz(), 8 * rows);
  EXPECT_LT(recorder.peak_bytes, 24 << 20);
}

/// The product on its whole pattern and both adjoints, against the terms one by one. The factors
/// are canonical, and if `flipped` each stands for its transpose.
template <class Scalar>
void check_three_roles(const Sample& left, const Sample& right, bool flipped) {
  namespace detail = spadix::detail;
  const auto as_used = [&](Sample x) {
    if (flipped) std::swap(x.row_indices, x.columns);
    return x;
  };
  const auto described = [&](const Csr<Scalar>& x) {
    return flipped ? detail::describe(x).transposed() : detail::describe(x);
  };
  const Sample a = as_used(left);
  const Sample b = as_used(right);
  std::map<std::pair<int, int>, std::size_t> places;
  for_terms(a, b, [&](std::size_t p, std::size_t q) { places[{a.row_indices[p], b.columns[q]}]; });
  std::vector<double> c;
  for (auto& [position, place] : places) {
    place = c.size();
    c.push_back((position.first + 3 * position.second) % 7 - 3);
  }
  using Values = std::vector<double>;
  std::array expected{Values(a.values.size()), Values(b.values.size()), Values(c.size())};
  for_terms(a, b, [&](std::size_t p, std::size_t q) {
    const std::size_t r = places.at({a.row_indices[p], b.columns[q]});
    expected[0][p] += b.values[q] * c[r];
    expected[1][q] += a.values[p] * c[r];
    expected[2][r] += a.values[p] * b.values[q];
  });

  const detail::Context ctx = detail::make_context(exec());
  const detail::Operand A = described(make<Csr<Scalar>>(left));
  const detail::Operand B = described(make<Csr<Scalar>>(right));
  const detail::Operand C{detail::product_support(ctx, A.support, B.support, [](detail::Offset) {}),
                          detail::describe(view_of<Scalar>(c)).values};
  ASSERT_EQ(C.support.nnz(), static_cast<detail::Offset>(c.size()));
  for (std::size_t target = 0; target < 3; ++target) {
    const auto out = view_of<Scalar>(Values(expected[target].size(), not_a_number));
    std::array matrices{A, B, C};
    matrices[target].values = detail::describe(out).values;
    {
      const Recorder recorder;
      detail::spgemm(ctx, matrices, target);
      if (ctx.schedule() == detail::Schedule::tiles) {
        EXPECT_THAT(recorder.kernels, testing::Contains("spadix::spgemm::whole"));
      }
    }
    EXPECT_TRUE(near(values_of(out), expected[target], sizeof(Scalar) == 4 ? 1e-4 : 1e-12));
  }
}

TEST(Spgemm, TheWholeProductAndItsAdjointsWalkTheSameTerms) {
  Generator random(6);
  const Sample a = random.sample(Form::csr, 90, 90, 0.15, Tidiness::clean);
  const Sample b = random.sample(Form::csr, 90, 90, 0.1, Tidiness::clean);
  const Sample band = banded(700, {-30, -1, 0, 1, 2, 30}, 77);
  for (const bool flipped : {false, true}) {
    check_three_roles<float>(a, b, flipped);
    check_three_roles<double>(band, band, flipped);
  }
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
