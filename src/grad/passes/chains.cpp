#include <cmath>
#include <spadix/grad/passes/chains.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/shapes.hpp>

namespace spadix::detail {
namespace {

// Costs count the multiplications of a dense product.
constexpr double cost_of_an_element = 8;  // to read or write it
constexpr double cost_of_a_sparse_term = 4;
constexpr double least_gain_of_an_order = 2;

struct Extents {
  Extents(double its_rows, double its_cols, double its_members)
      : rows(its_rows), cols(its_cols), members(its_members), stored(rows * cols) {}
  Extents(const Value& x)
      : rows(static_cast<double>(x.rows())),
        cols(static_cast<double>(x.cols())),
        members(static_cast<double>(x.term->members)),
        stored(term::member_size(x.term)),
        is_sparse(x.support) {}

  double rows;
  double cols;
  double members;
  double stored;  // of each member
  bool is_sparse = false;
};

/// Unless it is needed whole, a dense product costs about what its factors do.
double cost_of(const Extents& a, const Extents& b, bool is_whole = true) {
  if (a.is_sparse && b.is_sparse) return HUGE_VAL;
  const double reads = cost_of_an_element * (a.members * a.stored + b.members * b.stored);
  if (!is_whole && !a.is_sparse && !b.is_sparse) return 2 * reads;
  const double terms = b.is_sparse ? a.rows * b.stored : a.stored * b.cols;
  const double each = cost_of_an_element * a.rows * b.cols +
                      terms * (a.is_sparse || b.is_sparse ? cost_of_a_sparse_term : 1);
  return reads + std::max(a.members, b.members) * each;
}

std::array<Value, 2> operands_of(const Term& product) {
  return {Value{product->inputs[0], product->op->support()}, Value{product->inputs[1], {}}};
}

/// The operand of a transpose, a cast, a repeat or a scaling. Otherwise null.
Term linear_operand(const Term& x) {
  if (x->is(Code::transpose) || x->is(Code::cast) || x->is(Code::repeat)) return x->inputs[0];
  const auto scaling = scaling_of(x);
  return scaling ? scaling->scaled : nullptr;
}

/// A product's factors, as far down as the products between can be avoided.
class ProductChain {
 public:
  ProductChain(const Uses& uses, const Term& x, bool is_whole) : uses_(uses) {
    const auto [a, b] = operands_of(x);
    if (leads_to_product(a) || leads_to_product(b)) cost_as_written = take_product(x, is_whole);
  }

  Values factors;  // in double
  double cost_as_written = 0;
  TensorType largest{ScalarType::float64, 0, 0};  // of the products between

 private:
  bool leads_to_product(const Value& x) const {
    Term y = x.support ? nullptr : x.term;
    for (int left = nodes_left_; y && left > 0 && uses_.is_avoidable(y); --left) {
      if (is_product(y)) return true;
      y = linear_operand(y);
    }
    return false;
  }

  /// These two append the factors of `x`, and return the cost that would go with it.
  double take_product(const Term& x, bool is_whole) {
    const auto [a, b] = operands_of(x);
    const double of_left = take(a);
    return of_left + take(b) + cost_of(a, b, is_whole);
  }

  double take(const Value& value) {
    if (!leads_to_product(value)) {
      factors.push_back(widened(value));
      return 0;
    }
    --nodes_left_;
    const Term& x = value.term;
    const double share = 1.0 / uses_.readers_of(x);
    if (is_product(x)) {
      if (x->bytes() > largest.bytes()) largest = static_cast<const TensorType&>(*x);
      return share * take_product(x, true);
    }
    const auto begin = static_cast<std::ptrdiff_t>(factors.size());
    double cost = take({linear_operand(x), {}});
    const auto first = factors.begin() + begin;
    if (x->is(Code::transpose)) {
      std::reverse(first, factors.end());
      std::transform(first, factors.end(), first, transposed_value);
    } else if (const auto scaling = scaling_of(x)) {
      const bool takes_first = term::is_one_number(scaling->by)
                                   ? first->term->size() < factors.back().term->size()
                                   : scaling->by->cols == 1;
      Value& factor = takes_first ? *first : factors.back();
      factor = scaling->applied_to(factor);
      cost += 2 * cost_of_an_element * x->size();
    }
    return share * cost;
  }

  const Uses& uses_;
  int nodes_left_ = 24;  // a graph that shares its products has exponentially many factors
};

/// The cheapest order for each run of factors, from those of the shorter runs.
class Orders {
 public:
  Orders(const Values& factors, bool is_whole)
      : factors_(factors), count_(factors.size()), best_(count_ * count_) {
    for (std::size_t length = 2; length <= count_; ++length) {
      for (std::size_t first = 0, last = length - 1; last < count_; ++first, ++last) {
        Order& best = best_[first * count_ + last];
        best.cost = HUGE_VAL;
        for (std::size_t cut = first; cut < last; ++cut) {
          const double cost =
              of(first, cut).cost + of(cut + 1, last).cost +
              cost_of(extents(first, cut), extents(cut + 1, last), is_whole || length < count_);
          if (cost < best.cost) best = {cost, cut};
        }
      }
    }
  }

  double cost() const { return of(0, count_ - 1).cost; }

  Value product(const Setting& setting, std::size_t first, std::size_t last) const {
    if (first == last) return factors_[first];
    const std::size_t cut = of(first, last).cut;
    const Value left = product(setting, first, cut);
    return product_value(setting, left, product(setting, cut + 1, last));
  }

 private:
  struct Order {
    double cost = 0;
    std::size_t cut = 0;  // the last factor of the left operand
  };

  const Order& of(std::size_t first, std::size_t last) const {
    return best_[first * count_ + last];
  }
  Extents extents(std::size_t first, std::size_t last) const {
    if (first == last) return factors_[first];
    Offset members = 1;
    for (std::size_t k = first; k <= last; ++k)
      members = std::max(members, factors_[k].term->members);
    return {static_cast<double>(factors_[first].rows()), static_cast<double>(factors_[last].cols()),
            static_cast<double>(members)};
  }

  const Values& factors_;
  std::size_t count_;
  std::vector<Order> best_;
};

}  // namespace

Term reassociated(const Setting& setting, const Uses& uses, const Term& x) {
  // Sums expand factor by factor, and more exactly, unless they go down a sparse factor's columns.
  const unsigned own = uses.of(x);
  const unsigned expanded = Uses::in_total | (x->is(Code::gemm) ? Uses::by_lines : 0U);
  if ((own & ~expanded) == 0 || x->is_recomputed) return nullptr;

  const bool is_whole = (own & (Uses::whole | Uses::as_factor)) != 0;
  const ProductChain chain(uses, x, is_whole);
  if (!is_worth_avoiding(setting, chain.largest)) return nullptr;

  const Orders orders(chain.factors, is_whole);
  double cost = orders.cost();
  if (setting.refuses(chain.largest.bytes())) {
    if (cost >= chain.cost_as_written * (1 - 1e-9)) return nullptr;
  } else {
    // Some rows of a sparse product take only some rows of its operand.
    if (x->is(Code::spmm) && own == Uses::in_part) return nullptr;
    if (x->scalar == ScalarType::float32) {
      if (is_whole && setting.refuses(2 * x->bytes())) return nullptr;
      for (const Value& factor : chain.factors) cost += cost_of_an_element * factor.term->size();
      cost *= 2;
    }
    if (least_gain_of_an_order * cost > chain.cost_as_written) return nullptr;
  }
  return term::converted(orders.product(setting, 0, chain.factors.size() - 1).term, x->scalar);
}

}  // namespace spadix::detail
