#include <map>

#include "ranks.hpp"

namespace test {
namespace {

using Column = Kokkos::View<double*>;
using Assembly = dist::Assembly<double>;

/// Contributions to random places, most of them several times over.
struct Listed {
  Listed(Count count, Count of_rows, Count of_cols, Random& random)
      : values(random_numbers(count, random)) {
    for (Count p = 0; p < count; ++p) {
      rows.push_back(static_cast<Count>(random() % (of_rows - 1)));  // the last row stays empty
      columns.push_back(static_cast<Count>(random() % of_cols));
    }
  }

  Numbers values;
  Counts rows;
  Counts columns;
};

Kokkos::View<Count*> part_of(const Counts& all, const Share& own) {
  return to_view(Counts(all.begin() + own.first, all.begin() + own.first + own.count));
}

TEST(Assemble, AddsUpAtTheOwners) {
  Random random(1);
  const Listed all(150, 11, 7, random);
  std::map<std::pair<Count, Count>, double> entries;
  Numbers elements(11);
  for (std::size_t p = 0; p < all.values.size(); ++p) {
    entries[{all.rows[p], all.columns[p]}] += all.values[p];
    elements[all.rows[p]] += all.values[p];
  }
  Whole sum{11, 7, Counts(12), {}, {}};
  for (const auto& [place, value] : entries) {
    for (Count i = place.first + 1; i <= 11; ++i) ++sum.offsets[i];
    sum.columns.push_back(place.second);
    sum.values.push_back(value);
  }

  for (int k = 0; k < partitions * partitions; ++k) {
    SCOPED_TRACE(k);
    const World world = everyone(k % 2 == 0 ? dist::Buffers::staged : dist::Buffers::direct);
    const Share rows = own_share(11, k % partitions);
    const Share cols = own_share(7, (k + 1) % partitions);
    const Share own = own_share(150, k / partitions);
    const Column values = to_view(own.of(all.values));

    const Assembly matrix(world, rows.count, cols.count, part_of(all.rows, own),
                          part_of(all.columns, own));
    EXPECT_THAT(to_host(matrix.local().values()), testing::Each(0));
    const auto found = spadix::evaluate<Csr>(world, dist::assemble(matrix, values));
    EXPECT_TRUE(found.pattern() == matrix.local().pattern());
    EXPECT_TRUE(is_part(to_host(found.values()), sum.values, sum.entries(rows)));
    const Counts global = to_host(matrix.global_columns());
    Counts columns;
    for (const auto j : to_host(found.columns())) columns.push_back(global[j]);
    EXPECT_EQ(columns, to_host(part_of(sum.columns, sum.entries(rows))));

    const dist::VectorAssembly vector(world, rows.count, part_of(all.rows, own));
    EXPECT_TRUE(is_part(to_host(spadix::evaluate<Column>(world, dist::assemble(vector, values))),
                        elements, rows));
  }
}

TEST(Assemble, AddsInTheStatedOrder) {
  // Each rank's sum is (big + 1) - big = 0 and then its last value; the owner's own comes first.
  const World world = everyone();
  const double big = 0x1p60;
  const auto last_of = [&](int rank) {
    return rank + 1 == rank_count() ? big : rank == 0 ? -big : 1;
  };
  double expected = big;
  for (int rank = 0; rank + 1 < rank_count(); ++rank) expected += last_of(rank);
  const dist::VectorAssembly vector(world, is_last_rank() ? 1 : 0, to_view(Counts(4, 0)));
  const Expr sum = dist::assemble(vector, to_view<double>({big, 1, -big, last_of(my_rank())}));
  EXPECT_EQ(spadix::evaluate<double>(world, dist::sum(sum)), expected);
}

TEST(Assemble, SendsEachPlaceOnceAndReusesItsPlan) {
  const World world = everyone();
  const Count many = 5000;
  const dist::Assembly<float> matrix(world, 1, 1, to_view(std::vector<int>(many, 0)),
                                     to_view(std::vector<short>(many, 0)));
  const auto values = to_view(std::vector<float>(many, 1));
  const auto f = spadix::value_and_grad(
      world, [&](const Expr& c) { return dist::sum(dist::assemble(matrix, c)); });
  f(values);
  const Seen before = seen();
  EXPECT_EQ(std::get<0>(f(values)), static_cast<float>(many * rank_count()));
  EXPECT_EQ(seen().exchanges - before.exchanges, 2);
  EXPECT_EQ(seen().halo_bytes - before.halo_bytes, 4 * (my_rank() == 0 ? rank_count() - 1 : 1));
  EXPECT_EQ(seen().allocations, before.allocations);
}

TEST(Assemble, ARankMayOwnFarMoreThanItContributes) {
  const World world = everyone();
  spadix::Options options;
  options.max_dense_bytes = 1;
  const dist::VectorAssembly vector(world, 100'000, to_view(Counts(1, 7)));
  const Expr sum = dist::sum(dist::assemble(vector, to_view(Numbers(1, 2))));
  EXPECT_EQ(spadix::evaluate<double>(world, sum, options), 2 * rank_count());
}

/// A ring of springs, each between two nodes and with a load on both. Neighbours are far apart.
struct Ring {
  static constexpr Count size = 13;

  explicit Ring(const Share& springs) {
    for (Count e = springs.first; e < springs.first + springs.count; ++e) {
      const std::array<Count, 2> ends{5 * e % size, 5 * (e + 1) % size};
      for (const Count i : ends) {
        nodes.push_back(i);
        rows.insert(rows.end(), 2, i);
        columns.insert(columns.end(), ends.begin(), ends.end());
      }
    }
  }

  static Expr stiffness(const Expr& k) {
    return as_column(exp(k)) * to_view<double>({2, -1, -0.5, 3});
  }
  static Expr load(const Expr& k) { return as_column(square(k)) * to_view<double>({1, -2}); }

  /// The value, the gradient, the tangent and the Hessian's product.
  template <class Where>
  static std::vector<Numbers> derivatives(const Where& where,
                                          const std::function<Expr(const Expr&)>& f,
                                          const Numbers& at, const Numbers& along) {
    const std::tuple k(to_view(at));
    const std::tuple v(to_view(along));
    const auto [value, gradient] = std::apply(spadix::value_and_grad(where, f), k);
    return {Numbers(1, value), to_host(gradient),
            Numbers(1, std::get<1>(spadix::jvp<double>(where, f)(k, v))),
            to_host(std::get<0>(spadix::hvp(where, f)(k, v)))};
  }

  Counts nodes;
  Counts rows;
  Counts columns;
};

TEST(Assemble, HasTheDerivativesOfOneProcessAndOfFiniteDifferences) {
  constexpr Count size = Ring::size;
  Random random(2);
  const Numbers at = random_numbers(size, random);
  const Numbers along = random_numbers(size, random);
  const spadix::SolveOptions options{spadix::Krylov::gmres, spadix::Preconditioner::jacobi, 1e-14};

  const Ring whole({0, size});
  const spadix::Coo<double> entries(Exec(), size, size, to_view(whole.rows), to_view(whole.columns),
                                    Column("unused", 4 * size));
  const spadix::Coo<double> elements(Exec(), size, 1, to_view(whole.nodes),
                                     to_view(Counts(2 * size, 0)), Column("unused", 2 * size));
  const auto serial = [&](const Expr& k) {
    return sum(cos(solve(assemble(entries, Ring::stiffness(k)),
                         to_dense(assemble(elements, Ring::load(k))), options)));
  };
  const auto expected = Ring::derivatives(Exec(), serial, at, along);

  const World world = everyone();
  for (int partition = 0; partition < partitions; ++partition) {
    SCOPED_TRACE(partition);
    const Share springs = own_share(size, partition);
    const Count own_rows = own_share(size, (partition + 1) % partitions).count;
    const Ring ring(springs);
    const Assembly matrix(world, own_rows, own_rows, to_view(ring.rows), to_view(ring.columns));
    const dist::VectorAssembly vector(world, own_rows, to_view(ring.nodes));
    const auto loss = [&](const Expr& k) {
      return dist::sum(
          cos(dist::solve(matrix.with_local(dist::assemble(matrix, Ring::stiffness(k))),
                          dist::assemble(vector, Ring::load(k)), options)));
    };
    const auto moved = [&](double step) {
      Numbers k = at;
      for (Count e = 0; e < size; ++e) k[e] += step * along[e];
      return Ring::derivatives(world, loss, springs.of(k), springs.of(along));
    };
    const auto found = moved(0);
    for (std::size_t k = 0; k < 4; ++k)
      EXPECT_TRUE(is_part(found[k], expected[k], k % 2 == 0 ? Share{0, 1} : springs)) << k;
    if (partition != 1) continue;
    const auto ahead = moved(1e-5);
    const auto behind = moved(-1e-5);
    for (std::size_t k = 0; k < 2; ++k) {
      for (std::size_t p = 0; p < found[k].size(); ++p)
        EXPECT_NEAR(found[2 + k][p], (ahead[k][p] - behind[k][p]) / 2e-5, 1e-7) << k;
    }
  }
}

TEST(Assemble, BadInputOnOneRankThrowsOnAll) {
  const World world = everyone();
  const Count total = Count{2} * rank_count();
  const auto shared = [](const std::string& text) {
    return testing::AllOf(testing::HasSubstr(text), testing::HasSubstr(from_last_rank()));
  };
  const auto on_last = [](const Counts& bad) {
    return to_view(is_last_rank() ? bad : Counts(1, 0));
  };
  const auto error_for = [&](const Counts& rows, const Counts& columns, Count own_rows = 2) {
    return error_of([&] {
      Assembly(world, is_last_rank() ? own_rows : 2, 2, on_last(rows), on_last(columns));
    });
  };
  const std::string beyond = std::to_string(total);
  EXPECT_THAT(error_for({0, -1}, {0, 0}), shared("dist::Assembly: rows[1] is -1"));
  EXPECT_THAT(error_for({total}, {0}),
              shared("rows[0] is " + beyond + ", but the ranks own " + beyond + " rows in all"));
  EXPECT_THAT(error_for({0, 0}, {0, total}), shared("columns[1] is " + beyond));
  EXPECT_THAT(error_for({0, 0}, {0}), shared("there are 2 rows and 1 columns"));
  EXPECT_THAT(error_for({0}, {0}, -1), shared("the shape is -1 x 2"));
  EXPECT_THAT(error_of([&] {
                dist::VectorAssembly(world, 2, on_last({0, Count{1} << 32}));
              }),
              shared("dist::VectorAssembly: rows[1] is 4294967296"));

  const Assembly matrix(world, 2, 2, on_last({0, 1}), on_last({1, 1}));
  const dist::VectorAssembly vector(world, 2, on_last({0, 1}));
  const Column one = to_view(Numbers(1, 1));
  const auto sum_of = [&](const Expr& x) { return spadix::evaluate<double>(world, dist::sum(x)); };
  EXPECT_THAT(error_of([&] { sum_of(dist::assemble(matrix, one)); }),
              shared("the contributions are a vector of 1, but the rank listed 2 positions"));
  EXPECT_THAT(error_of([&] { spadix::evaluate<Column>(everyone(), dist::assemble(vector, one)); }),
              testing::HasSubstr("another dist::Communicator"));
  EXPECT_THAT(error_of([&] { dist::assemble(Assembly(), one); }),
              testing::HasSubstr("default-constructed"));
  EXPECT_THAT(error_of([&] { dist::assemble(dist::VectorAssembly(), one); }),
              testing::HasSubstr("default-constructed"));
  EXPECT_EQ(sum_of(dist::assemble(vector, to_view(Numbers(is_last_rank() ? 2 : 1, 1)))),
            rank_count() + 1);
}

}  // namespace
}  // namespace test
