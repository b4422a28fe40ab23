#include <spadix/error.hpp>
#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {
namespace {

int next_within(int& count, int most, const char* what) {
  if (count >= most) fail("fused", "a program has too many ", what, ", so cut it in two");
  return count++;
}

}  // namespace

int Program::add(Opcode code, bool per_row, int a, int b) {
  const int value = next_within(size_, most_values, "values");
  instructions_[value] = {code, per_row, static_cast<std::uint8_t>(a),
                          static_cast<std::uint8_t>(b)};
  return value;
}

int Program::input() {
  return add(Opcode::input, false, next_within(inputs_, most_arrays - outputs_, "arrays"), 0);
}

int Program::constant(double number) {
  const int k = next_within(constants_, most_constants, "constants");
  numbers_[k] = number;
  return add(Opcode::constant, false, k, 0);
}

int Program::apply(const Kernel& kernel, int a, int b, bool per_row) {
  needs_whole_rows_ |= per_row || instructions_[a].per_row || instructions_[b].per_row;
  return add(kernel.code, per_row, a, b);
}

int Program::sum(Opcode kind, int a, bool per_row) {
  needs_whole_rows_ |= per_row || instructions_[a].per_row;
  return add(kind, per_row || kind == Opcode::row_sum, a, a);
}

void Program::output(int value) {
  output_values_[next_within(outputs_, most_arrays - inputs_, "arrays")] =
      static_cast<std::uint8_t>(value);
}

void Program::bring_readers_forward() {
  constexpr int none = -1;
  constexpr int several = -2;
  const Program old = *this;
  const auto is_leaf = [&](int v) {
    return old[v].code == Opcode::input || old[v].code == Opcode::constant;
  };
  int reader[most_values];
  int renamed[most_values];
  int count = 0;
  for (int v = 0; v < size_; ++v) {
    reader[v] = renamed[v] = none;
    if (is_leaf(v)) {
      instructions_[renamed[v] = count++] = old[v];
      continue;
    }
    for (const int operand : {old[v].a, old[v].b})
      reader[operand] = reader[operand] == none || reader[operand] == v ? v : several;
  }
  for (int first = 0; first < size_; ++first) {
    for (int v = first; v >= 0 && renamed[v] == none; v = reader[v]) {
      const int a = renamed[old[v].a];
      const int b = renamed[old[v].b];
      if (a == none || b == none || (v != first && old[v].per_row && is_function(old[v].code)))
        break;
      instructions_[renamed[v] = count++] = {
          old[v].code, old[v].per_row, static_cast<std::uint8_t>(a), static_cast<std::uint8_t>(b)};
    }
  }
  for (int k = 0; k < outputs_; ++k)
    output_values_[k] = static_cast<std::uint8_t>(renamed[output_values_[k]]);
}

void run(const Context& ctx, const char* label, const Program& program, const Operands& operands) {
  if (operands.rows == 0 || operands.cols == 0) return;
  const bool on_teams = ctx.schedule() == Schedule::teams;
  TiledProgram tiled;
  tiled.lay_out(program, operands, on_teams ? team_budget : thread_budget);
  const std::vector<PartialSums> partials = tiled.place_sums(ctx, program, operands);
  (on_teams ? run_on_teams : run_on_threads)(ctx, label, tiled);
  for (const PartialSums& sums : partials) detail::sum(ctx, sums.parts, sums.out);
}

void Kernel::run(const Context& ctx, const Array& a, const Array& b, const Array& out) const {
  Program program;
  Operands operands;
  operands.rows = out.rows;
  operands.cols = out.cols;
  operands.arrays[0] = &a;
  operands.arrays[1] = &b;
  const int first = program.input();
  program.output(program.apply(*this, first, &a == &b ? first : program.input()));
  operands.arrays[program.inputs()] = &out;
  pointwise::run(ctx, label, program, operands);
}

}  // namespace spadix::detail::pointwise
