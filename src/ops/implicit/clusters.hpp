// Which of k eigenvalues count as equal, and whether a cotangent has a meaning where they do. All
// of it is on the host, for one matrix. A k x k matrix is stored by rows; if complex, each row of
// real parts is followed by one of imaginary parts.
#pragma once

#include <spadix/ops/implicit/eigen_solver.hpp>
#include <vector>

namespace spadix::detail {

/// Two rows of k + 2: the eigenvalues between their two neighbours, which are infinite if there are
/// none, and how far each is uncertain. Those that cannot be told apart are made equal, so that a
/// symmetric function of them has equal slopes.
std::vector<double> outline_of(const Spectrum& spectrum, Offset order, double epsilon);

/// What is known of a cotangent of the eigenpairs. A size is the sum of the magnitudes of a sum's
/// terms, which bounds its rounding. A matrix that is not given is null.
struct EigenCotangent {
  const double* of_values = nullptr;
  const double* value_sizes = nullptr;
  /// Of V^H A V.
  const double* of_block = nullptr;
  /// The sum of the magnitudes in each column of V's cotangent.
  const double* column_sizes = nullptr;
  /// The same where the eigenvalues are moved by Table::nudge.
  const double* nudged_column_sizes = nullptr;

  /// A matrix that is Hermitian on a cluster if the function is the same in every basis of that.
  struct Turn {
    const double* matrix = nullptr;
    const double* sizes = nullptr;
  };
  /// From the cotangent; from its change along a random direction of the size of V; and from the
  /// cotangent at the nudged eigenvalues.
  Turn turn;
  Turn probed;
  Turn nudged;
  /// Whether the function is itself a derivative, and so has the solver's error.
  bool is_of_derivative = false;
  /// Whether V's cotangent has passed through another solver.
  bool has_solvers_error = false;
};

class Clusters {
 public:
  struct Precision {
    double epsilon;
    double solver_tolerance;
    /// How often the derivative divides by a gap. Each time multiplies the rounding, so the more
    /// often, the wider the gaps that count as none.
    int divisions;
  };

  enum class Table {
    identity,
    within,      // 1 where both lie in one cluster that k does not cut
    uncut,       // 1 where neither is in a cut cluster
    reciprocal,  // 1 / (w_j - w_i), for uncut ones in different clusters
    beyond,      // 1 / (w_i - w_j), for a cut i and an uncut j
    gauge,       // see `entry`
    splitting,   // 1 x k: it sums to 0 on each cluster
    projection,  // k x k, real: 1 / |splitting|^2 within each cluster of several
    in_cluster,  // 1 x k: 1 in an uncut cluster of several
    is_uncut,    // 1 x k
    nudge,  // 1 x k: a small step that splits each uncut cluster; 0 if all are simple and uncut
  };

  Clusters(const double* outline, Offset k, bool is_complex, const Precision& precision);

  static Offset rows_of(Table table, Offset k, bool is_complex);
  void append(Table table, std::vector<double>& elements) const;

  /// Throws SolveFailure unless the function that has this cotangent is differentiable.
  void judge(const char* op, const EigenCotangent& cotangent) const;

 private:
  /// The eigenvalues [begin, end). A simple one is a cluster too.
  struct Cluster {
    Offset begin;
    Offset end;
    bool is_cut = false;
    /// The distance to the other eigenvalues or, if none is known, its own size.
    double isolation = 0;

    Offset size() const { return end - begin; }
  };

  /// From -1 to k.
  double value(Offset i) const { return outline_[i + 1]; }
  /// Whether the solver cannot tell eigenvalue i from the one before.
  bool is_tied(Offset i) const;
  double isolation(Offset begin, Offset end) const;
  const Cluster& cluster_of(Offset i) const { return clusters_[numbers_[i]]; }
  double splitting(Offset i) const;
  double entry(Table table, Offset i, Offset j) const;

  double largest_in(const double* matrix, const Cluster& cluster) const;
  double tolerance_on(const Cluster& cluster) const;
  bool is_used(const Cluster& cluster, const EigenCotangent& cotangent) const;
  bool has_equal_slopes(const Cluster& cluster, const EigenCotangent& cotangent) const;
  bool ignores_basis(const Cluster& cluster, const EigenCotangent& cotangent) const;
  bool is_hermitian_on(const Cluster& cluster, const EigenCotangent::Turn& turn, double tolerance,
                       double noise) const;
  std::string text_of(const Cluster& cluster) const;
  [[noreturn]] void refuse_cut(const char* op, const Cluster& cluster) const;

  const double* outline_;
  Offset k_;
  Offset parts_;
  Precision precision_;
  std::vector<Cluster> clusters_;
  std::vector<std::size_t> numbers_;
  bool are_all_simple_ = true;
};

}  // namespace spadix::detail
