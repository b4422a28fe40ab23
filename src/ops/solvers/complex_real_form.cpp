#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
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

template <class Scalar>
struct TurnRow {
  const Offset* offsets;
  const Index* columns;
  const Scalar* given;
  Scalar* values;
  Scalar* phases;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    const Offset upper = offsets[2 * i];
    const Offset lower = offsets[2 * i + 1];
    const Offset length = lower - upper;
    const Offset at = bisect(length, [&](Offset k) { return columns[upper + k] >= 2 * i; });
    const bool is_stored = at < length && columns[upper + at] == 2 * i;
    const double size = is_stored ? length_of_pair(given[upper + at], given[lower + at]) : 0;
    const double c = size > 0 ? given[upper + at] / size : 1;
    const double s = size > 0 ? given[lower + at] / size : 0;
    phases[2 * i] = static_cast<Scalar>(c);
    phases[2 * i + 1] = static_cast<Scalar>(s);
    for (Offset k = 0; k < length; ++k) {
      values[upper + k] = static_cast<Scalar>(c * given[upper + k] + s * given[lower + k]);
      values[lower + k] = static_cast<Scalar>(c * given[lower + k] - s * given[upper + k]);
    }
    if (is_stored) values[upper + at + 1] = values[lower + at] = 0;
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

TurnedRows::TurnedRows(const Context& ctx, const Operand& real)
    : matrix{real.support,
             scratch_array(ctx, "spadix::solve::turned", real.values.type, 1, real.support.nnz())},
      phases(scratch_array(ctx, "spadix::solve::phases", real.values.type, real.rows(), 1)) {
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
