// Lookups, slices and small dense products, and what a loop with new indices costs.
#include <map>
#include <numeric>
#include <set>
#include <spadix/backends/primitives/key_groups.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/spadix.hpp>

#include "grad/table/row_ops.hpp"
#include "support/check.hpp"
#include "support/containers.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using spadix::gradient_as;
using testing::ElementsAre;

std::vector<int> drawn(Generator& random, int count, int bound) {
  std::vector<int> indices(count);
  for (int& index : indices) index = random.below(bound);
  return indices;
}

TEST(KeyGroups, MatchAMapWithBitsAndWithASort) {
  using namespace spadix::detail;
  const Context ctx = make_context(exec());
  Generator random(1);
  for (const int count : {0, 1, 300, 5000}) {
    for (const int bound : {1, 64, 65, 9000, 2'147'483'647}) {
      const std::vector<int> keys = drawn(random, count, bound);
      std::map<int, std::vector<Offset>> expected;
      for (int k = 0; k < count; ++k) expected[keys[k]].push_back(k);
      const KeyGroups groups = group_by_key(ctx, test::view_of<int>(keys).data(), count, bound);
      const auto distinct = ctx.read(groups.keys.get(), groups.count);
      const auto starts = ctx.read(groups.starts.get(), groups.count + 1);
      const auto order = ctx.read(groups.order.get(), count);
      std::map<int, std::vector<Offset>> found;
      for (Offset t = 0; t < groups.count; ++t)
        found[distinct[t]].assign(order.begin() + starts[t], order.begin() + starts[t + 1]);
      EXPECT_TRUE(std::is_sorted(distinct.begin(), distinct.end()));
      ASSERT_TRUE(found == expected) << count << " keys below " << bound;
    }
  }
}

TEST(Coalescing, OrdersRowsOfEveryLength) {
  Generator random(2);
  for (const int longest : {32, 33, 4100}) {
    for (const Form form : {Form::csr, Form::coo}) {
      Sample sample{form, 5, 900, {}, {}, {}, {}};
      std::map<std::pair<int, int>, double> sums;
      const std::vector<int> lengths{2, 0, longest, 1, 31};
      for (int k = 0; k < 5; ++k) {
        const int i = form == Form::csr ? k : 4 - k;
        for (const int j : drawn(random, lengths[k], k == 4 ? 20 : 900)) {
          sample.add(i, j, random.value());
          sums[{i, j}] += sample.values.back();
        }
      }
      Sample expected{form, 5, 900, {}, {}, {}, {}};
      for (const auto& [at, sum] : sums) expected.add(at.first, at.second, sum);
      const Sample found = entries_of(expr_of(sample));
      EXPECT_EQ(found.row_indices, expected.row_indices);
      EXPECT_EQ(found.columns, expected.columns);
      EXPECT_EQ(found.values, expected.values);
    }
  }
}

template <class Scalar>
void check_dense_product(int rows, int inner, int cols, bool flips, double beta) {
  using spadix::detail::array_of;
  Generator random(rows);
  const Mat a = random.matrix(rows, inner);
  const Mat b = random.matrix(inner, cols);
  const Mat c = random.matrix(rows, cols);
  const auto operand = [&](const Mat& x) {
    return flips ? array_of(make<Left<Scalar>>(x)) : array_of(make<Dense<Scalar>>(x));
  };
  const auto y = make<Dense<Scalar>>(c);
  if (beta == 0) fill(y, not_a_number);
  gemm(spadix::detail::make_context(exec()), -2, operand(a), operand(b), beta, array_of(y));
  EXPECT_TRUE(same(elements_of(y), -2 * matmul(a, b) + beta * c, tolerance_of<Scalar>))
      << rows << " x " << inner << " x " << cols;
}

TEST(NarrowProducts, AreRightAtTheEdgesOfTilesChainsAndGroups) {
  const std::vector<std::array<int, 3>> shapes{{4, 1, 2},    {6, 128, 32}, {25, 129, 33},
                                               {9, 2049, 7}, {401, 9, 24}, {7, 300, 70}};
  for (const auto& [rows, inner, cols] : shapes) {
    for (const bool flips : {false, true}) {
      check_dense_product<float>(rows, inner, cols, flips, flips ? 0 : 0.5);
      check_dense_product<double>(rows, inner, cols, flips, flips ? 0.5 : 0);
    }
  }
}

template <class T>
T sampled_layer(const T& table, const T& a) {
  const T x = take_rows(table, ints({4, 0, 4, 2, 6}));
  return matmul(a, x) * slice_rows(x, 1, 4) + take_rows(x, ints({3, 3, 0})) +
         take_rows(table, ints({1, 2, 1})) + take_rows(table * table, ints({5, 0, 1}));
}

template <class T>
T many_lookups(const T& table) {
  T total = embedding_bag(table, ints({1, 3, 3}), ints({0, 2, 3}), Reduce::mean);
  for (int k = 0; k < 9; ++k) total = total + sin(take_rows(table, ints({3, k % 7})));
  return total * gather(table, 1, Ints{2, 2, 1, {0, 1}}) * gather(table, 1, Ints{2, 2, 1, {1, 1}});
}

template <class T>
T windows(const T& a) {
  T total = sum(sin(a)) + sum(square(slice_columns(a, 1, 2)));
  for (int k = 0; k < 5; ++k) total = total + sum(sin(slice_rows(a, k, k + 3)));
  return total + sum(square(take_rows(concat_rows(a, 2 * a), ints({8, 1, 8}))));
}

TEST(Lookups, AgreeWithTheOracleWhenTheyShareATable) {
  Generator random(3);
  const Sample table = random.sample(Form::right, 7, 3);
  for (const Form form : {Form::csr, Form::coo})
    check(FUNCTION(sampled_layer(x[0], x[1])), {table, random.sample(form, 3, 5)});
  check(FUNCTION(many_lookups(x[0])), {random.sample(Form::left, 7, 3)});
  check(FUNCTION(windows(x[0])), {table});
  check(FUNCTION(windows(x[0])), {random.sample(Form::csr, 7, 3)});
}

TEST(Lookups, AGradientStoresEachRowThatWasTakenOnce) {
  const auto table = make<Dense<float>>(Generator(1).matrix(9, 70));
  const auto A = make<Csr<float>>(Mat{{0, 2, 0, 0}});
  const auto often = view_of<int>(std::vector<int>(20, 3));
  const auto [gradient] = spadix::grad(exec(), [&](const Expr& t) {
    return sum(matmul(A, take_rows(t, ints({8, 5, 1, 5})))) + sum(take_rows(t, often));
  })(gradient_as<Hybrid<float>>(table));
  EXPECT_THAT(values_of(gradient.row_indices()), ElementsAre(1, 3, 5, 8));
  const Mat by_row{{0}, {0}, {0}, {20}, {0}, {2}, {0}, {0}, {0}};
  EXPECT_TRUE(same(elements_of(gradient), by_row + Mat(9, 70)));

  const auto bags = spadix::evaluate<Hybrid<float>>(
      exec(), embedding_bag(Expr(table), ints({1, 2}), ints({0, 0, 2, 2}), Reduce::sum, 0));
  EXPECT_THAT(values_of(bags.row_indices()), ElementsAre(1));
}

TEST(NewIndices, AllocateNothingOnceWarmWhateverTheCountOfDistinctRows) {
  constexpr int rows = 2000;
  Generator random(4);
  const auto table = make<Dense<float>>(random.matrix(rows, 4));
  const auto A = make<Csr<float>>(random.sample(Form::csr, rows, 4));
  const Vector<int> first("first", 300), second("second", 300), labels("labels", 300);
  const auto offsets = view_of<int>({0, 100, 300});
  const auto f = spadix::value_and_grad(exec(), [&](const Expr& t) {
    const Expr z = take_rows(t, first) - take_rows(t, second);
    return cross_entropy(z, labels, IgnoredIndex(0)) + sum(gather(sum(z, 1), 0, labels)) +
           sum(embedding_bag(t, second, offsets, Reduce::mean)) +
           sum(z * take_rows(Expr(A), first)) +
           sum(square(scatter_add(sum(z, 0), 0, labels, sum(z, 1))));
  });
  spadix::Adam adam(exec(), {}, table);
  Hybrid<float> gradient;
  std::set<std::int64_t> counts;
  Recorder recorder;
  for (int step = 0; step < 40; ++step) {
    if (step == 12) recorder.forget_events();
    for (const auto& [view, bound] : {std::pair(first, rows), std::pair(labels, 4),
                                      std::pair(second, step % 3 == 0 ? rows / 4 : rows)}) {
      const std::vector<int> indices = drawn(random, 300, bound);
      set_values(view, {indices.begin(), indices.end()});
    }
    gradient = std::get<1>(f(gradient_as<Hybrid<float>>(table)));
    adam.step(gradient);
    ASSERT_EQ(gradient.row_indices().extent(0), gradient.values().extent(0));
    counts.insert(gradient.nnz());
  }
  EXPECT_GT(counts.size(), 10U);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST(NewIndices, TakeOneWaitEachAndOneForTheirTable) {
  const auto table = make<Dense<double>>(Generator(1).matrix(50, 3));
  const Vector<int> p("p", 2), n("n", 2);
  const auto f = spadix::grad(
      exec(), [&](const Expr& t) { return sum(square(take_rows(t, p) - take_rows(t, n))); });
  spadix::Sgd sgd(exec(), {}, table);
  Recorder recorder;
  for (int step = 0; step < 6; ++step) {
    set_values(p, {9.0 + step, 1});
    set_values(n, {1, 20.0 + step});
    recorder.forget_events();
    sgd.step(f(gradient_as<Hybrid<double>>(table)));
  }
  const bool sorts = uses_teams() || spadix::detail::has_device;
  const auto count = [&](const char* event) {
    return std::count(recorder.timeline.begin(), recorder.timeline.end(), event);
  };
  EXPECT_EQ(count("download"), sorts ? 3 : 2);
  EXPECT_EQ(count("fence"), count("download"));
  EXPECT_EQ(std::count(recorder.kernels.begin(), recorder.kernels.end(), "spadix::sort::load"),
            sorts ? 1 : 0);
}

TEST(NewIndices, NeverOverwriteIndicesThatAreHeld) {
  const Dense<double> table("table", 50, 2);
  const Vector<int> rows("rows", 2);
  const auto f = spadix::grad(exec(), [&](const Expr& t) { return sum(take_rows(t, rows)); });
  std::vector<Kokkos::View<const int*, Memory>> held;
  for (int step = 0; step < 30; ++step) {
    set_values(rows, {40, 1.0 * step});
    held.push_back(std::get<0>(f(gradient_as<Hybrid<double>>(table))).row_indices());
  }
  for (int step = 0; step < 30; ++step) EXPECT_THAT(values_of(held[step]), ElementsAre(step, 40));
}

TEST(NewIndices, TheMemoryOfALargeCallIsGivenBack) {
  const Dense<double> table("table", 20'000, 16);
  std::vector<int> all(20'000);
  std::iota(all.rbegin(), all.rend(), 0);
  Vector<int> rows = view_of<int>(all);
  const auto f = spadix::grad(exec(), [&](const Expr& t) { return sum(sin(take_rows(t, rows))); });
  const Recorder recorder;
  f(gradient_as<Hybrid<double>>(table));
  EXPECT_GT(recorder.bytes, 5'000'000);
  rows = view_of<int>({3, 1});
  for (int step = 0; step < 50; ++step) f(gradient_as<Hybrid<double>>(table));
  EXPECT_LT(recorder.bytes, 1 << 20);
}

TEST(Slices, ALoopOfThemWritesTheGradientOnce) {
  const Dense<double> x("x", 40, 40);
  for (const bool of_rows : {true, false}) {
    const std::string text = spadix::explain(exec(), [&](const Expr& a) {
      Expr total = 0;
      for (int k = 0; k < 40; ++k)
        total += sum(sin(of_rows ? slice_rows(a, k, k + 1) : slice_columns(a, k, k + 1)));
      return total;
    })(x);
    EXPECT_NE(text.find("40 x 40"), std::string::npos);
    EXPECT_EQ(text.find("40 x 40"), text.rfind("40 x 40"));
  }
}

TEST(Slices, OfRowsTakeVectorsAndHugeProductsAndRefuseTheRest) {
  const Expr v = view_of<double>({1, 2, 3});
  const Expr a = make<Dense<double>>(Mat{{1, 2}, {3, 4}});
  EXPECT_THAT(evaluated(concat_rows(slice_rows(v, 1, 3), v)), ElementsAre(2, 3, 1, 2, 3));
  const Expr tall = Expr(Dense<double>("tall", 100'000, 1)) + 1;
  EXPECT_THAT(evaluated(sum(slice_rows(matmul(tall, transpose(tall)), 5, 7))), ElementsAre(2e5));
  EXPECT_ERROR(slice_rows(a, 1, 3), "2 x 2 and has no rows [1, 3)");
  EXPECT_ERROR(concat_rows(a, v), "the same number of columns");
  EXPECT_ERROR(spadix::concat_rows(Exprs()), "no parts");

  const Dense<double> y("y", 1, 2), da("da", 2, 2), both("both", 3, 2);
  spadix::slice_rows(exec(), make<Dense<double>>(Mat{{1, 2}, {3, 4}}), 1, 2, y);
  spadix::slice_rows_adjoint(exec(), Dense<double>("a", 2, 2), 0, 1, y, da);
  spadix::concat_rows(exec(), da, y, both);
  EXPECT_THAT(values_of(both), ElementsAre(3, 4, 0, 0, 3, 4));
}

TEST(Slices, OfManyRowsOfASparseMatrixFollowItsEntries) {
  const int n = 20'000'000;
  const Coo<double> a(exec(), n, n, view_of<int>({n - 1, 5, 2, n - 2}),
                      view_of<int>({0, 7, 1, n - 1}), view_of<double>({1, 2, 3, 4}));
  const Recorder recorder;
  const Sample rows =
      sample_from(spadix::evaluate<Coo<double>>(exec(), spadix::slice_rows(a, 3, n - 1)));
  EXPECT_THAT(rows.row_indices, ElementsAre(2, n - 5));
  EXPECT_THAT(rows.columns, ElementsAre(7, n - 1));
  const auto [da] =
      spadix::grad(exec(), [&](const Expr& x) { return sum(square(slice_rows(x, 3, n - 1))); })(a);
  EXPECT_THAT(values_of(da), ElementsAre(0, 4, 0, 8));
  EXPECT_LT(recorder.peak_bytes, 1 << 20);
}

TEST(IgnoredIndices, AreLeftOutOfValuesAndGradients) {
  const auto z = make<Dense<double>>(Mat{{0, 0}, {not_a_number, 1}});
  const auto labels = view_of<int>({1, -100});
  const auto f = spadix::value_and_grad(
      exec(), [&](const Expr& x) { return cross_entropy(x, labels, IgnoredIndex(-100)); });
  EXPECT_DOUBLE_EQ(std::get<0>(f(z)), std::log(2));
  EXPECT_THAT(values_of(std::get<1>(f(z))), ElementsAre(0.5, -0.5, 0, 0));
  const Kokkos::View<double, Memory> loss("loss");
  spadix::cross_entropy(exec(), z, labels, IgnoredIndex(-100), loss);
  EXPECT_DOUBLE_EQ(evaluated(loss)[0], std::log(2));
  set_values(labels, {1, -1});
  EXPECT_ERROR(f(z), "indices[1] is -1");
  set_values(labels, {-100, -100});
  EXPECT_EQ(std::get<0>(f(z)), 0);
  EXPECT_THAT(values_of(std::get<1>(f(z))), testing::Each(0));

  const auto table = make<Dense<double>>(Mat{{9}, {-2}, {-4}});
  const auto indices = view_of<int>({0, 1, 2, 0});
  const auto offsets = view_of<int>({0, 3, 4});
  const Dense<double> y("y", 2, 1);
  spadix::embedding_bag(exec(), table, indices, offsets, Reduce::max, IgnoredIndex(0), y);
  EXPECT_THAT(values_of(y), ElementsAre(-2, 0));
  const auto [gradient] = spadix::grad(exec(), [&](const Expr& t) {
    return sum(embedding_bag(t, indices, offsets, Reduce::mean, IgnoredIndex(0)));
  })(gradient_as<Hybrid<double>>(table));
  EXPECT_THAT(values_of(gradient.row_indices()), ElementsAre(1, 2));
  EXPECT_THAT(values_of(gradient), ElementsAre(0.5, 0.5));
}

TEST(Argmax, SettlesTiesNanAbsentEntriesAndEmptyLines) {
  const Mat a{{-1, 0, -2, 0},
              {3, 5, 5, 1},
              {0, 0, 0, 0},
              {7, not_a_number, 9, not_a_number},
              {-3, -1, -2, 0}};
  const Vector<int> by_row("places", 5);
  const Vector<std::int8_t> by_column("places", 4);
  for (const Form form : matrix_forms) {
    const Expr x = expr_of(sample_of(form, a));
    spadix::argmax(exec(), x, 1, by_row);
    EXPECT_THAT(values_of(by_row), ElementsAre(1, 1, 0, 1, 3));
    spadix::argmax(exec(), x, 0, by_column);
    EXPECT_THAT(values_of(by_column), ElementsAre(3, 3, 3, 3));
  }
  spadix::stored::argmax(exec(), make<Csr<float>>(a), -1, by_row);
  EXPECT_THAT(values_of(by_row), ElementsAre(0, 1, -1, 1, 1));
  spadix::argmax(exec(), Dense<float>("none", 5, 0), 1, by_row);
  EXPECT_THAT(values_of(by_row), testing::Each(-1));

  std::vector<double> line(9000, -infinity);
  const Vector<std::int64_t> one("place", 1);
  spadix::argmax(exec(), view_of<double>(line), 0, one);
  EXPECT_THAT(values_of(one), ElementsAre(0));
  line[7001] = line[300] = 2;
  spadix::argmax(exec(), view_of<double>(line), 0, one);
  EXPECT_THAT(values_of(one), ElementsAre(300));
  EXPECT_ERROR(spadix::argmax(exec(), view_of<double>(line), 0, Vector<std::int8_t>("place", 1)),
               "use a wider type");
  EXPECT_ERROR(spadix::argmax(exec(), make<Dense<float>>(a), 0, by_row), "a vector of 4");
}

}  // namespace
}  // namespace test
