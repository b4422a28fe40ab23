// A program fitted to its operands' shapes and strides: the form that both schedules run.
//
// The domain is cut into tiles, and a thread or a team takes a run of them. It does one step for a
// whole tile before the next. Arrays whose tiles are contiguous are read and written in place. All
// other values lie in slots of local memory, each of which is free again after its last reader.
#pragma once

#include <Kokkos_Macros.hpp>
#include <spadix/ops/pointwise/program.hpp>
#include <vector>

namespace spadix::detail::pointwise {

/// Slots are measured in this many elements. One that `repeats` a number holds that many copies.
inline constexpr int chunk = 32;

/// What a schedule asks of the tiles.
struct Budget {
  int tile_bytes;
  int least_tile_bytes;  // tiles shrink to this until the slots fit into...
  int local_bytes;       // ...the stack, or a team's memory
  int enough_runs;       // runs get longer once there are this many
  int shortest_run;
  bool outgrows;  // tiles of whole rows may be larger, for an array that lies by columns
};

inline constexpr Budget thread_budget{2048, 2048, 64 << 10, 128, 4, true};
inline constexpr Budget team_budget{8192, 1024, 44 << 10, 2048, 1, false};

/// A slot, by its first chunk, or for ~k the k-th array.
using Place = std::int16_t;

/// | code       | does                                                           |
/// | a function | out = f(a, b)                                                  |
/// | input      | copies array a into a slot                                     |
/// | constant   | fills a slot with number a                                     |
/// | spread     | repeats a, which has one element a row, along the rows         |
/// | store      | copies slot a into an array                                    |
/// | row_sum    | sums each row of a                                             |
/// | total      | sums slot a, to which a run's tiles were added, into an array  |
/// | column_sum | likewise, each column                                          |
struct Step {
  Opcode code;
  bool per_row : 1;  // it works on one element a row
  bool a_repeats : 1;
  bool b_repeats : 1;
  bool out_repeats : 1;
  Place a;
  Place b;
  Place out;
};

struct TiledArray {
  void* data;
  Offset row_stride;
  Offset col_stride;
  Offset tile_stride;  // from a tile to its right neighbour
};

struct Tile {
  Offset top;
  Offset across;  // how many tiles are to its left
  int rows;
  int cols;
};

/// The tiles [top, bottom) x [left, right), which are run (i, j).
struct Run {
  Offset i;
  Offset j;
  Offset top;
  Offset bottom;
  Offset left;
  Offset right;
};

/// What several runs or tiles each add to an output.
struct PartialSums {
  Array parts;
  Array out;
};

struct TiledProgram {
  /// Sets all the fields.
  void lay_out(const Program& program, const Operands& operands, const Budget& budget);
  /// Points the sums that no one run or tile completes to scratch memory.
  std::vector<PartialSums> place_sums(const Context& ctx, const Program& program,
                                      const Operands& operands);

  KOKKOS_FORCEINLINE_FUNCTION Offset runs() const { return runs_down * runs_across; }
  Offset local_bytes() const { return Offset{chunks} * chunk * size_of(type); }

  KOKKOS_FORCEINLINE_FUNCTION Run run(Offset k) const {
    const Offset i = runs_across == 1 ? k : k / runs_across;
    const Offset j = k - i * runs_across;
    return {i,
            j,
            i * run_rows,
            least((i + 1) * run_rows, tiles_down),
            j * run_cols,
            least((j + 1) * run_cols, tiles_across)};
  }
  KOKKOS_FORCEINLINE_FUNCTION Tile tile(Offset i, Offset j) const {
    return {i * tile_rows, j, static_cast<int>(least(tile_rows, rows - i * tile_rows)),
            static_cast<int>(least(tile_cols, cols - j * tile_cols))};
  }
  /// Where a tile starts in the k-th array or, for a sum, where a run's part goes.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* at(int k, Offset top, Offset across) const {
    return static_cast<T*>(arrays[k].data) + top * arrays[k].row_stride +
           across * arrays[k].tile_stride;
  }
  KOKKOS_FORCEINLINE_FUNCTION Step sum(int k) const { return fixed[most_fixed - 1 - k]; }
  /// A sum's slot, as the rows that are to be added up.
  KOKKOS_FORCEINLINE_FUNCTION Tile terms_of(const Step& sum, const Run& of) const {
    if (sum.code == Opcode::column_sum) return {0, 0, tile_rows, tile(0, of.left).cols};
    return {0, 0, sum.per_row ? tile_rows : tile_rows * tile_cols, 1};
  }
  KOKKOS_FORCEINLINE_FUNCTION static Offset least(Offset a, Offset b) { return a < b ? a : b; }

  static constexpr int most_fixed = Program::most_arrays + Program::most_constants;
  /// A value takes a step and perhaps a spread, and an output a store.
  static constexpr int most_steps = 2 * Program::most_values + Program::most_arrays;

  ScalarType type;
  bool is_transposed;
  Offset rows, cols;
  int tile_rows, tile_cols;
  Offset tiles_down, tiles_across;
  int run_rows, run_cols;  // in tiles
  Offset runs_down, runs_across;
  int chunks;  // of all the slots

  int array_count;
  std::uint32_t streams;  // the arrays of the domain's size that are used in place, a bit each
  TiledArray arrays[Program::most_arrays];
  double numbers[Program::most_constants];

  /// The first `set_up_count` fill the slots that all tiles share. The last `sum_count` end a run,
  /// which starts with zeros in their slots.
  Step fixed[most_fixed];
  int set_up_count;
  int sum_count;
  Step steps[most_steps];  // for each tile
  int step_count;
};

void run_on_threads(const Context& ctx, const char* label, const TiledProgram& program);
void run_on_teams(const Context& ctx, const char* label, const TiledProgram& program);

}  // namespace spadix::detail::pointwise
