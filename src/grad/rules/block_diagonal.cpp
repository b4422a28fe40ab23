// A block diagonal is its blocks' values end to end, on one new pattern. However many blocks there
// are, it is one op, and so is its adjoint.
#include <algorithm>
#include <spadix/error.hpp>
#include <spadix/formats/structure/diagonal_blocks.hpp>
#include <spadix/grad/ir/pattern_memo.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/block_diagonal.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/given.hpp>

namespace spadix::detail {
namespace {

constexpr const char* diagonal_name = "block_diagonal";

/// In both ops, `pattern` only stands for the lengths of the parts.
struct JoinBlocks final : KernelOp {
  explicit JoinBlocks(StructurePtr its_pattern) : pattern(std::move(its_pattern)) {}
  const char* name() const override { return "join_blocks"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {address_of(pattern.get())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    join_values(ctx, in, out);
  }
  Term prepared(const Term& self, const Term& g) const override;
  Term adjoint(const Term&, const Term& parts, std::size_t input) const override {
    return output_of(parts, input);
  }
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override {
    Offset first = 0;
    for (std::size_t k = 0; k < input; ++k) first += self.inputs[k]->cols;
    reach.placed(first, 0);
  }

  StructurePtr pattern;
};

struct SplitBlocks final : TupleOp {
  explicit SplitBlocks(StructurePtr its_pattern) : pattern(std::move(its_pattern)) {}
  const char* name() const override { return "split_blocks"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {address_of(pattern.get())}; }
  void run(const Context& ctx, const Arrays& in, const Arrays& outs) const override {
    split_values(ctx, in[0], outs);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    return make_term<JoinBlocks>(g->inputs, 1, pattern->nnz, pattern);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    Offset first = 0;
    for (std::size_t k = 0; k < reach.output; ++k) first += self.outputs[k].cols;
    reach.picked(first, 0);
  }

  StructurePtr pattern;
};

Term JoinBlocks::prepared(const Term& self, const Term& g) const {
  std::vector<TensorType> parts = types_of(self->inputs);
  for (TensorType& part : parts) part.members = g->members;
  return make_tuple_term(std::make_shared<SplitBlocks>(pattern), {g}, std::move(parts));
}

/// What the memo keeps, as the deleter of its pointer: a pattern, and which blocks it is of. They
/// may die before it.
struct KeptDiagonal {
  using Block = std::pair<std::weak_ptr<const Structure>, bool>;

  void operator()(const Structure* /*same*/) { pattern = nullptr; }
  bool is_of(const std::vector<Support>& supports) const {
    return std::equal(blocks.begin(), blocks.end(), supports.begin(), supports.end(),
                      [](const Block& kept, const Support& x) {
                        return kept.first.lock() == x.structure && kept.second == x.transposed;
                      });
  }

  StructurePtr pattern;
  std::vector<Block> blocks;
};

/// Built once for as long as a function object's calls have the same blocks. A block's own cache
/// would not do: it would keep the pattern of every minibatch that the block has been in.
StructurePtr diagonal_pattern(const Setting& setting, const std::vector<Support>& supports) {
  std::uint64_t hash = 0;
  for (const Support& x : supports)
    hash = (hash ^ hash >> 29U ^ number_of(x)) * 0x9E3779B97F4A7C15U;
  const StructurePtr found =
      setting.patterns->fixed({diagonal_name, {static_cast<Offset>(hash)}}, [&] {
        KeptDiagonal kept{diagonal_blocks(setting.ctx, supports), {}};
        kept.blocks.reserve(supports.size());
        for (const Support& x : supports) kept.blocks.emplace_back(x.structure, x.transposed);
        const Structure* pattern = kept.pattern.get();
        return StructurePtr(pattern, std::move(kept));
      });
  const KeptDiagonal& kept = *std::get_deleter<KeptDiagonal>(found);
  return kept.is_of(supports) ? kept.pattern : diagonal_blocks(setting.ctx, supports);
}

Shape checked_diagonal(const Exprs& blocks) {
  if (blocks.empty()) fail(diagonal_name, "there are no blocks");
  std::vector<Shape> shapes;
  shapes.reserve(blocks.size());
  for (const Expr& block : blocks) {
    const Shape& shape = shapes.emplace_back(shape_of(block));
    if (shape.rank >= 2) continue;
    fail(diagonal_name, "block ", shapes.size() - 1, " is ", to_string(shape),
         ", but must be a matrix or a batch of them",
         shape.rank == 1 ? ": write as_column(v), or its transpose for a row" : "");
  }
  return batched(diagonal_name, diagonal_shape(shapes), blocks);
}

}  // namespace

// A caller's matrix enters by its values, in their own order. So the whole is checked for order,
// and sorted if need be, once, and not block by block.
Expr block_diagonal_expr(const Exprs& blocks) {
  const Shape shape = checked_diagonal(blocks);
  const auto given = std::make_shared<std::vector<Support>>();
  Exprs inputs;
  given->reserve(blocks.size());
  inputs.reserve(blocks.size());
  Offset pattern_bytes = 0;
  for (const Expr& block : blocks) {
    const Formula& formula = *formula_of(block);
    given->push_back(formula.given);
    inputs.push_back(variable_of(block));
    if (formula.given) pattern_bytes += formula.bytes;
  }
  const auto lower = [given](const Setting& setting, const Values& in) {
    std::vector<Support> supports = *given;
    Terms values;
    values.reserve(in.size());
    for (std::size_t k = 0; k < in.size(); ++k) {
      const Value x = supports[k] ? Value{dense_term(in[k]), supports[k]}
                                  : all_stored(setting, diagonal_name, in[k]);
      if (!setting.ctx.can_access(x.support.structure->access)) {
        fail(diagonal_name, "block ", k,
             " is in a memory space that the execution space cannot reach");
      }
      supports[k] = x.support;
      values.push_back(x.term);
    }
    const StructurePtr pattern = diagonal_pattern(setting, supports);
    return scattered(setting.ctx,
                     make_term<JoinBlocks>(std::move(values), 1, pattern->nnz, pattern), {pattern});
  };
  const auto formula = make_formula(diagonal_name, shape, inputs, lower, Linearity::linear);
  formula->data = given.get();
  formula->bytes = pattern_bytes;
  return expr_of(formula);
}

}  // namespace spadix::detail
