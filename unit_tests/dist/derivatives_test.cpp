// One function, written once for a whole matrix and for a distributed one, in every mode.
#include "ranks.hpp"

namespace test {
namespace {

using Unary = std::function<Expr(const Expr&)>;

/// The distributed ops, or what they mean on one process.
struct Ops {
  Expr times(const Expr& a, const Expr& x) const {
    return spread ? dist::matmul(spread->with_local(a), x) : matmul(a, x);
  }
  Expr transposed_times(const Expr& a, const Expr& y) const {
    return spread ? dist::transposed_matmul(spread->with_local(a), y) : matmul(transpose(a), y);
  }
  Expr sampled(const Expr& a, const Expr& u, const Expr& v) const {
    return a * (spread ? dist::sddmm(*spread, u, v) : matmul(u, transpose(v)));
  }
  Expr extended(const Expr& x) const { return spread ? dist::with_halo(*spread, x) : x; }
  Expr solved(const Expr& a, const Expr& b, const spadix::SolveOptions& options) const {
    return spread ? dist::solve(spread->with_local(a), b, options) : solve(a, b, options);
  }
  /// `near` gives the values of the preconditioning matrix.
  Expr root(const Unary& residual, const Expr& start, const Unary& near,
            const spadix::SolveOptions& options = {}) const {
    if (!spread) return spadix::find_root(residual, start);
    return dist::find_root(
        residual, start, [&](const Expr& u) { return spread->with_local(near(u)); }, {}, options);
  }
  Expr total(const Expr& x) const { return spread ? dist::sum(x) : sum(x); }
  Expr inner(const Expr& x, const Expr& y) const { return spread ? dist::dot(x, y) : dot(x, y); }
  Expr length(const Expr& x) const { return spread ? dist::norm(x) : norm(x); }
  Expr added(const Expr& x) const { return spread ? dist::sum_over_ranks(x) : x; }
  Expr shared(const Expr& x) const { return spread ? dist::replicate(x) : x; }

  std::optional<Matrix> spread;
};

/// Of the matrix, x by columns, y by rows, and a replicated square w.
using Loss =
    std::function<Expr(const Ops&, const Expr& a, const Expr& x, const Expr& y, const Expr& w)>;
using Point = std::tuple<Csr, Dense, Dense, Dense>;
using Results = std::vector<Numbers>;  // in fives: a scalar, and one array for each argument

void append(Results& all, double scalar, const Point& p) {
  all.insert(all.end(),
             {Numbers(1, scalar), to_host(std::get<0>(p).values()), to_host(std::get<1>(p)),
              to_host(std::get<2>(p)), to_host(std::get<3>(p))});
}

/// The value and the gradient, the tangent and the Hessian's product, and a pullback.
template <class Where>
Results derivatives(const Where& where, const Ops& ops, const Loss& loss, const Point& at,
                    const Point& along, bool all_modes) {
  const auto f = [&](const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
    return loss(ops, a, x, y, w);
  };
  Results all;
  const auto [value, da, dx, dy, dw] = std::apply(spadix::value_and_grad(where, f), at);
  append(all, value, {da, dx, dy, dw});
  if (!all_modes) return all;
  append(all, std::get<1>(spadix::jvp<double>(where, f)(at, along)),
         spadix::hvp(where, f)(at, along));
  const auto [again, pullback] = std::apply(spadix::vjp<double>(where, f), at);
  append(all, again, pullback(-2.0));
  return all;
}

struct Problem {
  Problem(Whole its_matrix, Count its_width, Random& random)
      : a(std::move(its_matrix)), width(its_width) {
    for (Results* set : {&at, &along}) {
      for (const Count size : {a.offsets.back(), a.cols * width, a.rows * width, width * width})
        set->push_back(random_numbers(size, random));
    }
    at[0] = a.values;
  }

  Point point(const Csr& like, const Results& set, const Share& rows, const Share& cols) const {
    return {like.with_values(to_view(a.entries(rows).of(set[0]))),
            to_dense(cols.of(set[1], width), cols.count, width),
            to_dense(rows.of(set[2], width), rows.count, width), to_dense(set[3], width, width)};
  }

  Problem moved(double step) const {
    Problem other = *this;
    for (std::size_t k = 0; k < at.size(); ++k) {
      for (std::size_t p = 0; p < at[k].size(); ++p) other.at[k][p] += step * along[k][p];
    }
    return other;
  }

  Results on_one_process(const Loss& loss, bool all_modes = true) const {
    const Csr whole = a.serial();
    const Share rows{0, a.rows};
    const Share cols{0, a.cols};
    return derivatives(Exec(), {}, loss, point(whole, at, rows, cols),
                       point(whole, along, rows, cols), all_modes);
  }

  Results on_ranks(const World& world, const Loss& loss, const Share& rows, const Share& cols,
                   bool all_modes = true) const {
    const Matrix part = a.part(world, rows, cols);
    return derivatives(world, {part}, loss, point(part.local(), at, rows, cols),
                       point(part.local(), along, rows, cols), all_modes);
  }

  /// A square matrix's columns are cut like its rows.
  void expect(const World& world, const Loss& loss, const Results& expected, int partition) const {
    const Share rows = own_share(a.rows, partition);
    const Share cols =
        own_share(a.cols, a.rows == a.cols ? partition : (partition + 1) % partitions);
    const Results found = on_ranks(world, loss, rows, cols, expected.size() > 5);
    const std::array<Share, 5> runs{Share{0, 1}, a.entries(rows), cols, rows, Share{0, width}};
    for (std::size_t k = 0; k < found.size(); ++k) {
      EXPECT_TRUE(is_part(found[k], expected[k], runs[k % 5], k % 5 < 2 ? 1 : width, tolerance))
          << "result " << k << ", partition " << partition;
    }
  }

  void expect_on_all_partitions(const World& world, const Loss& loss) const {
    const Results expected = on_one_process(loss);
    for (int partition = 0; partition < partitions; ++partition)
      expect(world, loss, expected, partition);
  }

  Whole a;
  Count width;
  Results at;
  Results along;
  double tolerance = 1e-12;
};

Expr all_products(const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
  const Expr forward = ops.times(a, matmul(x, ops.shared(w)));
  const Expr backward = ops.transposed_times(ops.sampled(a, y, x), y);
  const Expr vector = ops.times(a, sum(x, 1)) * sum(y, 1);
  const Expr gram = ops.added(matmul(transpose(y), matmul(a, ops.extended(x))));
  return ops.total(square(forward - y)) +
         ops.inner(square(x), backward / ops.shared(ops.length(y))) + ops.length(vector) +
         sum(square(gram * w)) + norm(w);
}

TEST(Derivatives, MatchOneProcessOnRandomMatrices) {
  Random random(1);
  for (const auto buffers : {dist::Buffers::automatic, dist::Buffers::staged}) {
    const World world = everyone(buffers);
    Problem(scattered(23, 17, random), 3, random).expect_on_all_partitions(world, all_products);
    Problem(scattered(9, 30, random), 1, random).expect_on_all_partitions(world, all_products);
    Problem(banded(150, 2, false, random), 5, random).expect_on_all_partitions(world, all_products);
    Problem(banded(12, 0, true, random), 2, random).expect_on_all_partitions(world, all_products);
  }
}

TEST(Derivatives, MatchOneProcessOnTheSuite) {
  if (data_file("kos").empty()) GTEST_SKIP() << "no public data: set SPADIX_DATA_DIR";
  const World world = everyone();
  Random random(2);
  int partition = rank_count();
  for (const char* name : {"bcsstk16", "af23560", "cage11", "usroads-48", "blogcatalog",
                           "musae-github", "kos", "20ng", "dlmc-transformer-95"}) {
    SCOPED_TRACE(name);
    Whole a = whole_of(spadix::read_matrix_market<Csr>(Exec(), data_file(name)));
    a.values = random_numbers(a.offsets.back(), random);
    const Problem problem(a, 2, random);
    const Results expected = problem.on_one_process(all_products, false);
    problem.expect(world, all_products, expected, partition++ % 2);
    problem.expect(world, all_products, expected, 2 + partition % 4);
  }
}

TEST(Derivatives, MatchFiniteDifferences) {
  const World world = everyone();
  Random random(3);
  const Problem problem(scattered(14, 11, random), 2, random);
  const Share rows = own_share(14, 1);
  const Share cols = own_share(11, 3);
  const auto moved = [&](double step) {
    return problem.moved(step).on_ranks(world, all_products, rows, cols);
  };
  constexpr double step = 1e-5;
  const Results here = moved(0);
  const Results ahead = moved(step);
  const Results behind = moved(-step);
  for (std::size_t k = 0; k < 5; ++k) {  // the value gives the tangent, and gradients the Hessian
    Numbers slopes = ahead[k];
    for (std::size_t p = 0; p < slopes.size(); ++p)
      slopes[p] = (slopes[p] - behind[k][p]) / (2 * step);
    EXPECT_TRUE(is_part(here[5 + k], slopes, {0, static_cast<Count>(slopes.size())}, 1, 1e-6)) << k;
  }
}

/// The Jacobian is unsymmetric and, through the sum, dense. One input is replicated.
Expr coupled_root(const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
  const Expr load = sum(matmul(x, ops.shared(w)), 1);
  const Expr size = sum(w);
  const Unary residual = [&](const Expr& u) {
    return ops.times(a, u) + u * u * u + ops.times(a, tanh(u)) * sum(y, 1) / 8 - load +
           ops.shared(size * ops.total(sin(u))) / 64;
  };
  return ops.length(ops.root(residual, 0 * load, [&](const Expr&) { return a; }) - sum(y, 1));
}

TEST(Derivatives, OfRootsMatchOneProcessAndTaylorsSeries) {
  const World world = everyone();
  Random random(10);
  Problem problem(banded(10, 2, false, random), 2, random);
  problem.tolerance = 1e-8;
  problem.expect(world, coupled_root, problem.on_one_process(coupled_root), 2);

  const Share own = own_share(10, 1);
  const Results here = problem.on_ranks(world, coupled_root, own, own);
  const auto remainders = [&](double step) {  // of the value, and of the replicated gradient
    const Results there = problem.moved(step).on_ranks(world, coupled_root, own, own, false);
    const auto of = [&](std::size_t k) { return there[k][0] - here[k][0] - step * here[5 + k][0]; };
    return std::pair(of(0), of(4));
  };
  const auto [value, gradient] = remainders(2e-3);
  const auto [closer_value, closer_gradient] = remainders(1e-3);
  EXPECT_NEAR(value / closer_value, 4, 0.1);
  EXPECT_NEAR(gradient / closer_gradient, 4, 0.1);
}

TEST(Derivatives, OfRootsInATimeLoopWithCheckpoints) {
  const Loss loss = [](const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
    const auto step = [&](const Expr& old) {
      const Unary residual = [&](const Expr& u) {
        const Expr p = sum(ops.times(a, as_column(u) * exp(y / 4)), 1);
        const Expr q = ops.times(a, tanh(u * ops.shared(sum(w)) / 4));
        return u - old + (my_rank() % 2 == 0 ? p + q / 2 : q / 2 + p) / 4;
      };
      return ops.root(residual, old, [&](const Expr& u) { return a * as_column(1 + square(u)); });
    };
    Expr u = sum(x, 1);
    for (int k = 0; k < 3; ++k) u = k == 1 ? step(u) : spadix::checkpoint(step)(u);
    return ops.total(square(u));
  };
  Random random(11);
  Problem problem(banded(9, 1, false, random), 2, random);
  problem.tolerance = 1e-8;
  problem.expect(everyone(), loss, problem.on_one_process(loss), 3);
}

TEST(Derivatives, OfRootsWithEachMethod) {
  using spadix::Krylov;
  using spadix::Preconditioner;
  const World world = everyone();
  Random random(12);
  int partition = rank_count();
  for (const spadix::SolveOptions& options :
       std::vector<spadix::SolveOptions>{{Krylov::cg, Preconditioner::ilu},
                                         {Krylov::minres, Preconditioner::jacobi},
#ifdef SPADIX_HAS_HYPRE
                                         {Krylov::gmres, Preconditioner::amg},
#endif
                                         {Krylov::bicgstab, Preconditioner::none}}) {
    const bool symmetric = options.method == Krylov::cg || options.method == Krylov::minres;
    Problem problem(banded(20, 2, symmetric, random), 2, random);
    problem.tolerance = 1e-8;
    const Loss loss = [&](const Ops& ops, const Expr& a, const Expr& x, const Expr& y,
                          const Expr& w) {
      const Expr load = matmul(x, ops.shared(w));
      const Unary residual = [&](const Expr& u) {
        return ops.times(a, u) + u * u * u - sum(load, 1);
      };
      return ops.inner(ops.root(
                           residual, sum(y, 1), [&](const Expr&) { return a; }, options),
                       sum(x, 1));
    };
    problem.expect(world, loss, problem.on_one_process(loss, false), partition++ % partitions);
  }
}

TEST(Derivatives, OfSolvesMatchOneProcess) {
  using spadix::Krylov;
  using spadix::Preconditioner;
  const World world = everyone();
  Random random(4);
  int partition = rank_count();
  for (const Krylov method : {Krylov::cg, Krylov::gmres, Krylov::minres, Krylov::bicgstab}) {
    for (const auto preconditioner :
         {Preconditioner::ilu, Preconditioner::jacobi, Preconditioner::none, Preconditioner::amg}) {
#ifndef SPADIX_HAS_HYPRE
      if (preconditioner == Preconditioner::amg) continue;
#endif
      const bool symmetric = method == Krylov::cg || method == Krylov::minres;
      const spadix::SolveOptions options{method, preconditioner, 1e-14};
      const Problem problem(banded(40, 2, symmetric, random), 2, random);
      const Loss loss = [&](const Ops& ops, const Expr& a, const Expr& x, const Expr& y,
                            const Expr& w) {
        return ops.total(square(ops.solved(a, matmul(x, ops.shared(w)), options) - y)) +
               ops.length(ops.solved(a, sum(y, 1), options));
      };
      const Results expected = problem.on_one_process(loss);
      problem.expect(world, loss, expected, partition++ % partitions);
    }
  }
}

TEST(Derivatives, OfAReplicatedSparseMatrixAreSummedOnItsPattern) {
  // Unsorted and with a repeat: [2 4; 0 4].
  const Csr w(Exec(), 2, 2, to_view<Count>({0, 3, 4}), to_view<Count>({1, 0, 1, 1}),
              to_view<double>({1, 2, 3, 4}));
  const auto x = to_view<double>({my_rank() + 1.0, 1});
  const auto loss = [&](const Expr& a) { return dist::sum(matmul(dist::replicate(a), x)); };
  const auto [value, dw] = spadix::value_and_grad(everyone(), loss)(w);
  const double ranks = rank_count();
  const double firsts = ranks * (ranks + 1) / 2;
  EXPECT_EQ(value, 2 * firsts + 8 * ranks);
  EXPECT_TRUE(dw.pattern() == w.pattern());
  EXPECT_THAT(to_host(dw.values()), testing::ElementsAre(ranks, firsts, ranks, ranks));
}

TEST(Derivatives, Nest) {
  const Loss penalty = [](const Ops& ops, const Expr& a, const Expr& x, const Expr& y,
                          const Expr& w) {
    const auto energy = [&](const Expr& u, const Expr& v) {
      const Expr z = tanh(ops.times(a, matmul(u, ops.shared(v))));
      return ops.total(square(z * ops.shared(ops.inner(z, y)))) + sum(v * v * v);
    };
    const auto [dx, dw] = spadix::grad(Exec(), energy)(x, w);
    const auto [value, slope] = spadix::jvp(Exec(), energy)(std::tuple(x, w), std::tuple(dx, dw));
    return ops.length(dx) + norm(dw) + value * tanh(slope / 1000);
  };
  Random random(5);
  Problem(scattered(12, 10, random), 2, random).expect_on_all_partitions(everyone(), penalty);
}

/// Local ops that fold, factor or vanish at extents of 0 and 1, between the distributed ones.
Loss random_loss(std::uint64_t seed) {
  return [seed](const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
    Random random(seed);
    std::array<std::vector<Expr>, 2> pools{std::vector<Expr>(1, y), std::vector<Expr>(1, x)};
    Expr common = w;
    const auto any = [&](std::size_t side) { return pools[side][random() % pools[side].size()]; };
    for (int step = 0; step < 10; ++step) {
      const std::size_t side = random() % 2;
      const Expr u = any(side);
      const Expr v = any(side);
      const Expr other = any(1 - side);
      const auto across = [&](const Expr& matrix, const Expr& z) {
        return side == 0 ? ops.times(matrix, z) : ops.transposed_times(matrix, z);
      };
      const auto next = [&, choice = random() % 9]() -> Expr {
        if (choice == 0) return across(a, other);
        if (choice == 1) return u + sum(ops.shared(common), 0);
        if (choice == 2) return u * ops.shared(ops.total(v)) / 8;
        if (choice == 3) return u + as_column(sum(matmul(v, ops.shared(common)), 1));
        if (choice == 4)
          return across(side == 0 ? ops.sampled(a, u, other) : ops.sampled(a, other, u), other);
        if (choice == 5) return across(a, other) * across(a, tanh(other)) + as_column(sum(u, 1));
        if (choice == 6)
          return concat_columns(slice_columns(u, 1, 2), slice_columns(across(a, other), 0, 1));
        if (choice == 7) return stop_gradient(u) + matmul(v, ops.shared(common));
        // The local sum reads `common` only through a broadcast, which may be empty.
        const Expr stretched = where(1.0, sum(ops.shared(common), 1), stop_gradient(u));
        return v + ops.shared(ops.added(sum(stretched + matmul(u, ops.shared(w)), 0))) / 8;
      };
      pools[side].push_back(tanh(random() % 3 == 0 ? spadix::checkpoint(next)() : next()));
      if (random() % 4 == 0) common = tanh(common + ops.added(sum(pools[side].back(), 0)));
    }
    return ops.total(pools[0].back() + sum(ops.shared(common), 0)) * ops.total(pools[1].back()) +
           sum(common);
  };
}

TEST(Order, RandomProgramsMatchOneProcessOnRanksOfNoRowOneRowAndMany) {
  const World world = everyone();
  Random random(6);
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem(scattered(9, 8, random), 2, random);
    const Loss loss = random_loss(seed);
    problem.expect(world, loss, problem.on_one_process(loss), 2 + seed % 4);
  }
}

TEST(Order, AnEmptyBroadcastKeepsItsCollectives) {
  const Loss loss = [](const Ops& ops, const Expr&, const Expr& x, const Expr& y, const Expr& w) {
    return square(ops.total(stop_gradient(y) + ops.shared(ops.length(x)) + sum(ops.shared(w), 0)));
  };
  Random random(7);
  Problem(scattered(9, 8, random), 2, random).expect_on_all_partitions(everyone(), loss);
}

TEST(Order, AFactorOfZeroOnSomeRanksKeepsTheCollectives) {
  const Loss loss = [](const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr& w) {
    const double only_first = my_rank() == 0 || !ops.spread ? 1 : 0;
    return ops.total(sum(y) + only_first * sum(square(ops.shared(w * ops.total(ops.times(a, x))))));
  };
  Random random(8);
  Problem(scattered(9, 8, random), 2, random).expect_on_all_partitions(everyone(), loss);
}

TEST(Order, RanksThatWouldRecomputeInAnotherOrderFollowTheFirst) {
  const Loss loss = [](const Ops& ops, const Expr& a, const Expr& x, const Expr& y, const Expr&) {
    return ops.total(spadix::checkpoint([&] {
      const Expr p = ops.times(a, x);
      const Expr q = ops.times(a, tanh(x));
      return (my_rank() % 2 == 0 ? p * q : q * p) * y;
    })());
  };
  Random random(9);
  const Count before = seen().broadcasts;
  Problem(scattered(9, 8, random), 2, random).expect_on_all_partitions(everyone(), loss);
  EXPECT_EQ(seen().broadcasts > before, rank_count() > 1);
}

}  // namespace
}  // namespace test
