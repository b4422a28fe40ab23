#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/expr_ops.hpp>
#include <spadix/grad/rules/inputs.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/sums.hpp>
#include <spadix/ops/pointwise/noise.hpp>

namespace spadix::detail::term {
namespace {

struct Input final : ViewOp {
  explicit Input(Array stored) : array(std::move(stored)) {}
  const char* name() const override { return "input"; }
  Attributes attributes() const override {
    return {address_of(array.data), static_cast<std::uint64_t>(array.row_stride),
            static_cast<std::uint64_t>(array.col_stride),
            static_cast<std::uint64_t>(array.member_stride)};
  }
  Array view(const Node&, const Arrays&) const override { return array; }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  mutable Array array;  // see set_array
};

/// A host's kernels read it where it is. For a device's, see passes/numbers.
struct Number final : ViewOp {
  Number(double number, bool is_argument)
      : ViewOp(Code::number),
        value(number),
        rounded(static_cast<float>(number)),
        given(is_argument) {}
  const char* name() const override { return "number"; }
  Attributes attributes() const override { return {given, bits_of(value)}; }
  Array view(const Node& self, const Arrays&) const override {
    const void* data =
        self.scalar == ScalarType::float32 ? static_cast<const void*>(&rounded) : &value;
    return {self.op, const_cast<void*>(data), self.scalar, {true, false}, 1, 1, 1, 1};
  }
  Term adjoint(const Term&, const Term&, std::size_t) const override { return nullptr; }

  double value;
  float rounded;
  bool given;
};

struct Hole final : ConstantOp {
  explicit Hole(std::uint64_t its_stream) : stream(its_stream) {}
  const char* name() const override { return "noise"; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays&, const Array& out) const override {
    fill_with_noise(ctx, stream, out);
  }

  std::uint64_t stream;
};

const Number* number_in(const Term& x) {
  return x->is(Code::number) ? static_cast<const Number*>(x->op.get()) : nullptr;
}

struct Copy final : KernelOp {
  const char* name() const override { return "copy"; }
  bool takes_batch() const override { return true; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::copy(ctx, in[0], out);
  }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }
};

struct StopGradient final : Identity {
  StopGradient() : Identity(Code::stop_gradient) {}
  bool has_derivative(std::size_t) const override { return false; }
  Attributes attributes() const override { return {}; }
};

struct Surrogate final : Identity {
  Surrogate() : Identity(Code::surrogate) {}
  bool has_derivative(std::size_t input) const override { return input == 1; }
  Attributes attributes() const override { return {}; }
  void tell_reach(const Node&, std::size_t, Reach& reach) const override { reach.same(); }
};

struct Transpose final : ViewOp {
  Transpose() : ViewOp(Code::transpose) {}
  const char* name() const override { return "transpose"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node&, const Arrays& in) const override { return in[0].transposed(); }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return transpose(g); }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.picked(0, 1, self.rows);
  }
};

struct Broadcast final : ViewOp {
  Broadcast() : ViewOp(Code::broadcast) {}
  const char* name() const override { return "broadcast"; }
  Attributes attributes() const override { return {}; }
  Array view(const Node& self, const Arrays& in) const override {
    return in[0].broadcast(self.rows, self.cols);
  }
  Term adjoint(const Term& self, const Term& g, std::size_t) const override {
    const Term& x = self->inputs[0];
    return sum(g, {x->rows == 1, x->cols == 1});
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.along({self.inputs[0]->rows == 1, self.inputs[0]->cols == 1});
  }
};

}  // namespace

void Identity::tell_reach(const Node& /*self*/, std::size_t input, Reach& reach) const {
  if (input == 0) reach.same();
}

Term input(const Array& array) {
  return make_batch_term<Input>({}, {array.type, array.rows, array.cols, array.members}, array);
}

const Array* array_of(const Term& x) {
  const auto* input = x->inputs.empty() && !x->is(Code::number) ? op_as<Input>(x) : nullptr;
  return input != nullptr ? &input->array : nullptr;
}

void set_array(const Term& input, const Array& array) {
  static_cast<const Input&>(*input->op).array = array;
}

Term constant(double value, ScalarType scalar, Offset rows, Offset cols) {
  return broadcast(make_typed_term<Number>({}, scalar, 1, 1, value, false), rows, cols);
}

Term variable(double value, ScalarType scalar) {
  return make_typed_term<Number>({}, scalar, 1, 1, value, true);
}

Term hole(const TensorType& type) { return hole(type, 0); }

Term hole(const TensorType& type, std::uint64_t stream) {
  return std::make_shared<Node>(std::make_shared<Hole>(stream), Terms(), type);
}

Term transpose(const Term& x) {
  if (x->rows == 1 && x->cols == 1) return x;
  if (x->is(Code::transpose)) return x->inputs[0];
  if (x->is(Code::broadcast)) return broadcast(transpose(x->inputs[0]), x->cols, x->rows);
  if (const Support support = densified_support(x)) return densify(support.flipped(), x->inputs[0]);
  return make_term<Transpose>({x}, x->cols, x->rows);
}

Term broadcast(const Term& x, Offset rows, Offset cols) {
  if (x->rows == rows && x->cols == cols) return x;
  return make_term<Broadcast>({unbroadcast(x)}, rows, cols);
}

Term stop_gradient(const Term& x) {
  const Term& least = unbroadcast(x);
  return broadcast(make_term<StopGradient>({least}, least->rows, least->cols), x->rows, x->cols);
}

Term surrogate(const Term& value, const Term& model) {
  return make_term<Surrogate>({value, model}, value->rows, value->cols);
}

Term copy(const Term& x) { return make_term<Copy>({x}, x->rows, x->cols); }

bool is_source(const Term& x) {
  return is_variable(x) || array_of(x) != nullptr ||
         (x->inputs.empty() && op_as<Hole>(x) != nullptr);
}

bool is_variable(const Term& x) { return number_in(x) != nullptr && number_in(x)->given; }

std::optional<double> constant_value(const Term& x) {
  const Number* number = number_in(unbroadcast(x));
  return number != nullptr && !number->given ? std::optional(number->value) : std::nullopt;
}

std::optional<double> number_value(const Term& x) {
  const Number* number = number_in(unbroadcast(x));
  return number != nullptr ? std::optional(number->value) : std::nullopt;
}

const Term& unbroadcast(const Term& x) { return x->is(Code::broadcast) ? x->inputs[0] : x; }

}  // namespace spadix::detail::term

namespace spadix {

Expr stop_gradient(const Expr& a) {
  using namespace detail;
  return make_expr(
      "stop_gradient", shape_of(a), {a},
      [](const Setting&, const Values& in) {
        return Value{term::stop_gradient(in[0].term), in[0].support};
      },
      Linearity::linear);
}

}  // namespace spadix
