// Runs a program on a CPU. A thread's slots stay in its nearest cache, and within a stretch of
// steps most values do not even go there.
#include <optional>
#include <spadix/backends/primitives/host_loops.hpp>
#include <spadix/ops/pointwise/block_functions.hpp>
#include <spadix/ops/pointwise/block_program.hpp>
#include <spadix/ops/pointwise/stretches.hpp>

namespace spadix::detail::pointwise {
namespace {

template <class Vectors, class T>
class TileRunner {
 public:
  TileRunner(const TiledProgram& program, const BlockFunction<T>* functions, void* slots)
      : program_(program), functions_(functions), slots_(static_cast<T*>(slots)) {}

  /// Without `stretches`, each step is a loop over the tile.
  void do_runs(Offset begin, Offset end, Stretches* stretches) {
    const TiledProgram& p = program_;
    move_to(p.tile(0, 0));
    set_up();
    for (Offset k = begin; k < end; ++k) {
      const Run run = p.run(k);
      for (int s = 0; s < p.sum_count; ++s) clear(p.sum(s), p.terms_of(p.sum(s), run));
      for (Offset i = run.top; i < run.bottom; ++i) {
        for (Offset j = run.left; j < run.right; ++j) {
          move_to(p.tile(i, j));
          stretches != nullptr ? do_stretches(*stretches) : do_steps(0, p.step_count);
        }
      }
      for (int s = 0; s < p.sum_count; ++s)
        finish(p.sum(s), p.terms_of(p.sum(s), run), p.at<T>(~p.sum(s).out, run.i, run.j));
    }
  }

  /// For a program of one row, on other arrays.
  void do_block(const void* const* arrays, Offset count) {
    const TiledProgram& p = program_;
    const Tile terms{0, 0, static_cast<int>(std::clamp<Offset>(count, 1, p.tile_cols)), 1};
    for (int s = 0; s < p.sum_count; ++s) clear(p.sum(s), terms);
    for (Offset first = 0; first < count; first += p.tile_cols) {
      tile_ = {0, 0, 1, static_cast<int>(std::min<Offset>(p.tile_cols, count - first))};
      for (int k = 0; k < p.array_count; ++k)
        starts_[k] = static_cast<T*>(const_cast<void*>(arrays[k])) + first * p.arrays[k].col_stride;
      if (first == 0) set_up();
      do_steps(0, p.step_count);
    }
    for (int s = 0; s < p.sum_count; ++s)
      finish(p.sum(s), terms, static_cast<T*>(const_cast<void*>(arrays[~p.sum(s).out])));
  }

 private:
  static constexpr int lanes = Vectors::template lanes<T>;

  T* at(Place place) const { return place >= 0 ? slots_ + place * chunk : starts_[~place]; }
  Strided<T> strided(Place place) const {
    return {at(place), program_.arrays[~place].row_stride, program_.arrays[~place].col_stride};
  }

  void move_to(const Tile& tile) {
    tile_ = tile;
    for (int k = 0; k < program_.array_count; ++k)
      starts_[k] = program_.at<T>(k, tile.top, tile.across);
  }

  void set_up() {
    for (int k = 0; k < program_.set_up_count; ++k) {
      const Step& step = program_.fixed[k];
      if (step.code == Opcode::constant) {
        std::fill_n(at(step.out), chunk, static_cast<T>(program_.numbers[step.a]));
      } else if (step.out_repeats) {
        std::fill_n(at(step.out), chunk, *at(step.a));
      } else {
        copy_block<true>(strided(step.a), at(step.out), tile_.rows, tile_.cols);
      }
    }
  }

  void do_stretches(Stretches& stretches) {
    stretches.move_to(starts_);
    int next = 0;
    for (const Stretch& stretch : stretches) {
      do_steps(next, stretch.first_step);
      const int done = stretches.run(stretch, tile_);
      if (done < tile_.rows * tile_.cols) do_steps(stretch.first_step, stretch.last_step, done);
      next = stretch.last_step;
    }
    do_steps(next, program_.step_count);
  }

  /// Functions leave out the first `done` elements.
  void do_steps(int first, int last, int done = 0) {
    if (first == last) return;
    Vectors::run([this, first, last, done] {
      for (int s = first; s < last; ++s) do_step(program_.steps + s, done);
    });
  }

  void do_step(const Step* step, int done) {
    const int rows = tile_.rows;
    const int cols = step->per_row ? 1 : tile_.cols;
    T* const a = at(step->a);
    T* const out = at(step->out);
    if (is_function(step->code)) {
      functions_[static_cast<int>(step->code)](
          {a + (step->a_repeats ? 0 : done), at(step->b) + (step->b_repeats ? 0 : done), out + done,
           step->a_repeats ? 0 : chunk, step->b_repeats ? 0 : chunk, rows * cols - done});
    } else if (step->code == Opcode::spread) {
      spread_block<lanes>(a, out, rows, step->out_repeats ? chunk : cols);
    } else if (step->code == Opcode::input) {
      copy_block<true>(strided(step->a), out, rows, cols);
    } else if (step->code == Opcode::store) {
      copy_block<false>(strided(step->out), a, rows, cols);
    } else if (step->a_repeats) {
      std::fill_n(out, rows, *a * static_cast<T>(cols));
    } else {
      sum_block_rows<lanes>(a, out, rows, cols);
    }
  }

  void clear(const Step& sum, const Tile& terms) {
    std::fill_n(at(sum.a), terms.rows * terms.cols, T(0));
  }

  /// Adds the last half of the rows to the first, until one is left.
  void finish(const Step& sum, const Tile& terms, T* out) {
    T* const slot = at(sum.a);
    for (Offset rows = terms.rows; rows > 1; rows -= rows / 2) {
      functions_[static_cast<int>(Opcode::add)]({slot, slot + (rows - rows / 2) * terms.cols, slot,
                                                 chunk, chunk,
                                                 static_cast<int>(rows / 2 * terms.cols)});
    }
    for (int j = 0; j < terms.cols; ++j) out[j * program_.arrays[~sum.out].col_stride] = slot[j];
  }

  const TiledProgram& program_;
  const BlockFunction<T>* functions_;
  T* slots_;
  Tile tile_{};
  T* starts_[Program::most_arrays] = {};  // of this tile, in each array
};

/// What one thread does: some runs or, if there are `arrays`, a block of `end` elements.
struct ThreadShare {
  void* slots;  // null for the stack
  Offset begin;
  Offset end;
  const void* const* arrays;
};

/// On fewer elements, or for a lone op, stretches would not repay their translation.
constexpr Offset least_for_stretches = 2048;

void run_share(const Context& ctx, const TiledProgram& program, const ThreadShare& share) {
  alignas(cache_line) char stack[thread_budget.local_bytes];
  void* const slots = share.slots != nullptr ? share.slots : stack;
  std::optional<Stretches> stretches;
  if (share.arrays == nullptr && program.step_count > 2 &&
      program.rows * program.cols >= least_for_stretches) {
    stretches.emplace(ctx, program, slots);
  }
  with_scalar(program.type, [&](auto zero) {
    using T = decltype(zero);
    const BlockFunction<T>* functions = block_functions<T>(ctx);
    with_width(ctx, [&](auto width) {
      using Runner = TileRunner<decltype(width), T>;
      width.run([&] {
        Runner runner(program, functions, slots);
        share.arrays != nullptr
            ? runner.do_block(share.arrays, share.end)
            : runner.do_runs(share.begin, share.end, stretches ? &*stretches : nullptr);
      });
    });
  });
}

}  // namespace

void run_on_threads(const Context& ctx, const char* label, const TiledProgram& program) {
  const Offset runs = program.runs();
  const Offset work = program.rows * program.cols * (1 + program.step_count / 2);
  Offset parts = runs == 1 ? 1 : std::min<Offset>(runs, count_parts(ctx, 2 * work));
  const Offset bytes = program.local_bytes();
  Buffer<char> slots;
  if (bytes > thread_budget.local_bytes) {
    parts = std::min<Offset>(parts, ctx.threads());
    slots = ctx.scratch("spadix::fused::slots", parts * bytes);
  }
  for_parts(ctx, label, static_cast<int>(parts), [&](int part) {
    run_share(ctx, program,
              {slots ? slots.get() + part * bytes : nullptr,
               parts == 1 ? 0 : part_start(runs, parts, part),
               parts == 1 ? runs : part_start(runs, parts, part + 1), nullptr});
  });
}

BlockProgram::BlockProgram(const Context& ctx, const Program& program, ScalarType type,
                           std::uint32_t numbers)
    : ctx_(ctx) {
  // Stand-ins: the layout depends only on the arrays' shapes, and on which are the same.
  Operands operands{1, max_extent, {}};
  Array arrays[Program::most_arrays];
  for (int k = 0; k < program.inputs() + program.outputs(); ++k) {
    const bool is_number =
        k < program.inputs()
            ? (numbers >> k & 1U) != 0
            : program[program.output_value(k - program.inputs())].code == Opcode::total;
    arrays[k] = {nullptr, &arrays[k], type, {}, 1, is_number ? 1 : operands.cols, 0, 1};
    operands.arrays[k] = &arrays[k];
  }
  Budget on_the_stack = thread_budget;
  on_the_stack.least_tile_bytes = on_the_stack.local_bytes / (2 * Program::most_values) / 2;
  tiled_.lay_out(program, operands, on_the_stack);
}

void BlockProgram::run(const void* const* arrays, Offset count) const {
  run_share(ctx_, tiled_, {nullptr, 0, count, arrays});
}

}  // namespace spadix::detail::pointwise
