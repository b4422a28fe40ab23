// A few eigenpairs of A v = w M v, with the set-up that their derivatives use again.
#pragma once

#include <memory>
#include <optional>
#include <spadix/ops/implicit/eigen_options.hpp>
#include <vector>

namespace spadix::detail {

/// What is known of the eigenvalues, on the host.
struct Spectrum {
  struct Value {
    double value;
    /// A bound on its distance from an eigenvalue of the matrices as they were given, at least what
    /// rounding in double allows. Two values that differ by less than their sum may be equal.
    double error;
    /// How far it may move if each entry of the matrices is off by one rounding in their own
    /// precision, as after an assembly: epsilon |v|^T (|A| + |w| |M|) |v|.
    double rounding;
  };

  /// The k, ascending.
  std::vector<Value> wanted;
  /// The next ones outside. One that is far from the k is less accurate. There is none where the
  /// spectrum ends. For `nearest`, the one farther from the shift is only a bound: the mirror image
  /// of the other.
  std::optional<Value> below;
  std::optional<Value> above;
};

/// The options' own, or the default for matrices of that precision.
double eigen_tolerance(const EigenOptions& options, ScalarType precision);

/// Throws Error for an option out of range, or for `shift_invert` in a build without MUMPS.
void check_eigen_options(const char* op, const EigenOptions& options);

/// It works in double, whatever it is given. If A or M is complex, all vectors are in real form
/// (real_form.hpp), and ^T stands for ^H. Its members throw SolveFailure, with `op` in front of the
/// message, add to the options' report, and fence. Threads may share one.
class EigenSolver {
 public:
  /// Finds the pairs, for 0 <= k <= n. The matrices are sparse, square and of one size, have one
  /// member, and may be transposed or have repeats. It keeps no reference to their values. Where a
  /// dense method takes over, its arrays are a few hundred rows or a few times the size of V.
  EigenSolver(const Context& ctx, const char* op, const Operand& a, const std::optional<Operand>& m,
              Offset k, const EigenOptions& options);
  ~EigenSolver();
  EigenSolver(const EigenSolver&) = delete;
  EigenSolver& operator=(const EigenSolver&) = delete;

  const Spectrum& spectrum() const;

  /// w is 1 x k, and V is n x k with V^T M V = I, in either precision and with any strides. In each
  /// column, the first element that has at least 0.9 of the largest magnitude is real and positive.
  /// Equal values get a basis that looks random.
  void write_pairs(const Context& ctx, const Array& w, const Array& v) const;

  /// The row of that element, for each column.
  const std::vector<Offset>& pivots() const;

  /// For each column i: (A - w_i M) z_i = (I - M V V^T) b_i, with V^T M z_i = 0. Both are n x k, in
  /// either precision and with any strides. The map is symmetric, and a column of zeros costs
  /// nothing. It has no answer for a w_i that equals `below` or `above`.
  void solve_projected(const Context& ctx, const char* op, const Array& b, const Array& z) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace spadix::detail
