// The product of two sparse matrices. Its pattern can be costly to find, and need not be if the
// product is read at few positions. So it is lowered as a term for all its elements, which
// `simplify` restricts like any other, and its pattern is deferred until some op needs that.
#pragma once

#include <spadix/grad/ir/formula.hpp>

namespace spadix::detail {

struct ProductPattern {
  Setting setting;
  Support a;
  Support b;
  bool transposed = false;
  /// Whether the value is the product itself, and so zero off the pattern.
  bool is_product = true;
};

Value sparse_product(const Setting& setting, const Value& a, const Value& b);

inline bool is_sparse_product(const Value& x) { return x.product && x.product->is_product; }

/// For a value that is made from a deferred one, element by element, and perhaps flipped.
std::shared_ptr<const ProductPattern> same_pattern(const ProductPattern& pattern, bool flip);

/// `x` as an ordinary value, on its pattern if that was deferred. The guard may refuse it.
Value with_pattern(const Value& x);

/// The entries of a canonical support that the pattern has too, without finding the pattern.
Support within_product(const ProductPattern& pattern, const Support& support);

namespace term {
/// For a node of Code::sparse_product: its values at a support, and all its elements.
Term sparse_product_at(const Term& product, const Support& support);
Term sparse_product_whole(const Setting& setting, const Term& product);
}  // namespace term

}  // namespace spadix::detail
