#pragma once

#include <spadix/ops/solvers/iteration.hpp>

namespace spadix::detail {

/// An orthonormal basis V for each column of a panel, by classical Gram-Schmidt done twice. The
/// second round's coefficients are (I - V^T V) h for the first's h, and V^T V gains a row in the
/// pass that finds h. So a vector costs two passes over the basis, two reductions and one wait.
/// That does not remove the rounding of the subtraction. Once a vector has lost half its digits
/// there, the later ones go through it all twice, still with one wait.
class ArnoldiBasis {
 public:
  explicit ArnoldiBasis(const Iteration& run) : run_(run) {}

  /// Keeps w, with each column divided by its length, or set to 0 for a length of 0. For complex
  /// coefficients it also keeps i w, whose coefficient is the imaginary part.
  void append(const Array& w, const std::vector<double>& lengths);
  const Array& last() const { return vectors_[vectors_.size() - run_.parts]; }

  /// Subtracts from w its projection; once after each `append`. Returns a row of coefficients for
  /// each vector, and then one of the squared lengths of what is left. Fences.
  std::vector<double> orthogonalize(const Array& w);

  /// out = -V c, where c has a row for each vector. Fences.
  void combine(const std::vector<double>& c, const Array& out) const;

 private:
  void reserve();
  void find_products(const Array& w) const;
  void project_out(const Array& w, Offset first_row) const;
  /// w -= V c, for the coefficients from that row on. The row after them gets this owner's share of
  /// <w, w>.
  void subtract(const Array& w, Offset first_row) const;

  const Iteration& run_;
  std::vector<Array> vectors_;
  Offset capacity_ = 0;
  bool cancels_ = false;
  Array products_;  // of each vector with w, and with the last vector
  Array gram_;      // the rows of the lower triangle of V^T V, one after another
  Array coefficients_;
};

}  // namespace spadix::detail
