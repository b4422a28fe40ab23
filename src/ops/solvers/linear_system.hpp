// What an iterative method needs of a system: a space of vectors, and an operator on it.
#pragma once

#include <optional>
#include <spadix/error.hpp>
#include <spadix/formats/structure/operand.hpp>

namespace spadix::detail {

/// A solve has no answer that can be trusted. It follows from numbers that the space gave alone.
class SolveFailure : public Error {
 public:
  using Error::Error;
};

/// Columns of one length and scalar type, with their inner product.
class VectorSpace {
 public:
  VectorSpace(const Context& its_ctx, ScalarType its_type, Offset its_length)
      : ctx(its_ctx), type(its_type), length(its_length) {}
  virtual ~VectorSpace() = default;

  virtual Offset dimension() const { return length; }
  /// The most elements that one owner has.
  virtual Offset longest_share() const { return length; }
  /// Where the elements are spread over several owners, each of these replaces an owner's numbers
  /// with the sum, or the largest, over all. The sums are contiguous doubles in the instance's
  /// memory, and the others are not NaN.
  virtual void add_shares(const Array& /*sums*/) const {}
  virtual void maximize_shares(std::vector<double>& /*peaks*/) const {}
  /// The first coordinate at which something holds, given the first such element or, for none,
  /// `length`.
  virtual std::optional<Offset> first_coordinate(Offset element) const;

  double dot(const Array& u, const Array& v) const;
  /// The largest magnitude in an array of any shape. Not finite if any is NaN.
  double largest(const Array& v) const;
  /// Each of an owner's numbers, made the largest over all owners. NaN becomes infinity.
  std::vector<double> largest_of_shares(std::vector<double> peaks) const;
  /// Uninitialized, in scratch memory.
  Array vector() const;
  double norm(const Array& v) const;
  /// Element by element, as a new vector.
  Array product(const Array& u, const Array& v) const;
  Array quotient(const Array& u, const Array& v) const;

  Context ctx;
  ScalarType type;
  Offset length;
  /// The elements of an unknown: 2 in the real form of a complex system.
  int parts = 1;
};

/// A square matrix A.
class LinearOperator {
 public:
  virtual ~LinearOperator() = default;

  /// y = A x. Here and below, the arrays have a column for each right-hand side.
  virtual void apply(const Array& x, const Array& y) const = 0;
  /// The same, where the transpose may serve in its place.
  virtual void apply_symmetric(const Array& x, const Array& y) const { apply(x, y); }
  /// y = |A| x
  virtual void apply_magnitudes(const Array& x, const Array& y) const = 0;
  /// r = b - A x, summed in extended precision.
  virtual void exact_residual(const Array& b, const Array& x, const Array& r) const = 0;
  /// For a check that they are finite.
  virtual Array values() const = 0;
  /// As one column, if it can be had. With it, a dominant diagonal spares a second solve.
  virtual std::optional<Array> diagonal() const { return std::nullopt; }
};

class SparseOperator final : public LinearOperator {
 public:
  SparseOperator(const Context& ctx, Operand a) : ctx_(ctx), a_(std::move(a)) {}

  void apply(const Array& x, const Array& y) const override;
  void apply_magnitudes(const Array& x, const Array& y) const override;
  void exact_residual(const Array& b, const Array& x, const Array& r) const override;
  Array values() const override { return a_.values; }
  std::optional<Array> diagonal() const override;

 private:
  Context ctx_;
  Operand a_;
};

/// Both together, which must outlive it, with the sizes of the operator's rows.
struct LinearSystem {
  LinearSystem(const VectorSpace& its_space, const LinearOperator& its_operator);

  /// b - A x
  Array residual(const Array& b, const Array& x) const;
  /// |A| |x|, which times epsilon is the residual that rounding x alone can cause.
  Array magnitudes_times(const Array& x) const;

  /// The largest row over the least entry that is not 0. Behind such a link, an error is this many
  /// times the residual that shows it.
  double weakest_link() const;
  /// The least share of its row by which a diagonal entry exceeds the others together, which is not
  /// positive unless the diagonal dominates.
  double dominance() const;

  const VectorSpace& space;
  const LinearOperator& a;
  /// The sum of each row's magnitudes.
  Array row_sizes;
  /// The largest over the least; not finite if a row is empty.
  double row_spread;
  /// Whether all the operator's values are.
  bool is_finite;
};

/// A right-hand side that is not zero, scaled into range, and the norm for its residuals.
struct RightHandSide {
  /// Where the rows' sizes differ by over this, the large ones would hide the others' residuals, as
  /// penalties on a boundary do.
  static constexpr double usual_spread = 1e6;

  RightHandSide(const LinearSystem& system, const Array& given, double most_spread = usual_spread);
  /// For a caller that has found the largest magnitude in `given`.
  RightHandSide(const LinearSystem& system, double largest, const Array& given, double most_spread);

  Array weighted(const Array& v) const { return weights ? space.product(v, *weights) : v; }
  double relative(const Array& residual) const { return space.norm(weighted(residual)) / length; }

  const VectorSpace& space;
  Array b;
  double scale;  // a power of two, by which `given` was divided
  double length;
  std::optional<Array> weights;
};

}  // namespace spadix::detail
