// The entry points that take containers, with empty, moved-from, ill-shaped and overlapping ones.
#include <set>
#include <spadix/spadix.hpp>

#include "support/containers.hpp"

namespace test {
namespace {

using spadix::Expr;

Expr sum_of_cubes(const Expr& x) { return sum(x * x * x); }

template <class Matrix>
class EmptyMatrix : public testing::Test {};
using SparseFormats = testing::Types<Csr<double>, Coo<double>, Hybrid<double>>;
TYPED_TEST_SUITE(EmptyMatrix, SparseFormats);

TYPED_TEST(EmptyMatrix, IsRefusedByEveryEntryPoint) {
  const Mat elements{{1, 2}, {0, 3}};
  const auto A = make<TypeParam>(elements);
  const auto X = make<Dense<double>>(elements);
  const auto Y = make<Dense<double>>(elements);
  const auto Z = make<Dense<double>>(elements);
  const Folder folder;
  const std::string file = folder.write("kept.mtx", "kept");
  spadix::Sgd sgd(exec(), {}, A);

  TypeParam moved_from = A;
  const TypeParam taker = std::move(moved_from);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  for (const TypeParam& none : {TypeParam(), moved_from}) {
    const std::vector<std::function<void()>> calls{
        [&] { spadix::spmm(exec(), 1, none, X, 0, Y); },
        [&] { spadix::spmm(exec(), 1, X, spadix::transposed(none), 0, Y); },
        [&] { spadix::spmm_adjoint(exec(), none, X, X, A, Y); },
        [&] { spadix::spmm_adjoint(exec(), A, X, X, none, Y); },
        [&] { spadix::sddmm(exec(), 1, X, X, 0, none); },
        [&] { spadix::sddmm_adjoint(exec(), X, X, none, Y, Z); },
        [&] { spadix::to_csr(exec(), none); },
        [&] { spadix::to_coo(exec(), none); },
        [&] { spadix::to_hybrid(exec(), none); },
        [&] { spadix::to_dense(exec(), none); },
        [&] { spadix::coalesce(exec(), none); },
        [&] { none.with_values(A.values()); },
        [&] { spadix::write_matrix_market(exec(), file, none); },
        [&] { spadix::evaluate<Dense<double>>(exec(), none); },
        [&] { spadix::explain(exec(), none); },
        [&] { spadix::grad(exec(), sum_of_cubes)(none); },
        [&] { spadix::Adam(exec(), {}, none); },
        [&] { spadix::Lbfgs(exec(), {}, none); },
        [&] { sgd.step(none); }};
    for (std::size_t k = 0; k < calls.size(); ++k) {
      EXPECT_ERROR(calls[k](), "default-constructed or moved from") << "call " << k;
    }
  }
  for (const Mat& kept : {elements_of(taker), elements_of(Y), elements_of(Z)}) {
    EXPECT_TRUE(same(kept, elements));
  }
  EXPECT_EQ(read_bytes(file), "kept");
}

TEST(NullViews, AreRefused) {
  const Kokkos::View<double, Memory> scalar;  // it has one element, and no memory
  const Vector<double> values(static_cast<double*>(nullptr), 2);
  const Vector<int> indices(static_cast<int*>(nullptr), 2);
  const auto A = make<Csr<double>>(Mat{{1, 0}, {0, 1}});
  const auto x = view_of<double>({1, 2});
  const auto list = view_of<int>({0, 1});
  EXPECT_ERROR(spadix::evaluate<double>(exec(), scalar), "default-constructed or null view");
  EXPECT_ERROR(spadix::sum(exec(), x, scalar), "default-constructed or null view");
  EXPECT_ERROR(spadix::Sgd(exec(), {}, scalar), "parameter 0 is a default-constructed or null");
  EXPECT_ERROR(spadix::spmm(exec(), 1, A, values, 0, x), "X is a default-constructed or null");
  EXPECT_ERROR(spadix::spmm(exec(), 1, A, x, 0, values), "Y is a default-constructed or null");
  EXPECT_ERROR(A.with_values(values), "the values are a null view");
  EXPECT_ERROR(Coo<double>(exec(), 2, 2, list, indices, x), "columns is a null view");
  EXPECT_ERROR(Csr<double>(exec(), 1, 2, indices, list, x), "row_offsets is a null view");
  EXPECT_THAT(values_of(x), testing::ElementsAre(1, 2));
}

TEST(StridedValues, OfOneElementOrNoneAreRefusedOrTakenWithoutAnAbort) {
  const Dense<double> memory("memory", 2, 3);
  const auto column = [&](int count) { return Kokkos::subview(memory, std::pair(0, count), 0); };
  const auto one = view_of<int>({0});
  EXPECT_ERROR(Coo<double>(exec(), 1, 1, one, one, column(1)), "must be contiguous");
  EXPECT_EQ(Coo<double>(exec(), 1, 1, Vector<int>(), Vector<int>(), column(0)).nnz(), 0);
  const auto block = [&](int rows) {
    return Strided<double>(memory.data(), Kokkos::LayoutStride(rows, 3, 2, 1));
  };
  EXPECT_ERROR(Hybrid<double>(exec(), 1, one, block(1)), "must be contiguous and row-major");
  EXPECT_EQ(Hybrid<double>(exec(), 1, Vector<int>(), block(0)).values().extent(1), 2U);
}

TEST(Outputs, MayNotOverlapThemselves) {
  const auto A = make<Csr<double>>(Mat{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}});
  const auto X = make<Dense<double>>(Mat{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  const Vector<double> memory("memory", 32);
  for (int down = 0; down <= 5; ++down) {
    for (int across = 0; across <= 5; ++across) {
      std::set<int> addresses;
      for (int k = 0; k < 9; ++k) addresses.insert(k / 3 * down + k % 3 * across);
      const Strided<double> Y(memory.data(), Kokkos::LayoutStride(3, down, 3, across));
      if (addresses.size() == 9) {
        spadix::spmm(exec(), 1, A, X, 0, Y);
        EXPECT_EQ(values_of(Y), values_of(X));
        continue;
      }
      const std::vector<double> before = values_of(memory);
      const char* cause = "put two of its elements at one address";
      EXPECT_ERROR(spadix::spmm(exec(), 1, A, X, 0, Y), cause);
      EXPECT_ERROR(spadix::exp(exec(), X, Y), cause);
      EXPECT_ERROR(spadix::Adam(exec(), {}, Y), cause);
      EXPECT_EQ(values_of(memory), before);
    }
  }
}

TEST(FunctionObjects, RefuseBadCallsAndStayUsable) {
  const auto x = view_of<double>({1, 2});
  const auto wrong = view_of<double>({1, 2, 3});
  const auto w = view_of<double>({3, 4});
  const auto f = [&](const Expr& a) { return dot(square(a), w); };
  const auto value = spadix::value_and_grad(exec(), f);
  const auto gradient = spadix::grad(exec(), f);
  const auto reverse = spadix::vjp(exec(), f);
  const auto forward = spadix::jvp(exec(), f);
  const auto second = spadix::hvp(exec(), f);
  const auto checker = spadix::check_gradients(exec(), f);
  const auto explainer = spadix::explain(exec(), f);
  const auto pullback = std::get<1>(reverse(x));

  for (const auto& bad : {wrong, Vector<double>()}) {
    const std::string cause = "a vector of " + std::to_string(bad.size());
    EXPECT_ERROR(value(bad), cause);
    EXPECT_ERROR(gradient(bad), cause);
    EXPECT_ERROR(gradient(spadix::gradient_as<Coo<double>>(bad)), cause);
    EXPECT_ERROR(reverse(bad), cause);
    EXPECT_ERROR(pullback(bad), cause);
    EXPECT_ERROR(forward(std::tuple(bad), std::tuple(bad)), cause);
    EXPECT_ERROR(forward(std::tuple(x), std::tuple(bad)), cause);
    EXPECT_ERROR(second(std::tuple(x), std::tuple(bad)), cause);
    EXPECT_ERROR(static_cast<void>(checker(bad)), cause);
    EXPECT_ERROR(explainer(bad), cause);
    EXPECT_ERROR(spadix::evaluate<double>(exec(), bad), cause);
  }
  EXPECT_ERROR(second(std::tuple(x), std::tuple(x, x)), "there are 2 tangents for 1 arguments");
  EXPECT_ERROR(pullback(Expr()), "default-constructed");
  const auto nothing = [](const Expr&) { return Expr(); };
  EXPECT_ERROR(spadix::grad(exec(), nothing)(x), "default-constructed");
  EXPECT_ERROR(spadix::checkpoint(nothing)(x), "default-constructed");

  const auto slope = testing::ElementsAre(6, 16);
  EXPECT_EQ(std::get<0>(value(x)), 19);
  EXPECT_THAT(values_of(std::get<0>(gradient(x))), slope);
  EXPECT_THAT(values_of(std::get<0>(pullback(1))), slope);
  EXPECT_THAT(values_of(std::get<0>(second(std::tuple(x), std::tuple(x)))), slope);
  EXPECT_THAT(values_of(std::get<1>(forward(std::tuple(x), std::tuple(x)))),
              testing::ElementsAre(38));
  EXPECT_TRUE(checker(x).passed);
  EXPECT_THAT(explainer(x), testing::HasSubstr("kernels in double"));
}

template <class T>
void move_from(T& x) {
  const T taker = std::move(x);
}

TEST(MovedFrom, ObjectsWorkOrSaySo) {
  const auto x = view_of<double>({1, 2});
  auto f = spadix::value_and_grad(exec(), sum_of_cubes);
  move_from(f);
  EXPECT_EQ(std::get<0>(f(x)), 9);

  auto pullback = std::get<1>(spadix::vjp(exec(), sum_of_cubes)(x));
  spadix::Adam adam(exec(), {}, x);
  spadix::Lbfgs lbfgs(exec(), {}, x);
  const Folder folder;
  adam.save(folder / "state");
  move_from(pullback);
  move_from(adam);
  move_from(lbfgs);
  EXPECT_ERROR(pullback(1), "moved from");
  EXPECT_ERROR(adam.step(view_of<double>({1, 1})), "moved from");
  EXPECT_ERROR(adam.options(), "moved from");
  EXPECT_ERROR(adam.set_options({}), "moved from");
  EXPECT_ERROR(adam.save(folder / "state"), "moved from");
  EXPECT_ERROR(adam.load(folder / "state"), "moved from");
  EXPECT_ERROR(lbfgs.step([&] { return f(x); }), "moved from");
  EXPECT_THAT(values_of(x), testing::ElementsAre(1, 2));
}

template <class Optimizer>
class BadGradients : public testing::Test {};
using FirstOrder = testing::Types<spadix::Sgd, spadix::Adagrad, spadix::Rmsprop, spadix::Adadelta,
                                  spadix::Adam, spadix::AdamW>;
TYPED_TEST_SUITE(BadGradients, FirstOrder);

TYPED_TEST(BadGradients, ChangeNeitherParametersNorState) {
  const auto g = view_of<double>({1, -2});
  const auto trained = [&](bool with_bad_steps) {
    const auto p = view_of<double>({1, 2});
    const auto q = view_of<double>({3, 4});
    TypeParam optimizer(exec(), {}, p, q);
    optimizer.step(g, g);
    if (with_bad_steps) {
      EXPECT_ERROR(optimizer.step(g), "there are 1 gradients for 2 parameters");
      EXPECT_ERROR(optimizer.step(g, Vector<double>()), "gradient 1 is a vector of 0");
      EXPECT_ERROR(optimizer.step(g, view_of<float>({1, 2})), "gradient 1 holds float");
      EXPECT_ERROR(optimizer.step(g, q), "gradient 1 shares memory with parameter 1");
      EXPECT_ERROR(optimizer.step(g, p), "gradient 1 shares memory with parameter 0");
      EXPECT_ERROR(TypeParam(exec(), {}, p, q, p), "parameter 2 shares memory with parameter 0");
    }
    optimizer.step(g, g);
    return std::vector{values_of(p), values_of(q)};
  };
  EXPECT_EQ(trained(true), trained(false));
}

TYPED_TEST(BadGradients, WhoseSquareOverflowsLeaveNoNan) {
  const auto p = view_of<float>({1, 1});
  TypeParam optimizer(exec(), {}, p);
  optimizer.step(view_of<float>({2e19F, 1e30F}));
  optimizer.step(view_of<float>({1, 1}));
  for (const double x : values_of(p)) EXPECT_TRUE(std::isfinite(x));
}

}  // namespace
}  // namespace test
