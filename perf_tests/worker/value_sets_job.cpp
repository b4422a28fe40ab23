// Many sets of values on one pattern: their products and both gradients, at once and one by one.
#include <spadix/spadix.hpp>

#include "job.hpp"

namespace perf {
namespace {

using spadix::Expr;
using Batch = Kokkos::View<float***, Kokkos::LayoutRight>;

constexpr int value_sets = 32;

Batch random_batch(std::int64_t rows, std::int64_t cols, int seed) {
  const auto flat = random_values<float>(value_sets * rows * cols, seed);
  Batch batch("operand", value_sets, rows, cols);
  Kokkos::deep_copy(batch, Batch(flat.data(), value_sets, rows, cols));
  return batch;
}

/// With a pattern of its own, so that the work on the pattern counts as set-up.
Matrix with_new_pattern(const Matrix& a) {
  return {Exec(), a.rows(), a.cols(), a.row_offsets(), a.columns(), a.values()};
}

/// A row for each member.
template <class View>
Array stacked(const std::vector<View>& members) {
  const std::size_t size = members.at(0).size();
  const spadix::Dense<float> all("stacked", members.size(), size);
  for (std::size_t b = 0; b < members.size(); ++b) {
    Kokkos::deep_copy(Kokkos::subview(all, b, Kokkos::ALL),
                      Kokkos::View<const float*>(members[b].data(), size));
  }
  return stored(all);
}

struct ValueSets {
  Call at_once() const {
    const auto loss = [A = with_new_pattern(pattern), weights = G](const Expr& v, const Expr& x) {
      return sum(matmul(with_values(A, v), x) * weights);
    };
    const auto last = std::make_shared<Outcome<float>>();
    *results = [last] { return last->all(); };
    return [last, v = V, x = X, f = spadix::value_and_grad(instance(), loss)] {
      last->gradients.clear();
      const auto [value, dV, dX] = f(v, x);
      *last = {value, {{"dV", stored(dV)}, {"dX", stored(dX)}}};
    };
  }

  /// One function object serves all members, and their gradients stay where it returns them.
  Call one_by_one() const {
    struct State {
      int member = 0;
      double loss = 0;
      std::vector<Kokkos::View<float*>> dV;
      std::vector<spadix::Dense<float>> dX;
    };
    const auto s = std::make_shared<State>();
    const auto loss = [s, A = with_new_pattern(pattern), all = G](const Expr& v, const Expr& x) {
      const auto weights = Kokkos::subview(all, s->member, Kokkos::ALL, Kokkos::ALL);
      return sum(matmul(with_values(A, v), x) * weights);
    };
    *results = [s] {
      const Arrays gradients{{"dV", stacked(s->dV)}, {"dX", stacked(s->dX)}};
      return Outcome<float>{static_cast<float>(s->loss), gradients}.all();
    };
    return [s, v = V, x = X, f = spadix::value_and_grad(instance(), loss)] {
      s->loss = 0;
      s->dV.clear();
      s->dX.clear();
      for (int b = 0; b < value_sets; ++b) {
        s->member = b;
        const auto [value, dv, dx] =
            f(Kokkos::subview(v, b, Kokkos::ALL), Kokkos::subview(x, b, Kokkos::ALL, Kokkos::ALL));
        s->loss += value;
        s->dV.emplace_back(dv);
        s->dX.emplace_back(dx);
      }
    };
  }

  Matrix pattern;
  spadix::Dense<float> V;
  Batch X;
  Batch G;
  std::shared_ptr<std::function<Arrays()>> results;  // of the route that was prepared last
};

}  // namespace

Job value_sets_job(const Matrix& matrix, int width) {
  const ValueSets o{matrix, random_dense(value_sets, matrix.nnz(), 1, -1, 1),
                    random_batch(matrix.cols(), width, 2), random_batch(matrix.rows(), width, 3),
                    std::make_shared<std::function<Arrays()>>()};
  Job job;
  job.patterns["A"] = matrix;
  job.inputs = {{"values", stored(o.V)}, {"x", stored(o.X)}, {"g", stored(o.G)}};
  job.results = [results = o.results] { return (*results)(); };
  job.routes.push_back({"spadix/batch", [o] { return o.at_once(); }});
  job.routes.push_back({"one_by_one/value_and_grad", [o] { return o.one_by_one(); }});
  return job;
}

}  // namespace perf
