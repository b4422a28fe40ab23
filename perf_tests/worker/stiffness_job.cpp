// A finite-element matrix from the coordinates of its mesh, as a user writes it.
#include <cmath>
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "job.hpp"
#include "tetrahedra.hpp"

namespace perf {
namespace {

using spadix::Expr;
using Assembled = spadix::Csr<double>;

/// Each element's 16 entries, by rows.
spadix::Coo<double> element_entries(const Tetrahedra& mesh) {
  const auto nodes = example::on_host(mesh.elements);
  std::vector<int> rows(4 * nodes.size());
  std::vector<int> columns(rows.size());
  for (std::size_t k = 0; k < rows.size(); ++k) {
    rows[k] = nodes(k / 16, k / 4 % 4);
    columns[k] = nodes(k / 16, k % 4);
  }
  const std::int64_t size = mesh.coordinates.extent_int(0);
  return {Exec(),
          size,
          size,
          example::to_view(rows),
          example::to_view(columns),
          Kokkos::View<double*>("values", rows.size())};
}

/// The matrix as a function of the coordinates.
std::function<Expr(const Expr&)> stiffness_of(const Tetrahedra& mesh) {
  // The gradients of the shape functions on the reference element.
  const auto slopes = example::to_view<double>({-1, 1, 0, 0, -1, 0, 1, 0, -1, 0, 0, 1});
  const auto D = spadix::evaluate<spadix::Dense<double>>(Exec(), spadix::reshape(slopes, {3, 4}));
  return [D, elements = mesh.elements, entries = element_entries(mesh)](const Expr& coordinates) {
    const Expr J = matmul(D, take_rows(coordinates, elements));
    const Expr G = matmul(inv(J), D);
    const Expr volumes = reshape(abs(det(J)) / 6, {-1, 1, 1});
    return assemble(entries, matmul(transpose(G), G) * volumes);
  };
}

}  // namespace

Job stiffness_job(const std::string& source, bool with_gradient) {
  const Tetrahedra mesh(static_cast<int>(std::lround(std::cbrt(double(size_in(source)) / 6))));
  const auto stiffness = stiffness_of(mesh);
  const auto K = spadix::evaluate<Assembled>(Exec(), stiffness(mesh.coordinates));
  const Assembled W = K.with_values(random_values<double>(K.nnz(), 1));
  const auto last = std::make_shared<Outcome<double>>();
  Job job;
  job.results = [last] { return last->all(); };

  const auto add_route = [&](const std::string& name, const auto& function) {
    job.routes.push_back({"spadix/" + name, [=] {
                            return Call([=, own = function()] {
                              last->gradients.clear();
                              *last = own(mesh.coordinates);
                            });
                          }});
  };
  const auto matrix = [](const Assembled& a) { return Outcome<double>{0, {{"K", stored(a)}}}; };
  if (with_gradient) {
    add_route("value_and_grad", [=] {
      const auto loss = [=](const Expr& x) { return sum(stiffness(x) * W); };
      return [f = spadix::value_and_grad(instance(), loss)](const auto& x) {
        const auto [value, dx] = f(x);
        return Outcome<double>{value, {{"dx", stored(dx)}}};
      };
    });
  } else {
    add_route("evaluate", [=] {
      return [=](const Expr& x) {
        return matrix(spadix::evaluate<Assembled>(instance(), stiffness(x)));
      };
    });
    // A function object keeps its memory from call to call, as the loop does.
    add_route("vjp", [=] {
      spadix::Options options;
      options.lend_inputs = true;
      return [=, f = spadix::vjp<Assembled>(instance(), stiffness, options)](const auto& x) {
        return matrix(std::get<0>(f(x)));
      };
    });
  }

  using Guard = StiffnessLoop::Guard;
  for (const Guard guard : {Guard::atomics, Guard::colours}) {
    const auto prepare = [=]() -> Call {
      const StiffnessLoop loop(mesh, K.row_offsets(), K.columns(), guard);
      const StiffnessLoop::Values out("out",
                                      with_gradient ? mesh.coordinates.size() : K.values().size());
      *last = {0, {{with_gradient ? "dx" : "K", stored(out)}}};
      if (with_gradient) return [=] { last->loss = loop.differentiate(W.values(), out); };
      return [=] { loop.assemble(out); };
    };
    job.routes.push_back({guard == Guard::atomics ? "loop/atomics" : "loop/colours", prepare});
  }
  return job;
}

}  // namespace perf
