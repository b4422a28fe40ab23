#include <algorithm>
#include <cmath>
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/formats/structure/selection.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail {
namespace {

KOKKOS_FORCEINLINE_FUNCTION double length_of_pair(double re, double im) {
  const double x = math::fabs(re);
  const double y = math::fabs(im);
  const double larger = x > y ? x : y;
  const double ratio = larger > 0 ? (x > y ? y : x) / larger : 0;
  return larger * math::sqrt(1 + ratio * ratio);
}

struct BlockOffsets {
  const Offset* given;
  Offset* offsets;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    offsets[i] = 2 * (given[i / 2] + given[(i + 1) / 2]);
  }
};

struct BlockColumns {
  const Offset* offsets;
  Index* columns;

  KOKKOS_FUNCTION void operator()(Offset p, Offset i, Offset j) const {
    for (int part = 0; part < 2; ++part) {
      Index* own = columns + 2 * (offsets[i + part] + p);
      own[0] = static_cast<Index>(2 * j);
      own[1] = static_cast<Index>(2 * j + 1);
    }
  }
};

template <class Scalar>
struct BlockValues {
  const Offset* offsets;
  const Scalar* given;
  Scalar* values;

  KOKKOS_FUNCTION void operator()(Offset p, Offset i, Offset /*j*/) const {
    Scalar* upper = values + 2 * (offsets[i] + p);
    Scalar* lower = values + 2 * (offsets[i + 1] + p);
    upper[0] = lower[1] = given[2 * p];
    lower[0] = given[2 * p + 1];
    upper[1] = -given[2 * p + 1];
  }
};

struct EntryModuli {
  const double* pairs;
  double* moduli;

  KOKKOS_FUNCTION void operator()(Offset p) const {
    moduli[p] = length_of_pair(pairs[2 * p], pairs[2 * p + 1]);
  }
};

/// For a real form that has all its diagonal blocks.
template <class Scalar>
struct TurnRow {
  const Offset* offsets;
  const Index* columns;
  const Scalar* given;
  Scalar* values;
  Scalar* phases;

  struct Number {
    double re;
    double im;

    KOKKOS_FUNCTION Number times(Number z) const {
      return {re * z.re - im * z.im, re * z.im + im * z.re};
    }
  };

  /// How far into its rows the block (i, j) starts, or -1.
  KOKKOS_FUNCTION Offset place_of(Offset i, Offset j) const {
    const Index* own = columns + offsets[2 * i];
    const Offset length = offsets[2 * i + 1] - offsets[2 * i];
    const Offset at = bisect(length, [&](Offset k) { return own[k] >= 2 * j; });
    return at < length && own[at] == 2 * j ? at : -1;
  }
  KOKKOS_FUNCTION Number entry(Offset i, Offset at) const {
    if (at < 0) return {0, 0};
    return {given[offsets[2 * i] + at], given[offsets[2 * i + 1] + at]};
  }

  /// What elimination would leave on a zero diagonal if the earlier rows were their own pivots.
  KOKKOS_FUNCTION Number fill_of(Offset i) const {
    Number fill{0, 0};
    for (Offset p = offsets[2 * i]; p < offsets[2 * i + 1] && columns[p] < 2 * i; p += 2) {
      const Offset k = columns[p] / 2;
      const Number pivot = entry(k, place_of(k, k));
      const double size = length_of_pair(pivot.re, pivot.im);
      if (size == 0) continue;
      const Number left = entry(i, p - offsets[2 * i]).times({pivot.re / size, -pivot.im / size});
      const Number term = Number{left.re / size, left.im / size}.times(entry(k, place_of(k, i)));
      fill = {fill.re - term.re, fill.im - term.im};
    }
    return fill;
  }

  KOKKOS_FUNCTION void operator()(Offset i) const {
    const Offset upper = offsets[2 * i];
    const Offset lower = offsets[2 * i + 1];
    const Offset length = lower - upper;
    const Offset at = place_of(i, i);
    Number pivot = entry(i, at);
    if (pivot.re == 0 && pivot.im == 0) pivot = fill_of(i);
    const double size = length_of_pair(pivot.re, pivot.im);
    const bool has_phase = size > 0 && size < INFINITY;
    const double c = has_phase ? pivot.re / size : 1;
    const double s = has_phase ? pivot.im / size : 0;
    phases[2 * i] = static_cast<Scalar>(c);
    phases[2 * i + 1] = static_cast<Scalar>(s);
    for (Offset k = 0; k < length; ++k) {
      values[upper + k] = static_cast<Scalar>(c * given[upper + k] + s * given[lower + k]);
      values[lower + k] = static_cast<Scalar>(c * given[lower + k] - s * given[upper + k]);
    }
    values[upper + at + 1] = values[lower + at] = 0;
  }
};

/// to = from times the phases or, for a sign of -1, their conjugates. The two may be one.
template <class Scalar>
struct TurnVectors {
  const Scalar* phases;
  Scalar sign;
  const Scalar* from;
  Scalar* to;
  Offset width;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    const Scalar c = phases[2 * i];
    const Scalar s = sign * phases[2 * i + 1];
    for (Offset k = 2 * i * width; k < (2 * i + 1) * width; ++k) {
      const Scalar re = from[k];
      const Scalar im = from[k + width];
      to[k] = c * re - s * im;
      to[k + width] = c * im + s * re;
    }
  }
};

void turn_vectors(const Context& ctx, const Array& phases, int sign, const Array& from,
                  const Array& to) {
  with_scalar(to.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::solve::turn", to.rows / 2,
             TurnVectors<Scalar>{phases.as<Scalar>(), static_cast<Scalar>(sign), from.as<Scalar>(),
                                 to.as<Scalar>(), to.cols},
             8 * to.cols);
  });
}

StructurePtr find_real_pattern(const Context& ctx, const Support& support) {
  const char* label = "spadix::solve::real_pattern";
  if (2 * std::max(support.rows(), support.cols()) > max_extent) {
    fail("solve", "A is ", support.rows(), " x ", support.cols(),
         ", but a complex system can have at most ", max_extent / 2, " unknowns");
  }
  const Offset rows = 2 * support.rows();
  const Offset* given = row_groups(ctx, support)->offsets.get();
  const auto offsets = ctx.allocate<Offset>(label, rows + 1);
  const auto columns = ctx.allocate<Index>(label, 4 * support.nnz());
  for_each(ctx, label, rows + 1, BlockOffsets{given, offsets.get()});
  for_entries(ctx, label, support.structure, BlockColumns{given, columns.get()});
  return Structure::compressed(ctx, rows, 2 * support.cols(), 4 * support.nnz(), offsets, columns,
                               Structure::Order::canonical);
}

/// ILU keeps a pivot for a row without a diagonal entry, but would drop its imaginary part.
Operand with_diagonal_blocks(const Context& ctx, const Operand& real) {
  const Offset n = real.rows() / 2;
  const Support blocks{*real.support.structure->cached(
      ctx, [&] { return find_real_pattern(ctx, {diagonal_positions(ctx, n, n)}); })};
  const Support both = united(ctx, real.support, blocks);
  if (both == real.support) return real;
  const Array values = scratch_array(ctx, "spadix::solve::turned", real.values.type, 1, both.nnz());
  collect(ctx, *lookup(ctx, real.support, both), real.values, values);
  return in_row_order(ctx, {both, values});
}

}  // namespace

Array as_complex_values(const Context& ctx, const Array& pairs) {
  Array values = contiguous(ctx, pairs);
  values.type = complex_type(values.type);
  values.member_stride = values.row_stride = values.cols /= 2;
  return values;
}

Support real_pattern(const Context& ctx, const Support& support) {
  return *support.structure->cached(ctx, [&] { return find_real_pattern(ctx, support); });
}

Operand real_form(const Context& ctx, const Operand& a) {
  const char* label = "spadix::solve::real_form";
  const Support support = real_pattern(ctx, a.support);
  const Array values = scratch_array(ctx, label, real_type(a.values.type), 1, support.nnz());
  with_scalar(values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_entries(ctx, label, a.support.structure,
                BlockValues<Scalar>{row_groups(ctx, a.support)->offsets.get(),
                                    a.values.as<Scalar>(), values.as<Scalar>()});
  });
  return {support, values};
}

MatrixProfile complex_profile(const Context& ctx, const Operand& a, const Operand& real) {
  const char* label = "spadix::solve::moduli";
  const Array wide =
      real_type(a.values.type) == ScalarType::float64 ? a.values : in_double(ctx, a.values);
  const Operand other{a.support,
                      scratch_array(ctx, label, ScalarType::float64, 1, a.support.nnz())};
  for_each(ctx, label, a.support.nnz(), EntryModuli{wide.as<double>(), other.values.as<double>()});
  MatrixProfile profile = profile_of(ctx, other);
  const MatrixProfile of_real = profile_of(ctx, real);
  const double of_moduli = profile.asymmetry;
  profile.asymmetry = of_real.asymmetry;
  profile.imbalance = of_real.imbalance;
  profile.longest_row = of_real.longest_row;
  profile.positive *= 2;
  if (of_real.asymmetry <= 1e-6) {  // only then do the signs of the diagonal mean anything
    profile.positive = of_real.positive;
    profile.negative = of_real.negative;
  }
  profile.complex_asymmetry = of_moduli;
  for (int part = 0; part < 2 && of_moduli <= 1e-6; ++part) {
    copy(ctx, wide.part(part), other.values);
    profile.complex_asymmetry =
        std::max(*profile.complex_asymmetry, profile_of(ctx, other).asymmetry);
  }
  return profile;
}

TurnedRows::TurnedRows(const Context& ctx, const Operand& given) {
  const Operand real = with_diagonal_blocks(ctx, given);
  const ScalarType type = real.values.type;
  matrix = {real.support, scratch_array(ctx, "spadix::solve::turned", type, 1, real.support.nnz())};
  phases = scratch_array(ctx, "spadix::solve::phases", type, real.rows(), 1);
  const auto groups = row_groups(ctx, real.support);
  with_scalar(phases.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::solve::turn_rows", real.rows() / 2,
             TurnRow<Scalar>{groups->offsets.get(), groups->columns.get(), real.values.as<Scalar>(),
                             matrix.values.as<Scalar>(), phases.as<Scalar>()},
             8 * mean_length(real.support) + 32);
  });
}

TurnedPreconditioning::TurnedPreconditioning(std::shared_ptr<const Preconditioning> inner,
                                             Array phases)
    : inner_(std::move(inner)), phases_(std::move(phases)) {
  pivot_ratio = inner_->pivot_ratio;
  remark = inner_->remark;
}

void TurnedPreconditioning::apply(const Context& ctx, bool transposed, const Array& r,
                                  const Array& z) const {
  if (transposed) {
    inner_->apply(ctx, true, r, z);
    return turn_vectors(ctx, phases_, 1, z, z);
  }
  const Array turned = scratch_array(ctx, "spadix::solve::vector", r.type, r.rows, r.cols);
  turn_vectors(ctx, phases_, -1, r, turned);
  inner_->apply(ctx, false, turned, z);
}

}  // namespace spadix::detail
