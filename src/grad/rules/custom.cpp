// Users' own ops.
#include <spadix/error.hpp>
#include <spadix/formats/structure/algebra.hpp>
#include <spadix/grad/ir/formula.hpp>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/custom.hpp>
#include <spadix/grad/rules/custom_terms.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/extended.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/parts.hpp>
#include <spadix/grad/rules/pointwise.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/rules/shapes.hpp>
#include <spadix/grad/rules/sparse_products.hpp>

namespace spadix::detail {
namespace {

struct Definition {
  CustomKernels kernels;
  std::size_t count;  // of the operands
  Offset rows;        // of the result
  Offset cols;

  /// The terms of one value, of all the operands, and of what a derivative's kernel gets as x.
  std::size_t parts() const { return is_complex(kernels.type) ? 2 : 1; }
  std::size_t operands() const { return count * parts(); }
  std::size_t primals() const { return operands() + (kernels.passes_result ? parts() : 0); }
};
using DefinitionPtr = std::shared_ptr<const Definition>;

Terms terms_between(const Terms& all, std::size_t begin, std::size_t end) {
  return {all.begin() + static_cast<std::ptrdiff_t>(begin),
          all.begin() + static_cast<std::ptrdiff_t>(end)};
}

/// A term that is 0 where all of them are.
Term zero_if_all(const Terms& all) {
  Term any = all[0];
  for (std::size_t k = 1; k < all.size(); ++k) any = term::add(term::abs(any), term::abs(all[k]));
  return any;
}

/// One of the terms that is a `densify`, if each other is one on its support or the number 0.
Term densified_among(const Terms& all) {
  Term found;
  for (const Term& x : all) {
    if (term::constant_value(x) == 0.0) continue;
    const Support own = term::densified_support(x);
    if (!own || (found && !(own == term::densified_support(found)))) return nullptr;
    found = x;
  }
  return found;
}

/// Each output has all the members, even the cotangent of an input that they share.
Term for_each_member(std::shared_ptr<const TupleOp> op, Terms inputs,
                     std::vector<TensorType> outputs) {
  for (TensorType& type : outputs) type.members = common_members(inputs);
  return make_tuple_term(std::move(op), std::move(inputs), std::move(outputs));
}

/// All the elements of a contiguous array.
Array as_one_column(Array a) {
  a.rows = a.size();
  a.cols = a.members = a.row_stride = a.col_stride = 1;
  return a;
}

/// The inputs are the operands, and then what the kernel takes of y, dy and each v. With dy there
/// is an output for each operand, and otherwise one. A complex value counts as its two parts, which
/// only `run` brings together.
struct Custom final : TupleOp {
  Custom(DefinitionPtr its_definition, bool takes_dy, bool takes_v)
      : definition(std::move(its_definition)), has_dy(takes_dy), has_v(takes_v) {}
  const char* name() const override { return definition->kernels.name.c_str(); }
  bool calls_user() const override { return true; }
  Attributes attributes() const override { return {address_of(definition.get()), has_dy, has_v}; }
  bool is_pointwise() const { return definition->kernels.is_pointwise; }

  bool takes_batch() const override { return is_pointwise(); }

  static Term make(const DefinitionPtr& definition, Terms inputs, const Terms& dy, const Terms& v) {
    inputs.resize(dy.empty() && v.empty() ? definition->operands() : definition->primals());
    const TensorType result =
        definition->kernels.is_pointwise
            ? static_cast<const TensorType&>(*inputs[0])
            : TensorType{inputs[0]->scalar, definition->rows, definition->cols};
    auto outputs = dy.empty() ? std::vector(definition->parts(), result) : types_of(inputs);
    if (!dy.empty()) outputs.resize(definition->operands());
    inputs.insert(inputs.end(), dy.begin(), dy.end());
    inputs.insert(inputs.end(), v.begin(), v.end());
    return for_each_member(std::make_shared<Custom>(definition, !dy.empty(), !v.empty()),
                           std::move(inputs), std::move(outputs));
  }

  /// The same kernel as `self`, a pointwise one, on other inputs of one shape.
  static Term on(const Term& self, Terms inputs) {
    std::vector outputs(self->outputs.size(), static_cast<const TensorType&>(*inputs[0]));
    return for_each_member(std::static_pointer_cast<const TupleOp>(self->op), std::move(inputs),
                           std::move(outputs));
  }

  /// An output of a derivative. As with a built-in op, a pointwise one is 0 where its cotangent or
  /// all its tangents are, even at an infinite slope.
  static Term derivative(const Term& node, std::size_t index) {
    const Custom& op = *op_as<Custom>(node);
    Term output = output_of(node, index);
    if (!op.is_pointwise()) return output;
    const Terms& in = node->inputs;
    Term value = output;
    if (op.has_dy)
      value = term::keep_if(value, zero_if_all(terms_between(in, op.primals(), op.first_v())));
    if (op.has_v)
      value = term::keep_if(value, zero_if_all(terms_between(in, op.first_v(), in.size())));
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
    const ScalarType type = definition->kernels.type;
    if (outs[0].type != real_type(type))
      fail(name(), "the operands hold ", name_of(outs[0].type), " but the op takes ",
           name_of(type));
    const CustomKernels::Kernel& chosen = kernel();
    const std::size_t parts = definition->parts();
    const Offset members = outs[0].members;
    const auto like = [&](const Array& a) {
      return scratch_array(ctx, "spadix::custom::values", type, a.rows, a.cols, members);
    };
    const auto as_seen = [&](const Array& a) {
      return is_pointwise() ? as_one_column(a) : a.reshaped(a.rows, a.cols);
    };
    const auto packed = [&](std::size_t begin, std::size_t end) {
      Arrays arrays;
      for (std::size_t k = begin; k < end; k += parts) {
        const Array whole = parts == 1 ? contiguous(ctx, in[k].repeated(members)) : like(in[k]);
        for (int i = 0; parts == 2 && i < 2; ++i) copy(ctx, in[k + i], whole.part(i));
        arrays.push_back(as_seen(whole));
      }
      return arrays;
    };
    Arrays results;
    Arrays seen;
    for (std::size_t k = 0; k < outs.size(); k += parts) {
      results.push_back(parts == 1 && outs[k].is_contiguous() ? outs[k] : like(outs[k]));
      seen.push_back(as_seen(results.back()));
      fill(ctx, seen.back(), 0);
    }
    chosen(ctx, packed(0, primals()), packed(primals(), first_v()), packed(first_v(), in.size()),
           seen);
    for (std::size_t k = 0; k < outs.size(); ++k) {
      const Array own = parts == 1 ? results[k] : results[k / 2].part(static_cast<int>(k % 2));
      if (own.data != outs[k].data) copy(ctx, own, outs[k]);
    }
  }

  std::size_t primals() const {
    return has_dy || has_v ? definition->primals() : definition->operands();
  }
  std::size_t first_v() const { return primals() + (has_dy ? definition->parts() : 0); }

  /// The kernels are total derivatives in the operands, so none flows through y.
  bool has_derivative(std::size_t input) const override {
    return input < definition->operands() || input >= primals();
  }

  /// The node for the operands' cotangents, and that for the other inputs'. If they are at the
  /// entries of a sparse cotangent alone, that comes third.
  Term prepared(const Term& self, const Term& g) const override {
    Terms in = self->inputs;
    const Term sparse = is_pointwise() && g->inputs.size() == definition->parts()
                            ? densified_among(g->inputs)
                            : nullptr;
    if (sparse) {
      const Support at = term::densified_support(sparse);
      for (Term& x : in) x = term::restrict_to(x, at);
      Terms entries;
      for (const Term& x : g->inputs) {
        entries.push_back(term::densified_support(x) ? x->inputs[0]
                                                     : term::filled_like(sparse->inputs[0], 0));
      }
      const Term both = prepared(on(self, in), tuple_of(entries));
      return tuple_of({both->inputs[0], both->inputs[1], sparse});
    }
    if (has_dy) {
      return tuple_of({make(definition, in, terms_between(in, primals(), first_v()), g->inputs),
                       make(definition, in, {}, g->inputs)});
    }
    const Terms v = terms_between(in, first_v(), in.size());
    // A copy, since the output may be the memory that `vjp` hands to its caller.
    if (!has_v && definition->kernels.passes_result) {
      for (std::size_t k = 0; k < definition->parts(); ++k)
        in.push_back(term::cast(output_of(self, k), self->scalar));
    }
    return tuple_of({make(definition, in, g->inputs, v), make(definition, in, g->inputs, {})});
  }

  Term adjoint(const Term&, const Term& both, std::size_t input) const override {
    Term cotangent = cotangent_of(both, input);
    if (both->inputs.size() == 2) return cotangent;
    return term::densify(both->inputs[2]->op->support(), cotangent);
  }

  Term cotangent_of(const Term& both, std::size_t input) const {
    const std::size_t count = definition->operands();
    if (has_dy && has_v) {  // a Hessian is symmetric, and so its own adjoint
      if (input >= first_v()) return derivative(both->inputs[0], input - first_v());
      fail(name(),
           "the op's kernels define no derivative beyond gradients, tangents and Hessian-vector "
           "products");
    }
    return input < count ? derivative(both->inputs[0], input)
                         : derivative(both->inputs[1], input - primals());
  }
  void tell_reach(const Node&, std::size_t input, Reach& reach) const override {
    if (is_pointwise()) return reach.same();
    reach.remedy = "Set the op's `pattern`";
    const auto& patterns = definition->kernels.patterns;
    if (!patterns) return;
    // Every derivative of an element of y reads only what that element does.
    const auto stated = [&](std::size_t term) { return (*patterns)[term / definition->parts()]; };
    std::vector<Link> links;
    if (has_dy) {
      if (!stated(reach.output)) return;
      links.push_back(Link::to_columns(stated(reach.output)).inverse());
    }
    if (input < primals() || input >= first_v()) {
      const StructurePtr own = stated(input < primals() ? input : input - first_v());
      if (!own) return;
      links.push_back(Link::to_columns(own));
    }
    reach.via(std::move(links));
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

void check_patterns(const CustomKernels& kernels, const Shape& result, const Exprs& operands) {
  if (!kernels.patterns) return;
  const char* op = kernels.name.c_str();
  const std::vector<StructurePtr>& patterns = *kernels.patterns;
  if (patterns.size() != operands.size()) {
    fail(op, "`pattern` must give one pattern for each operand, but it gives ", patterns.size(),
         " for ", operands.size());
  }
  for (std::size_t k = 0; k < patterns.size(); ++k) {
    const Shape operand = shape_of(operands[k]).member();
    const Offset rows = result.rows * result.cols;
    const Offset cols = operand.rows * operand.cols;
    if (!patterns[k] || (patterns[k]->rows == rows && patterns[k]->cols == cols)) continue;
    fail(op, "`pattern` gives ", patterns[k]->rows, " x ", patterns[k]->cols, " for operand ", k,
         ", but that is ", to_string(operand), " and the result ", to_string(result),
         ", so it must be ", rows, " x ", cols);
  }
}

/// `y`, with the op's result on these inputs as its terms.
Value with_result(Value y, const DefinitionPtr& definition, const Terms& inputs) {
  const Term node = Custom::make(definition, inputs, {}, {});
  y.term = output_of(node, 0);
  if (definition->parts() == 2) y.imag = output_of(node, 1);
  return y;
}

Expr custom_formula(const DefinitionPtr& definition, const Shape& shape, const Exprs& operands,
                    Formula::Lower lower, unsigned takes_deferred = 0) {
  const CustomKernels& kernels = definition->kernels;
  const char* op = kernels.name.c_str();
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!is_complex(operands[k]) || is_complex(kernels.type)) continue;
    fail(op, "operand ", k, " is complex but the op takes ", name_of(kernels.type),
         ": write it as a CustomOp of Kokkos::complex, or pass real() and imag() of the operand");
  }
  const auto formula =
      make_formula(op, shape, operands, std::move(lower), Linearity::own, takes_deferred);
  if (!formula->type) formula->type = real_type(kernels.type);
  formula->is_complex = is_complex(kernels.type);
  return expr_of(formula);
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
      const auto wide = [&](int i) {
        return stretched(setting, definition->kernels.name.c_str(), part(in[k], i), rows, cols);
      };
      in[k] = in[k].imag ? from_parts(setting, {2, rows, cols}, wide(0), wide(1)) : wide(0);
      y.support = y.support ? united(setting.ctx, y.support, in[k].support) : in[k].support;
    }
  }
  Terms inputs;
  for (const Value& operand : in) {
    for (std::size_t i = 0; i < definition->parts(); ++i) {
      const Value x = part(operand, static_cast<int>(i));
      inputs.push_back(y.support ? values_at(x, y.support)
                                 : term::broadcast(dense_term(x), rows, cols));
    }
  }
  return with_result(y, definition, inputs);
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
  return custom_formula(
      definition, shape, operands,
      [definition](const Setting& setting, const Values& in) {
        return pointwise_custom_value(setting, definition, in);
      },
      defers ? 1U << static_cast<unsigned>(bounding[0]) : 0);
}

}  // namespace

bool is_missing_tangent(const Term& x) {
  const Custom* op = op_as<Custom>(x);
  return op != nullptr && op->has_v && !op->has_dy && !op->definition->kernels.tangent;
}

bool is_pointwise_custom(const Term& x) {
  const Custom* op = x->op->kind == Op::Kind::output ? op_as<Custom>(x->inputs[0]) : nullptr;
  return op != nullptr && op->is_pointwise();
}

Term custom_on(const Term& x, Terms inputs) {
  return output_of(Custom::on(x->inputs[0], std::move(inputs)),
                   static_cast<const OutputOp&>(*x->op).index);
}

Exprs as_members(const std::string& op, Exprs operands) {
  for (Expr& x : operands) {
    if (x.rank() < 3) continue;
    const auto refuse = [op](const Setting&, const Values&) -> Value {
      fail(op.c_str(), "for a batch, `shape` gets the extents of one member, but no elements");
    };
    x = make_expr(op.c_str(), shape_of(x).member(), {x}, refuse, Linearity::own);
  }
  return operands;
}

Expr custom_expr(CustomKernels kernels, const Exprs& operands,
                 const std::optional<std::vector<std::int64_t>>& extents) {
  if (kernels.is_pointwise && extents) {
    fail(kernels.name.c_str(),
         "a pointwise op has the shape that its operands broadcast to: leave `shape` unset");
  }
  if (kernels.is_pointwise && kernels.patterns)
    fail(kernels.name.c_str(), "the pattern of a pointwise op is known: leave `pattern` unset");
  if (kernels.is_pointwise) return pointwise_custom_expr(std::move(kernels), operands);
  if (!kernels.keeps_zeros_of.empty())
    fail(kernels.name.c_str(), "`keeps_zeros_of` is for a pointwise op: set `is_pointwise` too");
  const Shape shape =
      extents ? shape_from(kernels.name.c_str(), *extents) : shape_of(operands[0]).member();
  check_patterns(kernels, shape, operands);
  const bool is_vector = shape.rank == 1;
  const auto definition = std::make_shared<const Definition>(
      Definition{std::move(kernels), operands.size(), is_vector ? shape.cols : shape.rows,
                 is_vector ? 1 : shape.cols});
  const char* op = definition->kernels.name.c_str();
  Exprs matrices;
  for (const Expr& x : operands)
    matrices.push_back(x.rank() == 3 ? x : with_rank(op, x, 2, "an operand"));
  const auto lower = [=](const Setting& setting, const Values& in) {
    const auto& patterns = definition->kernels.patterns;
    Terms inputs;
    for (std::size_t k = 0; k < in.size(); ++k) {
      if (patterns && (*patterns)[k] && !setting.ctx.can_access((*patterns)[k]->access))
        fail(op, "pattern ", k, " is in a memory space that the execution space cannot reach");
      if (in[k].support)
        fail(op, "operand ", k,
             " is sparse: pass values(A) or to_dense(A), or set `is_pointwise` if the op is");
      inputs.push_back(in[k].term);
      if (definition->parts() == 2) inputs.push_back(part(in[k], 1).term);
    }
    Value y = with_result({}, definition, inputs);
    for (Term* own : {&y.term, &y.imag}) {
      if (*own && is_vector) *own = term::transpose(*own);
    }
    return y;
  };
  return folded(custom_formula(definition, batched(op, shape, operands), matrices, lower),
                shape.rank);
}

}  // namespace spadix::detail
