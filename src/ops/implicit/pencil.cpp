#include <algorithm>
#include <cmath>
#include <iomanip>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/implicit/pencil.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/grid.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

/// For each row: the diagonal entry, and the sum of the others' magnitudes.
struct DiscsOfRows {
  RowEntries rows;
  const double* values;
  double* discs;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    double centre = 0;
    double radius = 0;
    for (Offset p = rows.offsets[i]; p < rows.offsets[i + 1]; ++p) {
      centre = rows.columns[p] == i ? values[p] : centre;
      radius += rows.columns[p] == i ? 0 : math::fabs(values[p]);
    }
    discs[2 * i] = centre;
    discs[2 * i + 1] = radius;
  }
};

Array discs_of(const Context& ctx, const Operand& a) {
  Array discs = tall_block(ctx, a.rows(), 2);
  for_each(
      ctx, "spadix::eigsh::discs", a.rows(),
      DiscsOfRows{row_entries(ctx, a.support), a.values.as<const double>(), discs.as<double>()},
      4 * mean_length(a.support));
  return discs;
}

struct IsNotFiniteEntry {
  const double* values;

  KOKKOS_FUNCTION bool operator()(Offset p) const { return !(values[p] - values[p] == 0); }
};

struct LacksDiagonalEntry {
  RowEntries rows;

  KOKKOS_FUNCTION bool operator()(Offset i) const { return position_in_row(rows, i, i) < 0; }
};

/// Beside the lesser of its two rows, so that a penalty on one hides nothing.
struct DiffersFromMirror {
  Positions at;
  const double* values;
  const double* mirrored;
  const double* discs;
  double slack;

  KOKKOS_FUNCTION double size(Offset i) const {
    return math::fabs(discs[2 * i]) + discs[2 * i + 1];
  }
  KOKKOS_FUNCTION bool operator()(Offset p) const {
    return math::fabs(values[p] - mirrored[p]) >
           slack * math::fmin(size(at.row(p)), size(at.column(p)));
  }
};

struct LiftedDiagonal {
  RowEntries rows;
  double* values;
  const double* weights;
  double shift;  // still to be taken from the diagonal
  double lift;
  double size;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    double& entry = values[position_in_row(rows, i, i)];
    entry -= shift;
    entry += lift * (math::fabs(entry) + (weights != nullptr ? size / weights[i] : size));
  }
};

struct InverseCentres {
  const double* discs;
  double* weights;

  KOKKOS_FUNCTION void operator()(Offset i) const { weights[i] = 1 / discs[2 * i]; }
};

Array values_on(const Context& ctx, const Operand& a, const Support& wider) {
  Array values = tall_block(ctx, 1, wider.nnz());
  a.support == wider ? copy(ctx, a.values, values)
                     : collect(ctx, *lookup(ctx, a.support, wider), a.values, values);
  return values;
}

/// With zeros on the diagonal, and where only the transpose has entries.
Operand on_whole_pattern(const Context& ctx, const Operand& a) {
  const Offset n = a.rows();
  const StructurePtr diagonal = *a.support.structure->cached(ctx, [&] {
    const Buffer<Index> indices = ramp(ctx, n, 1);
    return Structure::coordinates(ctx, n, n, n, indices, indices, Structure::Order::canonical);
  });
  const Support all = united(ctx, united(ctx, a.support, diagonal), a.support.flipped());
  return in_row_order(ctx, {all, values_on(ctx, a, all)});
}

/// A copy in double and in row order. With 2 `parts` it is the real form.
Operand wide_copy(const Context& ctx, const Operand& given, int parts) {
  const auto widened = [&](Operand a, bool copies) {
    const ScalarType type = parts > 1 ? ScalarType::complex_double : ScalarType::float64;
    if (a.values.type == type && !copies) return a;
    const Array values = scratch_array(ctx, "spadix::eigsh::values", type, 1, a.values.cols);
    copy(ctx, a.values, values);
    a.values = values;
    return a;
  };
  const Operand rows = in_row_order(ctx, widened(given, false));
  if constexpr (has_complex) {
    if (parts > 1) return real_form(ctx, rows);
  }
  return widened(rows, rows.values.data == given.values.data);
}

/// An even power of two near x, by which division is exact.
double unit_near(double x) {
  return x == 0 ? 1 : std::ldexp(1.0, std::clamp(std::ilogb(x), -1022, 1022) / 2 * 2);
}

/// The symmetric part of a matrix, divided by what `unit` becomes.
Operand checked_matrix(const Context& ctx, const char* op, const char* name, const Operand& given,
                       int parts, double& unit) {
  const char* label = "spadix::eigsh::check";
  Operand a = wide_copy(ctx, given, parts);
  const auto position = [&](Offset p, bool mirrors) {
    const Positions at = positions_of(ctx, a.support.structure);
    const Index i = ctx.read(at.rows + p) / parts;
    const Index j = ctx.read(at.columns + p) / parts;
    return join("(", mirrors ? j : i, ", ", mirrors ? i : j, ")");
  };
  const double largest = a.support.nnz() > 0 ? largest_magnitude(ctx, a.values) : 0;
  if (!std::isfinite(largest)) {
    const Offset p =
        find_first(ctx, label, a.support.nnz(), IsNotFiniteEntry{a.values.as<const double>()});
    fail_eigen(op, name, " holds NaN or infinity, at ", position(p, false));
  }
  unit = unit_near(largest);
  if (unit != 1) scale(ctx, 1 / unit, a.values);

  const Offset n = a.rows();
  std::optional<Array> mirror;
  if (a.support.nnz() >= n &&
      find_first(ctx, label, n, LacksDiagonalEntry{row_entries(ctx, a.support)}) == n) {
    mirror = mirrored_values(ctx, a);
  }
  if (!mirror) mirror = mirrored_values(ctx, a = on_whole_pattern(ctx, a));
  const Array discs = discs_of(ctx, a);
  const DiffersFromMirror differs{
      positions_of(ctx, a.support.structure), a.values.as<const double>(),
      mirror.value().as<const double>(), discs.as<const double>(),
      real_type(given.values.type) == ScalarType::float32 ? 4e-6 : 1e-11};
  if (const Offset p = find_first(ctx, label, a.support.nnz(), differs); p < a.support.nnz()) {
    const double own = unit * ctx.read(differs.values + p);
    const double other = unit * ctx.read(differs.mirrored + p);
    if (is_complex(given.values.type)) {
      fail_eigen(op, name, " is not Hermitian: the entry at ", position(p, false),
                 " differs from the conjugate of that at ", position(p, true), " by at least ",
                 std::abs(own - other));
    }
    fail_eigen(op, name, " is not symmetric: it has ", std::setprecision(12), own, " at ",
               position(p, false), ", and ", other, " at ", position(p, true),
               ". If the symmetric part is meant, pass the mean of it and its transpose");
  }
  axpby(ctx, 0.5, *mirror, 0.5, a.values);
  return a;
}

SpectrumBounds bounds_from(const SmallMatrix& a, const SmallMatrix& m) {
  constexpr Offset samples = 1000;
  SpectrumBounds bounds;
  double least_size = INFINITY;
  Reals sizes;
  bool mass_dominates = true;
  // A - shift M has a dominant diagonal in this row for any shift up to the result.
  const auto safe_shift = [](double slack, double size, double mass, double radius) {
    if (std::abs(slack) <= 8 * epsilon_of(ScalarType::float64) * size) return 0.0;
    return slack > 0       ? slack / (mass + radius)
           : mass > radius ? slack / (mass - radius)
                           : -HUGE_VAL;
  };
  for (Offset i = 0, next_sample = 0; i < a.rows; ++i) {
    const double mass = m.rows > 0 ? m(i, 0) : 1;
    const double radius = m.rows > 0 ? m(i, 1) : 0;
    const double size = std::abs(a(i, 0)) + a(i, 1);
    mass_dominates &= mass > radius;
    bounds.lower = std::min(bounds.lower, safe_shift(a(i, 0) - a(i, 1), size, mass, radius));
    bounds.upper = std::max(bounds.upper, -safe_shift(-a(i, 0) - a(i, 1), size, mass, radius));
    bounds.least_ratio = std::min(bounds.least_ratio, a(i, 0) / mass);
    bounds.largest_ratio = std::max(bounds.largest_ratio, a(i, 0) / mass);
    if (size == 0) continue;
    least_size = std::min(least_size, size / mass);
    bounds.largest_size = std::max(bounds.largest_size, size / mass);
    if (i < next_sample) continue;
    sizes.push_back(size / mass);
    next_sample = i + 1 + scrambled(i) % (1 + 2 * a.rows / samples);
  }
  if (!mass_dominates && bounds.lower < 0) bounds.lower = -HUGE_VAL;
  if (!mass_dominates && bounds.upper > 0) bounds.upper = INFINITY;
  if (sizes.empty()) return bounds;
  std::sort(sizes.begin(), sizes.end());
  bounds.least_size = least_size;
  bounds.median_size = sizes[(sizes.size() - 1) / 2];
  return bounds;
}

/// CG cannot shrink the part of a residual that belongs to a negative eigenvalue without breaking
/// down. So if it solves for a random right-hand side, there is none.
std::optional<std::string> fault_in_cg(const Context& ctx, const char* op, const Operand& m,
                                       const Array& weights, const SolveOptions& options) {
  const VectorSpace space(ctx, ScalarType::float64, m.rows());
  const SparseOperator product(ctx, m);
  const LinearSystem system(space, product);
  const Array x = space.vector();
  fill_scrambled(ctx, x, 0, weights);
  try {
    KrylovSolver(op, system, *make_preconditioner(op, system, m, options), false, options)
        .solve(space.quotient(x, weights), std::nullopt, x);
  } catch (const SolveFailure& failure) {
    return failure.what();
  }
  return std::nullopt;
}

void require_definite_mass(const Context& ctx, const char* op, const Pencil& pencil,
                           const SmallMatrix& discs) {
  constexpr double margin = 1e-13;
  const Operand& m = pencil.m.value();
  bool dominates = true;
  for (Offset i = 0; i < discs.rows; ++i) {
    if (!(discs(i, 0) > 0)) {
      fail_eigen(op, "M is not positive definite: its diagonal entry in row ", i / pencil.parts,
                 " is ", pencil.m_unit * discs(i, 0));
    }
    dominates &= discs(i, 1) < (1 - margin) * discs(i, 0);
  }
  if (dominates) return;
  SolveOptions options{Krylov::cg, Preconditioner::jacobi, 1e-10,
                       has_direct_solver() ? 200 : 10'000};
  const auto fault = fault_in_cg(ctx, op, m, pencil.weights, options);
  if (!fault) return;
  if (has_direct_solver()) {
    const Operand lowered{m.support, values_on(ctx, m, m.support)};
    for_each(ctx, "spadix::eigsh::shift", m.rows(),
             LiftedDiagonal{row_entries(ctx, m.support), lowered.values.as<double>(), nullptr, 0,
                            -margin, 0});
    if (DirectFactor(ctx, lowered, true, op).negative_pivots() == 0) return;
    fail_eigen(op, "M is not positive definite: it has an eigenvalue that is negative, or zero up ",
               "to rounding");
  }
  options.preconditioner = Preconditioner::ilu;
  if (!fault_in_cg(ctx, op, m, pencil.weights, options)) return;
  fail_eigen(op, "M is not positive definite, or so near to singular that a solve with it fails (",
             *fault, ")");
}

}  // namespace

Pencil::Pencil(const Context& ctx, const char* op, const Operand& given_a,
               const std::optional<Operand>& given_m)
    : parts(is_complex(given_a.values.type) || (given_m && is_complex(given_m->values.type)) ? 2
                                                                                             : 1),
      precision(real_type(given_a.values.type)) {
  a = checked_matrix(ctx, op, given_m ? "K" : "the matrix", given_a, parts, a_unit);
  SmallMatrix mass_discs;
  if (given_m) {
    m = checked_matrix(ctx, op, "M", *given_m, parts, m_unit);
    const Array discs = discs_of(ctx, *m);
    weights = tall_block(ctx, rows(), 1);
    for_each(ctx, "spadix::eigsh::weights", rows(),
             InverseCentres{discs.as<const double>(), weights.as<double>()});
    mass_discs = downloaded(ctx, discs);
    require_definite_mass(ctx, op, *this, mass_discs);
  }
  bounds = bounds_from(downloaded(ctx, discs_of(ctx, a)), mass_discs);
  // The squares of the wanted values must not underflow beside a few huge entries.
  if (bounds.median_size > 1e-20) return;
  const double rest = unit_near(bounds.median_size);
  a_unit *= rest;
  scale(ctx, 1 / rest, a.values);
  bounds = bounds_from(downloaded(ctx, discs_of(ctx, a)), mass_discs);
}

void Pencil::negate(const Context& ctx) {
  scale(ctx, -1, a.values);
  a_unit = -a_unit;
  bounds.lower = -std::exchange(bounds.upper, -bounds.lower);
  bounds.least_ratio = -std::exchange(bounds.largest_ratio, -bounds.least_ratio);
}

Operand Pencil::shifted(const Context& ctx, double shift, double lift) const {
  const bool needs_mass = m && shift != 0;
  const Support both =
      needs_mass && !(m->support == a.support) ? united(ctx, a.support, m->support) : a.support;
  Operand b{both, values_on(ctx, a, both)};
  if (needs_mass) axpby(ctx, -shift, values_on(ctx, *m, both), 1, b.values);
  b = in_row_order(ctx, b);
  for_each(
      ctx, "spadix::eigsh::shift", rows(),
      LiftedDiagonal{row_entries(ctx, b.support), b.values.as<double>(), weights.as<const double>(),
                     m ? 0 : shift, lift, std::abs(shift) + bounds.least_size},
      16);
  return b;
}

Array Pencil::times_mass(const Context& ctx, const Array& x, const Array& room) const {
  if (!m) return x;
  Array result = block_within(room, x.cols);
  spmm(ctx, 1, *m, x, 0, result);
  return result;
}

Reals Pencil::residuals(const Context& ctx, const Array& x, const Reals& w) const {
  return pencil_residuals(ctx, a, mass(), x, w, weights, tall_block(ctx, x.rows, x.cols),
                          tall_block(ctx, x.rows, x.cols));
}

TermSizes Pencil::term_sizes(const Context& ctx, const Array& x, const Reals& w) const {
  const Array sizes = tall_block(ctx, x.rows, x.cols);
  const Array terms = tall_block(ctx, x.rows, x.cols);
  const Array room = m ? tall_block(ctx, x.rows, x.cols) : sizes;
  set_magnitudes(ctx, x, sizes);
  spmm(ctx, 1, {a.support, magnitudes(ctx, a.values)}, sizes, 0, terms);
  if (m) spmm(ctx, 1, {m->support, magnitudes(ctx, m->values)}, sizes, 0, room);
  Reals factors = w;
  for (double& factor : factors) factor = std::abs(factor);
  mix_columns(ctx, factors, room, Reals(w.size(), 1), terms);
  TermSizes result{column_products(ctx, terms, terms, weights), column_products(ctx, sizes, terms)};
  const Array mx = times_mass(ctx, x, room);
  const Reals masses = column_products(ctx, mx, mx, weights);
  for (Offset j = 0; j < x.cols; ++j) result.lengths[j] = std::sqrt(result.lengths[j] / masses[j]);
  return result;
}

}  // namespace spadix::detail
