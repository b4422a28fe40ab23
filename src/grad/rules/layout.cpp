#include <spadix/grad/passes/rewriter.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/products.hpp>
#include <spadix/grad/rules/sums.hpp>

namespace spadix::detail::term {
namespace {

struct Input final : ViewOp {
  explicit Input(Array stored) : array(std::move(stored)) {}
  const char* name() const override { return "input"; }
  Array view(const Node&, const Arrays&) const override { return array; }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  Array array;
};

struct Number final : ConstantOp {
  Number(double number, bool is_constant, bool is_argument = false)
      : value(number), foldable(is_constant), given(is_argument) {}
  const char* name() const override { return "fill"; }
  void run(const Context& ctx, const Arrays&, const Array& out) const override {
    fill(ctx, out, value);
  }

  double value;
  bool foldable;
  bool given;
};

struct Copy final : KernelOp {
  const char* name() const override { return "copy"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::copy(ctx, in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
};

struct Reshape final : KernelOp {
  const char* name() const override { return "reshape"; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::copy(ctx, contiguous(ctx, in[0]).reshaped(out.rows, out.cols), out);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    return reshape(g, self->inputs[0]->rows, self->inputs[0]->cols);
  }
};

struct StopGradient final : Identity {
  bool has_derivative(std::size_t) const override { return false; }
  std::optional<Bound> bound(const Context&, const Node& self) const override {
    return Bound{{}, self.inputs};
  }
  Term restricted(const Term& self, const Support& support, Rewriter& rewriter) const override {
    return stop_gradient(rewriter.restrict_to(self->inputs[0], support));
  }
  Term summed(const Term& self, Axes axes, Rewriter& rewriter) const override {
    return stop_gradient(rewriter.sum(self->inputs[0], axes));
  }
  bool is_factored(const Node& self) const override { return self.inputs[0]->factored; }
};

struct Transpose final : ViewOp {
  const char* name() const override { return "transpose"; }
  Array view(const Node&, const Arrays& in) const override { return in[0].transposed(); }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return transpose(g); }
  std::optional<Bound> bound(const Context&, const Node& self) const override {
    return Bound{{}, self.inputs, true};
  }

  Term restricted(const Term& self, const Support& support, Rewriter& rewriter) const override {
    return rewriter.restrict_to(self->inputs[0], support.flipped());
  }
  Term summed(const Term& self, Axes axes, Rewriter& rewriter) const override {
    return transpose(rewriter.sum(self->inputs[0], {axes.cols, axes.rows}));
  }
  bool is_factored(const Node& self) const override { return self.inputs[0]->factored; }
};

struct Broadcast final : ViewOp {
  const char* name() const override { return "broadcast"; }
  Array view(const Node& self, const Arrays& in) const override {
    return in[0].broadcast(self.rows, self.cols);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    const Term& x = self->inputs[0];
    return sum(g, {x->rows == 1, x->cols == 1});
  }

  // A repeated column or row is an outer product with ones.
  Term restricted(const Term& self, const Support& support, Rewriter&) const override {
    const Term& x = self->inputs[0];
    if (x->rows == 1 && x->cols == 1) return broadcast(x, 1, support.nnz());
    return x->cols == 1 ? sddmm(support, x, constant(1, self->cols, 1))
                        : sddmm(support, constant(1, self->rows, 1), transpose(x));
  }
  Term summed(const Term& self, Axes axes, Rewriter& rewriter) const override {
    const Term& x = self->inputs[0];
    const Offset rows = axes.rows ? 1 : self->rows;
    const Offset cols = axes.cols ? 1 : self->cols;
    if (self->size() == 0) return nullptr;  // a constant would drop the collectives behind x
    const double copies = (axes.rows && x->rows == 1 ? static_cast<double>(self->rows) : 1) *
                          (axes.cols && x->cols == 1 ? static_cast<double>(self->cols) : 1);
    return broadcast(scale(rewriter.sum(x, axes), copies), rows, cols);
  }
};

}  // namespace

Term input(const Array& array) { return make_term<Input>({}, array.rows, array.cols, array); }

Term constant(double value, Offset rows, Offset cols) {
  return broadcast(make_term<Number>({}, 1, 1, value, true), rows, cols);
}

Term variable(double value) { return make_term<Number>({}, 1, 1, value, false, true); }

Term hole(Offset rows, Offset cols) { return make_term<Number>({}, rows, cols, 0, false); }

Term transpose(const Term& x) {
  if (x->rows == 1 && x->cols == 1) return x;
  if (is_transpose(x)) return x->inputs[0];
  if (op_as<Broadcast>(x) != nullptr) return broadcast(transpose(x->inputs[0]), x->cols, x->rows);
  if (const Support support = densified_support(x)) return densify(support.flipped(), x->inputs[0]);
  return make_term<Transpose>({x}, x->cols, x->rows);
}

Term broadcast(const Term& x, Offset rows, Offset cols) {
  if (x->rows == rows && x->cols == cols) return x;
  return make_term<Broadcast>({unbroadcast(x)}, rows, cols);
}

Term reshape(const Term& x, Offset rows, Offset cols) {
  if (x->rows == rows && x->cols == cols) return x;
  if (x->rows == cols && x->cols == rows && (rows == 1 || cols == 1)) return transpose(x);
  if (op_as<Reshape>(x) != nullptr) return reshape(x->inputs[0], rows, cols);
  if (unbroadcast(x)->size() == 1) return broadcast(unbroadcast(x), rows, cols);
  return make_term<Reshape>({x}, rows, cols);
}

Term stop_gradient(const Term& x) {
  const Term& least = unbroadcast(x);
  return broadcast(make_term<StopGradient>({least}, least->rows, least->cols), x->rows, x->cols);
}

Term mark(const Term& x) { return make_term<Identity>({x}, x->rows, x->cols); }

Term copy(const Term& x) { return make_term<Copy>({x}, x->rows, x->cols); }

bool is_source(const Term& x) {
  return op_as<Input>(x) != nullptr || (op_as<Number>(x) != nullptr && !constant_value(x));
}

bool is_variable(const Term& x) { return op_as<Number>(x) != nullptr && op_as<Number>(x)->given; }

bool is_transpose(const Term& x) { return op_as<Transpose>(x) != nullptr; }

std::optional<double> constant_value(const Term& x) {
  if (x->inputs.size() > 1) return std::nullopt;
  const auto* number = op_as<Number>(unbroadcast(x));
  return number != nullptr && number->foldable ? std::optional(number->value) : std::nullopt;
}

const Term& unbroadcast(const Term& x) { return op_as<Broadcast>(x) != nullptr ? x->inputs[0] : x; }

const Term& viewed(const Term& x) { return x->viewed != nullptr ? *x->viewed : x; }

}  // namespace spadix::detail::term

namespace spadix {

detail::Value detail::transposed_value(const Value& x) {
  return {x.support ? x.term : term::transpose(x.term), x.support.flipped()};
}

Expr transpose(const Expr& a) {
  using namespace detail;
  const Shape& shape = shape_of(a);
  if (shape.rank < 2) return a;
  return make_expr("transpose", {2, shape.cols, shape.rows}, {a},
                   [](const Setting&, const Values& in) { return transposed_value(in[0]); });
}

Expr as_column(const Expr& a) {
  return detail::with_rank("as_column", detail::with_rank("as_column", a, 1, "the operand"), 2, "");
}

Expr stop_gradient(const Expr& a) {
  using namespace detail;
  return make_expr("stop_gradient", shape_of(a), {a}, [](const Setting&, const Values& in) {
    return Value{term::stop_gradient(in[0].term), in[0].support};
  });
}

}  // namespace spadix
