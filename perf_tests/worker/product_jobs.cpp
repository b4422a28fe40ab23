// The kernels, the product with both its gradients, and that of two sparse matrices.
#include <spadix/spadix.hpp>

#include "common/views.hpp"
#include "job.hpp"

namespace perf {
namespace {

using spadix::Expr;

/// As random_values, for complex numbers too.
template <class Scalar>
Kokkos::View<Scalar*> random_scalars(std::int64_t count, int seed) {
  if constexpr (std::is_floating_point_v<Scalar>) {
    return random_values<Scalar>(count, seed);
  } else {
    using Real = typename Scalar::value_type;
    return spadix::evaluate<Kokkos::View<Scalar*>>(
        Exec(), spadix::make_complex(random_values<Real>(count, seed),
                                     random_values<Real>(count, seed + 10)));
  }
}

template <class Scalar>
struct Operands {
  using Vector = Kokkos::View<Scalar*>;
  using Dense = Kokkos::View<Scalar**, Kokkos::LayoutStride>;
  using Sparse = spadix::Csr<Scalar>;

  Operands(const Matrix& its_matrix, Form its_form)
      : matrix(its_matrix),
        form(its_form),
        values(random_scalars<Scalar>(matrix.nnz(), 1)),
        x(random_scalars<Scalar>(matrix.cols() * form.width, 2)),
        g(random_scalars<Scalar>(matrix.rows() * form.width, 3)) {}

  /// With a pattern of its own, so that the work on the pattern counts as set-up.
  Sparse fresh(const Vector& its_values) const {
    return {Exec(),           matrix.rows(), matrix.cols(), matrix.row_offsets(),
            matrix.columns(), its_values};
  }

  Dense dense(const Vector& flat) const {
    const std::size_t width = form.width;
    const std::size_t rows = flat.size() / width;
    return Dense(flat.data(), form.by_columns ? Kokkos::LayoutStride(rows, 1, width, rows)
                                              : Kokkos::LayoutStride(rows, width, width, 1));
  }

  Job job() const {
    Job result;
    result.patterns["A"] = matrix;
    result.inputs = {{"values", stored(values)}, {"x", stored(x)}, {"g", stored(g)}};
    return result;
  }

  Call call(const Scheduled& exec, Kernel kernel, const Vector& out) const {
    const Sparse A = fresh(kernel == Kernel::sddmm ? out : values);
    if (kernel == Kernel::spmv)
      return [exec, A, u = x, out] { spadix::spmm(exec, 1, A, u, 0, out); };
    const Dense X = dense(x);
    const Dense G = dense(g);
    if (kernel == Kernel::sddmm) return [=] { spadix::sddmm(exec, 1, G, X, 0, A); };
    const Dense Y = dense(out);
    if (kernel == Kernel::spmm) return [=] { spadix::spmm(exec, 1, A, X, 0, Y); };
    // Two sets of values take turns, so nothing can be kept from those of the call before.
    return [exec, G, Y, now = A, next = A.with_values(other_values)]() mutable {
      spadix::spmm(exec, 1, spadix::conjugate_transposed(now), G, 0, Y);
      std::swap(now, next);
    };
  }

  Matrix matrix;
  Form form;
  Vector values;
  Vector other_values;
  Vector x;
  Vector g;
};

std::vector<std::string> variants_of(Kernel kernel, Form form) {
  using spadix::detail::Tuned;
  const Tuned tuned = kernel == Kernel::spmv    ? Tuned::spmv
                      : kernel == Kernel::sddmm ? Tuned::sddmm
                                                : Tuned::spmm;
  return spadix::detail::tuning_variants(tuned, form.by_columns);
}

template <class Scalar>
Job kernel_job(Kernel kernel, const Matrix& matrix, Form form) {
  Operands<Scalar> o(matrix, form);
  if (kernel == Kernel::transposed) o.other_values = random_scalars<Scalar>(matrix.nnz(), 4);
  const std::int64_t out_rows = kernel == Kernel::transposed ? matrix.cols() : matrix.rows();
  const Kokkos::View<Scalar*> out("out",
                                  kernel == Kernel::sddmm ? matrix.nnz() : out_rows * form.width);
  const Kokkos::View<int*> offsets("offsets", matrix.rows() + 1);
  const Kokkos::View<int*> columns("columns", matrix.nnz());
  Kokkos::deep_copy(offsets, matrix.row_offsets());
  Kokkos::deep_copy(columns, matrix.columns());

  Job job = o.job();
  job.routes.push_back({"spadix/eager", [=] { return o.call(instance(), kernel, out); }});
  job.results = [out, offsets, columns] { return Arrays{std::pair("out", stored(out))}; };
  job.spoil = [out] { Kokkos::deep_copy(out, 1e6F); };
  const Product product{kernel,
                        form.is_double,
                        form.by_columns,
                        static_cast<int>(matrix.rows()),
                        static_cast<int>(matrix.cols()),
                        static_cast<int>(matrix.nnz()),
                        form.width,
                        offsets.data(),
                        columns.data(),
                        o.values.data(),
                        o.x.data(),
                        o.g.data(),
                        out.data(),
                        form.is_complex};
  for (const Peer& peer : peers()) {
    if (form.is_complex && !peer.takes_complex) continue;
    for (Route& route : peer.routes(product)) job.routes.push_back(std::move(route));
  }
  for (const std::string& text : variants_of(kernel, form)) {
    const Scheduled tuned{Exec(), spadix::detail::Schedule::teams,
                          spadix::detail::parse_tuning(text)};
    job.routes.push_back({"variant/" + text, [=] { return o.call(tuned, kernel, out); }});
  }
  return job;
}

template <class Scalar>
Job gradient_job(const Matrix& matrix, Form form) {
  const Operands<Scalar> o(matrix, form);
  const auto last = std::make_shared<Outcome<Scalar>>();
  Job job = o.job();
  job.results = [last] { return last->all(); };
  job.routes.push_back({"spadix/value_and_grad", [o, last]() -> Call {
                          const auto f = spadix::value_and_grad(
                              instance(), [G = o.dense(o.g)](const Expr& A, const Expr& X) {
                                return sum(matmul(A, X) * G);
                              });
                          return [f, last, A = o.fresh(o.values), X = o.dense(o.x)] {
                            last->gradients.clear();
                            const auto [loss, dA, dX] = f(A, X);
                            *last = {loss, {{"dA", stored(dA)}, {"dX", stored(dX)}}};
                          };
                        }});
  job.routes.push_back({"forward/eager", [o] {
                          const Kokkos::View<Scalar*> out("out", o.g.size());
                          return Call(
                              [out, call = o.call(instance(), Kernel::spmm, out)] { call(); });
                        }});
  return job;
}

double multiplications(const spadix::Csr<double>& a, const spadix::Csr<double>& b) {
  const auto columns = example::on_host(a.columns());
  const auto offsets = example::on_host(b.row_offsets());
  std::int64_t count = 0;
  for (std::size_t k = 0; k < columns.size(); ++k)
    count += offsets(columns(k) + 1) - offsets(columns(k));
  return static_cast<double>(count);
}

}  // namespace

Job sparse_product_job(const Matrix& matrix) {
  using Sparse = spadix::Csr<double>;
  const bool is_square = matrix.rows() == matrix.cols();
  const Sparse A = matrix.with_values(random_values<double>(matrix.nnz(), 1, 0.5, 1));
  const Sparse B = is_square ? A : spadix::to_csr(Exec(), spadix::transposed(A));
  Job job;
  if (multiplications(A, B) > 60e6) return job;

  const auto product = [](const Sparse& a, const Sparse& b) {
    return spadix::evaluate<Sparse>(instance(), matmul(a, b));
  };
  const auto fresh = [](const Sparse& a) {
    return Sparse(Exec(), a.rows(), a.cols(), a.row_offsets(), a.columns(), a.values());
  };
  const auto last = std::make_shared<Sparse>();
  job.patterns["A"] = matrix;
  job.inputs["values"] = stored(A);
  job.results = [last] { return arrays_of<double>(last->row_offsets(), *last); };
  const Call first = [=] {
    *last = {};
    const Sparse a = fresh(A);
    *last = product(a, is_square ? a : fresh(B));
  };
  const Call again = [=] {
    *last = {};
    *last = product(A, B);
  };
  job.routes.push_back({"spadix/new_patterns", [first] { return Call(first); }});
  job.routes.push_back({"repeat/evaluate", [again] { return Call(again); }});
  job.routes.push_back({"repeat/eager", [=]() -> Call {
                          const Sparse C = *last = product(A, B);
                          Kokkos::deep_copy(C.values(), 0);
                          return [=] { spadix::matmul(instance(), A, B, C); };
                        }});
  return job;
}

Job product_job(const std::string& work, const Matrix& matrix, Form form) {
  if (matrix.nnz() == 0 || matrix.nnz() > spadix::detail::max_extent) {
    throw std::runtime_error("the peers need from 1 to 2^31 - 1 entries");
  }
  if (form.is_complex) {
    const std::map<std::string, Kernel> kernels{{"spmm", Kernel::spmm},
                                                {"conjugate_transposed", Kernel::transposed}};
    if constexpr (spadix::detail::has_complex) {
      return kernel_job<Kokkos::complex<float>>(kernels.at(work), matrix, form);
    }
    throw std::runtime_error("this build has no complex numbers");
  }
  if (work == "gradient") {
    return form.is_double ? gradient_job<double>(matrix, form) : gradient_job<float>(matrix, form);
  }
  const std::map<std::string, Kernel> kernels{{"spmv", Kernel::spmv},
                                              {"spmm", Kernel::spmm},
                                              {"transposed", Kernel::transposed},
                                              {"sddmm", Kernel::sddmm}};
  return (form.is_double ? kernel_job<double> : kernel_job<float>)(kernels.at(work), matrix, form);
}

}  // namespace perf
