// Linear solves with their set-up. A call of a route starts from arrays and builds a new pattern
// object, so that nothing is kept from the call before. Only the `repeat` routes keep theirs.
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "job.hpp"
#include "judge.hpp"

namespace perf {
namespace {

using example::to_view;
using spadix::Expr;
using Column = Kokkos::View<double*>;
using Sparse = spadix::Csr<double>;

/// A system in the default memory space, and what the last call made of it.
struct Solves {
  explicit Solves(const std::string& source)
      : system(make_system(source)),
        offsets(to_view(system.offsets)),
        columns(to_view(system.columns)),
        values(to_view(system.values)),
        b(to_view(std::vector<double>(system.rows(), 1))),
        known(new_matrix()) {}

  Sparse new_matrix() const {
    return {instance(), system.rows(), system.rows(), offsets, columns, values};
  }

  spadix::SolveOptions cg_with(spadix::Preconditioner preconditioner) const {
    spadix::SolveOptions options{spadix::Krylov::cg, preconditioner, solve_tolerance};
    options.report = report;
    if (!system.rigid_motions.empty()) {
      using Host = spadix::Dense<const double, Kokkos::HostSpace>;
      const spadix::Dense<double> motions("rigid motions", system.rows(), 6);
      Kokkos::deep_copy(motions, Host(system.rigid_motions.data(), system.rows(), 6));
      options.block_size = 3;
      options.near_null_space = motions;
    }
    return options;
  }

  System system;
  Kokkos::View<std::int64_t*> offsets;
  Kokkos::View<int*> columns;
  Column values;
  Column b;
  Sparse known;

  std::shared_ptr<spadix::SolveReport> report = std::make_shared<spadix::SolveReport>();
  Column x;
  Column gradient;
};
using Shared = std::shared_ptr<Solves>;

/// `work` is given the matrix.
template <class Work>
Route on_new_pattern(const std::string& name, const Shared& s, const Work& work) {
  return {name, [=] { return Call([=] { work(s->new_matrix()); }); }};
}

template <class Work>
Route on_known_pattern(const std::string& name, const Shared& s, const Work& work) {
  return {name, [=] { return Call([=] { work(s->known); }); }};
}

std::vector<Route> solve_routes(const Shared& s, const std::string& name,
                                spadix::Preconditioner preconditioner) {
  const auto work = [s, options = s->cg_with(preconditioner)](const Sparse& A) {
    s->x = spadix::evaluate<Column>(instance(), solve(Expr(A), s->b, options));
  };
  return {on_new_pattern("spadix/" + name, s, work), on_known_pattern("repeat/" + name, s, work)};
}

/// The loss |x|^2 and x. With sum(x), the adjoint solve would only repeat the first.
std::pair<Expr, Expr> with_loss(const Expr& x) { return {dot(x, x), x}; }

/// The diffusion matrix as a function of the cells' coefficients.
class Diffusion {
 public:
  explicit Diffusion(const System& system) : walls_(to_view(system.walls)) {
    std::vector<double> is_face(system.columns.size());
    std::vector<double> is_diagonal(system.columns.size());
    for (int i = 0; i < system.rows(); ++i) {
      for (auto k = system.offsets[i]; k < system.offsets[i + 1]; ++k)
        (system.columns[k] == i ? is_diagonal : is_face)[k] = 1;
    }
    is_face_ = to_view(is_face);
    is_diagonal_ = to_view(is_diagonal);
  }

  Expr operator()(const Sparse& pattern, const Expr& k) const {
    const Expr resistance = 0.5 / k;
    const Expr faces = Expr(pattern.with_values(is_face_)) / (as_column(resistance) + resistance);
    const Expr diagonal = sum(faces, 1) + 2 * k * walls_;
    return pattern.with_values(is_diagonal_) * as_column(diagonal) - faces;
  }

 private:
  Column walls_;
  Column is_face_;
  Column is_diagonal_;
};

std::vector<Route> coefficient_routes(const Shared& s) {
  const Column k = to_view(s->system.coefficient);
  const auto solution = [s, matrix = Diffusion(s->system),
                         options = s->cg_with(spadix::Preconditioner::amg)](const Sparse& pattern,
                                                                            const Expr& of) {
    return solve(matrix(pattern, of), s->b, options);
  };
  const auto value = [=](const Sparse& pattern) {
    s->x = spadix::evaluate<Column>(instance(), solution(pattern, k));
  };
  const auto value_and_gradient = [=](const Sparse& pattern) {
    const auto loss = [&](const Expr& of) { return with_loss(solution(pattern, of)); };
    std::tie(std::ignore, s->x, s->gradient) = spadix::value_and_grad<Column>(instance(), loss)(k);
  };
  return {on_new_pattern("spadix/cg+amg", s, value_and_gradient),
          on_new_pattern("forward/cg+amg", s, value)};
}

/// `solve(A, b)` with its own method and tolerance. `Automatic` only adds the report.
std::vector<Route> plain_routes(const Shared& s) {
  const auto work = [s](const Sparse& A) {
    const auto loss = [&](const Expr& a) {
      return with_loss(solve(a, s->b, spadix::Automatic{0, s->report}));
    };
    const auto [value, x, dA] = spadix::value_and_grad<Column>(instance(), loss)(A);
    s->x = x;
    s->gradient = dA.values();
  };
  return {on_new_pattern("spadix/automatic", s, work),
          on_known_pattern("repeat/automatic", s, work)};
}

std::vector<Route> routes_of(const std::string& work, const Shared& s) {
  if (work == "solve") return solve_routes(s, "cg+amg", spadix::Preconditioner::amg);
  if (work == "solve_jacobi") return solve_routes(s, "cg+jacobi", spadix::Preconditioner::jacobi);
  if (work == "solve_coefficient") return coefficient_routes(s);
  if (work == "solve_plain") return plain_routes(s);
  throw std::runtime_error("unknown work '" + work + "'");
}

std::vector<double> to_vector(const Column& view) {
  const auto host = example::on_host(view);
  return {host.data(), host.data() + host.size()};
}

}  // namespace

Job solve_job(const std::string& work, const std::string& source) {
  const auto s = std::make_shared<Solves>(source);
  const System& system = s->system;
  const auto judge = std::make_shared<Judge>(
      system, work == "solve_coefficient" ? system.coefficient : system.values);
  Job job;
  job.routes = routes_of(work, s);
  job.patterns["A"] = s->known.with_values(Kokkos::View<float*>("unused", s->values.size()));
  job.inputs["values"] = stored(s->values);
  job.spoil = [s] { s->x = s->gradient = Column(); };
  job.judge_last = [s, judge] {
    return spadix::detail::join(judge->fields({to_vector(s->x), to_vector(s->gradient)}),
                                R"(, "iterations": )", s->report->iterations, R"(, "method": ")",
                                s->report->method, '"');
  };
  job.judge_saved = [s, judge](const std::string& folder) {
    return judge->fields(take_answer(folder));
  };
  return job;
}

}  // namespace perf
