// For `factor`: how the nodes that hold a product are read, if every rewrite is made that could be.
#pragma once

#include <spadix/grad/rules/scalings.hpp>

namespace spadix::detail {

class Uses {
 public:
  enum Use : unsigned {
    in_part = 1,
    in_total = 2,    // in a sum of all its elements
    by_lines = 4,    // in sums along an axis
    squared = 8,     // in a norm, or a sum of all the squares
    as_factor = 16,  // of another product
    whole = 32,
  };

  /// It finds none unless some product takes more than `small_bytes`.
  Uses(const Terms& roots, double small_bytes);

  bool is_empty() const { return uses_.empty(); }

  /// All of a node's uses. There are none for a node of another graph.
  unsigned of(const Term& x) const {
    return !is_empty() && graph_.contains(x) ? uses_[graph_.index(x)] : 0;
  }
  int readers_of(const Term& x) const { return readers_[graph_.index(x)]; }

  /// Whether a rewrite may do without `x`. A checkpoint's second copy must round as the first did.
  bool is_avoidable(const Term& x) const { return (of(x) & whole) == 0 && !x->is_recomputed; }

 private:
  Ordered<Node> graph_;
  std::vector<unsigned> uses_;
  std::vector<int> readers_;
};

inline constexpr Codes product_codes = codes(Code::gemm, Code::spmm);

inline bool is_product(const Term& x) { return x->is(Code::gemm) || x->is(Code::spmm); }

/// y, if `x` is square(y), y * y or pow(y, 2). Otherwise null.
Term squared_operand(const Term& x);

}  // namespace spadix::detail
