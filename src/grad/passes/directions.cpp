// A node has one count of members. So where the map has batches of its own, each node's elements
// are kept in their order, one direction after another, and each op takes them in the shape that
// suits it. Reshapes between two ops cancel, or are free.
#include <spadix/grad/passes/directions.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/maps_columns.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail {
namespace {

std::vector<bool> reading(const Ordered<Node>& graph, const Term& leaf) {
  return graph.depending_on({leaf}, [](const Node&, std::size_t) { return true; });
}

/// Whether the op takes each column of its second input alone, to that of its result.
bool maps_columns(const Node& x) {
  return x.is(Code::gemm) || x.is(Code::spmm) ||
         dynamic_cast<const MapsColumns*>(x.op.get()) != nullptr;
}

/// Whether `x` is its first input times a slope that takes far longer to compute than to read.
bool has_costly_slope(const Node& x) {
  using pointwise::Opcode;
  if (!x.is(Code::pointwise)) return false;
  const Opcode code = term::rule_of(x).kernel.code;
  return code == Opcode::sin_adjoint || code == Opcode::cos_adjoint ||
         code == Opcode::tanh_adjoint || code == Opcode::sigmoid_adjoint ||
         code == Opcode::softplus_adjoint || code == Opcode::erf_adjoint ||
         code == Opcode::gelu_adjoint;
}

/// The same image with those slopes as nodes of their own, which all the directions then share.
Term with_slopes_apart(const Term& image, const Term& direction) {
  const Ordered<Node> graph(Terms(1, image));
  const std::vector<bool> varies = reading(graph, direction);
  Terms made;
  made.reserve(graph.size());
  for (std::size_t k = 0; k < graph.size(); ++k) {
    const Term& x = graph[k];
    Terms inputs = graph.select(made, x->inputs);
    if (varies[k] && has_costly_slope(*x) && !varies[graph.input(k, 1)] &&
        !term::constant_value(inputs[1])) {
      const Term& at = inputs[1];
      const Term slope = term::apply(term::rule_of(*x), {term::filled_like(at, 1), at});
      const Term product = term::times(inputs[0], slope);
      std::const_pointer_cast<Node>(product)->take_age_of(*x);
      made.push_back(product);
    } else if (inputs == x->inputs) {
      made.push_back(x);
    } else {
      made.push_back(copy_on(x, std::move(inputs)));
    }
  }
  return made.back();
}

class Directions {
 public:
  Directions(const Term& image, const Term& direction, const Term& directions)
      : graph_(Terms(1, image)), count_(directions->members), all_(graph_.size()) {
    const std::vector<bool> varies = reading(graph_, direction);
    for (std::size_t k = 0; k < graph_.size(); ++k) {
      if (varies[k]) all_[k] = graph_[k] == direction ? directions : for_all(graph_[k]);
    }
  }

  Term as_rows(const Term& x) const { return one_a_member(x, x->members); }

 private:
  /// Null if `x` is the same for all directions.
  const Term& all_of(const Term& x) const { return all_[graph_.index(x)]; }

  /// `x` as a batch of `members`, in a row for each direction.
  Term one_a_member(const Term& x, Offset members) const {
    const Offset size = x->rows * x->cols;
    Term all = all_of(x);
    if (!all) return repeated(term::regroup(repeated(x, members), 1, 1, members * size), count_);
    if (x->members != members)
      all = term::broadcast(term::regroup(all, count_, 1, size), members, size);
    return term::regroup(all, count_, 1, members * size);
  }

  /// The same with a member for each direction and each of those. Only a batch that is the same for
  /// all directions is copied.
  Term folded(const Term& x, Offset members) const {
    if (!all_of(x) && unrepeated(x)->members == 1) return unrepeated(x);
    const Term all = all_of(x) && x->members == members ? all_of(x) : one_a_member(x, members);
    return term::regroup(all, count_ * members, x->rows, x->cols);
  }

  /// The op of `x`, at the same time.
  static Term like(const Node& x, Terms inputs, const TensorType& type,
                   std::vector<TensorType> outputs = {}) {
    const auto node = std::make_shared<Node>(x.op, std::move(inputs), type, std::move(outputs));
    node->take_age_of(x);
    return node;
  }

  Term for_all(const Term& x) const {
    const Term& first = x->inputs[0];
    if (x->op->kind == Op::Kind::output)
      return like(*x, {all_of(first)}, {x->scalar, x->rows, x->cols, count_ * x->members});
    if (term::is_reshape(x) && x->members == first->members) return all_of(first);
    if (x->is(Code::regroup)) return all_of(first);
    if (x->is(Code::repeat)) return one_a_member(first, x->members);
    if (x->is(Code::exchange)) return exchanged(first);
    if (x->is(Code::member_sum)) {
      const Offset size = x->rows * x->cols;
      return term::sum(term::regroup(all_of(first), count_, first->members, size), {true, false});
    }
    if (x->members != 1 && x->is(Code::pointwise)) return pointwise(*x);
    // A solve shares its set-up only so. A product of one matrix takes a batch as it is.
    const bool is_product = x->is(Code::gemm) || x->is(Code::spmm);
    if (maps_columns(*x) && (!is_product || unrepeated(first)->members != 1) && !all_of(first))
      return abreast(*x);
    if (x->is(Code::gemm) && unrepeated(x->inputs[1])->members != 1 && !all_of(x->inputs[1]))
      return stacked(*x);
    return member_by_member(*x);
  }

  Term member_by_member(const Node& x) const {
    Terms inputs;
    inputs.reserve(x.inputs.size());
    for (const Term& input : x.inputs) inputs.push_back(folded(input, x.members));
    std::vector<TensorType> outputs = x.outputs;
    for (TensorType& type : outputs) type.members *= count_;
    return like(x, std::move(inputs), {x.scalar, x.rows, x.cols, count_ * x.members},
                std::move(outputs));
  }

  Term pointwise(const Node& x) const {
    Terms inputs;
    inputs.reserve(x.inputs.size());
    for (const Term& input : x.inputs) inputs.push_back(unrepeated(one_a_member(input, x.members)));
    return like(x, std::move(inputs), {x.scalar, 1, x.members * x.rows * x.cols, count_});
  }

  /// Exchanges the axes a and b of the elements of `all`, taken as a x b x c.
  static Term swapped(const Term& all, Offset a, Offset b, Offset c) {
    return term::exchange(term::regroup(all, a, b, c));
  }

  Term exchanged(const Term& x) const {
    if (x->members == 1 || x->rows == 1) return all_of(x);
    if (x->cols == 1) return term::transpose(term::regroup(all_of(x), count_, x->members, x->rows));
    const Term rows_first = swapped(all_of(x), count_ * x->members, x->rows, x->cols);
    return swapped(rows_first, x->rows, count_, x->members * x->cols);
  }

  /// With the directions as more columns of the second input.
  Term abreast(const Node& x) const {
    Terms inputs = x.inputs;
    const Offset rows = inputs[1]->rows;
    const Term lines =
        swapped(one_a_member(inputs[1], x.members), count_, x.members * rows, x.cols);
    inputs[1] = term::regroup(lines, x.members, rows, count_ * x.cols);
    const Term all = like(x, std::move(inputs), {x.scalar, x.rows, count_ * x.cols, x.members});
    return swapped(all, x.members * x.rows, count_, x.cols);
  }

  /// With the directions as more rows of the first.
  Term stacked(const Node& x) const {
    Terms inputs = x.inputs;
    const Offset cols = inputs[0]->cols;
    const Term lines =
        swapped(one_a_member(inputs[0], x.members), count_, x.members, x.rows * cols);
    inputs[0] = term::regroup(lines, x.members, count_ * x.rows, cols);
    const Term all = like(x, std::move(inputs), {x.scalar, count_ * x.rows, x.cols, x.members});
    return swapped(all, x.members, count_, x.rows * x.cols);
  }

  const Ordered<Node> graph_;
  const Offset count_;
  Terms all_;  // by node: its elements for all the directions
};

}  // namespace

Term along_each(const Term& image, const Term& direction, const Term& directions) {
  const Term own = directions->members > 1 ? with_slopes_apart(image, direction) : image;
  return Directions(own, direction, directions).as_rows(own);
}

double bytes_per_direction(const Term& image, const Term& direction) {
  const Ordered<Node> graph(Terms(1, image));
  const std::vector<bool> varies = reading(graph, direction);
  double most = image->bytes();
  for (std::size_t k = 0; k < graph.size(); ++k) {
    if (!varies[k]) continue;
    const Node& x = *graph[k];
    most = std::max(most, x.bytes());
    if (x.members == 1 || (codes(x.op->code) & across_members) != 0) continue;
    for (std::size_t i = 0; i < x.inputs.size(); ++i) {
      TensorType input = *x.inputs[i];
      const bool is_copied = varies[graph.input(k, i)] || (input.members != 1 && !maps_columns(x));
      input.members = x.members;
      if (is_copied) most = std::max(most, input.bytes());
    }
  }
  return most;
}

}  // namespace spadix::detail
