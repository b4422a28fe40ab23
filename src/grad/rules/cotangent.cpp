#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/cotangent.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>

namespace spadix::detail {
namespace {

Value sum_of_sparse(const Context& ctx, const Value* parts, std::size_t count) {
  if (count == 1) return parts[0];
  const Value first = sum_of_sparse(ctx, parts, count / 2);
  return sparse_sum(ctx, first, sum_of_sparse(ctx, parts + count / 2, count - count / 2));
}

}  // namespace

void Cotangent::add(const Term& given) {
  const Term& part = unrepeated(given);
  if (term::constant_value(part) == 0.0) return;
  if (is_lookup_adjoint(part)) return lookups_.push_back(part);
  if (const auto block = term::only_block_of(part)) {
    blocks_.push_back(*block);
    last_block_ = part;
    // Blocks that overlap are summed once they hold as much as the whole, which bounds the memory.
    block_size_ += block->term->size();
    if (block_size_ < part->size()) return;
    dense_ = dense_total();
    blocks_.clear();
    block_size_ = 0;
    return;
  }
  const Support support = term::densified_support(part);
  if (!support) {
    dense_ = dense_ ? term::add(dense_, part) : part;
    return;
  }
  const auto [found, is_new] =
      places_.try_emplace({support.structure, support.transposed}, sparse_.size());
  if (is_new) {
    sparse_.push_back({part->inputs[0], support});
  } else {
    Term& known = sparse_[found->second].term;
    known = term::add(known, part->inputs[0]);
  }
}

Term Cotangent::dense_total() const {
  if (blocks_.empty()) return dense_;
  std::vector<term::PlacedTerm> all = blocks_;
  if (dense_) all.push_back({dense_, 0, 0});
  return term::mosaic(all, last_block_->rows, last_block_->cols);
}

Term Cotangent::total(const Context& ctx) const {
  Term dense = dense_total();
  if (sparse_.empty() && lookups_.empty()) return dense;
  const Values parts = merged_lookups(ctx, lookups_, sparse_);
  const Term sparse = dense_term(sum_of_sparse(ctx, parts.data(), parts.size()));
  return dense ? term::add(dense, sparse) : sparse;
}

}  // namespace spadix::detail
