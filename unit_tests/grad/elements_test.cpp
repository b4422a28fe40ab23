// Products, determinants and inverses of batches, alone and fused with lookups and assembly.
#include <numeric>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/spadix.hpp>

#include "support/check.hpp"
#include "support/tensors.hpp"
#include "support/tools.hpp"

namespace test {
namespace {

using Numbers = std::vector<double>;
using spadix::detail::Array;
using testing::ElementsAre;
using testing::HasSubstr;

template <class Scalar = double, class Layout = Kokkos::LayoutRight>
Batch<Scalar, Layout> squares_of(int n, const Numbers& all) {
  return filled(Batch<Scalar, Layout>("squares", all.size() / n / n, n, n),
                ComplexList(all.begin(), all.end()));
}

template <class Scalar = double>
Numbers determinants(const Expr& a) {
  return list_of(spadix::evaluate<Vector<Scalar>>(exec(), det(a)));
}
template <class Scalar = double>
Numbers inverses(const Expr& a) {
  return list_of(spadix::evaluate<Batch<Scalar>>(exec(), inv(a)));
}

/// By expansion along the first row.
long double laplace(const double* a, int n, int row = 0, unsigned used = 0) {
  long double total = row == n ? 1 : 0;
  for (int j = 0, sign = 1; j < n && row < n; ++j) {
    if ((used >> j & 1U) != 0) continue;
    total += sign * a[row * n + j] * laplace(a, n, row + 1, used | 1U << j);
    sign = -sign;
  }
  return total;
}

/// The determinant is linear in each element, so a difference of 1 gives its cofactor.
Numbers cofactors_of(Numbers a, int n) {
  Numbers all;
  const long double own = laplace(a.data(), n);
  for (double& element : a) {
    element += 1;
    all.push_back(static_cast<double>(laplace(a.data(), n) - own));
    element -= 1;
  }
  return all;
}

template <class View>
Array array_in(const View& view) {
  const auto stride = [&](int axis) { return static_cast<std::int64_t>(view.stride(axis)); };
  return {nullptr,
          view.data(),
          spadix::detail::scalar_type_of<typename View::value_type>(),
          spadix::detail::make_context(exec()).own_access(),
          view.extent_int(1),
          view.extent_int(2),
          stride(1),
          stride(2),
          view.extent_int(0),
          stride(0)};
}

template <class Scalar, class LayoutA, class LayoutC>
void check_batched_gemm(std::array<int, 3> members, int rows, int inner, int cols, double beta) {
  SCOPED_TRACE(spadix::detail::join(members[0], " ", members[1], " ", members[2], ": ", rows, " x ",
                                    inner, " x ", cols));
  Generator random(1);
  const auto a = random_view<Batch<Scalar, LayoutA>>(random, members[0], rows, inner);
  const auto b = random_view<Batch<Scalar>>(random, members[1], inner, cols);
  const auto c = random_view<Batch<Scalar, LayoutC>>(random, members[2], rows, cols);
  const Numbers x = list_of(a);
  const Numbers y = list_of(b);
  Numbers expected = list_of(c);
  for (double& element : expected) element *= beta;
  for (int m = 0; m < std::max({members[0], members[1], members[2]}); ++m) {
    for (int k = 0; k < rows * cols; ++k) {
      for (int p = 0; p < inner; ++p) {
        expected[m % members[2] * rows * cols + k] +=
            2 * x[(m % members[0] * rows + k / cols) * inner + p] *
            y[(m % members[1] * inner + p) * cols + k % cols];
      }
    }
  }
  spadix::detail::gemm(spadix::detail::make_context(exec()), 2, array_in(a), array_in(b), beta,
                       array_in(c));
  EXPECT_TRUE(near(list_of(c), expected, sizeof(Scalar) == 4 ? 1e-4 : 1e-12));
}

TEST(BatchedGemm, TakesAnySizesLayoutsAndBroadcasts) {
  using Right = Kokkos::LayoutRight;
  using Columns = Kokkos::LayoutLeft;
  const std::vector<std::array<int, 4>> sizes{{37, 3, 4, 3}, {530, 1, 2, 1},  {3, 2, 0, 2},
                                              {3, 70, 8, 2}, {2, 3, 2200, 2}, {3, 5, 9, 150},
                                              {3, 40, 9, 1}};
  for (const auto& [m, rows, inner, cols] : sizes) {
    const std::vector<std::array<int, 3>> counts{{m, m, m}, {1, m, m}, {m, 1, m},
                                                 {1, 1, m}, {m, m, 1}, {m, 1, 1}};
    for (const auto& members : counts) {
      check_batched_gemm<double, Right, Right>(members, rows, inner, cols, 0);
      check_batched_gemm<float, Columns, Right>(members, rows, inner, cols, -1);
      check_batched_gemm<double, Right, Columns>(members, rows, inner, cols, 3);
    }
  }
}

TEST(BatchedGemm, IsOneKernel) {
  Generator random(1);
  for (const int rows : {4, 300}) {
    const auto x = random_view<Batch<double>>(random, 8, rows, 8);
    const auto y = random_view<Batch<double>>(random, 8, 8, 2);
    const Batch<double> z("z", 8, rows, 2);
    const auto ctx = spadix::detail::make_context(exec());
    const Array left = array_in(x);
    const Array right = array_in(y);
    const Array result = array_in(z);
    const Recorder recorder;
    spadix::detail::gemm(ctx, 1, left, right, 0, result);
    EXPECT_EQ(recorder.kernels.size(), 1U);
  }
}

TEST(Determinants, AndInversesMatchAnExpansion) {
  Generator random(2);
  for (int n = 1; n <= 6; ++n) {
    const auto a = random_view<Batch<double, Kokkos::LayoutLeft>>(random, n <= 3 ? 300 : 5, n, n);
    const Numbers all = list_of(a);
    const Numbers dets = determinants(a);
    const Numbers in_float = determinants<float>(squares_of<float>(n, all));
    const Numbers inverse = inverses(a);
    for (std::size_t b = 0; b < dets.size(); ++b) {
      const double* first = all.data() + b * n * n;
      const auto expected = static_cast<double>(laplace(first, n));
      EXPECT_NEAR(dets[b], expected, 1e-14);
      EXPECT_NEAR(in_float[b], expected, 1e-7 * std::abs(expected));
      const Numbers cofactors = cofactors_of(Numbers(first, first + std::ptrdiff_t{n} * n), n);
      for (int k = 0; k < n * n; ++k)
        EXPECT_NEAR(inverse[b * n * n + k] * expected, cofactors[k % n * n + k / n], 1e-11);
    }
  }
}

TEST(Determinants, ReachTheLargestOrderAndTheEmptyOnes) {
  Generator random(3);
  const auto a = random_view<Dense<double>>(random, 32, 32);
  EXPECT_NEAR(evaluated(det(Expr(a)) * det(inv(Expr(a))))[0], 1, 1e-11);
  const Numbers identity = evaluated(matmul(inv(Expr(a)), a));
  for (int k = 0; k < 32 * 32; ++k) EXPECT_NEAR(identity[k], k % 33 == 0 ? 1 : 0, 1e-12);

  EXPECT_THAT(determinants(Batch<double>("points", 2, 0, 0)), ElementsAre(1, 1));
  const auto loss = [](const Expr& x) { return sum(det(x)) + sum(inv(x)); };
  for (const Batch<double>& empty : {Batch<double>("a", 0, 3, 3), Batch<double>("b", 2, 0, 0)}) {
    const auto [value, gradient] = spadix::value_and_grad(exec(), loss)(empty);
    EXPECT_EQ(value, empty.extent(0));
    EXPECT_EQ(gradient.extent(0), empty.extent(0));
  }
}

template <class Scalar>
void check_scaled_members(double huge, double tolerance) {
  for (int n = 2; n <= 4; ++n) {
    const Numbers plain{4, 1, 1, -2, 0, 5, 2, 1, 3, 3, 7, 1, 1, 0, 2, 6};
    Numbers a(plain.size());
    for (int k = 0; k < n * n; ++k) a[k] = plain[k / n * 4 + k % n];
    a.resize(static_cast<std::size_t>(n) * n);
    const auto own = static_cast<double>(laplace(a.data(), n));
    const Numbers cofactors = cofactors_of(a, n);
    // The whole matrix, then its first two rows, then its first two columns.
    for (int kind = 0; kind < 4; ++kind) {
      const auto factor = [&](int k) {
        const int line = kind == 2 ? k / n : k % n;
        return kind == 0   ? huge
               : kind == 1 ? 1 / huge
               : line == 0 ? huge
               : line == 1 ? 1 / huge
                           : 1;
      };
      Numbers scaled = a;
      for (int k = 0; k < n * n; ++k) scaled[k] *= factor(k);
      const auto view = squares_of<Scalar>(n, scaled);
      if (kind >= 2) {
        EXPECT_NEAR(determinants<Scalar>(view)[0], own, own * tolerance);
      }
      const Numbers inverse = inverses<Scalar>(view);
      for (int k = 0; k < n * n; ++k)
        EXPECT_NEAR(inverse[k % n * n + k / n] * factor(k), cofactors[k] / own, tolerance);
    }
  }
}

TEST(Determinants, AreAccurateForBadlyScaledMembers) {
  check_scaled_members<float>(1e20, 1e-6);
  check_scaled_members<double>(1e250, 1e-14);
}

TEST(Determinants, OfANeedleLoseNoMoreThanPivotingDoes) {
  // u v^T + 2^-26 I, which is exact, has the determinant 2^-52 (u.v + 2^-26).
  const Numbers u{0x1.23457p0, 0x1.fedcbp-1, 0x1.55555p0};
  const Numbers v{0x1.9abcdp0, 0x1.13579p0, 0x1.2468bp-1};
  Numbers a(9);
  for (int k = 0; k < 9; ++k) a[k] = u[k / 3] * v[k % 3] + (k % 4 == 0 ? 0x1p-26 : 0);
  const double expected = 0x1p-52 * std::inner_product(u.begin(), u.end(), v.begin(), 0x1p-26);
  EXPECT_NEAR(determinants(squares_of(3, a))[0] / expected, 1, 1e-6);
}

TEST(Determinants, HaveAllDerivativesAtSingularMembers) {
  const auto total = [](const Expr& a) { return sum(det(a)); };
  for (int n = 2; n <= 5; ++n) {
    for (int rank = 0; rank <= n; ++rank) {
      Generator random(4);
      Numbers a(static_cast<std::size_t>(n) * n);
      for (int r = 0; r < rank; ++r) {
        Numbers sides(static_cast<std::size_t>(2) * n);
        for (double& x : sides) x = random.below(7) - 3;
        for (int k = 0; k < n * n; ++k) a[k] += sides[k / n] * sides[n + k % n];
      }
      const auto view = squares_of(n, a);
      const auto [value, gradient] = spadix::value_and_grad(exec(), total)(view);
      EXPECT_EQ(value, laplace(a.data(), n));
      const Numbers cofactors = cofactors_of(a, n);
      EXPECT_TRUE(near(list_of(gradient), cofactors, 1e-11));

      // The cofactors are linear in each row.
      Numbers direction(a.size());
      for (int j = 0; j < n; ++j) a[n + j] += direction[n + j] = j + 1;
      Numbers change = cofactors_of(a, n);
      for (int k = 0; k < n * n; ++k) change[k] -= cofactors[k];
      const auto [curvature] =
          spadix::hvp(exec(), total)(std::tuple(view), std::tuple(squares_of(n, direction)));
      EXPECT_TRUE(near(list_of(curvature), change, 1e-11));
    }
  }
}

TEST(Determinants, AndInversesPassTheGradientCheck) {
  const auto both = [](const Expr& a, const Expr& shift) {
    return inv(a + shift) * reshape(det(a), {-1, 1, 1}) + det(shift);
  };
  const auto slope = [](const Expr& a) {  // whose second derivative is the determinant's third
    return std::get<0>(spadix::grad(exec(), [](const Expr& x) { return sum(det(x)); })(a));
  };
  Generator random(5);
  for (const int n : {1, 2, 3, 5}) {
    const auto a = random_view<Batch<double>>(random, 9, n, n);
    const Dense<double> shift("shift", n, n);
    ComplexList diagonal(shift.size());
    for (int k = 0; k < n; ++k) diagonal[k * n + k] = 4;
    const auto first = spadix::check_gradients(exec(), both)(a, filled(shift, diagonal));
    EXPECT_TRUE(first.passed) << n << first.report;
    const auto higher = spadix::check_gradients(exec(), slope)(a);
    EXPECT_TRUE(higher.passed) << n << higher.report;
  }
}

TEST(Inverses, NameTheFirstSingularMember) {
  for (const int n : {1, 3, 4}) {
    for (const double flaw : {0.0, not_a_number, infinity}) {
      Numbers all(static_cast<std::size_t>(600) * n * n);
      for (int k = 0; k < 600 * n; ++k) all[k * n + k % n] = k == 333 * n || k > 590 * n ? flaw : 2;
      const Expr a = squares_of(n, all);
      EXPECT_ERROR(inverses(a), "inv: member 333 of the batch of 600 is singular");
      EXPECT_ERROR(inverses(matmul(a, a)), "inv: member 333 of the batch of 600 is singular");
      EXPECT_EQ(std::isfinite(determinants(a)[333]), flaw == 0);
    }
  }
  const Numbers rounded{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9};
  EXPECT_ERROR(inverses(squares_of(3, rounded)), "the matrix is singular to working precision");
  EXPECT_ERROR(inverses<float>(squares_of<float>(3, rounded)), "is singular to working precision");
}

TEST(Inverses, RefuseWhatIsNotSmallDenseAndSquare) {
  EXPECT_ERROR(det(Expr(Batch<double>("a", 5, 2, 3))), "5 x 2 x 3, but must be a square matrix");
  EXPECT_ERROR(inv(Expr(view_of<double>({1}))), "must be a square matrix");
  EXPECT_ERROR(inv(Expr(Dense<double>("a", 33, 33))), "the order may be at most 32");
  const Expr sparse = make<Csr<double>>(Mat{{1, 2}, {0, 3}});
  EXPECT_ERROR(evaluated(inv(sparse)), "call solve() for a system, or write to_dense()");
  EXPECT_THAT(evaluated(det(to_dense(sparse))), ElementsAre(3));
}

/// A chain of tetrahedra along a helix, each of four consecutive nodes but for node 0 in every
/// third, which makes one long sum.
template <class Scalar>
struct Helix {
  explicit Helix(int its_count) : count(its_count) {
    std::vector<int> nodes;
    std::vector<int> rows;
    std::vector<int> cols;
    nodes.reserve(std::size_t{4} * count);
    for (int k = 0; k < 4 * count; ++k) nodes.push_back(k % 12 == 0 ? 0 : k / 4 + k % 4);
    for (int k = 0; k < 16 * count; ++k) {
      rows.push_back(nodes[k / 4]);
      cols.push_back(nodes[k / 16 * 4 + k % 4]);
    }
    ComplexList points;
    for (int k = 0; k < count + 3; ++k)
      points.insert(points.end(), {std::cos(2.3 * k), std::sin(2.3 * k), k == 0 ? -50 : k / 4.0});
    list = view_of<int>(nodes);
    coordinates = filled(Dense<Scalar>("coordinates", count + 3, 3), points);
    pattern = Coo<Scalar>(exec(), count + 3, count + 3, view_of<int>(rows), view_of<int>(cols),
                          Vector<Scalar>("unused", rows.size()));
  }

  Expr corners(const Expr& x) const { return reshape(take_rows(x, list), {count, 4, 3}); }
  Expr stiffness(const Expr& x, const Expr& kappa) const {
    const Expr jacobian = matmul(slopes, corners(x));
    const Expr gradients = matmul(inv(jacobian), slopes);
    const Expr weights = kappa * abs(det(jacobian)) / 6;
    return assemble(pattern,
                    matmul(transpose(gradients), gradients) * reshape(weights, {count, 1, 1}));
  }

  int count;
  Vector<int> list;
  Dense<Scalar> coordinates;
  Dense<Scalar> slopes = make<Dense<Scalar>>(Mat{{-1, 1, 0, 0}, {-1, 0, 1, 0}, {-1, 0, 0, 1}});
  Coo<Scalar> pattern;
};

/// The value and the gradients are those of one kernel for each op.
template <class Function, class... Arguments>
void check_as_written(double tolerance, const Function& loss, const Arguments&... arguments) {
  const auto all = [&](bool rewrite) {
    std::vector<Numbers> lists;
    std::apply(
        [&](double value, const auto&... gradients) {
          lists = {{value}, list_of(gradients)...};
        },
        spadix::value_and_grad(exec(), loss, {rewrite})(arguments...));
    return lists;
  };
  const auto fused = all(true);
  const auto written = all(false);
  for (std::size_t k = 0; k < fused.size(); ++k) {
    double largest = 0;
    for (const double x : written[k]) largest = std::max(largest, std::abs(x));
    EXPECT_GT(largest, 0);
    EXPECT_THAT(fused[k], testing::Pointwise(testing::DoubleNear(tolerance * largest), written[k]));
  }
}

template <class Scalar>
void check_assembly(int count, double tolerance) {
  const Helix<Scalar> mesh(count);
  Generator random(6);
  const auto kappa = random_view<Vector<Scalar>>(random, count);
  const auto u = random_view<Vector<Scalar>>(random, count + 3);
  const auto loss = [&](const Expr& x, const Expr& own) {
    return sum(square(matmul(mesh.stiffness(x, own), u)));
  };
  check_as_written(tolerance, loss, mesh.coordinates, kappa);
}

TEST(FusedMembers, AssembleAndDifferentiateAsSeparateKernelsDo) {
  check_assembly<double>(45, 1e-12);
  check_assembly<double>(700, 1e-12);
  check_assembly<float>(700, 1e-4);

  const Helix<double> mesh(9);
  const auto matrix = [&](const Expr& x) { return to_dense(mesh.stiffness(x, 1)); };
  const auto check = spadix::check_gradients(exec(), matrix)(mesh.coordinates);
  EXPECT_TRUE(check.passed) << check.report;

  // A pullback runs in two halves.
  const auto [value, pullback] = spadix::vjp(exec(), matrix)(mesh.coordinates);
  const auto half_square = [&](const Expr& x) { return sum(square(matrix(x))) / 2; };
  EXPECT_TRUE(near(list_of(std::get<0>(pullback(value))),
                   list_of(std::get<0>(spadix::grad(exec(), half_square)(mesh.coordinates))),
                   1e-11));
}

TEST(FusedMembers, AddContributionsInTheirOrderOnAnyThreads) {
  const Helix<double> mesh(700);
  const Expr x = mesh.corners(mesh.coordinates);
  const Expr each = matmul(x, transpose(x));
  const auto stored = spadix::evaluate<Batch<double>>(exec(), each);
  EXPECT_EQ(list_of(spadix::evaluate<Csr<double>>(exec(), assemble(mesh.pattern, each))),
            list_of(spadix::evaluate<Csr<double>>(exec(), assemble(mesh.pattern, stored))));
}

TEST(FusedMembers, KeepOnlyTheirResultsAndAllocateNothingInALoop) {
  if (uses_teams() || spadix::detail::make_context(exec()).on_device()) GTEST_SKIP();
  const Helix<double> mesh(700);
  const auto loss = [&](const Expr& x) { return sum(square(mesh.stiffness(x, 1))); };
  const std::string plan = spadix::explain(exec(), loss)(mesh.coordinates);
  EXPECT_THAT(plan, HasSubstr("take matmul inv matmul"));
  EXPECT_THAT(plan, testing::Not(HasSubstr("700 x")));

  auto gradient = spadix::value_and_grad(exec(), loss);
  for (int k = 0; k < 3; ++k) gradient(mesh.coordinates);
  const Recorder recorder;
  gradient(mesh.coordinates);
  EXPECT_THAT(recorder.allocations, testing::IsEmpty());
}

TEST(FusedMembers, TakeSlicesSumsAndValuesThatOthersRead) {
  const Helix<double> mesh(40);
  Generator random(7);
  const auto w = random_view<Batch<double, Kokkos::LayoutLeft>>(random, 40, 3, 3);
  const auto shared = random_view<Dense<double>>(random, 3, 3);
  const auto check = [&](const std::function<Expr(const Expr&, const Expr&, const Expr&)>& f) {
    const auto loss = [&](const Expr& x, const Expr& own, const Expr& all) {
      return sum(sin(f(mesh.corners(x), own, all)));
    };
    check_as_written(1e-11, loss, mesh.coordinates, w, shared);
  };
  check([](const Expr& x, const Expr& a, const Expr& b) {
    const Expr edges = slice_columns(transpose(x), 1, 4) - slice_columns(transpose(x), 0, 1);
    return concat_columns(matmul(edges, a), slice_columns(matmul(b, edges), 1, 3));
  });
  check([](const Expr& x, const Expr& a, const Expr& b) {
    const Expr y = matmul(x, a * b);
    return sum(y, 1) * sum(slice_columns(sum(y * y, 2), 0, 2)) / 1e4 + as_column(det(a));
  });
  check([](const Expr& x, const Expr& a, const Expr& b) {
    const Expr y = matmul(x, a) / 50;
    const Expr across = matmul(reshape(y, {-1, 3}), b) * mean(y);
    return matmul(transpose(y), reshape(across, {40, 4, 3})) + sum(permute(y, {1, 0, 2})) +
           mean(a, 0);
  });
  check([](const Expr& x, const Expr& a, const Expr& b) {
    // The determinants, once for each member and once as a row that all share.
    const Expr d = det(matmul(a, b));
    return reshape(d, {40, 1, 1}) * d * reshape(sum(sum(x, 2), 1), {-1, 1, 1});
  });
  check([](const Expr& x, const Expr& a, const Expr& b) {
    Expr y = x / 50;
    for (int step = 0; step < 150; ++step) y = y + 0.01 * tanh(matmul(y, step % 2 == 0 ? a : b));
    return y;
  });
  check([](const Expr& x, const Expr& a, const Expr& b) {
    const auto step = spadix::checkpoint([&](const Expr& y) { return sin(matmul(y, a + b)); });
    return step(step(x / 50));
  });
}

}  // namespace
}  // namespace test
