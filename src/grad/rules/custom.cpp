// Users' own ops.
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/custom.hpp>
#include <spadix/grad/rules/custom_terms.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace {

struct Definition {
  CustomKernels kernels;
  std::size_t operands;
  Offset rows;  // of the result
  Offset cols;

  /// What a derivative's kernel gets as x.
  std::size_t primals() const { return operands + (kernels.passes_result ? 1 : 0); }
};
using DefinitionPtr = std::shared_ptr<const Definition>;

/// The inputs are the operands, and then what the kernel takes of y, dy and each v. With dy there
/// is an output for each operand, and otherwise one.
struct Custom final : TupleOp {
  Custom(DefinitionPtr its_definition, bool takes_dy, bool takes_v)
      : definition(std::move(its_definition)), has_dy(takes_dy), has_v(takes_v) {}
  const char* name() const override { return definition->kernels.name.c_str(); }
  bool calls_user() const override { return true; }
  Attributes attributes() const override { return {address_of(definition.get()), has_dy, has_v}; }
  bool is_pointwise() const { return definition->kernels.is_pointwise; }

  static Term make(const DefinitionPtr& definition, Terms inputs, const Term& dy, const Terms& v) {
    inputs.resize(dy || !v.empty() ? definition->primals() : definition->operands);
    const TensorType result =
        definition->kernels.is_pointwise
            ? static_cast<const TensorType&>(*inputs[0])
            : TensorType{inputs[0]->scalar, definition->rows, definition->cols};
    auto outputs = dy ? types_of(inputs) : std::vector(1, result);
    if (dy && definition->kernels.passes_result) outputs.pop_back();
    if (dy) inputs.push_back(dy);
    inputs.insert(inputs.end(), v.begin(), v.end());
    return make_tuple_term(std::make_shared<Custom>(definition, dy != nullptr, !v.empty()),
                           std::move(inputs), std::move(outputs));
  }

  /// The same kernel as `self`, a pointwise one, on other inputs of one shape.
  static Term on(const Term& self, Terms inputs) {
    std::vector outputs(self->outputs.size(), static_cast<const TensorType&>(*inputs[0]));
    return make_tuple_term(std::static_pointer_cast<const TupleOp>(self->op), std::move(inputs),
                           std::move(outputs));
  }

  /// An output of a derivative. As with a built-in op, a pointwise one is 0 where its cotangent or
  /// all its tangents are, even at an infinite slope.
  static Term derivative(const Term& node, std::size_t index) {
    const Custom& op = *op_as<Custom>(node);
    Term output = output_of(node, index);
    if (!op.is_pointwise()) return output;
    const Terms& in = node->inputs;
    Term value = op.has_dy ? term::keep_if(output, in[op.primals()]) : output;
    if (op.has_v) {
      Term any = in[op.first_v()];
      for (std::size_t k = op.first_v() + 1; k < in.size(); ++k)
        any = term::add(term::abs(any), term::abs(in[k]));
      value = term::keep_if(value, any);
    }
    return term::surrogate(value, output);
  }

  const CustomKernels::Kernel& kernel() const {
    const CustomKernels& all = definition->kernels;
    const auto& chosen =
        has_dy ? (has_v ? all.curvature : all.adjoint) : (has_v ? all.tangent : all.forward);
    if (chosen) return chosen;
    fail(name(),
         has_dy ? (has_v ? "second order needs the op's `curvature`"
                         : "reverse mode needs the op's `adjoint`")
                : (has_v ? "forward mode and second order need the op's `tangent`"
                         : "its value needs the op's `forward`"),
         " kernel, which is not set");
  }

  void run(const Context& ctx, const Arrays& in, const Arrays& outs) const override {
    if (outs[0].type != definition->kernels.type) {
      fail(name(), "the operands hold ", name_of(outs[0].type), " but the op takes ",
           name_of(definition->kernels.type));
    }
    const CustomKernels::Kernel& chosen = kernel();
    const auto as_seen = [&](const Array& a) {
      return is_pointwise() ? a.reshaped(a.size(), 1) : a;
    };
    const auto packed = [&](std::size_t begin, std::size_t end) {
      Arrays arrays;
      for (std::size_t k = begin; k < end; ++k) arrays.push_back(as_seen(contiguous(ctx, in[k])));
      return arrays;
    };
    Arrays results;
    for (const Array& out : outs) {
      results.push_back(as_seen(out.is_contiguous() ? out.reshaped(out.rows, out.cols)
                                                    : scratch_array(ctx, "spadix::custom::result",
                                                                    out.type, out.rows, out.cols)));
      fill(ctx, results.back(), 0);
    }
    chosen(ctx, packed(0, primals()), packed(primals(), first_v()), packed(first_v(), in.size()),
           results);
    for (std::size_t k = 0; k < outs.size(); ++k) {
      if (results[k].data != outs[k].data)
        copy(ctx, results[k].reshaped(outs[k].rows, outs[k].cols), outs[k]);
    }
  }

  std::size_t primals() const {
    return has_dy || has_v ? definition->primals() : definition->operands;
  }
  std::size_t first_v() const { return primals() + (has_dy ? 1 : 0); }

  /// The kernels are total derivatives in the operands, so none flows through y.
  bool has_derivative(std::size_t input) const override {
    return input < definition->operands || input >= primals();
  }

  /// The node for the operands' cotangents, and that for the other inputs'. If they are at the
  /// entries of a sparse cotangent alone, that comes third.
  Term prepared(const Term& self, const Term& g) const override {
    Terms in = self->inputs;
    const Term& first = g->inputs[0];
    if (const Support at = term::densified_support(first);
        at && is_pointwise() && g->inputs.size() == 1) {
      for (Term& x : in) x = term::restrict_to(x, at);
      const Term both = prepared(on(self, in), tuple_of(first->inputs));
      return tuple_of({both->inputs[0], both->inputs[1], first});
    }
    if (has_dy) {
      return tuple_of({make(definition, in, in[primals()], g->inputs),
                       make(definition, in, nullptr, g->inputs)});
    }
    const Terms v(in.begin() + static_cast<std::ptrdiff_t>(first_v()), in.end());
    // A copy, since the output may be the memory that `vjp` hands to its caller.
    if (!has_v && definition->kernels.passes_result)
      in.push_back(term::cast(output_of(self, 0), self->scalar));
    return tuple_of({make(definition, in, first, v), make(definition, in, first, {})});
  }

  Term adjoint(const Term&, const Term& both, std::size_t input) const override {
    Term cotangent = cotangent_of(both, input);
    if (both->inputs.size() == 2) return cotangent;
    return term::densify(both->inputs[2]->op->support(), cotangent);
  }

  Term cotangent_of(const Term& both, std::size_t input) const {
    const std::size_t count = definition->operands;
    if (has_dy && has_v) {  // a Hessian is symmetric, and so its own adjoint
      if (input >= first_v()) return derivative(both->inputs[0], input - first_v());
      fail(name(),
           "the op's kernels define no derivative beyond gradients, tangents and Hessian-vector "
           "products");
    }
    return input < count ? derivative(both->inputs[0], input)
                         : derivative(both->inputs[1], input - primals());
  }

  DefinitionPtr definition;
  bool has_dy;
  bool has_v;
};

Shape shape_from(const char* op, const std::vector<std::int64_t>& extents) {
  const Shape shape{static_cast<int>(extents.size()), extents.size() == 2 ? extents[0] : 1,
                    extents.empty() ? 1 : extents.back()};
  if (shape.rank > 2 || shape.rows < 0 || shape.cols < 0)
    fail(op, "`shape` must give at most two extents, none negative");
  return shape;
}

Value pointwise_custom_value(const Setting& setting, const DefinitionPtr& definition, Values in) {
  const std::vector<int>& bounding = definition->kernels.keeps_zeros_of;
  const Offset rows = definition->rows;
  const Offset cols = definition->cols;
  const auto is_sparse = [](const Value& x) { return static_cast<bool>(x.support); };

  // Only the one bounding operand can be deferred, and then the result can be too.
  Value y;
  if (const Value* x = bounding.empty() ? nullptr : &in[bounding[0]];
      x != nullptr && x->is_deferred() && x->rows() == rows && x->cols() == cols &&
      std::none_of(in.begin(), in.end(), is_sparse)) {
    y.product = same_pattern(*x->product, false);
  } else {
    for (Value& operand : in) operand = with_pattern(operand);
  }
  if (std::all_of(bounding.begin(), bounding.end(), [&](int k) { return is_sparse(in[k]); })) {
    for (const int k : bounding) {
      in[k] = stretched(setting, definition->kernels.name.c_str(), in[k], rows, cols);
      y.support = y.support ? united(setting.ctx, y.support, in[k].support) : in[k].support;
    }
  }
  Terms inputs;
  for (const Value& x : in) {
    inputs.push_back(y.support ? values_at(x, y.support)
                               : term::broadcast(dense_term(x), rows, cols));
  }
  y.term = output_of(Custom::make(definition, inputs, nullptr, {}), 0);
  return y;
}

Expr pointwise_custom_expr(CustomKernels kernels, const Exprs& operands) {
  const Shape shape = broadcast_shape(kernels.name.c_str(), operands);
  const auto definition = std::make_shared<const Definition>(
      Definition{std::move(kernels), operands.size(), shape.rows, shape.cols});
  const char* op = definition->kernels.name.c_str();
  const std::vector<int>& bounding = definition->kernels.keeps_zeros_of;
  for (const int k : bounding) {
    if (k >= 0 && static_cast<std::size_t>(k) < operands.size()) continue;
    fail(op, "`keeps_zeros_of` lists operand ", k, ", but the call has operands 0 to ",
         operands.size() - 1);
  }
  const bool defers = bounding.size() == 1 && bounding[0] < std::numeric_limits<unsigned>::digits;
  const auto formula = make_formula(
      op, shape, operands,
      [definition](const Setting& setting, const Values& in) {
        return pointwise_custom_value(setting, definition, in);
      },
      Linearity::none, defers ? 1U << static_cast<unsigned>(bounding[0]) : 0);
  if (!formula->type) formula->type = definition->kernels.type;
  return expr_of(formula);
}

}  // namespace

bool is_pointwise_custom(const Term& x) {
  const Custom* op = x->op->kind == Op::Kind::output ? op_as<Custom>(x->inputs[0]) : nullptr;
  return op != nullptr && op->is_pointwise();
}

Term custom_on(const Term& x, Terms inputs) {
  return output_of(Custom::on(x->inputs[0], std::move(inputs)),
                   static_cast<const OutputOp&>(*x->op).index);
}

Expr custom_expr(CustomKernels kernels, const Exprs& operands,
                 const std::optional<std::vector<std::int64_t>>& extents) {
  if (kernels.is_pointwise && extents) {
    fail(kernels.name.c_str(),
         "a pointwise op has the shape that its operands broadcast to: leave `shape` unset");
  }
  if (kernels.is_pointwise) return pointwise_custom_expr(std::move(kernels), operands);
  if (!kernels.keeps_zeros_of.empty())
    fail(kernels.name.c_str(), "`keeps_zeros_of` is for a pointwise op: set `is_pointwise` too");
  const Shape shape = extents ? shape_from(kernels.name.c_str(), *extents) : shape_of(operands[0]);
  const bool is_vector = shape.rank == 1;
  const auto definition = std::make_shared<const Definition>(
      Definition{std::move(kernels), operands.size(), is_vector ? shape.cols : shape.rows,
                 is_vector ? 1 : shape.cols});
  const char* op = definition->kernels.name.c_str();
  Exprs matrices;
  for (const Expr& x : operands) matrices.push_back(with_rank(op, x, 2, "an operand"));
  const auto formula = make_formula(op, shape, matrices, [=](const Setting&, const Values& in) {
    Terms inputs;
    for (const Value& x : in) {
      if (x.support)
        fail(op, "operand ", inputs.size(),
             " is sparse: pass values(A) or to_dense(A), or set `is_pointwise` if the op is");
      inputs.push_back(x.term);
    }
    const Term y = output_of(Custom::make(definition, inputs, nullptr, {}), 0);
    return Value{is_vector ? term::transpose(y) : y, {}};
  });
  if (!formula->type) formula->type = definition->kernels.type;
  return expr_of(formula);
}

}  // namespace spadix::detail
