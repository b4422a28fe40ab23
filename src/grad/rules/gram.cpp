#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/extremes.hpp>
#include <spadix/grad/rules/gram.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace term {
namespace {

Term stretched_like(const Term& like, const Term& x) {
  return broadcast(x, like->rows, like->cols);
}

/// x / by, where `by` holds powers of two.
Term scaled_down(const Term& x, const Term& by) {
  return multiply(x, stretched_like(x, divide(filled_like(by, 1), by)));
}

Term one_if_zero(const Term& x) { return add(x, keep_unless(filled_like(x, 1), x)); }

/// E = unit (L W R^T + S), where W is diagonal, and L, W, R and S have elements of at most about 1.
/// All the scalings are by powers of two. So they are exact, and keep the squares in range.
class Balanced {
 public:
  Balanced(const LowRankAndSparse& e, bool is_in_range) {
    const Term ones = constant(1, ScalarType::float64, 1, e.left->cols);
    scales_ = {ones, ones};
    weights_ = ones;
    unit_ = constant(1, ScalarType::float64, 1, 1);
    if (!is_in_range) {
      const auto peaks = [](const Term& x, Axes axes) { return peaks_of({abs(x), {}}, axes); };
      const Term of_left = peaks(e.left, {true, false});
      const Term of_right = peaks(e.right, {true, false});
      scales_ = {binade(of_left), binade(of_right)};
      const Term sizes = keep_if(keep_if(multiply(scales_[0], scales_[1]), of_left), of_right);
      const Term largest = peaks(sizes, {true, true});
      unit_ =
          binade(e.sparse.support ? maximum(largest, peaks(e.sparse.term, {true, true})) : largest);
      weights_ = scaled_down(sizes, unit_);
    }
    factors_ = {scaled_down(e.left, scales_[0]), scaled_down(e.right, scales_[1])};
    if (e.sparse.support) sparse_ = {scaled_down(e.sparse.term, unit_), e.sparse.support};
  }

  Term norm() const { return multiply(sqrt(squares_in_units()), unit_); }
  Term squares() const { return multiply(multiply(squares_in_units(), unit_), unit_); }

  /// The gradient of one of those for L, which is side 0, or for R.
  Term slope(std::size_t side, bool of_norm) const {
    Term product = extended_product({}, factors_[side], weighted_gram(1 - side));
    if (sparse_.support) product = extended(Arithmetic::add, product, sparse_part(side));
    product = rounded(product, ScalarType::float64);
    const Term& scales = scales_[1 - side];
    if (!of_norm) {
      const Term twice = scale(multiply(scales, stretched_like(scales, unit_)), 2);
      return times(product, stretched_like(product, twice));
    }
    const Term root = stretched_like(product, one_if_zero(sqrt(squares_in_units())));
    return multiply(divide(product, root), stretched_like(product, scales));
  }

 private:
  Term weighted_gram(std::size_t side) const {
    const Term gram = extended_product({}, transpose(factors_[side]), factors_[side]);
    return extended(Arithmetic::multiply, gram, stretched_like(gram, transpose(weights_)));
  }

  /// S R, or S^T L.
  Term sparse_part(std::size_t side) const {
    return extended_product(side == 0 ? sparse_.support : sparse_.support.flipped(), sparse_.term,
                            factors_[1 - side]);
  }

  /// Rounding could leave it below 0.
  Term squares_in_units() const {
    const auto inner = [](const Term& a, const Term& b, Axes axes) {
      return extended_sum(extended(Arithmetic::multiply, a, b), axes);
    };
    Term total = inner(weighted_gram(0), transpose(weighted_gram(1)), {true, true});
    if (sparse_.support) {
      const Term mixed = inner(inner(factors_[0], sparse_part(0), {true, false}),
                               scale(weights_, 2), {true, true});
      total = extended(Arithmetic::add, extended(Arithmetic::add, total, mixed),
                       extended_product({}, sparse_.term, transpose(sparse_.term)));
    }
    total = rounded(total, ScalarType::float64);
    return maximum(total, filled_like(total, 0));
  }

  std::array<Term, 2> factors_;
  std::array<Term, 2> scales_;  // of their columns
  Term weights_;
  Term unit_;
  Value sparse_;
};

/// The inputs are the result, L, R and any values of S. An adjoint builds the Gram matrices again,
/// and they merge with those of the result.
struct GramSquares final : Identity {
  GramSquares(Support support, bool as_norm, bool in_range)
      : entries(std::move(support)), is_norm(as_norm), is_in_range(in_range) {}
  Attributes attributes() const override { return {number_of(entries), is_norm, is_in_range}; }
  bool has_derivative(std::size_t input) const override { return input > 0; }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Terms& in = self->inputs;
    const LowRankAndSparse e{in[1], in[2], {entries ? in[3] : nullptr, entries}};
    const Term half = half_slope(e, input - 1);
    Term slope = is_norm ? over(half, stretched_like(half, one_if_zero(self))) : scale(half, 2);
    if (input < 3) slope = surrogate(Balanced(e, is_in_range).slope(input - 1, is_norm), slope);
    return times(stretched_like(slope, is_norm ? keep_if(g, self) : g), slope);
  }

  /// E R, E^T L, or E at the entries of S.
  static Term half_slope(const LowRankAndSparse& e, std::size_t which) {
    const auto& [left, right, sparse] = e;
    if (which == 2) return add(sddmm(sparse.support, left, right), sparse.term);
    const Term& other = which == 0 ? right : left;
    Term product = gemm(which == 0 ? left : right, gemm(transpose(other), other));
    if (!sparse.support) return product;
    return add(product,
               spmm(which == 0 ? sparse.support : sparse.support.flipped(), sparse.term, other));
  }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override {
    reach.name = is_norm ? "norm" : "sum";
  }

  Support entries;
  bool is_norm;
  bool is_in_range;
};

}  // namespace
}  // namespace term

Term squares_by_gram(const LowRankAndSparse& e, bool as_norm, ScalarType scalar) {
  const bool is_in_range = scalar == ScalarType::float32;
  const term::Balanced balanced(e, is_in_range);
  Terms inputs{as_norm ? balanced.norm() : balanced.squares(), e.left, e.right};
  if (e.sparse.support) inputs.push_back(e.sparse.term);
  return term::converted(
      make_term<term::GramSquares>(std::move(inputs), 1, 1, e.sparse.support, as_norm, is_in_range),
      scalar);
}

}  // namespace spadix::detail
