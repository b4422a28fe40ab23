// For `differentiate`: the cotangent of a slice is padded with zeros to the size of the whole, so
// adding those of n slices one by one would cost n wholes. They are joined side by side instead.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail {

class PaddedSum {
 public:
  /// Returns false, and leaves it, unless `part` is padded along the axis that the others are.
  bool take(const Term& part);
  /// Whether the parts take so much more memory than their sum that it is time to join them.
  bool is_full() const { return taken_ > 2 * extent_; }
  /// Null if there are no parts.
  Term total() const;

 private:
  struct Part {
    Offset first;
    Term columns;
  };
  static Part joined(const Part* parts, std::size_t count);

  std::vector<Part> parts_;
  bool is_transposed_ = false;
  Offset extent_ = 0;
  Offset taken_ = 0;
};

}  // namespace spadix::detail
