#include <cmath>
#include <iomanip>
#include <spadix/backends/runtime/compat.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/panel_kernels.hpp>
#include <spadix/ops/solvers/refinement.hpp>
#include <spadix/ops/solvers/singular.hpp>

namespace spadix::detail {

namespace {

constexpr double unit = epsilon_of(ScalarType::float64);
/// Of a row's terms. Stable factors reach it at once, and one more solve would gain little.
constexpr double small_enough = 64 * unit;
constexpr int most_refinements = 10;
constexpr double most_backward_error = 1e-12;

/// A share of each row's size: far above the rounding of a pivot, and of a consistent b.
double shift_for(ScalarType precision) { return precision == ScalarType::float32 ? 1e-8 : 1e-13; }

/// The share of b that may lie outside a singular matrix's range.
double allowed_inconsistency(ScalarType precision) {
  return precision == ScalarType::float32 ? 1e-5 : 1e-10;
}

Operand with_shift(const LinearSystem& system, const Operand& a, double shift) {
  const Context& ctx = system.space.ctx;
  const Offset n = a.rows();
  const Support diagonal{
      *a.support.structure->cached(ctx, [&] { return diagonal_positions(ctx, n, n); })};
  const Support both = united(ctx, a.support, diagonal);
  const auto placed = [&](const Support& from, const Array& values) {
    Array result = scratch_array(ctx, "spadix::solve::shifted", values.type, 1, both.nnz());
    from == both ? copy(ctx, values, result)
                 : collect(ctx, *lookup(ctx, from, both), values, result);
    return result;
  };
  // An empty row counts as one of size 1.
  const Array sizes = system.space.vector();
  pointwise::equal.run(ctx, system.row_sizes, constant_array(ctx, sizes.type, n, 1, 0), sizes);
  axpby(ctx, 1, system.row_sizes, 1, sizes);
  const Array values = placed(a.support, a.values);
  axpby(ctx, shift, placed(diagonal, sizes.reshaped(1, n)), 1, values);
  return in_row_order(ctx, {both, values});
}

/// Makes a row of A x that of the residual, and compares it with |A| |x| + |b| and the row's size.
struct DefectPeaks : PanelKernel<double, 0, 2, Reduction::peak> {
  const double* b;
  const double* terms;
  const double* sizes;
  double* r;
  Offset cols;

  KOKKOS_FUNCTION void operator()(Offset i, Factors<double> /*f*/, Totals peaks) const {
    double largest = 0;
    double beside_terms = 0;
    for (Offset k = i * cols; k < (i + 1) * cols; ++k) {
      const double rest = r[k] = b[k] - r[k];
      raise_peak(largest, rest);
      raise_peak(beside_terms, rest == 0 ? 0 : rest / (terms[k] + math::fabs(b[k])));
    }
    raise_peak(peaks[0], beside_terms);
    raise_peak(peaks[1], largest == 0 ? 0 : largest / sizes[i]);
  }
};

Array shaped_like(const Context& ctx, const Array& b) {
  return scratch_array(ctx, "spadix::solve::solution", b.type, b.rows, b.cols);
}

/// The residual of x, and its largest element beside that row's terms and beside its size.
struct Defect {
  Defect(const LinearSystem& system, const Array& b, const Array& x)
      : r(shaped_like(system.space.ctx, b)) {
    const Context& ctx = system.space.ctx;
    system.a.apply(x, r);
    const Array terms = shaped_like(ctx, b);
    system.a.apply_magnitudes(magnitudes(ctx, x), terms);
    const Array peaks = scratch_array(ctx, "spadix::solve::numbers", ScalarType::float64, 2, 1);
    sweep_panel(ctx, "spadix::solve::defect", system.row_sizes,
                DefectPeaks{{},
                            b.as<double>(),
                            terms.as<double>(),
                            system.row_sizes.as<double>(),
                            r.as<double>(),
                            b.cols},
                peaks);
    const auto found = system.space.largest_of_shares(ctx.read(peaks.as<const double>(), 2));
    beside_terms = found[0];
    beside_sizes = found[1];
  }

  bool is_below(const Defect& other, double factor) const {
    return beside_terms < factor * other.beside_terms || beside_sizes < factor * other.beside_sizes;
  }

  Array r;
  double beside_terms;
  double beside_sizes;
};

}  // namespace

RefinedFactor::RefinedFactor(const char* op, const LinearSystem& system, const Operand& a,
                             bool is_symmetric, ScalarType precision, bool is_shifted, Offset peers)
    : factor_(system.space.ctx, is_shifted ? with_shift(system, a, shift_for(precision)) : a,
              is_symmetric, op, {is_complex(a.values.type) ? 1 : system.space.parts, peers}),
      precision_(precision),
      is_symmetric_(is_symmetric),
      is_shifted_(is_shifted) {}

std::string RefinedFactor::method() const {
  return join(is_shifted_ ? "shifted " : "", factor_.method());
}

Array RefinedFactor::refined(const LinearSystem& system, bool transposed, const Array& b) const {
  const Context& ctx = system.space.ctx;
  Array x = shaped_like(ctx, b);
  factor_.solve(ctx, transposed, b, x);
  Defect defect(system, b, x);
  for (int step = 0; step < most_refinements && defect.beside_terms > small_enough; ++step) {
    const Array next = shaped_like(ctx, b);
    factor_.solve(ctx, transposed, defect.r, next);
    axpby(ctx, 1, x, 1, next);
    const Defect left(system, b, next);
    // Without a solution, x grows along the null space, and the terms with it.
    if (!left.is_below(defect, 0.5) || !(left.beside_sizes < 4 * defect.beside_sizes)) break;
    x = next;
    defect = left;
  }
  return x;
}

std::optional<std::string> RefinedFactor::fault_of(const LinearSystem& system, bool transposed,
                                                   const Answer& answer) const {
  const VectorSpace& space = system.space;
  const double x_size = space.largest(answer.x);
  if (!std::isfinite(x_size)) return "the solution overflows double, or the matrix is singular";
  const double b_size = space.largest(space.quotient(answer.b, system.row_sizes));
  const double r_size = space.largest(space.quotient(answer.r, system.row_sizes));
  if (!std::isfinite(b_size)) return unsolvable;
  if (is_shifted_) {
    const double inconsistency = allowed_inconsistency(precision_);
    const bool is_rounding = r_size <= 8 * unit * x_size && r_size <= 1e3 * inconsistency * b_size;
    if (answer.relative_residual <= inconsistency || is_rounding) return std::nullopt;
    // A shift misses the solutions where the eigenvalue 0 is defective.
    return is_symmetric_ ? unsolvable
                         : "the matrix is singular, or too nearly so for this precision, and no "
                           "solution was found";
  }
  if (!(r_size <= most_backward_error * (x_size + b_size))) {
    return join("refinement leaves a backward error of ", std::setprecision(2),
                r_size / (x_size + b_size), ", so the matrix is singular or too nearly so");
  }
  // Rounding to float would lose the solution beside a large multiple of a null vector.
  if (precision_ == ScalarType::float32 && x_size > 1e3 * b_size) {
    const Array d = space.vector();
    system.a.exact_residual(answer.b, answer.x, d);
    factor_.solve(space.ctx, transposed, d, d);
    if (!(space.largest(d) <= 1e-3 * x_size)) return unsolvable;
  }
  return std::nullopt;
}

double RefinedFactor::solve(const char* op, const LinearSystem& system, bool transposed,
                            const Array& b, const Array& x) const {
  const Context& ctx = system.space.ctx;
  const Array rhs = contiguous(ctx, b);
  const Array result = refined(system, transposed, rhs);
  const std::string name = method();
  const auto check = [&](const Answer& answer) {
    if (const auto fault = fault_of(system, transposed, answer))
      fail_solve(op, *fault, " (", name, ", right-hand side ", answer.column, ")");
  };
  // A correction by shifted factors is mostly a null vector, and says nothing of the error.
  SuppliedSolve correct;
  if (!is_shifted_)
    correct = [&](const Array& r, const Array& d) { factor_.solve(ctx, transposed, r, d); };
  const double residual = judge(op, name.c_str(), system, correct, check, rhs, result);
  copy(ctx, result, x);
  return residual;
}

}  // namespace spadix::detail
