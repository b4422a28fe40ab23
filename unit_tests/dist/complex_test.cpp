// Complex numbers and batches on several ranks, against one process on the whole problem.
#include "ranks.hpp"

namespace test {
namespace {

using Complex = Kokkos::complex<double>;
using spadix::Krylov;
using spadix::Preconditioner;
using testing::HasSubstr;

/// An op on the matrix and a dense operand: on the ranks, and on one process.
struct Twins {
  std::function<Expr(const dist::MatrixExpr&, const Expr&)> spread;
  std::function<Expr(const Expr&, const Expr&)> whole;
};

/// The arguments are real, so that a gradient has the real and the imaginary direction apart.
using Build = std::function<Expr(const Expr&)>;

class Mixed : public testing::TestWithParam<int> {
 protected:
  static constexpr Count size = 24;
  static constexpr Count width = 4;

  void expect_alike(const Twins& op, const Build& values, const Build& dense, double tolerance) {
    const auto loss = [&](const Expr& y) {
      return square(abs(y - Complex(0.3, 0.7))) + spadix::imag(y);
    };
    const auto [value, da, dx] = spadix::value_and_grad(world, [&](const Expr& m, const Expr& v) {
      return dist::sum(loss(op.spread(part.with_local(values(m)), dense(v))));
    })(part.local(), to_dense(own.of(x, width), own.count, width));
    const auto [wanted, wanted_da, wanted_dx] =
        spadix::value_and_grad(Exec(), [&](const Expr& m, const Expr& v) {
          return sum(loss(op.whole(values(m), dense(v))));
        })(a.serial(), to_dense(x, size, width));
    EXPECT_NEAR(value, wanted, tolerance * std::abs(wanted));
    EXPECT_TRUE(
        is_part(to_host(da.values()), to_host(wanted_da.values()), a.entries(own), 1, tolerance));
    EXPECT_TRUE(is_part(to_host(dx), to_host(wanted_dx), own, width, tolerance));
  }

  void expect_alike_in_all_kinds(const Twins& op, double tolerance = 1e-11) {
    const Build same = [](const Expr& m) { return m; };
    const Build turned = [](const Expr& m) { return spadix::make_complex(m, 0.1 * sin(3 * m)); };
    const Build scaled = [](const Expr& m) {
      return m * reshape(Expr(to_view(Numbers{1, 2})), {2, 1, 1});
    };
    const Build both = [&](const Expr& m) { return turned(scaled(m)); };
    const Build pairs = [](const Expr& v) {
      return spadix::make_complex(slice_columns(v, 0, 2), slice_columns(v, 2, 4));
    };
    const Build stacked = [](const Expr& v) {
      return permute(reshape(v, {v.extent(0), 2, 2}), {1, 0, 2});
    };
    const Build vector = [&](const Expr& v) { return sum(pairs(v), 1); };
    int kind = 0;
    for (const Build& values : {same, turned, scaled, both}) {
      for (const Build& dense : {same, pairs, stacked, vector}) {
        SCOPED_TRACE(kind++);
        expect_alike(op, values, dense, tolerance);
      }
    }
  }

  World world = everyone();
  Random random = Random(1);
  Whole a = banded(size, 2, false, random);
  Numbers x = random_numbers(size * width, random);
  Share own = own_share(size, GetParam());
  Matrix part = a.part(world, own, own);
};

TEST_P(Mixed, Products) {
  expect_alike_in_all_kinds({dist::matmul, [](auto& m, auto& v) { return spadix::matmul(m, v); }});
  expect_alike_in_all_kinds(
      {dist::transposed_matmul, [](auto& m, auto& v) { return spadix::matmul(transpose(m), v); }});
  expect_alike_in_all_kinds({[&](auto& m, auto& v) {
                               const Expr y = v.rank() == 1 ? as_column(v) : v;
                               return values(dist::sddmm(m, dist::matmul(m, y), y), part.local());
                             },
                             [&](auto& m, auto& v) {
                               const Expr y = v.rank() == 1 ? as_column(v) : v;
                               return values(matmul(matmul(m, y), transpose(y)), a.serial());
                             }});
}

TEST_P(Mixed, Solves) {
  for (const auto& options :
       {spadix::SolveOptions{Krylov::gmres, Preconditioner::ilu, 1e-13},
        spadix::SolveOptions{Krylov::bicgstab, Preconditioner::jacobi, 1e-13}}) {
    expect_alike_in_all_kinds({[&](auto& m, auto& v) { return dist::solve(m, v, options); },
                               [&](auto& m, auto& v) { return spadix::solve(m, v, options); }},
                              1e-9);
  }
}

TEST_P(Mixed, Roots) {
  const Twins roots{[&](const dist::MatrixExpr& m, const Expr& v) {
                      const auto f = [&](const Expr& u) {
                        return dist::matmul(m, u) + u * u / 8 - v;
                      };
                      return dist::find_root(f, 0 * v, part);
                    },
                    [](const Expr& m, const Expr& v) {
                      return spadix::find_root(
                          [&](const Expr& u) { return matmul(m, u) + u * u / 8 - v; }, 0 * v);
                    }};
  const Build same = [](const Expr& m) { return m; };
  const Build turned = [](const Expr& m) { return spadix::make_complex(m, 0.1 * sin(3 * m)); };
  const Build stacked = [](const Expr& v) {
    return permute(reshape(v, {v.extent(0), 2, 2}), {1, 0, 2});
  };
  expect_alike(roots, same, same, 1e-8);
  expect_alike(roots, same, stacked, 1e-8);
  expect_alike(
      roots, turned, [&](const Expr& v) { return turned(sum(v, 1) / 2); }, 1e-8);
  expect_alike(
      roots, same, [&](const Expr& v) { return turned(concat_columns(v, slice_columns(v, 0, 1))); },
      1e-8);
  EXPECT_THAT(error_of([&] { dist::find_root(same, 1.0, part.with_local(turned(part.local()))); }),
              HasSubstr("the preconditioning matrix is complex"));
}

TEST_P(Mixed, SumsAndReplicatedValues) {
  const auto loss = [](const Expr& v, const Expr& weights, bool spread) {
    const Expr w = spread ? dist::replicate(weights) : weights;
    const Expr y = v * reshape(w, {2, 1, 1});
    const Expr z = spread ? dist::dot(y, y + 1) : dot(y, y + 1);
    const Expr gram = matmul(transpose(y), y);
    return spadix::imag(z) + norm(spread ? dist::sum_over_ranks(gram) : gram) +
           (spread ? dist::norm(y) : norm(y));
  };
  const auto w = to_view(std::vector<Complex>{{1, 2}, {-3, 0.5}});
  const auto [value, dx, dw] = spadix::value_and_grad(world, [&](const Expr& v, const Expr& u) {
    return loss(v, u, true);
  })(to_dense(own.of(x, width), own.count, width), w);
  const auto [wanted, wanted_dx, wanted_dw] = spadix::value_and_grad(
      Exec(), [&](const Expr& v, const Expr& u) { return loss(v, u, false); })(
      to_dense(x, size, width), w);
  EXPECT_NEAR(value, wanted, 1e-12 * wanted);
  EXPECT_TRUE(is_part(to_host(dx), to_host(wanted_dx), own, width));
  for (const int k : {0, 1}) EXPECT_LT(Kokkos::abs(to_host(dw)[k] - to_host(wanted_dw)[k]), 1e-10);
}

INSTANTIATE_TEST_SUITE_P(Partitions, Mixed, testing::Values(1, 2));

TEST(ComplexRanks, ReadAndSolveAHermitianFile) {
  const World world = everyone();
  const File file(
      "%%MatrixMarket matrix coordinate complex hermitian\n"
      "3 3 5\n1 1 4 0\n2 1 1 2\n2 2 5 0\n3 2 0 -1\n3 3 3 0\n");
  const auto a = dist::read_matrix_market<Complex>(world, file.path);
  const std::vector<Complex> sums{{5, -2}, {6, 3}, {3, -1}};
  const auto b = to_view(std::vector<Complex>(sums.begin() + a.first_row(),
                                              sums.begin() + a.first_row() + a.own_rows()));
  for (const Krylov method : {Krylov::cg, Krylov::minres}) {
    const Expr x = dist::solve(a, b, {method, Preconditioner::jacobi, 1e-13});
    EXPECT_LT(spadix::evaluate<double>(world, dist::norm(x - 1)), 1e-11);
  }
  EXPECT_THAT(error_of([&] { dist::read_matrix_market<double>(world, file.path); }),
              HasSubstr("Kokkos::complex"));
}

TEST(ComplexRanks, GiveJacobiAnImaginaryDiagonal) {
  const World world = everyone();
  const File file(
      "%%MatrixMarket matrix coordinate complex symmetric\n"
      "3 3 5\n1 1 0 4\n2 1 1 0\n2 2 0 5\n3 2 1 0\n3 3 0 3\n");
  const auto a = dist::read_matrix_market<Complex>(world, file.path);
  const std::vector<Complex> sums{{1, 4}, {2, 5}, {1, 3}};
  const auto b = to_view(std::vector<Complex>(sums.begin() + a.first_row(),
                                              sums.begin() + a.first_row() + a.own_rows()));
  const Expr x = dist::solve(a, b, {Krylov::gmres, Preconditioner::jacobi, 1e-13});
  EXPECT_LT(spadix::evaluate<double>(world, dist::norm(x - 1)), 1e-11);
}

TEST(ComplexRanks, GiveAnApplicationsSolverComplexViews) {
  const World world = everyone();
  const Complex entry(my_rank(), 2);
  const dist::Matrix<Complex> a(world, 1, 1, to_view(Counts{0, 1}), to_view(Counts{my_rank()}),
                                to_view(std::vector<Complex>{entry}));
  spadix::Solver<Complex> diagonal;
  diagonal.solve = diagonal.solve_transposed = [](const auto& rows, const auto& b, const auto& x) {
    Kokkos::deep_copy(x, to_host(b)[0] / to_host(rows.values())[0]);
  };
  const auto [db] = spadix::grad(world, [&](const Expr& b) {
    return dist::sum(spadix::real(dist::solve(a, b, diagonal)));
  })(to_view(std::vector<Complex>{{1, 1}}));
  EXPECT_LT(Kokkos::abs(to_host(db)[0] - Kokkos::conj(1.0 / entry)), 1e-14);
}

TEST(ComplexRanks, AssembleAndNameASingularMember) {
  const World world = everyone();
  const Count own = my_rank() == 0 ? 1 : 0;
  const dist::Assembly<Complex> k(world, own, own, to_view(Counts{0}), to_view(Counts{0}));
  const Expr a = dist::assemble(k, to_view(std::vector<Complex>{{1, 2}}));
  EXPECT_EQ(spadix::evaluate<Complex>(world, dist::sum(a)), Complex(1, 2) * rank_count());
  const Expr batch = a * reshape(Expr(to_view(Numbers{1, 0})), {2, 1, 1});
  const Expr x = dist::solve(k.with_local(batch), to_view(Numbers(own, 1)));
  EXPECT_THAT(error_of([&] { spadix::evaluate<double>(world, dist::norm(x)); }),
              HasSubstr("member 1"));
}

}  // namespace
}  // namespace test
