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
