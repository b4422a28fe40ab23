// One case of the benchmark: its operands, and the routes that do its work.
#pragma once

#include <map>
#include <spadix/formats/csr.hpp>

#include "peer.hpp"

namespace perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Matrix = spadix::Csr<float>;
using Array = spadix::detail::Array;
using Arrays = std::map<std::string, Array>;
using Bytes = Kokkos::View<std::uint8_t*>;
using Scheduled = spadix::detail::Scheduled<Exec>;

/// Set by --teams, which runs the GPU's schedule on a host.
inline bool uses_teams = false;

/// The default instance, with the schedule that this run times.
inline Scheduled instance() {
  using spadix::detail::Schedule;
  return {Exec(), uses_teams ? Schedule::teams : Schedule::tiles};
}

struct Job {
  /// The first is spadix's, and the others must agree with it. Those named `forward` or `repeat`
  /// are yardsticks that do part of the work, and those named `variant` are spadix's with other
  /// parameters.
  std::vector<Route> routes;
  /// What a peer in another process reads.
  std::map<std::string, Matrix> patterns;
  Arrays inputs;
  /// What the route that ran last has computed.
  std::function<Arrays()> results;
  /// Makes the results wrong, so that a route cannot pass on those of the one before.
  Call spoil = [] {};
  /// How many ops a call has, where the time of one is wanted.
  int ops = 1;
  std::int64_t colours = 0;  // of a Jacobian
  /// A solve has these in place of `results`. They give Judge::fields of the route that ran last,
  /// and of the answer that a peer has saved in a folder.
  std::function<std::string()> judge_last;
  std::function<std::string(const std::string&)> judge_saved;
};

struct Form {
  bool is_double;
  bool by_columns;
  int width;
  bool is_complex;
};

/// `work` names a Kernel, or is "gradient". Throws for another. Complex numbers have spmm and
/// conjugate_transposed, in float.
Job product_job(const std::string& work, const Matrix& matrix, Form form);

Job likelihood_job(const Matrix& counts, int rank);
Job graph_network_job(const std::string& folder);
/// Four heads, one after another.
Job attention_job(const std::string& folder);
/// The model of `gcn --attention`, whose heads are a batch.
Job heads_job(const std::string& folder, int heads);
Job overhead_job();

/// The source of these two is `random:N` for operands of N rows, or a matrix if the work has one.
Job formula_job(const std::string& work, const std::string& source, int width);
/// `size` is that of a batch.
Job batch_job(const std::string& work, const std::string& source, int size);

/// The product and both gradients, for 32 sets of values and as many dense operands.
Job value_sets_job(const Matrix& matrix, int width);
/// `source` is `tetrahedra:N` for about N elements.
Job stiffness_job(const std::string& source, bool with_gradient);

/// A times itself, or times its transpose if it is not square. It has no routes if that takes over
/// 60 million multiplications.
Job sparse_product_job(const Matrix& matrix);
Job read_job(const std::string& path, bool as_csr);

/// `work` is solve, solve_jacobi, solve_coefficient or solve_plain, and `source` is for
/// make_system.
Job solve_job(const std::string& work, const std::string& source);

/// `work` is jacobian, jacobian_flux, bratu, modes or logdet, with a `source` for make_system, or
/// lstsq with `random:ROWS` or `smoothing:SIDE`.
Job implicit_job(const std::string& work, const std::string& source);

/// A file, or `stencil:N`, `power_law:N` or `counts:N` for about N entries. Its rows are sorted.
Matrix load_matrix(const std::string& source);

/// Seeded numbers from `low` to `high`.
template <class Scalar>
Kokkos::View<Scalar*> random_values(std::int64_t count, int seed, double low = -1, double high = 1);
spadix::Dense<float> random_dense(std::int64_t rows, std::int64_t cols, int seed, double low,
                                  double high);

inline std::int64_t size_in(const std::string& source) {
  return std::stoll(source.substr(source.find(':') + 1));
}

struct Peaks {
  double bytes_per_second;
  double float_flops;
  double double_flops;
};
Peaks measure_peaks();

/// The mean seconds of a call, over at least `least` seconds of calls.
double seconds_per_call(const Call& call, double least);

Bytes copy_of(const Array& array);
/// The largest difference, over the largest expected magnitude. It is at most 1, as for a NaN.
double difference(const Bytes& expected, const Array& found, bool is_double);

template <class T>
Array stored(const T& operand) {
  return spadix::detail::describe(operand).values;
}

template <class Scalar>
Array stored_number(Scalar number) {
  const Kokkos::View<Scalar> view("number");
  Kokkos::deep_copy(view, number);
  return stored(view);
}

/// Integers are exported and compared as scalars.
template <class Scalar = float, class View>
Array numbers(const View& integers) {
  const Kokkos::View<Scalar*> converted("numbers", integers.size());
  Kokkos::deep_copy(converted, integers);
  return stored(converted);
}

/// A sparse result. `rows` has its row offsets or its row indices.
template <class Scalar, class View, class Sparse>
Arrays arrays_of(const View& rows, const Sparse& matrix) {
  return {{"out.rows", numbers<Scalar>(rows)},
          {"out.columns", numbers<Scalar>(matrix.columns())},
          {"out", stored(matrix)}};
}

/// What the last call of a gradient returned.
template <class Scalar>
struct Outcome {
  Scalar loss = 0;
  Arrays gradients;

  Arrays all() const {
    Arrays arrays = gradients;
    arrays["loss"] = stored_number(loss);
    return arrays;
  }
};

}  // namespace perf
