// Several kernels on one pattern, in one walk over its rows. A CPU's thread takes a few rows
// through all the stages, so what one stage loads or computes is still in its caches for the next.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <vector>

namespace spadix::detail {

/// Its values are numbered: first the inputs, and then the result of each stage. A value has an
/// element for each entry, or a dense row for each row.
struct Walk {
  static constexpr int most_stages = 32;
  static constexpr int most_values = 3 * most_stages;
  static constexpr Offset widest_row = 512;

  enum class Does {
    dots,             // SDDMM of a's rows and b's
    product,          // SpMM of the values a and the rows of b
    softmax,          // of a, over each row's entries
    softmax_adjoint,  // for the cotangent a and the probabilities b
    function,         // element by element; either operand may be an input of 1 x 1
    total             // of all of a
  };

  /// The b of a product or of dots is an input that no stage reads in any other way.
  struct Stage {
    Does does;
    int a;
    int b;
    Offset width = 0;  // of the dense rows that it works on, if any
    pointwise::Opcode function = {};

    bool gathers() const { return does == Does::dots || does == Does::product; }
  };

  int inputs = 0;
  std::vector<Stage> stages;
  std::vector<int> outputs;  // stages' results, with all the totals among them
};

/// Whether a walk can take these rows, and they are enough to repay it.
bool suits_walks(const Context& ctx, const Support& rows);

void run_walk(const Context& ctx, const Support& rows, const Walk& walk,
              const std::vector<Array>& inputs, const std::vector<Array>& outputs);

}  // namespace spadix::detail
