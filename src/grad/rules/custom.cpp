// Users' own ops. A node has one result, so a list of arrays like the operands travels as one row.
#include <spadix/grad/custom_op.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>

namespace spadix::detail {
namespace {

struct Definition {
  CustomKernels kernels;
  std::size_t operands;
  Offset rows;  // of the result
  Offset cols;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

/// The inputs are the operands, then dy if the kernel takes it, then the packed v if it takes that.
struct Custom final : KernelOp {
  Custom(DefinitionPtr its_definition, bool takes_dy, bool takes_v)
      : definition(std::move(its_definition)), has_dy(takes_dy), has_v(takes_v) {}
  const char* name() const override { return definition->kernels.name.c_str(); }

  static Term make(const DefinitionPtr& definition, Terms inputs, const Term& dy, const Term& v) {
    inputs.resize(definition->operands);
    Offset packed = 0;
    for (const Term& x : inputs) packed += x->rows * x->cols;
    if (dy) inputs.push_back(dy);
    if (v) inputs.push_back(v);
    return make_term<Custom>(inputs, dy ? 1 : definition->rows, dy ? packed : definition->cols,
                             definition, dy != nullptr, v != nullptr);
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

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    if (out.type != definition->kernels.type) {
      fail(name(), "the operands hold ", name_of(out.type), " but the op takes ",
           name_of(definition->kernels.type));
    }
    const CustomKernels::Kernel& chosen = kernel();
    Arrays x;
    for (std::size_t k = 0; k < definition->operands; ++k) x.push_back(contiguous(ctx, in[k]));
    const auto unpacked = [&](const Array& row) {
      Arrays parts;
      Offset first = 0;
      for (const Array& like : x) {
        parts.push_back(row.columns(first, like.size()).reshaped(like.rows, like.cols));
        first += like.size();
      }
      return parts;
    };
    const Array result = out.is_contiguous() ? out.reshaped(out.rows, out.cols)
                                             : scratch_array(ctx, "spadix::custom::result",
                                                             out.type, out.rows, out.cols);
    fill(ctx, result, 0);
    chosen(ctx, x, has_dy ? Arrays{contiguous(ctx, in[x.size()])} : Arrays{},
           has_v ? unpacked(contiguous(ctx, in.back())) : Arrays{},
           has_dy ? unpacked(result) : Arrays{result});
    if (result.data != out.data) copy(ctx, result, out);
  }

  /// With y's cotangent and a packed direction, whichever of the two `g` is.
  std::pair<Term, Term> seeds(const Term& self, const Term& g) const {
    if (has_dy) return {self->inputs[definition->operands], g};
    return {g, has_v ? self->inputs.back() : nullptr};
  }

  Term prepared(const Term& self, const Term& g) const override {
    const auto [dy, v] = seeds(self, g);
    return make(definition, self->inputs, dy, v);
  }

  /// `all` is the adjoint or the curvature, for all the operands.
  Term adjoint(const Term& self, const Term& all, std::size_t input) const override {
    const Terms& in = self->inputs;
    const std::size_t count = definition->operands;
    if (has_dy && has_v) {  // a Hessian is symmetric, and so its own adjoint
      if (input == count + 1) return all;
      fail(name(),
           "the op's kernels define no derivative beyond gradients, tangents and Hessian-vector "
           "products");
    }
    if (input == count)
      return has_dy ? make(definition, in, nullptr, all->inputs.back())
                    : make(definition, in, all->inputs[count], nullptr);
    Offset first = 0;
    for (std::size_t k = 0; k < input; ++k) first += in[k]->rows * in[k]->cols;
    return term::reshape(term::slice(all, first, in[input]->rows * in[input]->cols),
                         in[input]->rows, in[input]->cols);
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
    const Term y = Custom::make(definition, inputs, nullptr, nullptr);
    return Value{is_vector ? term::transpose(y) : y, {}};
  });
  if (!formula->type) formula->type = definition->kernels.type;
  return expr_of(formula);
}

}  // namespace spadix::detail
