// Jacobians, roots, eigenvalues, determinants and fits. Where a peer keeps nothing between calls,
// spadix starts from arrays and builds a new pattern object too. The `repeat` routes keep theirs.
#include <random>
#include <spadix/formats/structure/colouring.hpp>
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "job.hpp"
#include "systems.hpp"

namespace perf {
namespace implicit {
namespace {

using example::to_view;
using spadix::Expr;
using Column = Kokkos::View<double*>;
using Sparse = spadix::Csr<double>;
using Function = std::function<Expr(const Expr&)>;

constexpr double bratu_rate = 5;
constexpr int mode_count = 6;

/// A matrix and a vector in the default memory space, and what the last call made of them.
struct Operands {
  Sparse new_matrix() const {
    return {instance(), known.rows(), known.cols(), offsets, columns, known.values()};
  }

  Kokkos::View<std::int64_t*> offsets;
  Kokkos::View<int*> columns;
  Sparse known;
  Column vector;
  Arrays results;
};
using Shared = std::shared_ptr<Operands>;

Shared operands_of(const System& rows, std::int64_t cols, std::int64_t length) {
  const auto offsets = to_view(rows.offsets);
  const auto columns = to_view(rows.columns);
  const Sparse matrix(instance(), rows.rows(), cols, offsets, columns, to_view(rows.values));
  return std::make_shared<Operands>(
      Operands{offsets, columns, matrix, random_values<double>(length, 1), {}});
}

void add_row(System& rows, const std::map<int, double>& entries) {
  for (const auto& [column, value] : entries) {
    rows.columns.push_back(column);
    rows.values.push_back(value);
  }
  rows.offsets.push_back(static_cast<std::int64_t>(rows.values.size()));
}

/// A row for each face between two cells of an m x m grid.
System differences(int m) {
  System rows;
  for (int i = 0; i < m * m; ++i) {
    if (i % m < m - 1) add_row(rows, {{i, -1}, {i + 1, 1}});
    if (i / m < m - 1) add_row(rows, {{i, -1}, {i + m, 1}});
  }
  return rows;
}

Shared operands_for(const std::string& work, const std::string& source) {
  const int size = static_cast<int>(size_in(source));
  const std::int64_t cells = std::int64_t{size} * size;
  if (work == "jacobian_flux") return operands_of(differences(size), cells, cells);
  if (work != "lstsq") return operands_of(make_system(source), cells, cells);
  System rows;
  if (source.rfind("smoothing", 0) == 0) {
    rows = differences(size);
    for (int i = 0; i < cells; ++i) add_row(rows, {{i, 0.1}});
    return operands_of(rows, cells, rows.rows());
  }
  std::mt19937 random(2);
  for (int i = 0; i < size; ++i) {
    std::map<int, double> entries;
    for (int k = 0; k < 8; ++k) {
      const auto column = static_cast<int>(random() % (size / 10));
      entries[column] = std::uniform_real_distribution<double>(-1, 1)(random);
    }
    add_row(rows, entries);
  }
  return operands_of(rows, size / 10, size);
}

Route route_of(const std::string& name, const Shared& s, const std::function<Arrays()>& work) {
  return {name, [=] {
            return Call([=] {
              s->results.clear();  // so that a function object can use their memory again
              s->results = work();
            });
          }};
}

std::vector<Route> on_both_patterns(const std::string& name, const Shared& s,
                                    const std::function<Arrays(const Sparse&)>& work) {
  return {route_of("spadix/" + name, s, [=] { return work(s->new_matrix()); }),
          route_of("repeat/" + name, s, [=] { return work(s->known); })};
}

Expr bratu(const Sparse& L, const Expr& u, const Expr& rate) {
  return matmul(L, u) - rate / static_cast<double>(L.rows()) * exp(u);
}

Function residual_for(const std::string& work, const Sparse& A) {
  if (work == "jacobian") return [A](const Expr& u) { return bratu(A, u, bratu_rate); };
  const Sparse means =
      A.with_values(spadix::evaluate<Column>(instance(), abs(Expr(A.values())) / 2));
  return [A, means](const Expr& u) {
    return matmul(transpose(Expr(A)), (1 + square(matmul(means, u))) * matmul(A, u));
  };
}

std::vector<Route> jacobian_routes(const Shared& s, const Function& residual,
                                   std::int64_t& colours) {
  const auto jacobian = spadix::jacobian(instance(), residual);
  const auto structure = spadix::detail::describe(jacobian(s->vector)).support.structure;
  colours = spadix::detail::colouring_of(spadix::detail::make_context(Exec()), structure)->count();
  spadix::Options lending;
  lending.lend_inputs = true;
  const auto with_pools = spadix::vjp<Column>(instance(), residual, lending);
  return {route_of("spadix/jacobian", s,
                   [=] {
                     return Arrays{{"J", stored(jacobian(s->vector))}};
                   }),
          route_of("forward/evaluate", s,
                   [=] {
                     spadix::evaluate<Column>(instance(), residual(s->vector));
                     return Arrays();
                   }),
          route_of("forward/function_object", s, [=] {
            with_pools(s->vector);
            return Arrays();
          })};
}

std::vector<Route> bratu_routes(const Shared& s) {
  const Column start("start", s->known.rows());
  const auto rate = spadix::evaluate<Column>(instance(), Expr(start) + bratu_rate);
  const auto root = [start](const Sparse& L, const Expr& of) {
    return spadix::find_root([&](const Expr& u) { return bratu(L, u, of); }, Expr(start));
  };
  std::vector<Route> routes = on_both_patterns("find_root", s, [=](const Sparse& L) {
    const auto [loss, u, gradient] =
        spadix::value_and_grad<Column>(instance(), [&](const Expr& of) {
          const Expr x = root(L, of);
          return std::pair(dot(x, x), x);
        })(rate);
    return Arrays{{"u", stored(u)}, {"gradient", stored(gradient)}};
  });
  routes.push_back(route_of("forward/find_root", s, [=] {
    return Arrays{{"u", stored(spadix::evaluate<Column>(instance(), root(s->new_matrix(), rate)))}};
  }));
  return routes;
}

Arrays lowest_modes(const Sparse& A) {
  const auto [total, w, gradient] = spadix::value_and_grad<Column>(instance(), [](const Expr& a) {
    const Expr values = spadix::eigsh(a, mode_count).first;
    return std::pair(sum(values), values);
  })(A);
  return {{"w", stored(w)}, {"gradient", stored(gradient)}};
}

/// All on a known pattern. The faster `forward` counts as the factorization.
std::vector<Route> logdet_routes(const Shared& s) {
  const auto both =
      spadix::value_and_grad(instance(), [](const Expr& a) { return spadix::logdet(a); });
  return {
      route_of("spadix/logdet", s,
               [=] {
                 const auto [value, gradient] = both(s->known);
                 return Arrays{{"value", stored_number(value)}, {"gradient", stored(gradient)}};
               }),
      route_of(
          "forward/logdet", s,
          [=] {
            const Expr value = spadix::logdet(Expr(s->known));
            return Arrays{{"value", stored_number(spadix::evaluate<double>(instance(), value))}};
          }),
      route_of("forward/factorize", s, [=] {
        spadix::factorize(instance(), s->known, spadix::Direct{});
        return Arrays();
      })};
}

/// By default a fit goes as far as rounding allows, which the peer is not asked to.
std::vector<Route> lstsq_routes(const Shared& s) {
  const auto fit_to = [s](double tolerance) {
    return [s, tolerance] {
      const Expr x = spadix::lstsq(s->new_matrix(), s->vector, spadix::LstsqOptions{0, tolerance});
      return Arrays{{"x", stored(spadix::evaluate<Column>(instance(), x))}};
    };
  };
  return {route_of("spadix/to_rounding", s, fit_to(0)),
          route_of("spadix/to_1e-8", s, fit_to(solve_tolerance))};
}

std::vector<Route> routes_for(const std::string& work, const Shared& s, std::int64_t& colours) {
  if (work == "bratu") return bratu_routes(s);
  if (work == "modes") return on_both_patterns("eigsh", s, lowest_modes);
  if (work == "logdet") return logdet_routes(s);
  if (work != "lstsq") return jacobian_routes(s, residual_for(work, s->known), colours);
  return lstsq_routes(s);
}

}  // namespace
}  // namespace implicit

Job implicit_job(const std::string& work, const std::string& source) {
  const auto s = implicit::operands_for(work, source);
  Job job;
  job.routes = implicit::routes_for(work, s, job.colours);
  job.patterns["A"] = s->known.with_values(Kokkos::View<float*>("unused", s->known.nnz()));
  job.inputs = {{"values", stored(s->known)}, {"vector", stored(s->vector)}};
  job.results = [s] { return s->results; };
  return job;
}

}  // namespace perf
