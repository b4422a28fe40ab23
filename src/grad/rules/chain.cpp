#include <spadix/error.hpp>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail::term {

using pointwise::Opcode;
using pointwise::Program;

bool passes_on(const Term& x) {
  if (!x->is_view() || x->inputs.size() != 1) return false;
  if (x->is(Code::transpose)) return x->rows == 1 || x->cols == 1;
  return x->is(Code::stop_gradient) || x->is(Code::gate) ||
         (x->is(Code::other) && op_as<Identity>(x) != nullptr);
}

void Fused::run(const Context& ctx, const Arrays& inputs, const Arrays& outs) const {
  pointwise::Operands operands;
  operands.rows = rows;
  operands.cols = cols;
  Arrays columns;
  if (turned != 0) columns.reserve(inputs.size());
  std::size_t k = 0;
  for (const Array& input : inputs) {
    const bool turns = (turned >> k & 1U) != 0;
    operands.arrays[k++] = turns ? &columns.emplace_back(input.transposed()) : &input;
  }
  for (const Array& out : outs) operands.arrays[k++] = &out;
  pointwise::run(ctx, "spadix::fused::elements", program, operands);
}

Term Fused::adjoint(const Term&, const Term&, std::size_t) const {
  fail(name(), "a graph is differentiated before it is fused");
}

std::string Fused::contents() const {
  static constexpr const char* names[] = {
#define SPADIX_POINTWISE(name, formula) #name,
#include <spadix/ops/pointwise/function_list.hpp>
  };
  std::string text;
  for (int v = 0; v < program.size(); ++v) {
    const Opcode own = program[v].code;
    if (own == Opcode::input || own == Opcode::constant) continue;
    text += text.empty() ? "" : " ";
    text += is_function(own) ? names[static_cast<int>(own)] : "sum";
  }
  return text;
}

const Program* program_of(const Term& x) {
  const Fused* fused = x->outputs.empty() ? nullptr : op_as<Fused>(x);
  return fused != nullptr ? &fused->program : nullptr;
}

bool Chain::has_room(int outputs) const {
  return program.size() + 3 <= Program::most_values && constants_ + 2 <= Program::most_constants &&
         program.inputs() + 2 + outputs <= Program::most_arrays;
}

int Chain::value_of(const Term& operand, bool per_row) {
  const Term& least = unbroadcast(operand);
  const Term* source = &least;
  while (passes_on(*source)) source = (*source)->inputs.data();
  const bool turned = per_row && least->cols > 1;
  const std::optional<double> number = number_value(least);
  for (int v = program.size(); v-- > 0;) {
    const Program::Instruction& known = program[v];
    if (known.code == Opcode::constant) {
      if (number && bits_of(*number) == bits_of(program.number(known.a))) return v;
    } else if (known.code == Opcode::input) {
      if (terms_[v] == least.get() && is_turned(known.a) == turned) return v;
    } else if (terms_[v] == source->get()) {
      return v;
    }
  }
  const int value = number ? program.constant(*number) : program.input();
  terms_[value] = number ? nullptr : least.get();
  if (number) {
    ++constants_;
  } else {
    turned_ |= static_cast<std::uint32_t>(turned) << inputs.size();
    inputs.push_back(least);
  }
  return value;
}

void Chain::add(const Term& x) {
  const Term& first = x->inputs.front();
  const bool per_row = first->rows * first->cols != rows_ * cols_;
  const int a = value_of(first, per_row);
  int value = 0;
  if (x->is(Code::pointwise)) {
    const int b = x->inputs.size() > 1 ? value_of(x->inputs[1], per_row) : a;
    value = program.apply(rule_of(*x).kernel, a, b, per_row);
  } else if (x->rows == 1 && x->cols == 1) {
    value = program.sum(Opcode::total, a, per_row);
  } else {
    value = program.sum(x->cols == 1 ? Opcode::row_sum : Opcode::column_sum, a);
  }
  terms_[value] = x.get();
}

void Chain::output(const Term& x) {
  program.output(static_cast<int>(std::find(terms_, terms_ + program.size(), x.get()) - terms_));
}

std::shared_ptr<Node> Chain::kernel(std::vector<TensorType> outputs) && {
  program.bring_readers_forward();
  return make_tuple_term(std::make_shared<Fused>(program, rows_, cols_, turned_), std::move(inputs),
                         std::move(outputs));
}

}  // namespace spadix::detail::term
