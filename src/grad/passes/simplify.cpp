// Nodes are taken from the highest down, so all the readers of a node are known when its turn
// comes.
#include <deque>
#include <queue>
#include <spadix/grad/ir/rebuild.hpp>
#include <spadix/grad/passes/restrictions.hpp>
#include <spadix/grad/passes/simplify.hpp>
#include <spadix/grad/passes/summations.hpp>
#include <spadix/grad/passes/value_numbers.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace {

/// The ops that need only a part of their input.
constexpr Codes part_codes = codes(Code::restriction, Code::slice, Code::sum);
constexpr Codes replaceable = part_codes | codes(Code::sparse_product);

class Simplifier {
 public:
  Simplifier(const Setting& setting, const Terms& roots)
      : setting_(setting), summations_(setting, contain(roots, codes(Code::pullback))) {
    for (const Term& root : roots) demand(root).is_whole = true;
    while (undecided_ > 0) {
      Demand& next = demands_[queue_.top().second];
      queue_.pop();
      undecided_ -= next.is_counted ? 1 : 0;
      decide(next);
    }
  }

  bool replaces_any() const { return replaces_any_; }
  Term replacement_of(const Term& x) const {
    const std::size_t number = numbers_.find(x.get());
    return number != AddressIndex::none ? demands_[number].replacement : nullptr;
  }

 private:
  struct Demand {
    Term node;
    bool is_whole = false;
    Terms parts = {};
    Term replacement = nullptr;
    /// Whether something is left to decide at the node or below it.
    bool is_counted = false;
  };

  /// Whether nothing at `x` or below it can be replaced. A loss is often a sum that stays, and to
  /// know that spares a walk over its whole gradient.
  bool is_settled(const Term& x) const {
    return !x->contains(replaceable) || (x->is(Code::sum) && !x->inputs[0]->contains(replaceable) &&
                                         summations_.always_needs_whole(x));
  }

  Demand& demand(const Term& x, bool for_part = false) {
    std::size_t number = numbers_.find(x.get());
    if (number == AddressIndex::none) {
      number = numbers_.add(x.get());
      demands_.push_back({x});
      queue_.emplace(x->height, number);
    }
    Demand& found = demands_[number];
    if (!found.is_counted && (for_part || !is_settled(x))) {
      found.is_counted = true;
      ++undecided_;
    }
    return found;
  }

  void replace(const Term& x, const Term& replacement) {
    demands_[numbers_.find(x.get())].replacement = replacement;
    replaces_any_ = true;
  }
  void replace_by_new(const Term& x, const Term& replacement) {
    replace(x, replacement);
    demand(replacement).is_whole = true;
  }

  /// Of the parts that are the same, the oldest stands for all.
  Terms distinct(Terms parts) {
    if (parts.size() == 1) return parts;
    std::stable_sort(parts.begin(), parts.end(),
                     [](const Term& a, const Term& b) { return a->age() < b->age(); });
    std::map<Form, Term> known;
    Terms kept;
    for (const Term& part : parts) {
      const auto [found, is_new] = known.try_emplace(form_of(*part), part);
      is_new ? kept.push_back(part) : replace(part, found->second);
    }
    return kept;
  }

  /// Replaces the parts that can do without the whole, and returns whether that is needed.
  bool serve_parts(const Term& x, const Terms& parts, bool is_whole) {
    Terms reads;
    std::vector<std::pair<Term, Term>> sums;  // each with its replacement
    for (const Term& part : parts) {
      if (!part->is(Code::sum)) {
        reads.push_back(part);
      } else if (const Term sum = summations_.without_whole(part, is_whole)) {
        sums.emplace_back(part, sum);
      } else {
        is_whole = true;
      }
    }
    is_whole = serve_reads(x, std::move(reads), is_whole);
    for (auto& [part, sum] : sums) {
      if (is_whole) sum = summations_.without_whole(part, true);
      if (sum) replace_by_new(part, sum);
    }
    return is_whole;
  }

  /// The same for restrictions and slices.
  bool serve_reads(const Term& x, Terms reads, bool is_whole) {
    // These are exact, and cost less at a few places even than reading their whole does.
    const bool is_free =
        x->is(Code::densify) || x->is(Code::broadcast) || x->is(Code::sparse_product);
    if (is_free) {
      const auto slices = std::remove_if(reads.begin(), reads.end(),
                                         [](const Term& part) { return part->is(Code::slice); });
      is_whole = is_whole || slices != reads.end();
      reads.erase(slices, reads.end());
    }
    if (reads.empty() || (is_whole && !is_free)) return is_whole;
    const Terms found = elements_without_whole(setting_, x, reads);
    for (std::size_t k = 0; k < found.size(); ++k) replace_by_new(reads[k], found[k]);
    return is_whole || found.empty();
  }

  void decide(const Demand& asked) {
    const Term& x = asked.node;
    if (!asked.parts.empty() && !serve_parts(x, distinct(asked.parts), asked.is_whole)) return;
    if (x->is(Code::sparse_product))
      return replace_by_new(x, term::sparse_product_whole(setting_, x));
    if ((codes(x->op->code) & part_codes) != 0)
      return demand(x->inputs[0], true).parts.push_back(x);
    for (const Term& input : x->inputs) demand(input).is_whole = true;
  }

  const Setting& setting_;
  Summations summations_;
  AddressIndex numbers_;
  std::deque<Demand> demands_;
  std::priority_queue<std::pair<std::int64_t, std::size_t>> queue_;  // heights and numbers
  std::size_t undecided_ = 0;
  bool replaces_any_ = false;
};

}  // namespace

Terms simplify(const Setting& setting, const Terms& roots) {
  if (!setting.options.rewrite || !contain(roots, replaceable)) return roots;
  const Simplifier decided(setting, roots);
  if (!decided.replaces_any()) return roots;
  return rewrite(roots, replaceable, [&](const Term& x) { return decided.replacement_of(x); });
}

}  // namespace spadix::detail
