// Each op as an expression, as an eager call and as an eager adjoint.
#include "program.hpp"

namespace released {
namespace {

using spadix::Diagonal;
using spadix::Reduce;
using spadix::Triangle;

/// Overwrites what an earlier call left in a cotangent.
void spoil_one(const Csr& cotangent) { Kokkos::deep_copy(cotangent.values(), -9); }
template <class View>
void spoil_one(const View& cotangent) {
  Kokkos::deep_copy(cotangent, -9);
}
template <class... Cotangents>
void spoil(const Cotangents&... cotangents) {
  (spoil_one(cotangents), ...);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define LIST(...) __VA_ARGS__
/// The expression and the eager call both give `value`.
#define EXPECT_VALUE(op, arguments, output, value)                      \
  spadix::op(Exec(), LIST arguments, filled(output, {-9, -9, -9, -9})); \
  EXPECT_NUMBERS((output), LIST value);                                 \
  EXPECT_NUMBERS((spadix::op arguments), LIST value)
/// For the output's cotangent 1, 2, ..., by rows, the adjoint gives `derivatives`.
#define EXPECT_ADJOINT(op, arguments, output, cotangents, derivatives)                         \
  spoil cotangents;                                                                            \
  spadix::op##_adjoint(Exec(), LIST arguments, filled(output, {1, 2, 3, 4}), LIST cotangents); \
  EXPECT_NUMBERS(cotangents, LIST derivatives)
#define EXPECT_OP(op, arguments, output, value, cotangents, derivatives) \
  EXPECT_VALUE(op, arguments, output, value);                            \
  EXPECT_ADJOINT(op, arguments, output, cotangents, derivatives)
/// For the ops that have no expression of the same name.
#define EXPECT_EAGER(op, arguments, output, value, cotangents, derivatives) \
  spadix::op(Exec(), LIST arguments, filled(output, {-9, -9, -9, -9}));     \
  EXPECT_NUMBERS((output), LIST value);                                     \
  EXPECT_ADJOINT(op, arguments, output, cotangents, derivatives)
/// An eager call on numbers alone.
#define EXPECT_OF_NUMBERS(op, arguments, value)        \
  spadix::op(Exec(), LIST arguments, filled(s, {-9})); \
  EXPECT_NUMBERS((s), value)
// NOLINTEND(bugprone-macro-parentheses)

struct Operands {
  void arithmetic() const;
  void functions() const;
  void numbers_alone() const;
  void products() const;
  void reductions() const;
  void stored_entries() const;
  void indexing() const;
  void formats() const;
  void solves() const;
  void kernels() const;

  Vector x = vector_with({1, 4});
  Vector z = vector_with({-2, 3});
  Vector w = vector_with({2, 5});
  Vector u = vector_with({4, 5, 6});
  Csr A = upper_csr();
  Dense M = matrix_with(2, {1, 2, 3, 4});
  Dense T = matrix_with(2, {0, 1, 1, 0});

  Vector dx{"dx", 2};
  Vector dz{"dz", 2};
  Vector dw{"dw", 2};
  Vector du{"du", 3};
  Csr dA = A.with_values(Vector("dA", 3));
  Dense dM{"dM", 2, 2};
  Dense dT{"dT", 2, 2};

  Scalar s{"s"};
  Vector y{"y", 2};
  Dense Y{"Y", 2, 2};
};

void Operands::arithmetic() const {
  EXPECT_EAGER(add, (x, z), y, (-1, 7), (dx, dz), (1, 2, 1, 2));
  EXPECT_EAGER(add, (x, z, w), y, (1, 12), (dx, dz, dw), (1, 2, 1, 2, 1, 2));
  EXPECT_EAGER(add, (x, 2.0), y, (3, 6), (dx), (1, 2));
  EXPECT_EAGER(add, (2, x, z), y, (1, 9), (dx, dz), (1, 2, 1, 2));
  EXPECT_EAGER(add, (x, 2 * Expr(z)), y, (-3, 10), (dx), (1, 2));
  EXPECT_EAGER(subtract, (x, z), y, (3, 1), (dx, dz), (1, 2, -1, -2));
  EXPECT_EAGER(subtract, (x, z, w), y, (1, -4), (dx, dz, dw), (1, 2, -1, -2, -1, -2));
  EXPECT_EAGER(subtract, (x, 2), y, (-1, 2), (dx), (1, 2));
  EXPECT_EAGER(subtract, (2.0, x), y, (1, -2), (dx), (-1, -2));
  EXPECT_EAGER(multiply, (x, z), y, (-2, 12), (dx, dz), (-2, 6, 1, 8));
  EXPECT_EAGER(multiply, (x, z, w), y, (-4, 60), (dx, dz, dw), (-4, 30, 2, 40, -2, 24));
  EXPECT_EAGER(multiply, (x, 3.0F), y, (3, 12), (dx), (3, 6));
  EXPECT_EAGER(multiply, (3.0, A, M), Y, (3, 12, 0, 36), (dA, dM), (3, 12, 48, 3, 12, 0, 36));
  EXPECT_EAGER(divide, (z, x), y, (-2, 0.75), (dz, dx), (1, 0.5, 2, -0.375));
  EXPECT_EAGER(divide, (z, x, 2), y, (-1, 0.375), (dz, dx), (0.5, 0.25, 1, -0.1875));
  EXPECT_EAGER(divide, (x, 2.0), y, (0.5, 2), (dx), (0.5, 1));
  EXPECT_EAGER(divide, (8, x), y, (8, 2), (dx), (-8, -1));

  const Expr a = x;
  EXPECT_NUMBERS((a + z, a - z, a * z, z / a, -a), -1, 7, 3, 1, -2, 12, -2, 0.75, -1, -4);
  EXPECT_NUMBERS((a > 1, a >= 1, a < 4, a <= 4), 0, 1, 1, 1, 1, 0, 1, 1);
  EXPECT_NUMBERS((A + A, 2 * A), 2, 4, 0, 6, 2, 4, 0, 6);
  Expr b;
  b = a;
  b += 2;
  b -= z;
  b *= a;
  b /= 2;
  EXPECT_NUMBERS((b, a), 2.5, 6, 1, 4);
  EXPECT_NUMBERS((Expr(1.5).rank(), a.rank(), Expr(A).rank(), Expr(u).extent(-1)), 0, 1, 2, 3);
}

void Operands::functions() const {
  const auto logistic = [](double t) { return 1 / (1 + std::exp(-t)); };
  const double e1 = std::exp(1.0);
  const double e4 = std::exp(4.0);
  const double t1 = std::tanh(1.0);
  const double t4 = std::tanh(4.0);
  const double s1 = logistic(1);
  const double s4 = logistic(4);
  EXPECT_OP(exp, (x), y, (e1, e4), (dx), (e1, 2 * e4));
  EXPECT_OP(log, (x), y, (0, std::log(4.0)), (dx), (1, 0.5));
  EXPECT_OP(log1p, (x), y, (std::log(2.0), std::log(5.0)), (dx), (0.5, 0.4));
  EXPECT_OP(sqrt, (x), y, (1, 2), (dx), (0.5, 0.5));
  EXPECT_OP(rsqrt, (x), y, (1, 0.5), (dx), (-0.5, -0.125));
  EXPECT_OP(square, (x), y, (1, 16), (dx), (2, 16));
  EXPECT_OP(sin, (x), y, (std::sin(1.0), std::sin(4.0)), (dx), (std::cos(1.0), 2 * std::cos(4.0)));
  EXPECT_OP(cos, (x), y, (std::cos(1.0), std::cos(4.0)), (dx),
            (-std::sin(1.0), -2 * std::sin(4.0)));
  EXPECT_OP(tanh, (x), y, (t1, t4), (dx), (1 - t1 * t1, 2 * (1 - t4 * t4)));
  EXPECT_OP(sigmoid, (x), y, (s1, s4), (dx), (s1 * (1 - s1), 2 * s4 * (1 - s4)));
  EXPECT_OP(softplus, (x), y, (std::log1p(e1), std::log1p(e4)), (dx), (s1, 2 * s4));
  EXPECT_OP(abs, (z), y, (2, 3), (dz), (-1, 2));
  EXPECT_OP(relu, (z), y, (0, 3), (dz), (0, 2));
  EXPECT_OP(leaky_relu, (z), y, (-0.02, 3), (dz), (0.01, 2));
  EXPECT_OP(leaky_relu, (z, 0.5), y, (-1, 3), (dz), (0.5, 2));
  EXPECT_OP(stop_gradient, (x), y, (1, 4), (dx), (0, 0));
  EXPECT_OP(pow, (x, z), y, (1, 64), (dx, dz), (-2, 96, 0, 128 * std::log(4.0)));
  EXPECT_OP(pow, (x, 3), y, (1, 64), (dx), (3, 96));
  EXPECT_OP(pow, (2.0, x), y, (2, 16), (dx), (2 * std::log(2.0), 32 * std::log(2.0)));
  EXPECT_OP(maximum, (x, z), y, (1, 4), (dx, dz), (1, 2, 0, 0));
  EXPECT_OP(maximum, (x, 2), y, (2, 4), (dx), (0, 2));
  EXPECT_OP(maximum, (2.0, x), y, (2, 4), (dx), (0, 2));
  EXPECT_OP(minimum, (x, z), y, (-2, 3), (dx, dz), (0, 0, 1, 2));
  EXPECT_OP(minimum, (x, 2), y, (1, 2), (dx), (1, 0));
  EXPECT_OP(minimum, (2.0, x), y, (1, 2), (dx), (1, 0));
  EXPECT_OP(where, (T, M, A), Y, (1, 2, 3, 3), (dT, dM, dA), (0, 0, 0, 0, 0, 2, 3, 0, 1, 0, 4));
  EXPECT_OP(where, (T, M, 7), Y, (7, 2, 3, 7), (dT, dM), (0, 0, 0, 0, 0, 2, 3, 0));
  EXPECT_OP(where, (T, 5.0, 7), Y, (7, 5, 5, 7), (dT), (0, 0, 0, 0));
  EXPECT_OP(where, (0, x, z), y, (-2, 3), (dx, dz), (0, 0, 1, 2));
  EXPECT_OP(dropout, (x, 0.0, 5), y, (1, 4), (dx), (1, 2));

  // Each element is dropped or doubled, and the three forms agree on which.
  const Vector ones = vector_with(Numbers(64, 1));
  const Vector kept("kept", 64);
  const Vector slopes("slopes", 64);
  const std::uint64_t seed = 5;
  spadix::dropout(Exec(), ones, 0.5, seed, kept);
  spadix::dropout_adjoint(Exec(), ones, 0.5, seed, ones, slopes);
  const Numbers mask = numbers_in(kept);
  const auto dropped = std::count(mask.begin(), mask.end(), 0.0);
  EXPECT(dropped > 0 && dropped < 64 && std::count(mask.begin(), mask.end(), 2.0) == 64 - dropped);
  EXPECT(mask == numbers_in(slopes) && mask == numbers_in(spadix::dropout(ones, 0.5, seed)));
}

void Operands::numbers_alone() const {
  EXPECT_OF_NUMBERS(add, (1, 2.0, 3), 6);
  EXPECT_OF_NUMBERS(subtract, (1, 2.0), -1);
  EXPECT_OF_NUMBERS(multiply, (2, 3.0, 4), 24);
  EXPECT_OF_NUMBERS(divide, (1, 2), 0.5);
  EXPECT_OF_NUMBERS(convert, (3.0), 3);
  EXPECT_OF_NUMBERS(exp, (0.0), 1);
  EXPECT_OF_NUMBERS(log, (1.0), 0);
  EXPECT_OF_NUMBERS(log1p, (0.0), 0);
  EXPECT_OF_NUMBERS(sqrt, (4), 2);
  EXPECT_OF_NUMBERS(rsqrt, (4.0), 0.5);
  EXPECT_OF_NUMBERS(pow, (2.0, 3), 8);
  EXPECT_OF_NUMBERS(square, (3.0), 9);
  EXPECT_OF_NUMBERS(sin, (0.0), 0);
  EXPECT_OF_NUMBERS(cos, (0.0), 1);
  EXPECT_OF_NUMBERS(tanh, (0.0), 0);
  EXPECT_OF_NUMBERS(sigmoid, (0.0), 0.5);
  EXPECT_OF_NUMBERS(softplus, (0.0), std::log(2.0));
  EXPECT_OF_NUMBERS(abs, (-2.0), 2);
  EXPECT_OF_NUMBERS(relu, (-2.0), 0);
  EXPECT_OF_NUMBERS(leaky_relu, (-2.0), -0.02);
  EXPECT_OF_NUMBERS(leaky_relu, (-2.0, 0.5), -1);
  EXPECT_OF_NUMBERS(maximum, (1.0, 2.0), 2);
  EXPECT_OF_NUMBERS(minimum, (1.0, 2.0), 1);
  EXPECT_OF_NUMBERS(where, (0, 1.0, 2.0), 2);
  EXPECT_OF_NUMBERS(stop_gradient, (3.0), 3);
  EXPECT_OF_NUMBERS(transpose, (3.0), 3);
  EXPECT_OF_NUMBERS(sum, (3.0), 3);
  EXPECT_OF_NUMBERS(mean, (3.0), 3);
  EXPECT_OF_NUMBERS(norm, (-3.0), 3);
  EXPECT_OF_NUMBERS(dot, (2.0, 3.0), 6);
  EXPECT_OF_NUMBERS(mse, (1.0, 3.0), 4);
  spadix::sum_adjoint(Exec(), x, 3.0, dx);  // a number as the output's cotangent
  EXPECT_NUMBERS((dx), 3, 3);
}

void Operands::products() const {
  const Csr B = upper_csr();
  const Csr dB = B.with_values(du);
  EXPECT_OP(matmul, (A, M), Y, (7, 10, 9, 12), (dA, dM), (5, 11, 25, 1, 2, 11, 16));
  EXPECT_OP(matmul, (A, x), y, (9, 12), (dA, dx), (1, 4, 8, 1, 8));
  EXPECT_OP(matmul, (A, B), Y, (1, 8, 0, 9), (dA, dB), (5, 6, 12, 1, 2, 16));
  EXPECT_VALUE(matmul, (spadix::transposed(A), x), y, (1, 14));
  EXPECT_OP(addmm, (T, A, M), Y, (7, 11, 10, 12), (dT, dA, dM),
            (1, 2, 3, 4, 5, 11, 25, 1, 2, 11, 16));
  EXPECT_OP(addmm, (1.0, A, x), y, (10, 13), (dA, dx), (1, 4, 8, 1, 8));
  EXPECT_OP(transpose, (A), Y, (1, 0, 2, 3), (dA), (1, 3, 4));
  EXPECT_NUMBERS((M * spadix::as_column(x)), 1, 2, 12, 16);
  spadix::matmul(Exec(), M, T, dA);  // a sparse output is computed at its own entries
  EXPECT_NUMBERS((dA), 2, 1, 3);
  const Kokkos::View<float*> single("single", 2);
  spadix::matmul(Exec(), upper_csr<float>(), vector_with<float>({1, 4}), single);
  EXPECT_NUMBERS((single), 9, 12);
}

void Operands::reductions() const {
  const double r13 = std::sqrt(13.0);
  const double r14 = std::sqrt(14.0);
  EXPECT_OP(sum, (A), s, (6), (dA), (1, 1, 1));
  EXPECT_OP(sum, (A, 0), y, (1, 5), (dA), (1, 2, 2));
  EXPECT_OP(mean, (A), s, (1.5), (dA), (0.25, 0.25, 0.25));
  EXPECT_OP(mean, (A, 1), y, (1.5, 1.5), (dA), (0.5, 0.5, 1));
  EXPECT_OP(norm, (A), s, (r14), (dA), (1 / r14, 2 / r14, 3 / r14));
  EXPECT_OP(norm, (A, 0), y, (1, r13), (dA), (1, 4 / r13, 6 / r13));
  EXPECT_OP(dot, (x, z), s, (10), (dx, dz), (-2, 3, 1, 4));
  EXPECT_OP(mse, (x, z), s, (5), (dx, dz), (3, 1, -3, -1));

  const Dense L = matrix_with(2, {0, std::log(3.0), 0, 0});
  const auto labels = vector_with<std::int64_t>({1, 0});
  const double l25 = std::log(0.25);
  const double l50 = std::log(0.5);
  const double l75 = std::log(0.75);
  EXPECT_OP(softmax, (L), Y, (0.25, 0.75, 0.5, 0.5), (dM), (-0.1875, 0.1875, -0.25, 0.25));
  EXPECT_OP(softmax, (L, 0), Y, (0.5, 0.75, 0.5, 0.25), (dM), (-0.5, -0.375, 0.5, 0.375));
  EXPECT_OP(log_softmax, (L), Y, (l25, l75, l50, l50), (dM), (0.25, -0.25, -0.5, 0.5));
  EXPECT_OP(log_softmax, (L, 0), Y, (l50, l75, l50, l25), (dM), (-1, -2.5, 1, 2.5));
  EXPECT_OP(cross_entropy, (L, labels), s, (-(l75 + l50) / 2), (dM), (0.125, -0.125, -0.25, 0.25));
  EXPECT_OP(cross_entropy, (L, T), s, (-(l75 + l50) / 2), (dM, dT),
            (0.125, -0.125, -0.25, 0.25, -l25 / 2, -l75 / 2, -l50 / 2, -l50 / 2));
}

void Operands::stored_entries() const {
  const Csr L = A.with_values(vector_with({0, std::log(3.0), 0}));
  const double l25 = std::log(0.25);
  const double l75 = std::log(0.75);
  EXPECT_OP(stored::softmax, (L), Y, (0.25, 0.75, 0, 1), (dA), (-0.1875, 0.1875, 0));
  EXPECT_OP(stored::softmax, (L, 0), Y, (1, 0.75, 0, 0.25), (dA), (0, -0.375, 0.375));
  EXPECT_OP(stored::log_softmax, (L), Y, (l25, l75, 0, 0), (dA), (0.25, -0.25, 0));
  EXPECT_OP(stored::log_softmax, (L, 0), Y, (0, l75, 0, l25), (dA), (0, -2.5, 2.5));
  EXPECT_OP(stored::max, (A), s, (3), (dA), (0, 0, 1));
  EXPECT_OP(stored::max, (A, 0), y, (1, 3), (dA), (1, 0, 2));
  EXPECT_OP(stored::min, (A), s, (1), (dA), (1, 0, 0));
  EXPECT_OP(stored::min, (A, 1), y, (1, 3), (dA), (1, 0, 2));
  EXPECT_OP(stored::mean, (A), s, (2), (dA), (1.0 / 3, 1.0 / 3, 1.0 / 3));
  EXPECT_OP(stored::mean, (A, 1), y, (1.5, 3), (dA), (0.5, 0.5, 2));
  const auto function = [](const Expr& a) { return square(a) + 1; };
  EXPECT_OP(stored::map, (A, function), Y, (2, 5, 0, 10), (dA), (2, 8, 24));
  EXPECT_OP(stored::matmul, (A, M, Reduce::sum), Y, (7, 10, 9, 12), (dA, dM),
            (5, 11, 25, 1, 2, 11, 16));
  EXPECT_OP(stored::matmul, (A, M, Reduce::mean), Y, (3.5, 5, 9, 12), (dA, dM),
            (2.5, 5.5, 25, 0.5, 1, 10, 14));
  EXPECT_OP(stored::matmul, (A, M, Reduce::max), Y, (6, 8, 9, 12), (dA, dM),
            (0, 11, 25, 0, 0, 11, 16));
  EXPECT_OP(stored::matmul, (A, M, Reduce::min), Y, (1, 2, 9, 12), (dA, dM),
            (5, 0, 25, 1, 2, 9, 12));
}

void Operands::indexing() const {
  const auto grid = matrix_with<int>(2, {1, 1, 0, 1});
  const auto twice = vector_with<std::size_t>({1, 1});
  const auto items = vector_with<int>({0, 1, 1});
  const auto bags = vector_with<std::int64_t>({0, 2, 3});
  const Vector weights = vector_with({1, 2, 3});
  const Dense column("column", 2, 1);
  const Vector four("four", 4);
  EXPECT_OP(gather, (M, 1, grid), Y, (2, 2, 3, 4), (dM), (0, 3, 3, 4));
  EXPECT_OP(scatter_add, (M, 1, grid, T), Y, (1, 3, 4, 4), (dM, dT), (1, 2, 3, 4, 2, 2, 3, 4));
  EXPECT_OP(scatter_add, (M, 1, grid, 10), Y, (1, 22, 13, 14), (dM), (1, 2, 3, 4));
  EXPECT_OP(take_rows, (M, twice), Y, (3, 4, 3, 4), (dM), (0, 0, 4, 6));
  EXPECT_OP(embedding_bag, (M, items, bags), Y, (4, 6, 3, 4), (dM), (1, 2, 4, 6));
  EXPECT_OP(embedding_bag, (M, items, bags, Reduce::mean), Y, (2, 3, 3, 4), (dM), (0.5, 1, 3.5, 5));
  EXPECT_OP(embedding_bag, (M, items, bags, Reduce::max, 2.0), Y, (6, 8, 6, 8), (dM),
            (0, 0, 8, 12));
  EXPECT_OP(embedding_bag, (M, items, bags, Reduce::sum, weights), Y, (7, 10, 9, 12), (dM, du),
            (1, 2, 11, 16, 5, 11, 25));
  EXPECT_OP(diagonal, (A), y, (1, 3), (dA), (1, 0, 2));
  EXPECT_OP(slice_columns, (M, 1, 2), column, (2, 4), (dM), (0, 1, 0, 2));
  EXPECT_OP(concat_columns, (x, z), four, (1, 4, -2, 3), (dx, dz), (1, 2, 3, 4));
  const std::vector<Expr> parts{z, x};
  EXPECT_VALUE(concat_columns, (parts), four, (-2, 3, 1, 4));
  EXPECT_NUMBERS((spadix::concat_columns({x, z, w})), 1, 4, -2, 3, 2, 5);
}

void Operands::formats() const {
  const Vector three("three", 3);
  EXPECT_EAGER(convert, (A), Y, (1, 2, 0, 3), (dA), (1, 2, 4));
  EXPECT_OP(values, (A), three, (1, 2, 3), (dA), (1, 2, 3));
  EXPECT_OP(values, (M, A), three, (1, 2, 4), (dM, dA), (1, 2, 0, 3, 0, 0, 0));
  EXPECT_OP(with_values, (A, u), Y, (4, 5, 0, 6), (dA, du), (0, 0, 0, 1, 2, 4));
  EXPECT_OP(assemble, (A, u), Y, (4, 5, 0, 6), (dA, du), (0, 0, 0, 1, 2, 4));
  EXPECT_NUMBERS((spadix::stored::mean(spadix::to_dense(A))), 1.5);
  EXPECT_NUMBERS((spadix::stored::mean(spadix::to_csr(T))), 1);
  EXPECT_NUMBERS((spadix::stored::mean(spadix::to_coo(T))), 1);
  EXPECT_NUMBERS((spadix::stored::mean(spadix::to_hybrid(A))), 1.5);
}

void Operands::solves() const {
  const Vector b = vector_with({5, 6});
  EXPECT_OP(solve_triangular, (A, b, Triangle::upper), y, (1, 2), (dA, dx), (-1, -2, 0, 1, 0));
  EXPECT_OP(solve_triangular, (A, b, Triangle::lower, Diagonal::stored), y, (5, 2), (dA, dx),
            (-5, 0, -4.0 / 3, 1, 2.0 / 3));
  EXPECT_OP(solve_triangular, (A, b, Triangle::upper, Diagonal::unit), y, (-7, 6), (dA, dx),
            (0, -6, 0, 1, 0));
  EXPECT_OP(solve, (A, b), y, (1, 2), (dA, dx), (-1, -2, 0, 1, 0));
  const spadix::SolveOptions jacobi{spadix::Krylov::gmres, spadix::Preconditioner::jacobi};
  EXPECT_OP(solve, (A, b, jacobi), y, (1, 2), (dA, dx), (-1, -2, 0, 1, 0));
  EXPECT_NUMBERS((spadix::solve(A, b, {}), solve(A, b, {})), 1, 2, 1, 2);
  const Csr D = A.with_values(vector_with({5, 0, 2}));
  EXPECT_NUMBERS((solve(D, b, {spadix::Krylov::cg})), 1, 3);
  EXPECT_NUMBERS((solve(D, b, {spadix::Krylov::cg, spadix::Preconditioner::none})), 1, 3);

  spadix::Solver<double> solver;
  EXPECT(solver.tolerance == 1e-3);
  solver.tolerance = 1e-6;
  solver.solve = [](const Csr& a, const spadix::Dense<const double>& rhs, const Dense& out) {
    spadix::solve_triangular(Exec(), a, rhs, Triangle::upper, out);
  };
  solver.solve_transposed = [](const Csr& a, const spadix::Dense<const double>& rhs,
                               const Dense& out) {
    spadix::solve_triangular(Exec(), spadix::transposed(a), rhs, Triangle::lower, out);
  };
  EXPECT_OP(solve, (A, b, solver), y, (1, 2), (dA, dx), (-1, -2, 0, 1, 0));
  const spadix::Solver<double, Exec::memory_space> listed{solver.solve, solver.solve_transposed,
                                                          1e-5};
  EXPECT(listed.tolerance == 1e-5);
  EXPECT_OP(solve, (A, b, listed), y, (1, 2), (dA, dx), (-1, -2, 0, 1, 0));
}

void Operands::kernels() const {
  spadix::spmm(Exec(), 2.0, A, M, 1.0, filled(Y, {1, 1, 1, 1}));
  EXPECT_NUMBERS((Y), 15, 21, 19, 25);
  spadix::spmm(Exec(), 1.0, M, A, 0.0, Y);
  EXPECT_NUMBERS((Y), 1, 8, 3, 18);
  spadix::spmm(Exec(), 1.0, spadix::transposed(A), x, 0.0, y);
  EXPECT_NUMBERS((y), 1, 14);
  spadix::spmm_adjoint(Exec(), A, M, filled(Y, {1, 2, 3, 4}), dA, dM);
  EXPECT_NUMBERS((dA, dM), 5, 11, 25, 1, 2, 11, 16);
  spadix::spmm_adjoint(Exec(), M, A, Y, dM, dA);
  EXPECT_NUMBERS((dM, dA), 5, 6, 11, 12, 10, 14, 20);

  const Csr S = upper_csr();
  spadix::sddmm(Exec(), 2.0, M, T, 1.0, S);
  EXPECT_NUMBERS((S), 5, 4, 9);
  spadix::sddmm_adjoint(Exec(), M, T, A, dM, dT);
  EXPECT_NUMBERS((dM, dT), 2, 1, 3, 0, 1, 2, 11, 16);
}

void all_ops() {
  const Operands operands;
  operands.arithmetic();
  operands.functions();
  operands.numbers_alone();
  operands.products();
  operands.reductions();
  operands.stored_entries();
  operands.indexing();
  operands.formats();
  operands.solves();
  operands.kernels();
}

}  // namespace
}  // namespace released

int main() { return released::run_parts({released::all_ops}); }
