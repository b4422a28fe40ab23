#pragma once

#include <map>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/mosaic.hpp>

namespace spadix::detail {

/// The sum of the adjoints that reach one node, at the cost of their entries: sparse parts stay
/// sparse, on the union of their supports, and lookups and slices are summed by one kernel each.
class Cotangent {
 public:
  void add(const Term& part);
  /// Null if nothing was added.
  Term total(const Context& ctx) const;

 private:
  /// Null if there are neither dense parts nor blocks.
  Term dense_total() const;

  Term dense_;
  Values sparse_;
  std::map<std::pair<StructurePtr, bool>, std::size_t> places_;
  Terms lookups_;
  std::vector<term::PlacedTerm> blocks_;
  Term last_block_;        // as it was added
  double block_size_ = 0;  // of them all
};

}  // namespace spadix::detail
