// Building a program. member_run.cpp runs it.
#include <algorithm>
#include <spadix/ops/products/member_program.hpp>

namespace spadix::detail {

MemberProgram::Step& MemberProgram::add(Kind kind, Offset rows, Offset cols) {
  steps_.push_back({kind, static_cast<int>(rows), static_cast<int>(cols)});
  Step& step = steps_.back();
  step.out = slots_;
  slots_ += step.results();
  return step;
}

SlotMatrix MemberProgram::last_result() const {
  const Step& step = steps_.back();
  int slot = step.out;
  return SlotMatrix::of(step.rows, step.cols, [&](Offset, Offset) { return slot++; });
}

SlotMatrix MemberProgram::input(Offset rows, Offset cols, bool is_shared) {
  add(is_shared ? Kind::shared : Kind::load, rows, cols).array = inputs_++;
  return last_result();
}

SlotMatrix MemberProgram::looked_up(Offset rows, Offset cols, StructurePtr list) {
  Step& step = add(Kind::look_up, rows, cols);
  step.array = inputs_++;
  step.list = std::move(list);
  return last_result();
}

SlotMatrix MemberProgram::distributed(Offset rows, EntryMapPtr map) {
  Step& step = add(Kind::distribute, rows, map->width);
  step.array = inputs_++;
  step.map = std::move(map);
  return last_result();
}

SlotMatrix MemberProgram::constant(double number) {
  add(Kind::constant, 1, 1).number = number;
  return last_result();
}

SlotMatrix MemberProgram::apply(pointwise::Opcode code, const SlotMatrix& a, const SlotMatrix& b) {
  Step& step = add(Kind::apply, a.rows, a.cols);
  step.code = code;
  step.a = a.slots;
  step.b = b.slots;
  return last_result();
}

SlotMatrix MemberProgram::product(const SlotMatrix& a, const SlotMatrix& b) {
  Step& step = add(Kind::product, a.rows, b.cols);
  step.a = a.slots;
  step.b = b.slots;
  return last_result();
}

SlotMatrix MemberProgram::of_square(SquareFunction function, const SlotMatrix& a) {
  const Offset order = function == SquareFunction::determinant ? 1 : a.rows;
  Step& step = add(Kind::square, order, order);
  step.function = function;
  step.a = a.slots;
  return last_result();
}

SlotMatrix MemberProgram::cofactors_along(const SlotMatrix& a, const SlotMatrix& g) {
  using pointwise::Opcode;
  const auto rolled = [](const SlotMatrix& x, Offset down, Offset across) {
    return SlotMatrix::of(3, 3,
                          [&](Offset i, Offset j) { return x((i + down) % 3, (j + across) % 3); });
  };
  const auto minors = [&](const SlotMatrix& x, const SlotMatrix& y) {
    const SlotMatrix plus = apply(Opcode::multiply, rolled(x, 1, 1), rolled(y, 2, 2));
    return apply(Opcode::subtract, plus, apply(Opcode::multiply, rolled(x, 1, 2), rolled(y, 2, 1)));
  };
  const SlotMatrix first = minors(a, g);
  return apply(Opcode::add, first, minors(g, a));
}

void MemberProgram::output(const SlotMatrix& a) {
  Step& step = add(Kind::store, a.rows, a.cols);
  step.array = outputs_++;
  step.a = a.slots;
}

void MemberProgram::collect(const SlotMatrix& a, EntryMapPtr map) {
  Step& step = add(Kind::collect, a.rows * a.cols / map->width, map->width);
  step.array = outputs_++;
  step.a = a.slots;
  step.map = std::move(map);
}

void MemberProgram::finish() {
  const auto count = static_cast<int>(steps_.size());
  std::vector<int> maker(slots_);
  std::vector<int> last_reader(count);
  for (int k = 0; k < count; ++k) {
    const Step& step = steps_[k];
    std::fill_n(maker.begin() + step.out, step.results(), k);
    last_reader[k] = k;
    for (const int slot : step.a) last_reader[maker[slot]] = k;
    for (const int slot : step.b) last_reader[maker[slot]] = k;
  }

  std::vector<int> place(slots_);
  std::vector<int> free_from;  // for each place, the first step that may write it
  const auto take = [&](int k) {
    Step& step = steps_[k];
    const int size = step.results();
    int first = 0;
    for (int end = 0; end < first + size && end < static_cast<int>(free_from.size()); ++end) {
      if (free_from[end] > k) first = end + 1;
    }
    free_from.resize(std::max<std::size_t>(free_from.size(), first + size));
    std::fill_n(free_from.begin() + first, size, step.is_fixed() ? count : last_reader[k] + 1);
    for (int e = 0; e < size; ++e) place[step.out + e] = first + e;
    step.out = first;
  };
  for (int k = 0; k < count; ++k) {
    if (steps_[k].is_fixed()) take(k);
  }
  for (int k = 0; k < count; ++k) {
    if (!steps_[k].is_fixed()) take(k);
    for (int& slot : steps_[k].a) slot = place[slot];
    for (int& slot : steps_[k].b) slot = place[slot];
  }
  slots_ = static_cast<int>(free_from.size());
}

}  // namespace spadix::detail
