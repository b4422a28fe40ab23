#include <algorithm>
#include <numeric>
#include <spadix/ops/pointwise/tiled_program.hpp>
#include <utility>

namespace spadix::detail::pointwise {
namespace {

/// Floats are added one after another down a run, so this is well under `longest_chain`.
constexpr Offset longest_run = 32;

Opcode code_in(const TiledProgram& tiled, Opcode code) {
  if (!tiled.is_transposed || (code != Opcode::row_sum && code != Opcode::column_sum)) return code;
  return code == Opcode::row_sum ? Opcode::column_sum : Opcode::row_sum;
}

bool varies_both_ways(const TiledArray& a) { return a.row_stride != 0 && a.col_stride != 0; }
bool lies_by_columns(const TiledArray& a) {
  return varies_both_ways(a) && a.row_stride < a.col_stride;
}

/// Turns the domain so that most arrays lie by rows, and makes it one row if all allow that.
void orient(TiledProgram& tiled, const Program& program, const Operands& operands) {
  tiled.rows = operands.rows;
  tiled.cols = operands.cols;
  int by_columns = 0;
  bool has_lines = program.needs_whole_rows();
  for (int k = 0; k < tiled.array_count; ++k) {
    const Array& array = *operands.arrays[k];
    TiledArray& own = tiled.arrays[k];
    own = {array.data, array.rows > 1 ? array.row_stride : 0, array.cols > 1 ? array.col_stride : 0,
           0};
    const bool is_output = k >= program.inputs();
    if (is_output) {
      const Program::Instruction& source = program[program.output_value(k - program.inputs())];
      if (source.per_row && array.cols > 1) std::swap(own.row_stride, own.col_stride);
      has_lines |= source.code == Opcode::row_sum || source.code == Opcode::column_sum;
    }
    if (varies_both_ways(own)) by_columns += (lies_by_columns(own) ? 1 : -1) * (is_output ? 3 : 2);
  }
  TiledArray* const end = tiled.arrays + tiled.array_count;
  tiled.is_transposed = !program.needs_whole_rows() && (by_columns > 0 || tiled.cols == 1);
  if (tiled.is_transposed) {
    std::swap(tiled.rows, tiled.cols);
    for (TiledArray* a = tiled.arrays; a != end; ++a) std::swap(a->row_stride, a->col_stride);
  }
  const auto is_even = [&](const TiledArray& a) {
    return a.row_stride == tiled.cols * a.col_stride;
  };
  if (!has_lines && std::all_of(tiled.arrays, end, is_even)) {
    tiled.cols *= std::exchange(tiled.rows, 1);
    for (TiledArray* a = tiled.arrays; a != end; ++a) a->row_stride = 0;
  }
}

void cut(TiledProgram& tiled, const Program& program, Offset elements, const Budget& budget) {
  const Offset rows = tiled.rows;
  const Offset cols = tiled.cols;
  Offset height = rows;
  Offset width = cols;
  tiled.tiles_down = tiled.tiles_across = tiled.runs_down = tiled.runs_across = 1;
  tiled.run_rows = tiled.run_cols = 1;
  if (rows * cols > elements) {
    // A square tile uses whole cache lines of an array that lies the other way.
    const bool crosses =
        std::any_of(tiled.arrays, tiled.arrays + tiled.array_count, lies_by_columns);
    const Offset least_height = crosses ? std::min(rows, std::max<Offset>(elements / chunk, 1)) : 1;
    const Offset most_width = std::max<Offset>(elements / least_height / chunk, 1) * chunk;
    if (cols > most_width && !program.needs_whole_rows())
      width = ceil_div(ceil_div(cols, ceil_div(cols, most_width)), chunk) * chunk;
    height = width < cols ? least_height : std::clamp<Offset>(elements / width, 1, rows);
    if (budget.outgrows)
      height = std::max(height, std::min(least_height, Program::widest_row / width));
    const Offset whole_chunks = chunk / std::gcd(width, chunk);
    if (height > whole_chunks && height < rows) height -= height % whole_chunks;
    tiled.tiles_down = ceil_div(rows, height);
    tiled.tiles_across = ceil_div(cols, width);

    bool sums_columns = false;
    for (int k = 0; k < program.outputs(); ++k)
      sums_columns |= code_in(tiled, program[program.output_value(k)].code) == Opcode::column_sum;
    const Offset length =
        std::clamp<Offset>(tiled.tiles_down * tiled.tiles_across / budget.enough_runs,
                           sums_columns ? 8 : budget.shortest_run, longest_run);
    const Offset across = sums_columns ? 1 : std::min(tiled.tiles_across, length);
    tiled.run_cols = static_cast<int>(crosses ? std::min<Offset>(across, 4) : across);
    tiled.run_rows = static_cast<int>(length / tiled.run_cols);
    tiled.runs_down = ceil_div(tiled.tiles_down, tiled.run_rows);
    tiled.runs_across = ceil_div(tiled.tiles_across, tiled.run_cols);
  }
  tiled.tile_rows = static_cast<int>(height);
  tiled.tile_cols = static_cast<int>(width);
  for (int k = 0; k < tiled.array_count; ++k)
    tiled.arrays[k].tile_stride = width * tiled.arrays[k].col_stride;
}

/// Turns instructions into steps, and gives each value its place.
class StepWriter {
 public:
  StepWriter(TiledProgram& tiled, const Program& program) : tiled_(tiled), program_(program) {
    tiled.chunks = tiled.set_up_count = tiled.sum_count = tiled.step_count = 0;
    tiled.streams = 0;
    for (int v = 0; v < program.size(); ++v) {
      const Program::Instruction& own = program[v];
      values_[v] = {nowhere, nowhere, nowhere, false, false, false, v};
      if (own.code != Opcode::input && own.code != Opcode::constant)
        values_[own.a].last_read = values_[own.b].last_read = v;
    }
    for (int k = 0; k < program.outputs(); ++k)
      values_[program.output_value(k)].output = static_cast<Place>(~(program.inputs() + k));
  }

  void write() {
    for (int v = 0; v < program_.size(); ++v) {
      const Opcode code = code_in(tiled_, program_[v].code);
      if (code == Opcode::column_sum || code == Opcode::total) {
        accumulate(v, code);
      } else if (code != Opcode::input && code != Opcode::constant) {
        compute(v, code);
      }
    }
    for (int k = 0; k < late_count_; ++k) store(late_[k]);
  }

 private:
  static constexpr Place nowhere = std::numeric_limits<Place>::min();

  struct Value {
    Place place;
    Place spread;  // of one for each row, along the rows
    Place output;
    bool per_row;
    bool repeats;
    bool is_kept;  // its slot serves nothing else
    int last_read;
  };
  struct Source {
    Place place;
    bool repeats;
  };
  struct FreeSlots {
    Place places[2 * Program::most_values];
    int count = 0;
  };

  Place new_slot(int elements) {
    const int first = std::exchange(tiled_.chunks, tiled_.chunks + (elements + chunk - 1) / chunk);
    return static_cast<Place>(first);
  }
  int elements_of(bool per_row) const {
    return per_row ? tiled_.tile_rows : tiled_.tile_rows * tiled_.tile_cols;
  }
  Place take_slot(bool per_row) {
    FreeSlots& slots = free_[per_row];
    return slots.count > 0 ? slots.places[--slots.count] : new_slot(elements_of(per_row));
  }
  void free_slot(bool per_row, Place place) {
    if (place >= 0) free_[per_row].places[free_[per_row].count++] = place;
  }
  void release(int v, int reader) {
    Value& value = values_[v];
    if (value.last_read != reader) return;
    if (!value.is_kept) free_slot(value.per_row, std::exchange(value.place, nowhere));
    free_slot(tiled_.tile_rows == 1, std::exchange(value.spread, nowhere));
  }

  void add(const Step& step) { tiled_.steps[tiled_.step_count++] = step; }

  /// Whether an array's tiles are contiguous, which makes it a stream if it has one for each.
  bool use_in_place(Place place, bool per_row) {
    const TiledArray& a = tiled_.arrays[~place];
    if (per_row) return tiled_.tile_rows == 1 || a.row_stride == 1;
    const bool is_contiguous =
        (a.col_stride == 1 || tiled_.cols == 1) &&
        (tiled_.tile_rows == 1 || (tiled_.tiles_across == 1 && a.row_stride == tiled_.cols));
    if (is_contiguous && (a.row_stride != 0 || tiled_.rows == 1)) tiled_.streams |= 1U << ~place;
    return is_contiguous;
  }

  /// Gives an input or a constant its place, when it is first read.
  void fetch(int v) {
    const Program::Instruction& own = program_[v];
    Value& value = values_[v];
    const bool is_constant = own.code == Opcode::constant;
    const auto source = static_cast<Place>(is_constant ? own.a : ~own.a);
    if (is_constant) tiled_.numbers[own.a] = program_.number(own.a);
    const bool same_rows = is_constant || tiled_.arrays[own.a].row_stride == 0;
    value.per_row = is_constant || tiled_.arrays[own.a].col_stride == 0;
    value.repeats = value.per_row && same_rows;
    if (!value.repeats && use_in_place(source, value.per_row)) return void(value.place = source);

    value.is_kept = value.repeats || (same_rows && tiled_.tiles_across == 1);
    value.place = value.is_kept ? new_slot(value.repeats ? chunk : elements_of(false))
                                : take_slot(value.per_row);
    const Step step{own.code, value.per_row, false, false, value.repeats, source, 0, value.place};
    value.is_kept ? void(tiled_.fixed[tiled_.set_up_count++] = step) : add(step);
  }

  Source read(int v, bool per_row) {
    Value& value = values_[v];
    if (value.place == nowhere) fetch(v);
    if (per_row || value.repeats || !value.per_row) return {value.place, value.repeats};
    const bool is_one_row = tiled_.tile_rows == 1;
    if (value.spread == nowhere) {
      value.spread = take_slot(is_one_row);
      add({Opcode::spread, false, false, false, is_one_row, value.place, 0, value.spread});
    }
    return {value.spread, is_one_row};
  }

  /// Whether writing an output now would destroy an input that is still to be read.
  bool overwrites(Place output, int now) const {
    for (int v = 0; v < program_.size(); ++v) {
      if (program_[v].code == Opcode::input && values_[v].last_read > now &&
          tiled_.arrays[program_[v].a].data == tiled_.arrays[~output].data) {
        return true;
      }
    }
    return false;
  }

  void store(int v) {
    const Value& value = values_[v];
    add({Opcode::store, value.per_row, false, false, false, value.place, 0, value.output});
  }

  void compute(int v, Opcode code) {
    const Program::Instruction& own = program_[v];
    Value& value = values_[v];
    value.per_row = own.per_row || code == Opcode::row_sum;
    const bool reads_per_row = own.per_row && code != Opcode::row_sum;
    const Source a = read(own.a, reads_per_row);
    const Source b = read(own.b, reads_per_row);
    const bool shares = code != Opcode::row_sum;  // an operand's slot, that is
    const auto release_operands = [&] {
      release(own.a, v);
      release(own.b, v);
    };
    if (shares) release_operands();

    const bool is_output = value.output != nowhere;
    value.is_kept = is_output && overwrites(value.output, v);
    const bool in_place = is_output && !value.is_kept &&
                          use_in_place(value.output, value.per_row) &&
                          (code != Opcode::row_sum || tiled_.tiles_across == 1);
    value.place = in_place ? value.output : take_slot(value.per_row);
    add({code, reads_per_row, a.repeats, b.repeats, false, a.place, b.place, value.place});
    if (value.is_kept) {
      late_[late_count_++] = v;
    } else if (is_output && !in_place) {
      store(v);
    }
    if (!shares) release_operands();
    release(v, v);
  }

  void accumulate(int v, Opcode code) {
    const bool per_row = program_[v].per_row && code == Opcode::total;
    const Source a = read(program_[v].a, per_row);
    const Place sums = new_slot(elements_of(per_row));
    add({Opcode::add, per_row, false, a.repeats, false, sums, a.place, sums});
    tiled_.fixed[TiledProgram::most_fixed - ++tiled_.sum_count] = {
        code, per_row, false, false, false, sums, 0, values_[v].output};
    release(program_[v].a, v);
  }

  TiledProgram& tiled_;
  const Program& program_;
  Value values_[Program::most_values];
  FreeSlots free_[2];               // of whole tiles, and of one element a row
  int late_[Program::most_arrays];  // the outputs that are stored last
  int late_count_ = 0;
};

}  // namespace

void TiledProgram::lay_out(const Program& program, const Operands& operands, const Budget& budget) {
  type = operands.arrays[program.inputs()]->type;
  array_count = program.inputs() + program.outputs();
  orient(*this, program, operands);
  for (int bytes = budget.tile_bytes;; bytes /= 2) {
    cut(*this, program, bytes / (type == ScalarType::float32 ? 4 : 8), budget);
    StepWriter(*this, program).write();
    if (local_bytes() <= budget.local_bytes || bytes <= budget.least_tile_bytes) return;
  }
}

std::vector<PartialSums> TiledProgram::place_sums(const Context& ctx, const Program& program,
                                                  const Operands& operands) {
  std::vector<PartialSums> all;
  for (int k = program.inputs(); k < array_count; ++k) {
    const Opcode code = code_in(*this, program[program.output_value(k - program.inputs())].code);
    const auto redirect = [&](Offset parts, Offset length, Offset row_stride, Offset tile_stride) {
      if (parts == 1) return;
      const Array& out = *operands.arrays[k];
      all.push_back({scratch_array(ctx, "spadix::fused::partial", type, parts, length),
                     out.rows == 1 ? out : out.transposed()});
      arrays[k] = {all.back().parts.data, row_stride, 1, tile_stride};
    };
    if (code == Opcode::total) redirect(runs(), 1, runs_across, 1);
    if (code == Opcode::column_sum) redirect(runs_down, cols, cols, tile_cols);
    if (code == Opcode::row_sum) redirect(tiles_across, rows, 1, rows);
  }
  return all;
}

}  // namespace spadix::detail::pointwise
