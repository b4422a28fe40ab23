#include <algorithm>
#include <cmath>
#include <spadix/backends/primitives/panels.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/grid.hpp>
#include <spadix/ops/solvers/joined_systems.hpp>
#include <spadix/ops/solvers/report.hpp>
#include <spadix/ops/solvers/verdict.hpp>

namespace spadix::detail {
namespace {

/// Up to here solve(A, b) always factors. Beyond, a member's own work outweighs its launches.
constexpr Offset most_joined_rows = 2'000;

struct RepeatedOffsets {
  const Offset* given;
  Offset rows;
  Offset entries;
  Offset* offsets;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    offsets[i] = i / rows * entries + given[i % rows];
  }
};

struct RepeatedColumns {
  const Index* given;
  Offset rows;
  Offset entries;
  Index* columns;

  KOKKOS_FUNCTION void operator()(Offset m, Offset p) const {
    columns[m * entries + p] = static_cast<Index>(m * rows + given[p]);
  }
};

StructurePtr along_diagonal(const Context& ctx, const Support& block, Offset members) {
  const char* label = "spadix::solve::joined_pattern";
  const auto groups = row_groups(ctx, block);
  const Offset order = members * block.rows();
  const auto offsets = ctx.allocate<Offset>(label, order + 1);
  const auto columns = ctx.allocate<Index>(label, members * block.nnz());
  for_each(ctx, label, order + 1,
           RepeatedOffsets{groups->offsets.get(), block.rows(), block.nnz(), offsets.get()});
  for_elements(ctx, label, members, block.nnz(),
               RepeatedColumns{groups->columns.get(), block.rows(), block.nnz(), columns.get()});
  return Structure::compressed(ctx, order, order, members * block.nnz(), offsets, columns,
                               Structure::Order::canonical);
}

/// Multiplies a member's column by the power of two that brings its largest element near 1, unless
/// its least might then underflow in float.
struct EvenOut {
  StridedBatch<double> x;
  Offset rows;
  Strided<double> scales;

  KOKKOS_FUNCTION void operator()(Offset m, Offset j) const {
    constexpr Offset bias = 1023;
    double largest = 0;
    double least = 0x1p1000;
    for (Offset i = 0; i < rows; ++i) {
      const double size = math::fabs(x(m, i, j));
      if (size > largest) largest = size;
      if (size > 0 && size < least) least = size;
    }
    const bool is_safe = largest > 0x1p-500 && largest < 0x1p500 && least > 0x1p-100 * largest;
    const double scale =
        is_safe ? from_magnitude_bits((2 * bias - (magnitude_bits(largest) >> 52)) << 52) : 1;
    scales(m, j) = scale;
    for (Offset i = 0; i < rows; ++i) x(m, i, j) *= scale;
  }
};

/// Returns the scales, with a row for each member.
Array even_out(const Context& ctx, const Array& x) {
  const char* label = "spadix::solve::even_out";
  Array scales = scratch_array(ctx, label, ScalarType::float64, x.members, x.cols);
  for_elements(ctx, label, x.members, x.cols,
               EvenOut{x.strided_batch<double>(), x.rows, scales.strided<double>()}, 4 * x.rows);
  return scales;
}

/// Between the solutions of the given systems and those of the scaled ones.
struct RescaleSolutions {
  StridedBatch<double> x;
  Offset rows;
  const double* of_matrix;
  Strided<const double> of_sides;
  bool undoes;

  KOKKOS_FUNCTION void operator()(Offset m, Offset j) const {
    const double factor = undoes ? of_matrix[m] / of_sides(m, j) : of_sides(m, j) / of_matrix[m];
    for (Offset i = 0; i < rows; ++i) x(m, i, j) *= factor;
  }
};

/// Of one column of one member.
struct MemberSizes {
  SolutionSizes peaks;
  double residual;       // relative to b
  double rounding;       // the same for |A| |x|
  double even_residual;  // relative to b, with the rows evened out
  double row_spread;
  double correction;  // the largest element
  double factor;      // that gives the caller's x
};

/// All the arrays are contiguous.
struct MeasureMembers {
  const double *b, *x, *r, *terms, *row_sizes;
  const double* correction;  // may be null
  Offset rows;
  Offset cols;
  const double* of_matrix;
  const double* of_sides;
  MemberSizes* sizes;

  KOKKOS_FUNCTION static double over(double u, double v) { return u == 0 ? 0 : u / v; }

  KOKKOS_FUNCTION void operator()(Offset m, Offset j) const {
    MemberSizes own{};
    double bb = 0, rr = 0, tt = 0, even_bb = 0, even_rr = 0, largest = 0, reciprocal = 0;
    for (Offset i = m * rows; i < (m + 1) * rows; ++i) {
      const Offset k = i * cols + j;
      const double inverse = 1 / row_sizes[i];
      raise_peak(largest, row_sizes[i]);
      raise_peak(reciprocal, inverse);
      raise_peak(own.peaks.x, x[k]);
      raise_peak(own.peaks.b, b[k] * inverse);
      raise_peak(own.peaks.r, r[k] * inverse);
      raise_peak(own.peaks.terms, terms[k] * inverse);
      raise_peak(own.peaks.r_over_terms, over(r[k], terms[k]));
      if (correction != nullptr) raise_peak(own.correction, correction[k]);
      bb += b[k] * b[k];
      rr += r[k] * r[k];
      tt += terms[k] * terms[k];
      even_bb += (b[k] * inverse) * (b[k] * inverse);
      even_rr += (r[k] * inverse) * (r[k] * inverse);
    }
    own.residual = math::sqrt(over(rr, bb));
    own.rounding = math::sqrt(over(tt, bb));
    own.even_residual = math::sqrt(over(even_rr, even_bb));
    own.row_spread = largest * reciprocal;
    own.factor = of_matrix[m] / of_sides[m * cols + j];
    sizes[m * cols + j] = own;
  }
};

/// What a member's solution must meet.
struct Standard {
  ScalarType type;
  ScalarType precision;  // of the caller's numbers
  double tolerance;      // 0 for a factorization
  double condition;

  bool is_rounded() const { return precision != type; }
  /// Whether rounding to float would lose the solution if x were mostly a null vector.
  bool needs_correction(const MemberSizes& own) const {
    return is_rounded() && own.peaks.x > 1e3 * own.peaks.b;
  }

  bool is_met(const MemberSizes& own) const {
    const SolutionSizes& peaks = own.peaks;
    if (peaks.b == 0) return peaks.x == 0;
    // Outside this range the squares are not exact.
    if (!(peaks.b > 1e-100 && peaks.x < 1e100 && own.rounding > 0)) return false;
    const double most = precision == ScalarType::float32 ? std::numeric_limits<float>::max()
                                                         : std::numeric_limits<double>::max();
    if (!(peaks.x * own.factor <= most) || gives_doubt(peaks, type, condition)) return false;
    if (tolerance == 0) {
      const bool is_stable = epsilon_of(precision) * peaks.x <= peaks.b;
      return peaks.r <= 64 * epsilon_of(type) * (peaks.x + peaks.b) && is_stable &&
             (!needs_correction(own) || own.correction <= 1e-3 * peaks.x);
    }
    const bool is_rounding =
        own.residual <= std::sqrt(tolerance) && own.residual <= 2 * epsilon_of(type) * own.rounding;
    return (own.residual <= tolerance || is_rounding) &&
           (own.row_spread <= RightHandSide::usual_spread || own.even_residual <= tolerance);
  }
};

/// A batch as one matrix, member above member, in this type.
Array stacked(const Context& ctx, const Array& batch, ScalarType type) {
  Array all = batch.member(0).reshaped(batch.members * batch.rows, batch.cols);
  if (all.type == type) return all;
  Array other = scratch_array(ctx, "spadix::solve::copy", type, all.rows, all.cols);
  copy(ctx, all, other);
  return other;
}

bool iterates(const SolveRequest& request) { return request.kind == SolveRequest::Kind::named; }

/// The whole reports to nobody, since its figures are not the members'.
SolveRequest request_for_whole(const SolveRequest& request) {
  SolveRequest own = iterates(request) ? request : Direct{};
  own.options.report = std::make_shared<SolveReport>();
  return own;
}

}  // namespace

bool JoinedSystems::suit(const Operand& a, const SolveRequest& request) {
  const Offset rows = a.rows() * (is_complex(a.values.type) ? 2 : 1);
  return a.values.members > 1 && rows > 0 && rows <= most_joined_rows &&
         rows * a.values.members <= max_extent &&
         (iterates(request) ? request.options.preconditioner != Preconditioner::amg
                            : has_direct_solver());
}

JoinedSystems::JoinedSystems(const Context& ctx, const char* op, const Operand& a,
                             const SolveRequest& request)
    : type_(iterates(request) ? real_type(a.values.type) : ScalarType::float64) {
  const Reporter reporter(request.options.report.get());
  const Offset members = a.values.members;
  const bool has_pairs = is_complex(a.values.type);
  const Array values = in_double(ctx, a.values);
  scales_ = even_out(ctx, (has_pairs ? values.as_reals() : values).transposed());
  const Support support = *a.support.structure->cached(
      ctx, [&] { return along_diagonal(ctx, a.support, members); }, nullptr, {members});
  const Array all = stacked(ctx, values, has_pairs ? complex_type(type_) : type_);
  const SolveRequest own = request_for_whole(request);
  whole_.emplace(ctx, op, Operand{support, all.reshaped(1, support.nnz())}, own,
                 PreparedSolver::Use{});
  reporter.add_set_up(members);
  reporter.set_method(own.options.report->method);
}

std::vector<Offset> JoinedSystems::solve(const Context& ctx, const char* op,
                                         const SolveRequest& request, bool transposed,
                                         const Array& b, const std::optional<Array>& guess,
                                         const Array& x) const {
  const char* label = "spadix::solve::members";
  const Reporter reporter(request.options.report.get());
  const Offset members = x.members;
  const Array sides = in_double(ctx, b.repeated(members));
  const Array side_scales = even_out(ctx, sides);
  const auto rescaled = [&](const Array& batch, bool undoes) {
    for_elements(ctx, label, members, x.cols,
                 RescaleSolutions{batch.strided_batch<double>(), x.rows, scales_.as<double>(),
                                  side_scales.strided<const double>(), undoes},
                 2 * x.rows);
    return batch;
  };

  SolveRequest own = request_for_whole(request);
  const double tolerance = iterates(request) ? tolerance_in(own.options, type_) : 0;
  // One member may have all of the whole's residual.
  own.options.tolerance = tolerance / std::sqrt(static_cast<double>(members));
  // The whole has the eigenvalues of all, and may stall where each member would soon end.
  own.options.max_iterations = std::min(own.options.max_iterations, 100 + 10 * x.rows);
  std::optional<Array> start;
  if (guess && iterates(request))
    start = stacked(ctx, rescaled(in_double(ctx, guess->repeated(members)), false), type_);
  const Array all_b = stacked(ctx, sides, type_);
  const Array all_x = scratch_array(ctx, label, type_, all_b.rows, all_b.cols);
  const double condition = whole_->solve(ctx, op, own, transposed, all_b, start, all_x);
  Convergence reached{own.options.report->iterations, 0};

  const PreparedSolver::Residuals left = whole_->residuals(ctx, transposed, all_b, all_x);
  const auto wide = [&](const Array& v) { return stacked(ctx, v, ScalarType::float64); };
  const std::array<Array, 4> parts{wide(all_x), wide(left.r), wide(left.terms),
                                   wide(left.row_sizes)};
  const auto measured = [&](const Array& correction) {
    const Buffer<char> memory = ctx.scratch(label, members * x.cols * Offset{sizeof(MemberSizes)});
    auto* sizes = reinterpret_cast<MemberSizes*>(memory.get());
    for_elements(
        ctx, label, members, x.cols,
        MeasureMembers{sides.as<double>(), parts[0].as<double>(), parts[1].as<double>(),
                       parts[2].as<double>(), parts[3].as<double>(), correction.as<double>(),
                       x.rows, x.cols, scales_.as<double>(), side_scales.as<double>(), sizes},
        32 * x.rows);
    return ctx.read(sizes, members * x.cols);
  };
  const Standard standard{type_, x.type, tolerance, condition};
  std::vector<MemberSizes> sizes = measured({});
  if (std::any_of(sizes.begin(), sizes.end(),
                  [&](const MemberSizes& one) { return standard.needs_correction(one); })) {
    const Array correction = scratch_array(ctx, label, type_, all_b.rows, all_b.cols);
    whole_->solve(ctx, op, own, transposed, left.r, std::nullopt, correction);
    sizes = measured(correction);
  }

  std::vector<Offset> doubted;
  for (Offset m = 0; m < members; ++m) {
    const auto first = sizes.begin() + m * x.cols;
    const auto is_met = [&](const MemberSizes& one) { return standard.is_met(one); };
    if (!std::all_of(first, first + x.cols, is_met)) {
      doubted.push_back(m);
      continue;
    }
    for (Offset j = 0; j < x.cols; ++j)
      reached.residual = std::max(reached.residual, first[j].residual);
  }
  copy(ctx, rescaled(*parts[0].regrouped(members, x.rows, x.cols), true), x);
  reporter.set_method(own.options.report->method);
  reporter.add_solve(reached);
  return doubted;
}

}  // namespace spadix::detail
