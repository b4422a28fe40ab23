#include <cmath>
#include <spadix/grad/rules/chain.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pointwise.hpp>

namespace spadix::detail::term {

using pointwise::Opcode;
using pointwise::Program;

const Term& behind_views(const Term& x) {
  const Term& least = unbroadcast(x);
  const bool turns = least->is(Code::transpose) && (least->rows == 1 || least->cols == 1);
  return turns ? least->inputs[0] : least;
}

bool Chain::has_room(int outputs) const {
  return program.size() + 3 <= Program::most_values && constants_ + 2 <= Program::most_constants &&
         program.inputs() + 2 + outputs <= Program::most_arrays;
}

int Chain::value_of(const Term& operand, bool per_row) {
  const Term& least = unbroadcast(operand);
  const Node* const source = behind_views(operand).get();
  const bool turned = per_row && least->cols > 1;
  const std::optional<double> number = constant_value(least);
  for (int v = program.size(); v-- > 0;) {
    const Program::Instruction& known = program[v];
    if (known.code == Opcode::constant) {
      const double own = program.number(known.a);
      if (number == own && std::signbit(*number) == std::signbit(own)) return v;
    } else if (known.code == Opcode::input) {
      if (terms_[v] == least.get() && is_turned(known.a) == turned) return v;
    } else if (terms_[v] == source) {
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

}  // namespace spadix::detail::term
