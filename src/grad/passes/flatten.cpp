// The matrix is tall, with the members one below the other, or wide, with a row for each. Between
// two ops that agree on that, the reshapes cancel.
#include <algorithm>
#include <spadix/grad/passes/flatten.hpp>
#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace {

using namespace term;

const Term& least_of(const Term& x) { return unrepeated(unbroadcast(unrepeated(x))); }

bool is_single(const Node& x) { return x.rows == 1 && x.cols == 1; }

Term as_wide(const Term& x, Offset members) {
  return broadcast(member_rows(least_of(x)), members, x->rows * x->cols);
}

Term as_tall(const Term& x, Offset members) {
  const Term& least = least_of(x);
  const Offset rows = members * x->rows;
  if (least->members == 1 && least->rows == 1) return broadcast(least, rows, x->cols);
  const Term all = repeated(broadcast(least, x->rows, least->cols), members);
  return broadcast(regroup(all, 1, rows, least->cols), rows, x->cols);
}

/// A tall matrix would need copies of an operand that all members share, or of one number a member.
bool is_better_wide(const Node& x, const Terms& inputs) {
  if (x.rows == 1 || x.cols == 1) return true;
  bool saves_copies = false;
  for (const Term& input : inputs) {
    const Node& least = *least_of(input);
    if (!is_single(least) && (least.rows != x.rows || least.cols != x.cols)) return false;
    saves_copies = saves_copies || is_single(least) == (least.members != 1);
  }
  return saves_copies;
}

/// The op of `x` on a matrix, at the same time.
Term on_matrix(const Node& x, Terms inputs, Offset rows, Offset cols) {
  const auto node =
      std::make_shared<Node>(x.op, std::move(inputs), TensorType{x.scalar, rows, cols});
  node->take_age_of(x);
  return regroup(node, x.members, x.rows, x.cols);
}

Term flat_pointwise(const Node& x, Terms inputs) {
  const auto flat = is_better_wide(x, inputs) ? as_wide : as_tall;
  for (Term& input : inputs) input = flat(input, x.members);
  const Node& domain = *inputs[0];
  return on_matrix(x, std::move(inputs), domain.rows, domain.cols);
}

Term flat_reduction(const Node& x, const Term& input) {
  const Term lines = is_single(x)            ? member_rows(input)
                     : x.rows == input->rows ? as_tall(input, x.members)
                                             : as_tall(transpose(input), x.members);
  return on_matrix(x, {lines}, lines->rows, 1);
}

Term flat_member_sum(const Node& x, const Term& input) {
  // The sum of the members' totals is one total.
  const Term& source = unshaped(input);
  const bool is_total = is_single(x) && source->is(Code::sum);
  const Term all = is_total ? unshaped(source->inputs[0]) : input;
  const Term lines = is_total && all->members == 1 ? all : member_rows(all);
  const Term sums = sum(lines, {true, is_total});
  if (sums == lines) return reshape(sums, x.rows, x.cols);
  std::const_pointer_cast<Node>(sums)->take_age_of(x);
  return reshape(sums, x.rows, x.cols);
}

Term flattened(const Term& x, Terms inputs) {
  if (x->is(Code::member_sum)) return flat_member_sum(*x, inputs[0]);
  if (is_reshape(x) && unshaped(inputs[0]) != inputs[0])
    return regroup(inputs[0], x->members, x->rows, x->cols);
  if (x->is(Code::exchange) && inputs[0]->is(Code::exchange)) return exchange(inputs[0]);
  if (x->members != 1 && x->scalar != ScalarType::extended) {
    if (x->is(Code::pointwise)) return flat_pointwise(*x, std::move(inputs));
    if (x->is(Code::sum) || x->is(Code::peak)) return flat_reduction(*x, inputs[0]);
  }
  return inputs == x->inputs ? x : copy_on(x, std::move(inputs));
}

}  // namespace

Terms flatten(const Terms& roots) {
  if (!contain(roots, codes(Code::batch))) return roots;
  const Ordered<Node> graph(roots, [](const Node& x) { return !x.contains(codes(Code::batch)); });
  Terms results;
  results.reserve(graph.size());
  for (const Term& x : graph) {
    results.push_back(
        x->contains(codes(Code::batch)) ? flattened(x, graph.select(results, x->inputs)) : x);
  }
  Terms flat = graph.select(results, roots);
  // Reshapes may cancel down to an input, but a computed result must not share the caller's memory.
  for (std::size_t k = 0; k < flat.size(); ++k) {
    if (viewed(flat[k])->is_view() && !viewed(roots[k])->is_view()) flat[k] = term::copy(flat[k]);
  }
  return flat;
}

}  // namespace spadix::detail
