#include <spadix/grad/passes/padded_sum.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {

bool PaddedSum::take(const Term& part) {
  const bool is_transposed = part->is(Code::transpose);
  const Node& x = is_transposed ? *part->inputs[0] : *part;
  const auto is_zero = [&](std::size_t k) { return term::constant_value(x.inputs[k]) == 0.0; };
  if (!x.is(Code::concat) || x.inputs.size() != 3 || !is_zero(0) || !is_zero(2)) return false;
  if (!parts_.empty() && is_transposed != is_transposed_) return false;
  parts_.push_back({x.inputs[0]->cols, x.inputs[1]});
  is_transposed_ = is_transposed;
  extent_ = x.cols;
  taken_ += x.inputs[1]->cols;
  return true;
}

// Halving keeps the cost at log n copies of each part.
PaddedSum::Part PaddedSum::joined(const Part* parts, std::size_t count) {
  if (count == 1) return parts[0];
  const Part a = joined(parts, count / 2);
  const Part b = joined(parts + count / 2, count - count / 2);
  const Offset start = b.first - a.first;
  if (start >= a.columns->cols)
    return {a.first, term::concat(term::padded(a.columns, 0, start), b.columns)};
  const Offset width = std::max(a.columns->cols, start + b.columns->cols);
  return {a.first,
          term::add(term::padded(a.columns, 0, width), term::padded(b.columns, start, width))};
}

Term PaddedSum::total() const {
  if (parts_.empty()) return nullptr;
  std::vector<Part> sorted = parts_;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Part& a, const Part& b) { return a.first < b.first; });
  const Part all = joined(sorted.data(), sorted.size());
  const Term whole = term::padded(all.columns, all.first, extent_);
  return is_transposed_ ? term::transpose(whole) : whole;
}

}  // namespace spadix::detail
