#ifdef SPADIX_HAS_MUMPS

#include <algorithm>
#include <cmath>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/io/memory.hpp>
#include <spadix/ops/implicit/front_factor.hpp>
#include <spadix/ops/implicit/host_matrix.hpp>
#include <spadix/ops/implicit/log_determinant.hpp>
#include <spadix/ops/solvers/direct.hpp>
#include <spadix/ops/solvers/failures.hpp>
#include <spadix/ops/solvers/supplied.hpp>

namespace spadix::detail {
namespace {

constexpr const char* logdet_op = "logdet";
/// Up to this, a matrix is mostly one front, and an attempt costs far less than a call of MUMPS.
constexpr Index small_order = 32;

/// What assembly may leave between an entry and its mirror image, beside a diagonal of 1. Their
/// mean changes log |det| only in the second order, and the inverse as their rounding has.
double assembly_slack(ScalarType precision) {
  return (precision == ScalarType::float32 ? 8 : 64) * epsilon_of(precision);
}

std::shared_ptr<const FrontTree> front_tree_of(const Context& ctx, const Support& support,
                                               const HostPattern& pattern) {
  return support.structure->cached(ctx, [&] {
    const Region region("spadix::cholesky::plan");
    Support whole = support;
    if (std::count(pattern.mirrors.begin(), pattern.mirrors.end(), -1) > 0) {
      const Support mirrored{converted_structure(ctx, {support.flipped(), {}}, Format::csr)};
      whole = united(ctx, support, mirrored);
    }
    return FrontTree(pattern.offsets, pattern.columns, pivot_turns(ctx, logdet_op, whole));
  });
}

void require_room_for(double bytes) {
  try {
    require_memory("the factorization", bytes);
  } catch (const Error& error) {
    fail_solve(logdet_op, error.what());
  }
}

void as_member(Offset member, Offset members, const std::function<void()>& body) {
  in_member(member, members, [&] {
    try {
      body();
    } catch (const std::bad_alloc&) {
      fail_solve(logdet_op, "the factorization ran out of memory");
    }
  });
}

std::vector<double> host_values(const Context& ctx, const Array& row) {
  const Array wide = row.type == ScalarType::float64 ? contiguous(ctx, row) : in_double(ctx, row);
  return ctx.read(wide.as<const double>(), wide.size());
}

void write_host_values(const Context& ctx, const std::vector<double>& values, const Array& out) {
  if (out.type == ScalarType::float64 && out.is_contiguous())
    return ctx.upload(out.data, values.data(), out.bytes());
  const Array wide = scratch_array(ctx, "spadix::logdet::values", ScalarType::float64, out.rows,
                                   out.cols, out.members);
  ctx.upload(wide.data, values.data(), wide.bytes());
  copy(ctx, wide, out);
}

}  // namespace

/// The factors are those of the equilibrated matrix.
class LogDeterminant::Member {
 public:
  using Numbers = std::vector<double>;

  Member(const Context& ctx, const Support& support, const Array& given, DirectFactor::Use use)
      : precision_(given.type) {
    const Numbers values = host_values(ctx, given);
    if (!std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); }))
      fail_solve(logdet_op, "the matrix holds NaN or infinity");
    if (support.nnz() < support.rows())
      fail_solve(logdet_op, "the matrix is singular: it has fewer entries than rows");
    pattern_ = HostPattern::of(ctx, support);
    Numbers scaled = factor_if_definite(ctx, support, values);
    const bool is_definite = fronts_ != nullptr;
    if (!is_definite) {
      const bool is_symmetric = pattern_->is_symmetric(values, 4 * epsilon_of(ScalarType::float64));
      scales_ = Equilibration::by_peaks(*pattern_, values, is_symmetric);
      scaled = scales_.applied(*pattern_, values);
      factor_in_fixed_order(ctx, support, scaled);
      if (fronts_ && !seems_singular(scaled, false)) return;
      fronts_.reset();
      pivoted_.emplace(ctx, support, scaled, is_symmetric, logdet_op, use);
    }
    if (seems_singular(scaled, is_definite)) {
      fail_solve(logdet_op, "the matrix is singular, or too nearly so for ", name_of(precision_),
                 ": rounding decides its determinant. Fix an unknown, as a boundary condition ",
                 "does, or add a small multiple of the identity");
    }
  }

  double value() const {
    return (fronts_ ? fronts_->log_determinant : pivoted_->log_determinant()) - scales_.log_gain();
  }

  Numbers chain(const Context& ctx, std::vector<Numbers> links) const {
    for (Numbers& link : links) link = scales_.applied(*pattern_, std::move(link));
    return scales_.applied(*pattern_, scaled_chain(ctx, links));
  }

 private:
  /// Returns the scaled values.
  Numbers factor_if_definite(const Context& ctx, const Support& support, const Numbers& values) {
    scales_ = Equilibration::by_diagonal(*pattern_, values);
    if (scales_.rows.empty()) return {};
    Numbers scaled = scales_.applied(*pattern_, values);
    if (!pattern_->is_symmetric(scaled, 0, assembly_slack(precision_))) return {};
    const auto tree = front_tree_of(ctx, support, *pattern_);
    require_room_for(bytes_ = FrontFactor::bytes_for(*tree));
    fronts_ = FrontFactor::cholesky(ctx, tree, scaled);
    return scaled;
  }

  /// The order is that of the pattern's symmetric part, which is no guide without a diagonal.
  void factor_in_fixed_order(const Context& ctx, const Support& support, const Numbers& scaled) {
    const auto& diagonal = pattern_->diagonal;
    const auto is_missing = [&](Offset p) { return p < 0 || scaled[p] == 0; };
    if (pattern_->order() > small_order &&
        std::any_of(diagonal.begin(), diagonal.end(), is_missing))
      return;
    const auto tree = front_tree_of(ctx, support, *pattern_);
    require_room_for(bytes_ = 2 * FrontFactor::bytes_for(*tree));
    fronts_ = FrontFactor::lu(ctx, tree, scaled);
  }

  bool seems_singular(const Numbers& scaled, bool is_definite) const {
    return is_singular_up_to_rounding(*pattern_, scaled, precision_, is_definite,
                                      [&](bool transposed, double* x) { solve(transposed, x, 1); });
  }

  void solve(bool transposed, double* columns, Offset count) const {
    if (pivoted_) return pivoted_->solve_on_host(transposed, columns, count);
    for (Offset k = 0; k < count; ++k) fronts_->solve(transposed, columns + k * pattern_->order());
  }

  Numbers scaled_chain(const Context& ctx, const std::vector<Numbers>& links) const {
    if (links.empty()) {
      return fronts_ ? fronts_->inverse_entries(ctx)
                     : pivoted_->inverse_entries(pattern_->offsets, pattern_->columns);
    }
    if (!fronts_ || links.size() > 1) return chain_by_solves(links);
    require_room_for(bytes_);
    return fronts_->sandwich(ctx, links[0],
                             pattern_->is_symmetric(links[0], 4 * epsilon_of(precision_)));
  }

  /// A few columns of the product at a time.
  Numbers chain_by_solves(const std::vector<Numbers>& links) const {
    const Region region("spadix::logdet::solves");
    constexpr Offset at_once = 32;
    const HostPattern& pattern = *pattern_;
    const Offset n = pattern.order();
    Numbers entries(pattern.columns.size());
    Numbers columns;
    Numbers column;
    for (Offset first = 0; first < n; first += at_once) {
      const Offset count = std::min(at_once, n - first);
      columns.assign(count * n, 0);
      for (Offset k = 0; k < count; ++k) columns[k * n + first + k] = 1;
      solve(false, columns.data(), count);
      for (auto link = links.rbegin(); link != links.rend(); ++link) {
        for (Offset k = 0; k < count; ++k) {
          column.assign(n, 0);
          pattern.for_entries(
              [&](Offset p, Index i, Index j) { column[i] += (*link)[p] * columns[k * n + j]; });
          std::copy(column.begin(), column.end(), &columns[k * n]);
        }
        solve(false, columns.data(), count);
      }
      for (Offset k = 0; k < count; ++k) {
        for (Offset p = pattern.offsets[first + k]; p < pattern.offsets[first + k + 1]; ++p)
          entries[p] = columns[k * n + pattern.columns[p]];
      }
    }
    return entries;
  }

  ScalarType precision_;
  std::shared_ptr<const HostPattern> pattern_;
  Equilibration scales_;
  std::unique_ptr<FrontFactor> fronts_;
  double bytes_ = 0;  // of that
  std::optional<DirectFactor> pivoted_;
};

LogDeterminant::LogDeterminant(const Context& ctx, const Operand& a, int parts)
    : members_(static_cast<std::size_t>(a.values.members)) {
  const Region region("spadix::logdet::set_up");
  const Operand rows = in_row_order(ctx, a);  // which moves no entry
  const Offset members = rows.values.members;
  for (Offset m = 0; m < members; ++m) {
    as_member(m, members, [&] {
      members_[m] = std::make_shared<Member>(ctx, rows.support, rows.values.member(m),
                                             DirectFactor::Use{parts, members});
    });
  }
}

void LogDeterminant::write_value(const Context& ctx, const Array& out) const {
  std::vector<double> values(static_cast<std::size_t>(out.members));
  for (std::size_t m = 0; m < values.size(); ++m)
    values[m] = members_[m % members_.size()]->value();
  write_host_values(ctx, values, out);
}

void LogDeterminant::write_chain(const Context& ctx, const std::vector<Array>& links,
                                 const Array& out) const {
  for (Offset m = 0; m < out.members; ++m) {
    as_member(m, out.members, [&] {
      std::vector<Member::Numbers> own;
      own.reserve(links.size());
      for (const Array& link : links) own.push_back(host_values(ctx, link.member(m)));
      const Member& member = *members_[members_.size() > 1 ? m : 0];
      write_host_values(ctx, member.chain(ctx, std::move(own)), out.member(m));
    });
  }
}

}  // namespace spadix::detail

#endif
