// Users' own ops.
#include <spadix/error.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/custom.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/shapes.hpp>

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

  static Term make(const DefinitionPtr& definition, Terms inputs, const Term& dy, const Terms& v) {
    inputs.resize(dy || !v.empty() ? definition->primals() : definition->operands);
    auto outputs =
        dy ? types_of(inputs)
           : std::vector(1, TensorType{inputs[0]->scalar, definition->rows, definition->cols});
    if (dy && definition->kernels.passes_result) outputs.pop_back();
    if (dy) inputs.push_back(dy);
    inputs.insert(inputs.end(), v.begin(), v.end());
    return make_tuple_term(std::make_shared<Custom>(definition, dy != nullptr, !v.empty()),
                           std::move(inputs), std::move(outputs));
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
    const auto packed = [&](std::size_t begin, std::size_t end) {
      Arrays arrays;
      for (std::size_t k = begin; k < end; ++k) arrays.push_back(contiguous(ctx, in[k]));
      return arrays;
    };
    Arrays results;
    for (const Array& out : outs) {
      results.push_back(out.is_contiguous() ? out.reshaped(out.rows, out.cols)
                                            : scratch_array(ctx, "spadix::custom::result", out.type,
                                                            out.rows, out.cols));
      fill(ctx, results.back(), 0);
    }
    chosen(ctx, packed(0, primals()), packed(primals(), first_v()), packed(first_v(), in.size()),
           results);
    for (std::size_t k = 0; k < outs.size(); ++k) {
      if (results[k].data != outs[k].data) copy(ctx, results[k], outs[k]);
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

  /// The node for the operands' cotangents, and that for the other inputs'.
  Term prepared(const Term& self, const Term& g) const override {
    Terms in = self->inputs;
    if (has_dy) {
      return tuple_of({make(definition, in, in[primals()], g->inputs),
                       make(definition, in, nullptr, g->inputs)});
    }
    const Terms v(in.begin() + static_cast<std::ptrdiff_t>(first_v()), in.end());
    // A copy, since the output may be the memory that `vjp` hands to its caller.
    if (!has_v && definition->kernels.passes_result) in.push_back(term::copy(output_of(self, 0)));
    return tuple_of(
        {make(definition, in, g->inputs[0], v), make(definition, in, g->inputs[0], {})});
  }

  Term adjoint(const Term&, const Term& both, std::size_t input) const override {
    const std::size_t count = definition->operands;
    if (has_dy && has_v) {  // a Hessian is symmetric, and so its own adjoint
      if (input >= first_v()) return output_of(both->inputs[0], input - first_v());
      fail(name(),
           "the op's kernels define no derivative beyond gradients, tangents and Hessian-vector "
           "products");
    }
    return input < count ? output_of(both->inputs[0], input)
                         : output_of(both->inputs[1], input - primals());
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

}  // namespace

Expr custom_expr(CustomKernels kernels, const Exprs& operands,
                 const std::optional<std::vector<std::int64_t>>& extents) {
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
        fail(op, "operand ", inputs.size(), " is sparse: pass values(A) or to_dense(A)");
      inputs.push_back(x.term);
    }
    const Term y = output_of(Custom::make(definition, inputs, nullptr, {}), 0);
    return Value{is_vector ? term::transpose(y) : y, {}};
  });
  if (!formula->type) formula->type = definition->kernels.type;
  return expr_of(formula);
}

}  // namespace spadix::detail
