// The eager products of complex operands and of batches, and their kernels in a graph.
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"

namespace test {
namespace {

using spadix::conjugate_transposed;
using spadix::transposed;
using testing::HasSubstr;
using Number = std::complex<double>;

/// The oracle's matrix.
struct Grid {
  int rows;
  int cols;
  ComplexList items = ComplexList(static_cast<std::size_t>(rows) * cols);

  Number& at(int i, int j) { return items[static_cast<std::size_t>(i) * cols + j]; }
  Number at(int i, int j) const { return items[static_cast<std::size_t>(i) * cols + j]; }

  Grid flipped(bool conjugates = false) const {
    Grid other{cols, rows};
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) other.at(j, i) = conjugates ? std::conj(at(i, j)) : at(i, j);
    }
    return other;
  }
  Grid operator*(const Grid& b) const {
    Grid c{rows, b.cols};
    for (int i = 0; i < rows; ++i) {
      for (int k = 0; k < cols; ++k) {
        for (int j = 0; j < b.cols && at(i, k) != 0.0; ++j) c.at(i, j) += at(i, k) * b.at(k, j);
      }
    }
    return c;
  }
  ComplexList picked(const Sample& s) const {
    ComplexList list(s.columns.size());
    for (std::size_t p = 0; p < list.size(); ++p) list[p] = at(s.row_indices[p], s.columns[p]);
    return list;
  }
};

template <class T>
ComplexList numbers_of(const T& x) {
  const auto list = list_of(x);
  return {list.begin(), list.end()};
}

/// A vector is one column.
template <class View>
Grid grid_of(const View& x) {
  return {static_cast<int>(x.extent(0)), static_cast<int>(x.extent(1)), numbers_of(x)};
}

template <class Matrix>
Grid grid_of(const Sample& s, const Matrix& a) {
  const ComplexList values = numbers_of(a);
  Grid grid{s.rows, s.cols};
  for (std::size_t p = 0; p < values.size(); ++p)
    grid.at(s.row_indices[p], s.columns[p]) += values[p];
  return grid;
}

ComplexList blended(Number alpha, ComplexList x, Number beta, const ComplexList& y) {
  for (std::size_t k = 0; k < x.size(); ++k) x[k] = alpha * x[k] + beta * y[k];
  return x;
}

template <class T>
testing::AssertionResult holds(const T& x, const ComplexList& expected) {
  const auto parts = [](const ComplexList& list) {
    std::vector<double> all;
    for (const Number z : list) all.insert(all.end(), {z.real(), z.imag()});
    return all;
  };
  using Real = spadix::detail::RealOf<typename T::value_type>;
  return near(parts(numbers_of(x)), parts(expected), tolerance_of<Real>);
}

/// The pattern of `s` in the format of the real `Matrix`, with seeded values of any type.
template <class Value, class Matrix>
auto random_on(Generator& random, const Sample& s) {
  const auto like = make<Matrix>(s);
  if constexpr (form_of<Matrix>() == Form::hybrid) {
    return like.with_values(random_view<Dense<Value>>(random, s.listed_rows.size(), s.cols));
  } else {
    return like.with_values(random_view<Vector<Value>>(random, s.values.size()));
  }
}

template <class View>
View without_numbers(int rows, int cols) {
  const View view("test", rows, cols);
  return filled(view, ComplexList(view.size(), {not_a_number, not_a_number}));
}

/// Both products with A, its transpose and its conjugate transpose.
template <class Matrix, class OfA, class Input, class Output>
void expect_complex_products(const Sample& s, int width) {
  SCOPED_TRACE(testing::Message() << s.name() << ", width " << width);
  Generator random(width);
  const auto A = random_on<OfA, Matrix>(random, s);
  const Grid a = grid_of(s, A);
  const auto X = random_view<Input>(random, s.cols, width);
  const auto Y = without_numbers<Output>(s.rows, width);
  spadix::spmm(exec(), 1, A, X, 0, Y);
  EXPECT_TRUE(holds(Y, (a * grid_of(X)).items));

  const auto G = random_view<Input>(random, s.rows, width);
  const auto Z = random_view<Output>(random, s.cols, width);
  ComplexList expected = blended(-2, (a.flipped(true) * grid_of(G)).items, 0.5, numbers_of(Z));
  spadix::spmm(exec(), -2.0F, conjugate_transposed(A), G, 0.5, Z);
  EXPECT_TRUE(holds(Z, expected));
  expected = blended({0.5, -1}, (a.flipped() * grid_of(G)).items, {0, 1}, expected);
  spadix::spmm(exec(), Complex(0.5, -1), transposed(A), G, Kokkos::complex<float>(0, 1), Z);
  EXPECT_TRUE(holds(Z, expected));

  const auto U = random_view<Input>(random, s.rows, width);
  const auto S = random_on<typename Output::value_type, Matrix>(random, s);
  const Grid dots = grid_of(U) * grid_of(X).flipped();
  expected = blended({1, 2}, dots.picked(s), -1, numbers_of(S));
  spadix::sddmm(exec(), Complex(1, 2), U, X, -1, S);
  EXPECT_TRUE(holds(S, expected));
  filled(S.values(), ComplexList(expected.size(), {not_a_number, not_a_number}));
  spadix::sddmm(exec(), 1, X, U, 0, conjugate_transposed(S));
  EXPECT_TRUE(holds(S, dots.flipped().flipped(true).picked(s)));
}

template <class Matrix>
class ComplexProducts : public testing::Test {
 protected:
  Sample pattern(int rows, int cols, double density = 0.5) {
    return random.sample(form_of<Matrix>(), rows, cols, density);
  }

  Generator random{5};
};
using ComplexPatterns = testing::Types<Csr<float>, Csr<double>, Coo<float>, Hybrid<double>>;
TYPED_TEST_SUITE(ComplexProducts, ComplexPatterns);

TYPED_TEST(ComplexProducts, MatchTheOracleAtEveryWidth) {
  using Value = Kokkos::complex<typename TypeParam::value_type>;
  for (int width = 0; width <= 135; width += width < 68 ? 1 : 11) {
    expect_complex_products<TypeParam, Value, Dense<Value>, Dense<Value>>(this->pattern(7, 9),
                                                                          width);
  }
}

TYPED_TEST(ComplexProducts, MatchTheOracleInEveryLayoutAndMixture) {
  using Real = typename TypeParam::value_type;
  using Value = Kokkos::complex<typename TypeParam::value_type>;
  for (const int width : {1, 3, 20}) {
    for (const Sample& s : {this->pattern(9, 6), this->pattern(70, 80, 0.005), this->pattern(0, 3),
                            this->pattern(3, 0)}) {
      expect_complex_products<TypeParam, Value, Left<Value>, Left<Value>>(s, width);
      expect_complex_products<TypeParam, Real, Dense<Value>, Dense<Value>>(s, width);
      expect_complex_products<TypeParam, Real, Left<Value>, Left<Value>>(s, width);
      expect_complex_products<TypeParam, Value, Dense<Real>, Dense<Value>>(s, width);
      expect_complex_products<TypeParam, Real, Dense<Real>, Dense<Value>>(s, width);
    }
  }
}

TYPED_TEST(ComplexProducts, TakeVectorsAndTheDenseFactorFirst) {
  using Value = Kokkos::complex<typename TypeParam::value_type>;
  const Sample s = this->pattern(8, 5);
  const auto A = random_on<Value, TypeParam>(this->random, s);
  const Grid a = grid_of(s, A);
  const auto wide = random_view<Dense<Value>>(this->random, 5, 3);
  const auto x = Kokkos::subview(wide, Kokkos::ALL, 1);
  const Vector<Value> y("y", 8);
  spadix::spmm(exec(), 1, A, x, 0, y);
  EXPECT_TRUE(holds(y, (a * grid_of(x)).items));
  spadix::spmm(exec(), 1, y, A, 0, x);
  EXPECT_TRUE(holds(x, (a.flipped() * grid_of(y)).items));
  const auto X = random_view<Dense<Value>>(this->random, 4, 5);
  const Dense<Value> Y("Y", 4, 8);
  spadix::spmm(exec(), 1, X, conjugate_transposed(A), 0, Y);
  EXPECT_TRUE(holds(Y, (grid_of(X) * a.flipped(true)).items));
}

template <class Real>
void expect_special_rows() {
  using Value = Kokkos::complex<Real>;
  Sample twins;
  twins.form = Form::csr;
  twins.rows = twins.cols = 600;
  for (int i = 0; i < twins.rows; ++i) {
    for (int k = 0; k < 9; ++k) twins.add(i, i / (i < 300 ? 3 : 2) + 7 * k, 1);
  }
  Sample uneven;  // one row is cut into pieces, and another is carried on in double
  uneven.form = Form::csr;
  uneven.rows = 3;
  uneven.cols = 17000;
  for (int j = 0; j < uneven.cols; ++j) uneven.add(0, j, 1);
  for (int j = 0; j < 2500; ++j) uneven.add(2, 3 * j, 1);
  for (const int width : {1, 5, 40}) {
    expect_complex_products<Csr<Real>, Value, Dense<Value>, Dense<Value>>(twins, width);
    expect_complex_products<Csr<Real>, Value, Dense<Value>, Dense<Value>>(uneven, width / 4 + 1);
  }
}

TEST(ComplexKernels, SumTwinsAndLongRows) {
  expect_special_rows<float>();
  expect_special_rows<double>();
}

/// Each thread adds into sums of its own, and from the fifth product on in panels.
template <class Real>
void expect_tall_transposes() {
  using Value = Kokkos::complex<Real>;
  Generator random(6);
  const Sample s = random.sample(Form::csr, 7000, 80, 0.5, Tidiness::clean);
  const auto A = random_on<Value, Csr<Real>>(random, s);
  const Grid adjoint = grid_of(s, A).flipped(true);
  for (const int width : {1, 3, 12, 35}) {
    const auto X = random_view<Dense<Value>>(random, s.rows, width);
    const auto Y = without_numbers<Dense<Value>>(s.cols, width);
    spadix::spmm(exec(), 1, conjugate_transposed(A), X, 0, Y);
    EXPECT_TRUE(holds(Y, (adjoint * grid_of(X)).items)) << width;
    const ComplexList first = numbers_of(Y);
    for (int call = 0; call < (width > 32 ? 5 : 0); ++call)
      spadix::spmm(exec(), 1, conjugate_transposed(A), X, 0, Y);
    EXPECT_TRUE(numbers_of(Y) == first) << width;
  }
}

TEST(ComplexKernels, RepeatTheTransposedProductsOfATallMatrix) {
  expect_tall_transposes<float>();
  expect_tall_transposes<double>();
}

/// Of `loss`, which is linear or quadratic in `x`, in the real and the imaginary direction apart.
template <class View, class Loss>
ComplexList differences_of(const View& x, const Loss& loss) {
  const ComplexList start = numbers_of(x);
  ComplexList gradient(start.size());
  for (std::size_t k = 0; k < start.size(); ++k) {
    for (const Number step : {Number(1, 0), Number(-1, 0), Number(0, 1), Number(0, -1)}) {
      ComplexList moved = start;
      moved[k] += step;
      filled(x, moved);
      gradient[k] += 0.5 * step * loss();
    }
  }
  filled(x, start);
  return gradient;
}

template <class T, class U>
double real_inner(const T& cotangent, const U& y) {
  const ComplexList a = numbers_of(cotangent);
  const ComplexList b = numbers_of(y);
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) sum += (std::conj(a[k]) * b[k]).real();
  return sum;
}

template <class Value>
auto random_batch(Generator& random, int members, int rows, int cols) {
  return random_view<Batch<Value, Kokkos::LayoutLeft>>(random, members, rows, cols);
}

template <class Matrix, class OfA, class OfX, class OfY>
void expect_adjoints(int members, int of_x) {
  Generator random(7);
  const Sample s = random.sample(form_of<Matrix>(), 4, 3, 0.7);
  SCOPED_TRACE(testing::Message() << s.name() << ", members " << members << " and " << of_x);
  const auto A = random_on<OfA, Matrix>(random, s);
  const auto dA = random_on<OfA, Matrix>(random, s);
  const auto same_pattern = A.with_values(dA.values());
  const auto check = [&](const auto& factor, bool is_first, int inner, int outer) {
    const auto make_dense = [&](auto value, int count, int extent) {
      return random_batch<decltype(value)>(random, count, is_first ? extent : 2,
                                           is_first ? 2 : extent);
    };
    const auto X = make_dense(OfX(), of_x, inner);
    const auto dX = make_dense(OfX(), of_x, inner);
    const auto Y = make_dense(OfY(), members, outer);
    const auto dY = make_dense(OfY(), members, outer);
    const auto loss = [&] {
      is_first ? spadix::spmm(exec(), 1, factor, X, 0, Y)
               : spadix::spmm(exec(), 1, X, factor, 0, Y);
      return real_inner(dY, Y);
    };
    is_first ? spadix::spmm_adjoint(exec(), factor, X, dY, same_pattern, dX)
             : spadix::spmm_adjoint(exec(), X, factor, dY, dX, dA);
    EXPECT_TRUE(holds(dA, differences_of(A.values(), loss)));
    EXPECT_TRUE(holds(dX, differences_of(X, loss)));
  };
  check(A, true, 3, 4);
  check(A, false, 4, 3);
  check(conjugate_transposed(A), true, 4, 3);
  check(conjugate_transposed(A), false, 3, 4);

  const auto U = random_batch<OfA>(random, members, 4, 2);
  const auto dU = random_batch<OfA>(random, members, 4, 2);
  const auto V = random_batch<OfX>(random, of_x, 3, 2);
  const auto dV = random_batch<OfX>(random, of_x, 3, 2);
  const auto S = random_on<OfY, Matrix>(random, s);
  const auto dS = random_on<OfY, Matrix>(random, s);
  const auto loss = [&] {
    spadix::sddmm(exec(), 1, U, V, 0, S);
    return real_inner(dS, S);
  };
  spadix::sddmm_adjoint(exec(), U, V, dS, dU, dV);
  EXPECT_TRUE(holds(dU, differences_of(U, loss)));
  EXPECT_TRUE(holds(dV, differences_of(V, loss)));
}

TEST(ComplexKernels, HaveAdjointsThatMatchDifferences) {
  for (const auto& [members, of_x] : {std::pair(1, 1), std::pair(3, 3), std::pair(2, 1)}) {
    expect_adjoints<Csr<double>, Complex, Complex, Complex>(members, of_x);
    expect_adjoints<Hybrid<double>, Complex, Complex, Complex>(members, of_x);
    expect_adjoints<Coo<double>, double, Complex, Complex>(members, of_x);
    expect_adjoints<Csr<double>, Complex, double, Complex>(members, of_x);
    expect_adjoints<Csr<double>, double, double, double>(members, of_x);
  }
}

template <class Value>
void expect_members_one_by_one() {
  Generator random(3);
  const Sample s = random.sample(Form::csr, 6, 5);
  const auto A = random_on<Value, Csr<double>>(random, s);
  const auto S = random_on<Value, Csr<double>>(random, s);
  const auto X = random_view<Batch<Value>>(random, 3, 5, 4);
  const auto Y = random_batch<Value>(random, 3, 6, 4);
  spadix::spmm(exec(), 1, A, X, 0, Y);
  spadix::spmm(exec(), 3, A, X, -2, Y);
  spadix::sddmm(exec(), 1, Y, X, 0, S);
  ComplexList total(s.values.size());
  for (int b = 0; b < 3; ++b) {
    const Grid x = grid_of(Kokkos::subview(X, b, Kokkos::ALL, Kokkos::ALL));
    const Grid y = grid_of(s, A) * x;
    EXPECT_TRUE(holds(Kokkos::subview(Y, b, Kokkos::ALL, Kokkos::ALL), y.items));
    total = blended(1, (y * x.flipped()).picked(s), 1, total);
  }
  EXPECT_TRUE(holds(S, total));
  spadix::sddmm(exec(), 1, Batch<Value>("U", 0, 6, 4), Dense<Value>("V", 5, 4), 0, S);
  EXPECT_TRUE(holds(S, ComplexList(total.size())));
}

TEST(ComplexKernels, TakeBatches) {
  expect_members_one_by_one<double>();
  expect_members_one_by_one<Complex>();
}

TEST(ComplexKernels, TakeASparseCotangent) {
  Generator random(4);
  const Sample s = random.sample(Form::csr, 5, 4);
  const Sample g = random.sample(Form::coo, 3, 5, 0.6, Tidiness::messy);
  const auto A = random_on<Complex, Csr<double>>(random, s);
  const auto dA = random_on<Complex, Csr<double>>(random, s);
  const auto G = random_on<Complex, Coo<double>>(random, g);
  const auto X = random_view<Dense<Complex>>(random, 4, 3);
  const Dense<Complex> dX("dX", 4, 3);
  spadix::spmm_adjoint(exec(), A, X, conjugate_transposed(G), dA, dX);
  const Grid dy = grid_of(g, G).flipped(true);
  EXPECT_TRUE(holds(dX, (grid_of(s, A).flipped(true) * dy).items));
  EXPECT_TRUE(holds(dA, (dy * grid_of(X).flipped(true)).picked(s)));
}

TEST(ComplexKernels, NameTheTypesAndShapesThatDoNotFit) {
  const auto A = make<Csr<double>>(Mat{{1, 0}, {2, 3}});
  const auto C = A.with_values(Vector<Complex>("values", 3));
  const Dense<double> X("X", 2, 3);
  const Dense<double> Y("Y", 2, 3);
  const Dense<Complex> Z("Z", 2, 3);
  EXPECT_ERROR(spadix::spmm(exec(), 1, C, X, 0, Y),
               "A is complex, so Y must hold Kokkos::complex<double>, but it holds double");
  EXPECT_ERROR(spadix::spmm(exec(), Complex(1, 0), A, X, 0, Y), "alpha is complex, so Y must hold");
  EXPECT_ERROR(spadix::sddmm(exec(), 1, X, Z, 0, A), "V is complex, so S must hold");
  EXPECT_ERROR(spadix::spmm_adjoint(exec(), A, X, Z, C, Y),
               "dA holds Kokkos::complex<double> but must hold double, like A");
  EXPECT_ERROR(spadix::sddmm_adjoint(exec(), Z, X, C, Y, Dense<double>("dV", 2, 3)),
               "dU holds double but must hold Kokkos::complex<double>, like U");
  const Batch<double> four("X", 4, 2, 3);
  const Batch<double> five("Y", 5, 2, 3);
  EXPECT_ERROR(spadix::spmm(exec(), 1, A, four, 0, five), "Y is 5 x 2 x 3 but must be 4 x 2 x 3");
  EXPECT_ERROR(spadix::spmm(exec(), 1, A, four, 0, Y), "Y is 2 x 3 but must be 4 x 2 x 3");
  EXPECT_ERROR(spadix::sddmm(exec(), 1, four, five, 0, A),
               "U is 4 x 2 x 3 and V is 5 x 2 x 3, whose batches do not broadcast");
}

int count_of(const std::string& text, const std::string& kernel) {
  int count = 0;
  for (auto at = text.find('\n' + kernel); at != std::string::npos;
       at = text.find('\n' + kernel, at + 1)) {
    ++count;
  }
  return count;
}

class ComplexGraph : public testing::Test {
 protected:
  Generator random{9};
  Sample s = random.sample(Form::csr, 7, 7, 0.7, Tidiness::clean);
  Csr<Complex> A = random_on<Complex, Csr<double>>(random, s);
  Dense<Complex> X = random_view<Dense<Complex>>(random, 7, 3);

  /// The gradients are those of the real products, and take this many complex kernels in their
  /// place.
  template <class Loss, class Second>
  void expect_fused(const Loss& loss, const Second& x, int spmms, int sddmms) {
    spadix::Options plain;
    plain.rewrite = false;
    const auto [value, da, dx] = spadix::value_and_grad(exec(), loss, plain)(A, x);
    const auto fused = spadix::value_and_grad(exec(), loss);
    for (int call = 0; call < 4; ++call) {  // the later ones keep their plan
      const auto [own, own_da, own_dx] = fused(A, x);
      EXPECT_NEAR(own, value, 1e-10);
      EXPECT_TRUE(holds(own_da, numbers_of(da)));
      EXPECT_TRUE(holds(own_dx, numbers_of(dx)));
    }
    const std::string text = spadix::explain(exec(), loss)(A, x);
    EXPECT_EQ(count_of(text, "complex_spmm"), spmms) << text;
    EXPECT_EQ(count_of(text, "complex_sddmm"), sddmms) << text;
    EXPECT_EQ(count_of(text, "spmm") + count_of(text, "sddmm") + count_of(text, "walk"), 0) << text;
  }
};

TEST_F(ComplexGraph, WritesAProductWithOneKernel) {
  const auto real_a = make<Csr<double>>(s);
  const Grid a = grid_of(s, A);
  const Grid x = grid_of(X);
  const auto expect_one = [](const Expr& y, const Grid& expected) {
    EXPECT_TRUE(holds(spadix::evaluate<Dense<Complex>>(exec(), y), expected.items));
    EXPECT_THAT(spadix::explain(exec(), y), HasSubstr("\n1 kernels"));
  };
  expect_one(matmul(Expr(A), X), a * x);
  expect_one(matmul(Expr(conjugate_transposed(A)), X), a.flipped(true) * x);
  expect_one(matmul(transpose(Expr(X)), A), x.flipped() * a);
  expect_one(matmul(Expr(A), conj(Expr(X))), a * x.flipped().flipped(true));
  expect_one(matmul(Expr(real_a), X), grid_of(s, real_a) * x);
}

TEST_F(ComplexGraph, FusesTheProductsOfGradients) {
  const auto power = [](const Expr& y) { return sum(square(real(y)) + 2 * square(imag(y))); };
  const auto once = [&](const Expr& a, const Expr& x) { return power(matmul(a, x)); };
  expect_fused(once, X, 2, 1);
  expect_fused(once, random_view<Vector<Complex>>(random, 7), 2, 1);
  expect_fused([&](const Expr& a, const Expr& x) { return power(matmul(transpose(x), conj(a))); },
               X, 2, 1);
  expect_fused([&](const Expr& a,
                   const Expr& x) { return power(matmul(a, matmul(a, x)) - Complex(0, 1) * x); },
               X, 4, 2);
  expect_fused(
      [&](const Expr& a, const Expr& x) { return power(a * matmul(x, transpose(conj(x)))); }, X, 2,
      1);
}

TEST_F(ComplexGraph, LeavesProductsThatAreNotComplexOnes) {
  const Expr a = A;
  const Expr x = X;
  const Expr re = matmul(real(a), real(x)) + matmul(imag(a), imag(x));
  const Expr im = matmul(real(a), imag(x)) + matmul(imag(a), real(x));
  const Expr y = spadix::make_complex(re, im);
  Grid imaginary = grid_of(s, A);
  for (Number& z : imaginary.items) z = z.imag();
  Grid expected = grid_of(s, A) * grid_of(X);
  const Grid twice = imaginary * grid_of(X);
  for (std::size_t k = 0; k < twice.items.size(); ++k)
    expected.items[k] += 2 * twice.items[k].imag();
  EXPECT_TRUE(holds(spadix::evaluate<Dense<Complex>>(exec(), y), expected.items));
}

}  // namespace
}  // namespace test
