#include <algorithm>
#include <cmath>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/ops/solvers/krylov.hpp>
#include <spadix/ops/solvers/regularity.hpp>

namespace spadix::detail {
namespace {

/// Magnitudes from 1/2 to 1, of which two in three are positive. So they have a large part along
/// the smooth vectors that are most often nearly null, and some part along any other.
template <class Scalar>
struct ProbeElements {
  Scalar* values;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    std::uint64_t bits = (static_cast<std::uint64_t>(i) + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 31U)) * 0xBF58476D1CE4E5B9U;
    const auto size = static_cast<Scalar>(1024 + ((bits >> 32U) & 1023U)) / 2048;
    values[i] = (bits >> 48U) < 43'690 ? size : -size;
  }
};

class RootProbe {
 public:
  RootProbe(const NonlinearSystem& system, const Array& u, const Array& f)
      : system_(system),
        space_(system.space),
        jacobian_(system.jacobian),
        u_(u),
        f_(f),
        rows_(jacobian_.row_sizes()),
        probe_(space_.vector()),
        size_(space_.largest(u)) {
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
    const double tight = tolerance_in({}, space_.type);
    const double rough = 0.01 / std::sqrt(static_cast<double>(space_.dimension()));
    auto found = under(rows_, std::max(rough, tight));
    if (!found || size_ == 0) return found;
    const Array noise = space_.vector();
    fill(space_.ctx, noise, least_number() / level_);
    axpby(space_.ctx, 1 / level_, magnitudes(space_.ctx, f_), 1, noise);
    axpby(space_.ctx, unit() / level_, jacobian_.magnitudes_times(u_), 1, noise);
    axpby(space_.ctx, unit() * unit() * size_ / level_, rows_, 1, noise);
    return under(noise, tight);
  }

  /// Moves u until every row that should respond does, as 1 - tanh(u) at 20 does not.
  std::optional<Irregularity> flatness() const {
    constexpr int most_moves = 8;
    constexpr double most_change = 0.02;
    double distance = std::sqrt(tolerance_in({}, space_.type)) * std::max(size_, 1.0);
    const Array slopes = jacobian_.times(probe_);
    const Array still = space_.vector();  // 1 in the rows that have not responded
    pointwise::greater.run(space_.ctx, space_.quotient(magnitudes(space_.ctx, slopes), rows_),
                           constant_array(space_.ctx, space_.type, space_.length, 1, 0.25), still);
    for (int move = 0; move < most_moves; ++move, distance *= 32) {
      const Array point = system_.moved(u_, distance, probe_);
      if (move > 0) {
        const Array change = system_.moved(jacobian_.times_at(point, probe_), -1, slopes);
        pointwise::keep_if.run(space_.ctx, change, still, change);
        if (system_.largest_in_rows(change) > most_change) break;
      }
      const Array is_same = space_.vector();
      pointwise::equal.run(space_.ctx, system_.tried(point), f_, is_same);
      pointwise::multiply.run(space_.ctx, still, is_same, still);
      if (space_.largest(still) == 0) return std::nullopt;
    }
    return Irregularity{Irregularity::Kind::flat, still};
  }

 private:
  bool is_float() const { return space_.type == ScalarType::float32; }
  double unit() const { return epsilon_of(space_.type); }
  double least_number() const {
    return is_float() ? std::numeric_limits<float>::denorm_min()
                      : std::numeric_limits<double>::denorm_min();
  }

  /// For a residual that is in doubt by `level_` times the noise.
  std::optional<Irregularity> under(const Array& noise, double tolerance) const {
    const Array w = space_.vector();
    jacobian_.solve(false, space_.product(probe_, noise), tolerance, w);
    const Array growth = space_.quotient(jacobian_.magnitudes_times(w), noise);
    if (unit() * space_.largest(growth) > (is_float() ? 0.05 : 1e-3))
      return Irregularity{Irregularity::Kind::singular, growth};
    if (size_ == 0) return std::nullopt;

    // The root is in doubt by level_ w. Rows that have left the residual's domain do not count.
    const Array image = jacobian_.times(w);
    const auto change = [&](double times) {
      const Array there = jacobian_.times_at(system_.moved(u_, times * level_, w), w);
      Array rows = space_.quotient(system_.moved(there, -1, image), noise);
      const Array is_number = space_.vector();
      pointwise::equal.run(space_.ctx, rows, rows, is_number);
      pointwise::keep_if.run(space_.ctx, rows, is_number, rows);
      return rows;
    };
    const Array nearby = change(16);
    const double largest = space_.largest(nearby);
    if (largest <= 0.5) return std::nullopt;
    // A kink changes the Jacobian once, and does no harm. At a fold it goes on changing.
    const double close = std::max(largest, space_.largest(change(-16)));
    const double further = std::max(space_.largest(change(1024)), space_.largest(change(-1024)));
    if (further < 8 * close) return std::nullopt;
    return Irregularity{Irregularity::Kind::unsteady, nearby};
  }

  const NonlinearSystem& system_;
  const VectorSpace& space_;
  Linearization& jacobian_;
  Array u_;
  Array f_;
  Array rows_;
  Array probe_;
  double size_;
  double level_;  // the most that a residual over its row's size may be wrong by
};

}  // namespace

std::optional<Irregularity> irregularity_at(const NonlinearSystem& system, const Array& u,
                                            const Array& f) {
  const RootProbe probe(system, u, f);
  if (auto found = probe.under_rounding()) return found;
  return probe.flatness();
}

}  // namespace spadix::detail
