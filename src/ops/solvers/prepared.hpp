// A matrix with its set-up, which serves all solves with it and with its transpose.
#pragma once

#include <memory>
#include <optional>
#include <spadix/ops/solvers/options.hpp>

namespace spadix::detail {

/// Options of any of the three kinds.
struct SolveRequest {
  enum class Kind { named, automatic, direct };

  SolveRequest(SolveOptions given) : kind(Kind::named), options(std::move(given)) {}
  SolveRequest(const Automatic& given) : kind(Kind::automatic) {
    options.tolerance = given.tolerance;
    options.report = given.report;
  }
  SolveRequest(const Direct& given) : kind(Kind::direct) { options.report = given.report; }

  Kind kind;
  SolveOptions options;
  bool is_rough = false;  // as in KrylovSolver
};

/// Throws Error for an option out of range, or for Direct in a build without it.
void check_request(const char* op, const SolveRequest& request);

/// Threads may share one, and then take turns. Its members throw SolveFailure, with `op` in front
/// of the message, add to the request's report, and fence.
class PreparedSolver {
 public:
  struct Use {
    /// The right-hand sides to expect.
    Offset columns = 1;
    /// Whether the caller's values may change while this lives.
    bool copies_values = false;
    /// One for other values on the same pattern, whose aggregates are kept.
    const PreparedSolver* before = nullptr;
    /// The members of the batch that this is one of.
    Offset peers = 1;
    /// Whether the multigrid or the factors of `before` may serve as they are, if the values have
    /// changed little. A solve that they fail, or slow down, then makes the set-up after all.
    bool borrows = false;
  };
  /// b - A x, |A| |x|, and the sums of the rows' magnitudes.
  struct Residuals {
    Array r;
    Array terms;
    Array row_sizes;
  };

  /// `a` is sparse, square and not transposed. If it is complex, all vectors are in real form, and
  /// the transpose is A^H.
  PreparedSolver(const Context& ctx, const char* op, const Operand& a, const SolveRequest& request,
                 const Use& use);
  ~PreparedSolver();
  PreparedSolver(const PreparedSolver&) = delete;
  PreparedSolver& operator=(const PreparedSolver&) = delete;

  /// x = A^-1 b or A^-T b. The request may differ from the constructor's in its limits and its
  /// report. An error leaves x and the set-up as they were. Returns what it learnt of the condition
  /// number, as a bound from below.
  double solve(const Context& ctx, const char* op, const SolveRequest& request, bool transposed,
               const Array& b, const std::optional<Array>& guess, const Array& x) const;

  /// For contiguous arrays in the type that the method works in.
  Residuals residuals(const Context& ctx, bool transposed, const Array& b, const Array& x) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace spadix::detail
