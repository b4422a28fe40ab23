#include <numeric>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using testing::ElementsAre;

/// 0, 1, 2 and so on.
template <class Layout = Kokkos::LayoutRight>
Batch<double, Layout> counting(int members, int rows, int cols) {
  const Batch<double, Layout> view("counting", members, rows, cols);
  ComplexList list(view.size());
  std::iota(list.begin(), list.end(), 0.0);
  return filled(view, list);
}

std::vector<double> batch_elements(const Expr& x) {
  return list_of(spadix::evaluate<Batch<double>>(exec(), x));
}

Csr<double> upper_triangle() { return make<Csr<double>>(Mat{{1, 2}, {0, 3}}); }

TEST(Batches, MultiplyWithARowOfValuesEach) {
  const Csr<double> a = upper_triangle();
  const auto v = make<Dense<double>>(Mat{{1, 2, 3}, {4, 5, 6}});
  const auto x = filled(Batch<double>("x", 2, 2, 1), {1, 10, 2, 20});
  const auto product = [&](const Expr& own, const Expr& by) {
    return matmul(with_values(a, own), by);
  };
  const auto [y, pullback] = spadix::vjp<Batch<double>>(exec(), product)(v, x);
  EXPECT_THAT(list_of(y), ElementsAre(21, 30, 108, 120));
  const auto [dv, dx] = pullback(filled(Batch<double>("g", 2, 2, 1), {1, 2, 3, 4}));
  EXPECT_THAT(list_of(dv), ElementsAre(1, 10, 20, 6, 60, 80));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 8, 12, 39));
}

TEST(Batches, SumTheGradientOfAnOperandThatTheyShare) {
  const auto loss = [](const Expr& a, const Expr& x, const Expr& bias) {
    return sum(matmul(a, x) + bias);
  };
  const auto [value, da, dx, dbias] = spadix::value_and_grad(exec(), loss)(
      upper_triangle(), counting<Kokkos::LayoutLeft>(3, 2, 2), view_of<double>({1, 2}));
  EXPECT_EQ(value, 27 + 5 * 39 + 18);
  EXPECT_THAT(list_of(da), ElementsAre(27, 39, 39));
  EXPECT_THAT(list_of(dx), ElementsAre(1, 1, 5, 5, 1, 1, 5, 5, 1, 1, 5, 5));
  EXPECT_THAT(list_of(dbias), ElementsAre(6, 6));
}

TEST(Batches, ReduceAlongEachAxis) {
  const Expr x = counting(2, 2, 3);
  EXPECT_THAT(evaluated(sum(x, 0)), ElementsAre(6, 8, 10, 12, 14, 16));
  EXPECT_THAT(evaluated(sum(x, 1)), ElementsAre(3, 5, 7, 15, 17, 19));
  EXPECT_THAT(evaluated(mean(x, -1)), ElementsAre(1, 4, 7, 10));
  EXPECT_THAT(evaluated(spadix::stored::max(x, 1)), ElementsAre(3, 4, 5, 9, 10, 11));
  EXPECT_THAT(evaluated(sum(x * x)), ElementsAre(506));
}

TEST(Reshape, AndPermuteMoveElementsAsNumPyDoes) {
  const Expr x = counting<Kokkos::LayoutLeft>(2, 2, 3);
  EXPECT_THAT(evaluated(reshape(x, {4, -1})), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_THAT(batch_elements(permute(x, {1, 0, 2})),
              ElementsAre(0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11));
  EXPECT_THAT(batch_elements(permute(x, {2, 0, 1})),
              ElementsAre(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11));
  EXPECT_THAT(batch_elements(permute(x, {1, 2, 0})),
              ElementsAre(0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11));
  EXPECT_THAT(batch_elements(permute(x, {-1, 1, 0})),
              ElementsAre(0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11));
}

TEST(Reshape, LeavesAPullbackItsOwnCopy) {
  const auto x = view_of<double>({1, 2, 3, 4});
  const auto squares = [](const Expr& own) { return square(reshape(own, {2, 1, 2})); };
  const auto [y, pullback] = spadix::vjp<Batch<double>>(exec(), squares)(x);
  fill(x, 0);
  filled(y, {1, 1, 1, 1});
  EXPECT_THAT(list_of(std::get<0>(pullback(y))), ElementsAre(2, 4, 6, 8));
}

TEST(Batches, NameTheShapesThatDoNotFit) {
  const Expr x = counting(2, 2, 3);
  EXPECT_ERROR(x + counting(3, 2, 3), "2 x 2 x 3 and 3 x 2 x 3, whose batches do not broadcast");
  EXPECT_ERROR(matmul(counting(4, 1, 2), x), "4 x 1 x 2 and 2 x 2 x 3, whose batches do not");
  EXPECT_ERROR(reshape(x, {5, -1}), "2 x 2 x 3 and the new shape is {5, -1}");
  EXPECT_ERROR(reshape(x, {1, 2, 2, 3}), "at most three axes");
  EXPECT_ERROR(permute(x, {0, 1, 1}), "each of its 3 axes once");
  EXPECT_ERROR(evaluated(reshape(upper_triangle(), {4})), "write to_dense()");
  EXPECT_ERROR(spadix::evaluate<Csr<double>>(exec(), x), "name a view of rank 3");
  EXPECT_ERROR(with_values(upper_triangle(), x), "or for a batch members x 3");
}

}  // namespace
}  // namespace test
