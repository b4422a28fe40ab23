#include <algorithm>
#include <cmath>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/implicit/regularity.hpp>
#include <spadix/ops/implicit/small_unknowns.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>

namespace spadix::detail {
namespace {

/// Magnitudes from 3/4 to 1, of which two in three are positive. So they have a large part along
/// the smooth vectors that are most often nearly null, and some part along any other.
template <class Scalar>
struct ProbeElements {
  Scalar* values;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    std::uint64_t bits = (static_cast<std::uint64_t>(i) + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 31U)) * 0xBF58476D1CE4E5B9U;
    const auto size = static_cast<Scalar>(3072 + ((bits >> 32U) & 1023U)) / 4096;
    values[i] = (bits >> 48U) < 43'690 ? size : -size;
  }
};

class RootProbe {
 public:
  RootProbe(const NonlinearSystem& system, const Array& u, const Array& f, const Approach& approach)
      : system_(system),
        space_(system.space),
        jacobian_(system.jacobian),
        u_(u),
        f_(f),
        rows_(jacobian_.row_sizes()),
        probe_(space_.vector()),
        size_(space_.largest(u)),
        approach_(approach) {
    with_scalar(space_.type, [&](auto zero) {
      using Scalar = decltype(zero);
      for_each(space_.ctx, "spadix::find_root::probe", space_.length,
               ProbeElements<Scalar>{probe_.as<Scalar>()});
    });
    const double underflow =
        least_number() * space_.largest_of_shares({largest_reciprocal(space_.ctx, rows_)})[0];
    level_ = std::max({unit() * size_, system.largest_in_rows(f), underflow});
  }

  /// Doubts the residual of every row as much as that of the worst, which is cheap and mostly
  /// settles it. If not, the unknowns may differ in scale, and each row gets its own doubt.
  std::optional<Irregularity> under_rounding() const {
    const double rough = 0.01 / std::sqrt(static_cast<double>(space_.dimension()));
    const Array w = space_.vector();
    jacobian_.solve(false, space_.product(probe_, rows_), std::max(rough, tolerance()), w);
    auto found = under(rows_, w);
    if (!found || size_ == 0 || found->kind == Irregularity::Kind::outdated) return found;
    const Array noise = space_.vector();
    fill(space_.ctx, noise, least_number() / level_);
    axpby(space_.ctx, 1 / level_, magnitudes(space_.ctx, f_), 1, noise);
    axpby(space_.ctx, unit() / level_, system_.magnitudes_times(u_), 1, noise);
    axpby(space_.ctx, least_share(space_.type) * size_ / level_, rows_, 1, noise);
    const Array b = space_.product(probe_, noise);
    jacobian_.solve(false, b, tolerance(), w);
    const RowWeighting over_noise = [&](const Array& v) { return space_.quotient(v, noise); };
    even_out(system_, false, b, over_noise, tolerance(), w);
    return under(noise, w);
  }

  /// Moves u until every row that should respond does, as 1 - tanh(u) at 20 does not.
  std::optional<Irregularity> flatness() const {
    constexpr int most_moves = 8;
    double distance = std::sqrt(tolerance()) * std::max(size_, 1.0);
    const Array slopes = system_.times(probe_);
    const Array still =
        system_.exceeding(space_.quotient(slopes, rows_), 0.25);  // has not responded
    for (int move = 0; move < most_moves; ++move, distance *= 32) {
      const Array point = system_.moved(u_, distance, probe_);
      if (move > 0) {
        const Array change = system_.moved(jacobian_.times_at(point, probe_), -1, slopes);
        pointwise::keep_if.run(space_.ctx, change, still, change);
        if (system_.largest_in_rows(change) > slight_change) break;
      }
      const Array is_same = space_.vector();
      pointwise::equal.run(space_.ctx, system_.tried(point), f_, is_same);
      pointwise::multiply.run(space_.ctx, still, is_same, still);
      if (space_.largest(still) == 0) return std::nullopt;
    }
    return Irregularity{Irregularity::Kind::flat, still};
  }

 private:
  static constexpr double slight_change = 0.02;  // of a row of the Jacobian

  double tolerance() const { return tolerance_in({}, space_.type); }
  bool is_float() const { return space_.type == ScalarType::float32; }
  double unit() const { return epsilon_of(space_.type); }
  double least_number() const {
    return is_float() ? std::numeric_limits<float>::denorm_min()
                      : std::numeric_limits<double>::denorm_min();
  }

  /// For a residual that is in doubt by `level_` times the noise. J w is the probe times that.
  std::optional<Irregularity> under(const Array& noise, const Array& w) const {
    const Array growth = space_.quotient(system_.magnitudes_times(w), noise);
    if (unit() * space_.largest(growth) > (is_float() ? 0.05 : 1e-3))
      return Irregularity{Irregularity::Kind::singular, growth};
    return size_ == 0 ? std::nullopt : along({w, system_.times(w), noise});
  }

  /// A way to move u that changes each row of the residual by about its noise, which is the image.
  struct Way {
    Array w;
    Array image;
    Array noise;
  };

  /// How far each row of `found` is from the image. One that has left the domain does not count.
  Array mismatch(const Way& way, const Array& found) const {
    Array rows = space_.quotient(system_.moved(found, -1, way.image), way.noise);
    const Array is_number = space_.vector();
    pointwise::equal.run(space_.ctx, rows, rows, is_number);
    pointwise::keep_if.run(space_.ctx, rows, is_number, rows);
    return rows;
  }
  Array change_of_slopes(const Way& way, double distance) const {
    return mismatch(way, jacobian_.times_at(system_.moved(u_, distance, way.w), way.w));
  }

  /// The root is in doubt by `level_` along the way, or by far more if terms cancel in both the
  /// residual and the Jacobian, as in u^2 - 2 u + 1. So the Jacobian must be steady over a long
  /// distance, or over one at which the residual still follows it.
  std::optional<Irregularity> along(const Way& way) const {
    constexpr double most_change = 0.25;
    const double length = space_.largest(way.w);
    // The roundings of the rows that the way spans mostly cancel.
    const double spread = space_.norm(space_.quotient(way.w, everywhere(length)));
    const double least = 16 * std::max(level_ / spread, approach_.doubt / length);
    // A residual of exactly 0 may be the difference of terms that are far larger than u.
    const double size = space_.largest(f_) == 0 ? std::max(size_, 1.0) : size_;
    double distance = std::max(least, std::sqrt(tolerance()) * size / length);
    Array change = change_of_slopes(way, distance);
    double largest = space_.largest(change);
    const double lag = approach_.lag;
    if (lag > 0 && (largest > most_change || largest * lag > 10 * tolerance() * distance * length))
      return Irregularity{Irregularity::Kind::outdated, change};
    if (largest <= slight_change) return std::nullopt;

    const Array is_curved = system_.exceeding(change, slight_change);
    while (largest > most_change && distance > least) {
      change = change_of_slopes(way, distance = std::max(least, distance / 8));
      largest = space_.largest(change);
    }
    if (largest <= most_change) {
      // A single row shows no less than this beside its rounding.
      if (distance < 16 * level_) change = change_of_slopes(way, distance = 16 * level_);
      const Array slopes = system_.moved(system_.tried(system_.moved(u_, distance, way.w)), -1, f_);
      pointwise::divide.run(space_.ctx, slopes, everywhere(distance), slopes);
      const Array rows = mismatch(way, slopes);
      pointwise::keep_if.run(space_.ctx, rows, is_curved, rows);
      pointwise::keep_unless.run(space_.ctx, rows, system_.exceeding(change, most_change), rows);
      if (space_.largest(rows) <= 2 * most_change) return std::nullopt;
      return Irregularity{Irregularity::Kind::unsteady, rows};
    }
    // A kink changes the Jacobian once, and does no harm. At a fold it goes on changing.
    const auto change_at = [&](double times) {
      return space_.largest(change_of_slopes(way, times * least));
    };
    const double close = std::max(largest, change_at(-1));
    const double ahead = change_at(64);
    if (std::max(ahead, change_at(-64)) < 8 * close) return std::nullopt;
    return Irregularity{Irregularity::Kind::unsteady, change};
  }

  Array everywhere(double value) const {
    return constant_array(space_.ctx, space_.type, space_.length, 1, value);
  }

  const NonlinearSystem& system_;
  const VectorSpace& space_;
  Linearization& jacobian_;
  Array u_;
  Array f_;
  Array rows_;
  Array probe_;
  double size_;
  Approach approach_;
  double level_;  // the most that a residual over its row's size may be wrong by
};

}  // namespace

std::optional<Irregularity> irregularity_at(const NonlinearSystem& system, const Array& u,
                                            const Array& f, const Approach& approach) {
  const RootProbe probe(system, u, f, approach);
  if (auto found = probe.under_rounding()) return found;
  return probe.flatness();
}

}  // namespace spadix::detail
