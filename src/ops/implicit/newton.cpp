// Residuals are measured with each row divided by its size in the Jacobian. That gives them the
// units of u, whatever the equations were multiplied by.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/ops/implicit/newton.hpp>
#include <spadix/ops/implicit/regularity.hpp>
#include <spadix/ops/implicit/small_unknowns.hpp>
#include <spadix/ops/implicit/step_search.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/supplied.hpp>
#include <tuple>
#include <utility>

namespace spadix::detail {
namespace {

/// A Jacobian costs as much as a few iterations, so a looser solve would save nothing.
constexpr double loosest_solve = 1e-2;

constexpr const char* start_remedy =
    ". Start nearer to a root, as from that of an easier problem, and check that there is one";
constexpr const char* on_the_way = "no convergence: the Jacobian on the way";
constexpr const char* degenerate_remedy =
    ". Such a root is not decided by the equations, and has no derivative: fix enough unknowns to "
    "make it regular, move away from a fold, or solve in a higher precision";

class NewtonRun {
 public:
  NewtonRun(const char* op, const NonlinearSystem& system, const RootOptions& options,
            RootReport& reached)
      : op_(op),
        system_(system),
        space_(system.space),
        jacobian_(system.jacobian),
        search_(system),
        reached_(reached),
        max_iterations_(options.max_iterations),
        unit_(epsilon_of(space_.type)),
        usual_tolerance_(tolerance_in({}, space_.type)),
        tolerance_(options.tolerance != 0 ? std::max(options.tolerance, unit_) : usual_tolerance_) {
  }

  Array from(const Array& start) {
    move_to(start, system_.residual(start));
    if (!std::isfinite(size_)) give_up("the start holds NaN or infinity", u_);
    if (!std::isfinite(reached_.residual))
      give_up("the residual at the start holds NaN or infinity", f_);
    for (;;) {
      linearize();
      if (reached_.residual != 0 && !step()) continue;
      polish();
      if (is_regular()) return u_;
    }
  }

 private:
  /// In a batch, it names the member in which `where` is largest.
  [[noreturn]] void give_up(const std::string& cause, const Array& where,
                            const std::string& remedy = "") const {
    Offset member = 0;
    if (system_.members > 1) {
      const Offset size = where.rows / system_.members;
      const auto peak = [&](Offset m) {
        return space_.largest(where.transposed().columns(m * size, size));
      };
      double most = peak(0);
      for (Offset m = 1; m < system_.members; ++m) {
        if (const double own = peak(m); own > most) std::tie(most, member) = std::pair(own, m);
      }
    }
    fail_solve(op_, member_label(member, system_.members), cause, " (", reached_.iterations,
               " iterations, residual ", std::setprecision(3), reached_.residual, ")", remedy);
  }

  /// The result of work that uses the linear solver.
  template <class Work>
  std::invoke_result_t<Work> solved(const char* subject, const Work& work) const try {
    return work();
  } catch (const SolveFailure& error) {
    const std::string message = error.what();
    give_up(join(subject, " is singular, or does not suit the linear solver"), f_,
            join(". The solver says: ", message.substr(message.find(": ") + 2)));
  }

  void move_to(const Array& u, const Array& f) {
    u_ = u;
    f_ = f;
    size_ = space_.largest(u);
    largest_size_ = std::max(largest_size_, size_);
    reached_.residual = space_.largest(f);
    is_linearized_ = false;
  }

  void linearize() {
    if (std::exchange(is_linearized_, true)) return;
    jacobian_.move_to(u_);
    lag_ = 0;
    const Array rows = jacobian_.row_sizes();
    if (!std::isfinite(space_.largest(rows)))
      give_up("the Jacobian holds NaN or infinity", rows, ". Start where the residual has a slope");
    const Array inverses =
        space_.quotient(constant_array(space_.ctx, space_.type, space_.length, 1, 1), rows);
    if (std::isfinite(space_.largest(inverses))) return;
    const bool is_root = reached_.residual == 0;
    give_up(join("the Jacobian", is_root ? " at the root" : "",
                 " is singular: an equation has no slope in any unknown"),
            inverses, is_root ? degenerate_remedy : start_remedy);
  }

  bool is_rounding(const Array& f, double size) const {
    return system_.largest_in_rows(f) <= system_.rounding() * size;
  }

  /// Steps that shrink slowly say little of the error that is left.
  bool is_fast() const { return contraction_ > 0 && contraction_ <= 0.3; }

  /// Eisenstat and Walker's second choice, but no tighter than it takes for the next step to be
  /// within the tolerance.
  double forcing() const {
    if (length_ == 0 || decrease_ >= 1) return loosest_solve;
    const double expected = length_ * decrease_;
    const double enough = 0.03 * tolerance_ * size_ / expected;
    return std::clamp(std::max(0.9 * decrease_ * decrease_, enough), usual_tolerance_,
                      loosest_solve);
  }

  Array correction(double tolerance) const {
    Array d = space_.vector();
    solved(reached_.iterations == 0 ? "the Jacobian at the start" : on_the_way,
           [&] { jacobian_.solve(false, f_, tolerance, d); });
    return d;
  }

  /// Takes one, and tells whether the point has converged.
  bool step() {
    if (reached_.iterations == max_iterations_) run_out(contraction_);
    const double merit = system_.merit_of(f_);
    const bool was_rounding = is_rounding(f_, size_);
    const double tolerance = forcing();
    Array d = correction(tolerance);
    ++reached_.iterations;
    NewtonPoint trial = point_along(system_, u_, 1, d);
    const auto is_at_rounding = [&] {
      return is_rounding(trial.f, std::min(size_, space_.largest(trial.u)));
    };
    const auto falls_short = [&] { return !(trial.merit <= merit / 2) && !is_at_rounding(); };

    // The solver's own norm may have hidden the small rows.
    if (falls_short() && tolerance > usual_tolerance_ &&
        system_.merit_of(system_.moved(f_, -1, system_.times(d))) > merit / 10) {
      d = correction(usual_tolerance_);
      trial = point_along(system_, u_, 1, d);
    }
    const double length = space_.largest(d);
    if (falls_short()) {
      if (is_noise(d, length, merit)) {
        decrease_ = 1;
        contraction_ = 0;
        length_ = length;
        return true;
      }
      trial = searched(trial, d, merit);
    } else {
      search_.note_whole_step();
    }

    const double last_size = size_;
    const double last_length = std::exchange(length_, trial.share == 1 ? length : 0);
    const bool has_rounding_left = is_at_rounding();
    decrease_ = trial.merit / merit;
    contraction_ = last_length > 0 ? length_ / last_length : 0;
    move_to(trial.u, trial.f);
    if (trial.share != 1 || snaps_to_zero(last_size)) return false;

    const bool has_converged = (length <= tolerance_ * size_ &&
                                (has_rounding_left || (is_fast() && satisfies_each_row()))) ||
                               (was_rounding && has_rounding_left && has_stagnated(d));
    if (has_converged) end_with(d);
    return has_converged;
  }

  /// After a slight step, the probe can tell how much the Jacobian changes over it. The one from
  /// before stands for that at the root only if differences of gradients would not show it.
  void end_with(const Array& d) {
    const double share =
        space_.largest(space_.quotient(system_.magnitudes_times(d), system_.magnitudes_times(u_)));
    has_moved_small_ = share > std::sqrt(tolerance_);
    if (!(share <= usual_tolerance_)) return;
    if (share > 16 * system_.rounding()) linearize();
    is_linearized_ = true;
    lag_ = length_;
  }

  NewtonPoint searched(const NewtonPoint& whole, const Array& d, double merit) {
    if (const auto found = search_.next({0, u_, f_, merit}, whole, d)) return *found;
    give_up(
        "no convergence: no step lowers the residual any further, so the Jacobian is nearly "
        "singular or the residual is not smooth",
        f_, start_remedy);
  }

  /// Whether a tiny step fails only because the residual has more rounding than its Jacobian shows,
  /// as exp(u) - 1 has near 0. It then follows its slope over a much longer way, to both sides.
  bool is_noise(const Array& d, double length, double merit) const {
    const auto is_linear = [&](double size) {
      const double times = std::max(64.0, 1e3 * unit_ * size / length);
      const auto follows = [&](double share) {
        const Array f = system_.tried(system_.moved(u_, -share, d));
        return system_.merit_of(system_.moved(f, share - 1, f_)) <= times * merit / 4;
      };
      return follows(times) && follows(-times);
    };
    const double hidden = std::max(largest_size_, 1.0);  // the size of terms that cancel
    return (length <= std::sqrt(tolerance_) * size_ && is_linear(size_)) ||
           (length <= 1e3 * unit_ * hidden && is_linear(hidden));
  }

  /// No step is small beside a root of 0, so that is tried once the points rush towards it.
  bool snaps_to_zero(double last_size) {
    if (size_ == 0 || size_ > last_size / 10 || size_ > std::sqrt(unit_) * largest_size_ ||
        std::exchange(has_tried_zero_, true)) {
      return false;
    }
    const Array zero = zeros_like(space_.ctx, u_);
    const Array f = system_.tried(zero);
    if (space_.largest(f) != 0) return false;
    move_to(zero, f);
    return true;
  }

  /// Each residual beside its own terms, so that small unknowns count too. A row whose terms are
  /// all but 0 can only be asked for a share of the largest unknown.
  bool satisfies_each_row() const {
    const Array bounds = system_.magnitudes_times(u_);
    const double least = std::max(1e-4, system_.rounding() / tolerance_);
    axpby(space_.ctx, least * size_, jacobian_.row_sizes(), 1, bounds);
    return space_.largest(space_.quotient(f_, bounds)) <= tolerance_;
  }

  /// For a step between two residuals that are all rounding.
  bool has_stagnated(const Array& d) {
    constexpr int most_strikes = 3;
    if (contraction_ <= 0.5) return false;
    if (length_ <= std::sqrt(tolerance_) * size_) return true;
    if (++strikes_ < most_strikes) return false;
    linearize();
    decrease_ = 1;
    is_regular();
    give_up(join("no convergence: rounding leaves the root in doubt by ", std::setprecision(2),
                 length_ / size_, " of its size, so the Jacobian is nearly singular"),
            d, ". Raise the tolerance, or solve in a higher precision");
  }

  /// Equations in far smaller unknowns than the largest may be no nearer to their own tolerance,
  /// and get more steps while those help.
  void polish() {
    double last_length = 0;
    bool is_forced = std::exchange(has_moved_small_, false);
    while (reached_.residual != 0) {
      linearize();
      const auto next =
          solved(on_the_way, [&] { return polished(system_, u_, f_, tolerance_, is_forced); });
      if (!next) return;
      const double length = space_.largest(system_.moved(next->u, -1, u_));
      if (reached_.iterations == max_iterations_) {
        if (!next->is_under_way) return;
        run_out(length / last_length);
      }
      ++reached_.iterations;
      move_to(next->u, next->f);
      if (!next->is_under_way) return;
      last_length = length;
      is_forced = true;
    }
  }

  /// Throws unless it is, or more steps may show it to be.
  bool is_regular() {
    // After a step to a residual of exactly 0, its length says nothing.
    const double doubt = is_fast() || reached_.residual == 0 ? 0 : length_;
    const auto probe = [&] {
      linearize();
      return solved("the Jacobian at the root", [&] {
        return irregularity_at(system_, u_, f_, {lag_, doubt});
      });
    };
    std::optional<Irregularity> found = probe();
    const bool can_go_on =
        reached_.residual != 0 && decrease_ <= 0.9 && reached_.iterations < max_iterations_;
    if (found && lag_ > 0) {
      is_linearized_ = false;
      // A Jacobian that changes so fast passes the root's error on to the derivative, enlarged.
      if (found->kind == Irregularity::Kind::outdated && can_go_on && !is_rounding(f_, size_))
        return false;
      found = probe();
    }
    if (!found) return true;
    if (found->kind == Irregularity::Kind::flat) {
      give_up(
          "no convergence: the residual has been rounded to 0 where it levels off, and the "
          "Jacobian is as good as singular",
          found->where, start_remedy);
    }
    if (found->kind == Irregularity::Kind::unsteady && can_go_on) return false;
    give_up("the Jacobian at the root is singular, or too nearly so for this precision",
            found->where, degenerate_remedy);
  }

  /// Words for an error, if the Jacobian at the point is singular.
  const char* remark() const {
    constexpr const char* singular = ", at a point where the Jacobian is singular";
    try {
      const auto found = irregularity_at(system_, u_, zeros_like(space_.ctx, f_));
      return found && found->kind == Irregularity::Kind::singular ? singular : "";
    } catch (const SolveFailure&) {
      return singular;
    }
  }

  [[noreturn]] void run_out(double contraction) const {
    const bool is_linear = contraction > 0.3 && contraction < 0.99;
    give_up(join("no convergence to ", tolerance_, remark()),
            space_.quotient(f_, jacobian_.row_sizes()),
            is_linear ? join(". Each step is ", std::setprecision(2), contraction,
                             " of the last, as on the way to a root with a singular Jacobian, or "
                             "from a start that is far off, which needs a higher max_iterations")
                      : join(start_remedy, ", or raise max_iterations"));
  }

  const char* op_;
  const NonlinearSystem& system_;
  const VectorSpace& space_;
  Linearization& jacobian_;
  StepSearch search_;
  RootReport& reached_;
  Offset max_iterations_;
  double unit_;
  double usual_tolerance_;
  double tolerance_;

  Array u_;
  Array f_;
  double size_ = 0;  // of u's largest element
  double largest_size_ = 0;
  bool is_linearized_ = false;
  double lag_ = 0;  // the last step, if it was slight
  bool has_tried_zero_ = false;
  bool has_moved_small_ = false;  // the last step was long beside some unknowns

  // Of the last step: its largest element if it was whole, that over the one before, and the merit
  // after it over that before.
  double length_ = 0;
  double contraction_ = 0;
  double decrease_ = 1;
  int strikes_ = 0;
};

}  // namespace

Array newton_root(const char* op, const NonlinearSystem& system, const RootOptions& options,
                  const Array& start, RootReport& reached) {
  return NewtonRun(op, system, options, reached).from(start);
}

void check_root_options(const char* op, const RootOptions& options) {
  if (options.tolerance >= 0 && options.tolerance < 1 && options.max_iterations >= 1) return;
  fail(op, "tolerance is ", options.tolerance, " and max_iterations ", options.max_iterations,
       ", but the first must be at least 0 and below 1, and the second at least 1");
}

}  // namespace spadix::detail
