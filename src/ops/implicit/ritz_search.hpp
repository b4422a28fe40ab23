// What the eigensolvers share: the space that they search, and the rules by which they stop.
#pragma once

#include <functional>
#include <spadix/ops/implicit/shifted_inverse.hpp>

namespace spadix::detail {

/// Approximate pairs of a pencil, from the most wanted on. The vectors are M-orthonormal.
struct RitzPairs {
  Array vectors;
  Reals values;
  /// As from `pencil_residuals`. An eigenvalue lies about that near to each value, or nearer.
  Reals residuals;
};

/// A count of columns, or the next multiple of 8 if the kernels take no longer for that.
inline Offset in_whole_panels(Offset count) {
  return count % 8 > 4 ? ceil_div(count, 8) * 8 : count;
}

/// One call's work. All counts and values are the pencil's own.
struct EigenTask {
  /// How unwanted a value is.
  double distance(double value) const { return centre ? std::abs(value - *centre) : value; }
  /// The vectors to iterate on: the wanted ones, the next, and some that speed those up.
  Offset block_width() const;
  /// Throws SolveFailure, with the method and how far it came.
  [[noreturn]] void fail(const std::string& cause, const std::string& remedy) const;

  const char* op;
  const Pencil& pencil;
  Offset wanted;
  /// If there is none, the smallest are wanted.
  std::optional<double> centre;
  double tolerance;
  Offset most_iterations;

  std::string method = {};
  Offset iterations = 0;
  /// The largest of a wanted pair, beside the size of its value.
  double residual = 1;
};

/// Follows the residuals of the wanted pairs and the next one. A pair is settled once its residual
/// is small beside both its value and the spread of the block's values, or is a rounding error.
/// Where progress ends before that, the first is enough. The next pair need only be told apart.
class RitzJudge {
 public:
  explicit RitzJudge(EigenTask& task) : task_(task) {}

  /// `is_final` says that there will be no progress.
  void assess(const Context& ctx, const RitzPairs& pairs, bool is_final = false);

  /// Whether the excess has failed to halve in so many iterations.
  bool has_stalled(Offset iterations) const;
  /// At the rate of the last few.
  double iterations_to_go() const;

  /// The leading pairs that need no more work.
  Offset settled = 0;
  bool is_done = false;
  /// The largest ratio of a residual to its goal.
  double excess = INFINITY;

 private:
  EigenTask& task_;
  Reals least_excesses_;  // so far, after each iteration
};

/// Room for a block of vectors and twice as many directions, side by side.
struct SearchSpace {
  SearchSpace(const Context& ctx, const Pencil& its_pencil, Offset its_width);

  Array block() const { return all.columns(0, width); }
  /// Half as wide again, if the rows allow that. Returns how many vectors stay at the front; the
  /// others must be drawn anew.
  Offset widen(const Context& ctx, Offset wanted);
  /// Random vectors that differ from all before.
  void draw(const Context& ctx, const Array& x);
  /// Makes the first `used` columns M-orthonormal, as the first `fixed` are already, to epsilon
  /// times the square of `growth`. Returns how many remain.
  Offset orthonormalize(const Context& ctx, Offset fixed, Offset used, double growth) const;

  const Pencil& pencil;
  Offset width;
  Array all;
  Array room;  // as large, for temporaries
  Offset drawn = 0;
};

/// All pairs of the projection `a` on a basis, in the coordinates of that basis.
SmallEigen ritz_step(const SmallMatrix& a, const GramBasis& basis, Offset width);

/// Given those with the block's first: the coefficients of the new block, and of the steps that led
/// to its vectors from `first` on, all orthonormal.
SmallMatrix block_and_steps(const SmallEigen& pairs, const GramBasis& basis, Offset width,
                            Offset first);

/// Whether Sylvester's law finds more eigenvalues among the wanted ones than the pairs have.
bool has_missed_some(const Context& ctx, const EigenTask& task, const InverseMaker& maker,
                     const RitzPairs& pairs);

/// LOBPCG for the smallest pairs, preconditioned by an inverse for a shift below them, which it may
/// replace with a better one. None if `gives_up`, which may be null, says so as for KrylovSolver.
std::optional<RitzPairs> smallest_pairs(const Context& ctx, EigenTask& task,
                                        const InverseMaker& maker, ShiftedInverse& inverse,
                                        const std::function<bool(Offset, double)>& gives_up);

/// The pairs nearest to the centre, from an exact inverse near it, which it may replace.
RitzPairs nearest_pairs(const Context& ctx, EigenTask& task, const InverseMaker& maker,
                        ShiftedInverse& inverse);

/// An exact inverse at the centre, or as near to it as one exists.
ShiftedInverse inverse_at_centre(const Context& ctx, const EigenTask& task,
                                 const InverseMaker& maker, bool factors);

/// All pairs, by dense methods on the host. Only the wanted ones and the next have residuals.
RitzPairs all_pairs(const Context& ctx, EigenTask& task);

}  // namespace spadix::detail
