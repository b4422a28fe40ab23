#include <algorithm>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/error.hpp>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/determinants.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/lookups.hpp>
#include <spadix/grad/rules/member_chain.hpp>
#include <spadix/grad/rules/mosaic.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/ops/products/scatter_plan.hpp>

namespace spadix::detail::term {
namespace {

struct MemberExtents {
  Offset rows = 0;
  Offset cols = 0;

  Offset size() const { return rows * cols; }
  bool is_small() const {
    constexpr Offset most = MemberProgram::most_elements;
    return rows <= most && cols <= most && size() > 0 && size() <= most;
  }
};

/// Empty if `x` cannot be cut into so many parts.
MemberExtents cut_into(const Node& x, Offset members) {
  if (x.members == members) return {x.rows, x.cols};
  if (x.members != 1) return {};
  if (x.rows % members == 0) return {x.rows / members, x.cols};
  if (x.rows == 1 && x.cols % members == 0) return {1, x.cols / members};
  return {};
}

/// One member with batched inputs is a sum over them.
bool is_unbatched(const Node& x) {
  const auto is_one = [](const Term& input) { return input->members == 1; };
  return x.members == 1 && std::all_of(x.inputs.begin(), x.inputs.end(), is_one);
}

SlotMatrix stretched_to(const SlotMatrix& a, MemberExtents to) {
  return SlotMatrix::of(to.rows, to.cols,
                        [&](Offset i, Offset j) { return a(i % a.rows, j % a.cols); });
}

SlotMatrix in_shape(SlotMatrix a, MemberExtents to) {
  return {to.rows, to.cols, std::move(a.slots)};
}

/// The parts of a `concat` or a mosaic, and none for any other term.
std::vector<PlacedTerm> pieces_of(const Term& x) {
  if (!x->is(Code::concat)) return blocks_of(x);
  std::vector<PlacedTerm> pieces;
  pieces.reserve(x->inputs.size());
  Offset left = 0;
  for (const Term& part : x->inputs) {
    pieces.push_back({part, 0, left});
    left += part->cols;
  }
  return pieces;
}

}  // namespace

bool keeps_order(const Term& x) { return unshaped(x) != x || (passes_on(x) && !x->is(Code::gate)); }

bool only_moves(const Term& x) {
  return keeps_order(x) || x->is(Code::transpose) || x->is(Code::broadcast) || x->is(Code::slice);
}

bool is_looked_up_batch(const Term& x) {
  const Term& all = unshaped(x);
  if (x->members <= 1 || !is_unbatched(*all)) return false;
  const EntryMapPtr map = map_of(all, false);
  if (map ? !can_scatter(*map) : !list_of_lookup(all)) return false;
  const Offset width = map ? map->width : all->inputs[0]->cols;
  return cut_into(*x, x->members).is_small() && x->rows * x->cols % width == 0;
}

EntryMapPtr collect_in(const Term& x, Offset members) {
  EntryMapPtr map = map_of(x, true);
  if (!map) map = map_of_lookup_adjoint(x);
  return map && is_unbatched(*x) && can_scatter(*map) && map->sources % members == 0 ? map
                                                                                     : nullptr;
}

bool suits_members(const Term& x, Offset members) {
  if (x->scalar != ScalarType::float32 && x->scalar != ScalarType::float64) return false;
  if (x->inputs.empty() || !x->outputs.empty() || !cut_into(*x, members).is_small()) return false;
  if (keeps_order(x)) return true;
  const bool is_batch = x->members == members;
  if (!is_batch && !is_unbatched(*x)) return false;
  for (const Term& input : x->inputs) {
    const MemberExtents own =
        is_batch ? MemberExtents{input->rows, input->cols} : cut_into(*input, members);
    if (input->scalar != x->scalar || !own.is_small()) return false;
  }
  if (x->is(Code::pointwise)) return true;

  const Node& first = *x->inputs[0];
  if (!is_batch && (x->rows != first.rows || x->rows % members != 0)) return false;
  if (x->is(Code::broadcast) || x->is(Code::slice) || x->is(Code::sum)) return true;
  if (!is_batch) return false;
  if (x->is(Code::gemm)) return first.cols <= longest_chain;
  return x->is(Code::transpose) || closed_form_in(x) || !pieces_of(x).empty();
}

void FusedMembers::run(const Context& ctx, const Arrays& inputs, const Arrays& outs) const {
  program.run(ctx, "spadix::fused::members", members, inputs, outs);
}

Term FusedMembers::adjoint(const Term&, const Term&, std::size_t) const {
  fail(name(), "a graph is differentiated before it is fused");
}

void MemberChain::note(const Term& x) {
  if (!contents_.empty()) contents_ += ' ';
  contents_ += x->op->name();
}

SlotMatrix MemberChain::filled(double number, Offset rows, Offset cols) {
  const auto [found, is_new] = numbers_.try_emplace(bits_of(number));
  if (is_new) found->second = program_.constant(number);
  return stretched_to(found->second, {rows, cols});
}

SlotMatrix MemberChain::operand(const Node& reader, const Term& x) {
  const bool is_batch = reader.members == members_;
  const auto known = own_.find(x.get());
  if (known != own_.end() && x->members == reader.members) return known->second;

  const MemberExtents whole = is_batch ? MemberExtents{x->rows, x->cols} : cut_into(*x, members_);
  const Term& least = unrepeated(unbroadcast(unrepeated(x)));
  if (const auto number = number_value(least)) return filled(*number, whole.rows, whole.cols);
  const bool is_shared = (is_batch ? least->members : x->rows > 1 ? least->rows : least->cols) == 1;
  const auto [found, is_new] = (is_shared ? shared_ : own_).try_emplace(least.get());
  if (is_new) {
    const auto own =
        is_shared ? MemberExtents{least->rows, least->cols} : cut_into(*least, members_);
    found->second = program_.input(own.rows, own.cols, is_shared);
    inputs.push_back(least);
  }
  return stretched_to(found->second, whole);
}

SlotMatrix MemberChain::looked_up(const Term& x) {
  const Term& all = unshaped(x);
  const auto [found, is_new] = own_.try_emplace(all.get());
  if (is_new) {
    const Term& table = all->inputs[0];
    const Offset size = x->rows * x->cols;
    const EntryMapPtr map = map_of(all, false);
    found->second =
        in_shape(map ? program_.distributed(size / map->width, map)
                     : program_.looked_up(size / table->cols, table->cols, list_of_lookup(all)),
                 cut_into(*all, members_));
    inputs.push_back(table);
    note(all);
  }
  return in_shape(found->second, {x->rows, x->cols});
}

/// Each axis is summed by a product with ones, in chains that suit floats.
SlotMatrix MemberChain::summed(const Term& x) {
  const auto row_sums = [&](const SlotMatrix& a) {
    SlotMatrix sums;
    for (Offset first = 0; first < a.cols; first += longest_chain) {
      const Offset count = std::min(longest_chain, a.cols - first);
      const auto part = [&](Offset i, Offset j) { return a(i, first + j); };
      const SlotMatrix own =
          program_.product(SlotMatrix::of(a.rows, count, part), filled(1, count, 1));
      sums = first == 0 ? own : program_.apply(pointwise::Opcode::add, sums, own);
    }
    return sums;
  };
  const SlotMatrix a = operand(*x, x->inputs[0]);
  const MemberExtents own = cut_into(*x, members_);
  if (own.size() == 1) return row_sums(in_shape(a, {1, a.rows * a.cols}));
  if (own.rows == a.rows) return row_sums(a);
  const auto turned = [&](Offset i, Offset j) { return a(j, i); };
  return in_shape(row_sums(SlotMatrix::of(a.cols, a.rows, turned)), own);
}

SlotMatrix MemberChain::pieced(const Term& x) {
  SlotMatrix whole = filled(0, x->rows, x->cols);
  const int zero = whole(0, 0);
  for (const PlacedTerm& piece : pieces_of(x)) {
    const auto place = [&](Offset i, Offset j) -> int& {
      return whole.slots[(piece.top + i) * whole.cols + piece.left + j];
    };
    SlotMatrix own = operand(*x, piece.term);
    const SlotMatrix before = SlotMatrix::of(own.rows, own.cols, place);
    if (std::any_of(before.slots.begin(), before.slots.end(), [&](int s) { return s != zero; }))
      own = program_.apply(pointwise::Opcode::add, before, own);
    for (Offset i = 0; i < own.rows; ++i) {
      for (Offset j = 0; j < own.cols; ++j) place(i, j) = own(i, j);
    }
  }
  return whole;
}

SlotMatrix MemberChain::computed(const Term& x) {
  const Term& first = x->inputs[0];
  const MemberExtents own = cut_into(*x, members_);
  if (is_looked_up_batch(x)) return looked_up(x);
  if (keeps_order(x)) {
    const auto known = own_.find(first.get());
    return in_shape(known != own_.end() ? known->second : operand(*first, first), own);
  }
  if (!only_moves(x)) note(x);
  if (x->is(Code::sum)) return summed(x);
  if (!pieces_of(x).empty()) return pieced(x);

  const SlotMatrix a = operand(*x, first);
  switch (x->op->code) {
    case Code::pointwise:
      return program_.apply(rule_of(*x).kernel.code, a, operand(*x, x->inputs.back()));
    case Code::gemm:
      return program_.product(a, operand(*x, x->inputs[1]));
    case Code::broadcast:
      return stretched_to(a, own);
    case Code::transpose:
      return SlotMatrix::of(own.rows, own.cols, [&](Offset i, Offset j) { return a(j, i); });
    case Code::slice:
      return SlotMatrix::of(own.rows, own.cols,
                            [&](Offset i, Offset j) { return a(i, first_column_of(*x) + j); });
    default:
      if (x->inputs.size() == 2) return program_.cofactors_along(a, operand(*x, x->inputs[1]));
      return program_.of_square(closed_form_in(x).value(), a);
  }
}

void MemberChain::add(const Term& x, bool is_output) {
  if (const EntryMapPtr map = collect_in(x, members_)) {
    note(x);
    program_.collect(operand(*x->inputs[0], x->inputs[0]), map);
    return outputs_.push_back(*x);
  }
  const SlotMatrix& result = own_[x.get()] = computed(x);
  if (!is_output) return;
  program_.output(result);
  outputs_.push_back(*x);
}

std::shared_ptr<Node> MemberChain::kernel() && {
  program_.finish();
  return make_tuple_term(
      std::make_shared<FusedMembers>(std::move(program_), members_, std::move(contents_)),
      std::move(inputs), std::move(outputs_));
}

}  // namespace spadix::detail::term
