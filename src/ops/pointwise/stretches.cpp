// A result stays in the registers for as long as they are not needed for another. It also goes to a
// cell if its stretch reads it after that, and to its slot or array if anything else does.
#include <spadix/ops/pointwise/stretches.hpp>

namespace spadix::detail::pointwise {

class Stretches::Writer {
 public:
  Writer(Stretches& out, const TiledProgram& program, int batch, char* slots)
      : out_(out),
        program_(program),
        steps_(program.steps),
        slots_(slots),
        size_(size_of(program.type)),
        cell_bytes_(batch * size_),
        has_even_rows_(program.cols % batch == 0 && program.tile_cols % batch == 0) {}

  void write() {
    for (int s = 0; s < program_.step_count; ++s) choose_action(s);
    for (int s = 0; s < program_.step_count; ++s) place_in_stretch(s);
    for (int s = 0; s < program_.step_count; ++s) note_reads(s);
    const Stretch* const longest =
        std::max_element(out_.begin(), out_.end(), [](const Stretch& a, const Stretch& b) {
          return a.last_step - a.first_step < b.last_step - b.first_step;
        });
    RegisterOp* op = out_.ops_;
    int kept = 0;
    for (const Stretch& stretch : out_) {
      const RegisterOp* const first = op;
      for (int s = stretch.first_step; s < stretch.last_step; ++s) {
        if (!is_skipped(s)) translate(s, *op++);
      }
      if (op == first) continue;  // it has only spreads
      if (&stretch == longest && out_.count_ > 1) op = fetch_next_tile(op);
      out_.stretches_[kept++] = {stretch.first_step, stretch.last_step, first, op};
    }
    out_.count_ = kept;
  }

 private:
  static constexpr int none = -1;
  static constexpr int skip = -2;  // the action of a spread whose readers take each row's number
  static constexpr Offset moves = ~Offset{0};
  static constexpr Place nowhere = std::numeric_limits<Place>::min();
  static constexpr int most_cells = 32;

  struct Facts {
    int writers[2];  // the steps that made a and b
    int action;      // without its flags; none for a step between stretches
    int stretch;
    int held;  // the operand that is in the registers
    bool is_stored;
    bool escapes;  // from its stretch
    char* aside;   // the cell for a slope, or for a row's sum so far
  };

  template <std::size_t count>
  static int index_in(const Opcode (&list)[count], Opcode code) {
    const Opcode* const found = std::find(list, list + count, code);
    return found == list + count ? none : static_cast<int>(found - list);
  }
  static int action_of(Opcode function) {
    const int index = index_in(in_registers, function);
    return index == none ? RegisterOp::call : index * RegisterOp::per_function;
  }
  static bool uses_registers(int action) { return action >= 0 && action < RegisterOp::call; }
  static bool is_sum(int action) {
    return action >= RegisterOp::add_to_columns && action < RegisterOp::call;
  }

  Place place(int s, int side) const { return side == 0 ? steps_[s].a : steps_[s].b; }
  bool repeats(int s, int side) const {
    return side == 0 ? steps_[s].a_repeats : steps_[s].b_repeats;
  }
  bool is_spread(int s) const { return s != none && steps_[s].code == Opcode::spread; }
  bool is_skipped(int s) const { return s != none && facts_[s].action == skip; }
  bool is_number(int s, int side) const {
    return repeats(s, side) || is_skipped(facts_[s].writers[side]);
  }

  void choose_action(int s) {
    const Step& step = steps_[s];
    Facts& own = facts_[s];
    own = {{none, none}, none, none, none, false, step.out < 0, nullptr};
    bool is_vector[2] = {};
    for (int side = 0; side < (is_function(step.code) ? 2 : 1); ++side) {
      int& writer = own.writers[side];
      for (writer = s - 1; writer != none && steps_[writer].out != place(s, side);) --writer;
      is_vector[side] = !repeats(s, side) && !is_spread(writer);
    }
    if (is_spread(s)) {
      if (has_even_rows_ || program_.tile_rows == 1) own.action = skip;
    } else if (step.code == Opcode::row_sum) {
      if (has_even_rows_ && is_vector[0]) own.aside = cell(nowhere);
      if (own.aside != nullptr) own.action = RegisterOp::sum_row;
    } else if (is_function(step.code) && !step.per_row) {
      own.action = is_vector[0] || is_vector[1] ? action_of(step.code) : RegisterOp::call;
    }
    for (int k = 0; k < program_.sum_count; ++k) {
      if (program_.sum(k).a != step.out) continue;
      own.escapes = true;
      if (own.action == none || !is_vector[1]) continue;
      own.action = program_.sum(k).code == Opcode::total ? RegisterOp::add_to_total
                                                         : RegisterOp::add_to_columns;
    }
    for (const int writer : own.writers) {
      if (is_skipped(writer) && !uses_registers(own.action)) facts_[writer].action = none;
    }
  }

  void place_in_stretch(int s) {
    Facts& own = facts_[s];
    if (own.action == none) return;
    const int open = s > 0 ? facts_[s - 1].stretch : none;
    const bool awaits_sum =
        is_spread(s) && own.writers[0] != none && facts_[own.writers[0]].stretch == open;
    if (open == none || awaits_sum) out_.stretches_[out_.count_++].first_step = s;
    own.stretch = out_.count_ - 1;
    out_.stretches_[own.stretch].last_step = s + 1;
  }

  /// Lets an adjoint's function compute its slope, if that has the same operand in this stretch.
  void share_slope(int s) {
    Facts& own = facts_[s];
    for (int f = out_.stretches_[own.stretch].first_step; f < s && own.aside == nullptr; ++f) {
      const int index = index_in(with_slopes, steps_[f].code);
      if (index == none || adjoint_of(steps_[f].code) != steps_[s].code ||
          steps_[f].a != steps_[s].b || facts_[f].writers[0] != own.writers[1] ||
          steps_[f].a_repeats) {
        continue;
      }
      if (facts_[f].aside == nullptr) facts_[f].aside = cell(nowhere);
      if (facts_[f].aside == nullptr) return;
      facts_[f].action = RegisterOp::call_with_slope + index;
      own.action = action_of(Opcode::times);
      own.aside = facts_[f].aside;
    }
  }

  void note_reads(int s) {
    Facts& own = facts_[s];
    if (s == 0 || own.stretch != facts_[s - 1].stretch) in_registers_ = none;
    if (own.action == skip) return;
    if (own.action == RegisterOp::call) share_slope(s);
    const bool is_unary = steps_[s].code == Opcode::square || steps_[s].code == Opcode::relu;
    for (int side = 0; side < (is_unary || own.aside != nullptr ? 1 : 2); ++side) {
      const int writer = own.writers[side];
      if (writer == none) continue;
      if (facts_[writer].stretch != own.stretch) {
        facts_[writer].escapes = true;
      } else if (writer == in_registers_ && own.held == none && uses_registers(own.action)) {
        own.held = side;
      } else {
        facts_[writer].is_stored = true;
      }
    }
    in_registers_ = is_sum(own.action)           ? own.writers[terms_side(s)]
                    : uses_registers(own.action) ? s
                                                 : none;
  }

  int terms_side(int sum) const { return steps_[sum].code == Opcode::row_sum ? 0 : 1; }

  /// The cell that stands for a slot, or a new one for `nowhere`. Null if none is left.
  char* cell(Place slot) {
    Place* const end = cell_slots_ + cell_count_;
    const Offset k = (slot == nowhere ? end : std::find(cell_slots_, end, slot)) - cell_slots_;
    if (k == most_cells || (k + 1) * cell_bytes_ > Offset{sizeof out_.cells_}) return nullptr;
    if (k == cell_count_) cell_slots_[cell_count_++] = slot;
    return out_.cells_ + k * cell_bytes_;
  }

  void point(Address& address, Place to, Offset mask) {
    address = {to >= 0 ? slots_ + to * size_ * chunk : nullptr, mask};
    if (to < 0) out_.uses_[out_.use_count_++] = {&address, ~to};
  }

  void point_at_result(Address& address, int s) {
    const bool is_local = facts_[s].stretch != none && !facts_[s].escapes;
    address = {is_local ? cell(steps_[s].out) : nullptr, 0};
    if (address.start == nullptr) point(address, steps_[s].out, moves);
  }

  void point_at_operand(Address& address, int s, int side) {
    const int writer = facts_[s].writers[side];
    if (is_skipped(writer)) return point(address, steps_[writer].a, moves);
    if (repeats(s, side)) return point(address, place(s, side), 0);
    writer == none ? point(address, place(s, side), moves) : point_at_result(address, writer);
  }

  void translate(int s, RegisterOp& op) {
    const Step& step = steps_[s];
    const Facts& own = facts_[s];
    op = {own.action, step.code, step.a_repeats, step.b_repeats, {}, {own.aside, 0}, {}};
    const bool is_call = !uses_registers(own.action);
    if (!is_call && own.held == none) op.action += RegisterOp::loads_a;
    if (is_sum(own.action)) {
      if (own.held == none) point_at_operand(op.a, s, terms_side(s));
      return point(op.out, step.out, moves);
    }
    const int first = is_call ? 0 : own.held != none ? own.held : is_number(s, 0) ? 1 : 0;
    if (own.held != 0) point_at_operand(first == 0 ? op.a : op.b, s, 0);
    if (own.held != 1 && own.aside == nullptr) point_at_operand(first == 1 ? op.a : op.b, s, 1);
    if (first == 1 && own.aside != nullptr) op.a = {own.aside, 0};
    const bool stores = own.is_stored || own.escapes;
    if (is_call || stores) point_at_result(op.out, s);
    if (is_call) return;
    op.action += (stores ? RegisterOp::stores : 0) + (first == 1 ? RegisterOp::swaps_operands : 0) +
                 (is_number(s, 1 - first) ? RegisterOp::b_is_number : 0);
  }

  /// A lone stretch reads its arrays evenly, which a processor foresees. Several do so in bursts.
  RegisterOp* fetch_next_tile(RegisterOp* op) {
    if (program_.runs() < 16 || (program_.tiles_across > 1 && program_.rows > 1)) return op;
    for (int k = 0; k < program_.array_count; ++k) {
      if ((program_.streams >> k & 1U) == 0) continue;
      op->action = RegisterOp::fetch;
      op->b.mask = size_ * program_.tile_rows * program_.tile_cols;
      point((op++)->a, static_cast<Place>(~k), moves);
    }
    return op;
  }

  Stretches& out_;
  const TiledProgram& program_;
  const Step* steps_;
  char* slots_;
  Offset size_;
  Offset cell_bytes_;
  bool has_even_rows_;  // each is whole batches, in every tile
  Facts facts_[TiledProgram::most_steps];
  int in_registers_ = none;  // the step whose result they hold
  Place cell_slots_[most_cells];
  int cell_count_ = 0;
};

Stretches::Stretches(const Context& ctx, const TiledProgram& program, void* slots)
    : loop_(register_loop(ctx, program.type)) {
  Writer(*this, program, loop_.batch, static_cast<char*>(slots)).write();
}

}  // namespace spadix::detail::pointwise
