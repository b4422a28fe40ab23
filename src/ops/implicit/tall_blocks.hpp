// Blocks of a few long columns, as an eigensolver has. They hold double, with a unit stride along
// their rows. Whatever returns host numbers fences.
#pragma once

#include <spadix/formats/structure/operand.hpp>
#include <spadix/ops/implicit/small_matrix.hpp>

namespace spadix::detail {

/// Uninitialized and contiguous, in scratch memory.
Array tall_block(const Context& ctx, Offset rows, Offset cols);

/// A contiguous block in the memory of a wider one, after as much as `skipped` columns take.
Array block_within(const Array& room, Offset cols, Offset skipped = 0);

Array uploaded(const Context& ctx, const SmallMatrix& a);
SmallMatrix downloaded(const Context& ctx, const Array& a);

/// Numbers that look random, and depend on the row and on `first` plus the column alone. Each row
/// is multiplied by the root of its weight, if there are any.
void fill_scrambled(const Context& ctx, const Array& x, Offset first, const Array& weights);

/// u^T v
SmallMatrix inner_products(const Context& ctx, const Array& u, const Array& v);

/// x^T A x and x^T M x, for matrices in row order. A null M is the identity.
struct Projection {
  SmallMatrix a;
  SmallMatrix m;
};
/// It may use `room`, which is contiguous and at least as wide as x.
Projection project_onto(const Context& ctx, const Operand& a, const Operand* m, const Array& x,
                        const Array& room);

/// The columns of x from `first` on become x c, as far as that reaches. `room` is as above.
void recombine(const Context& ctx, const Array& x, const SmallMatrix& c, Offset first,
               const Array& room);

/// The sum of weight u v down each column. Null weights are ones.
Reals column_products(const Context& ctx, const Array& u, const Array& v,
                      const Array& weights = {});

/// y = a x + b y, with factors for each column. A factor of 0 ignores what it multiplies.
void mix_columns(const Context& ctx, const Reals& a, const Array& x, const Reals& b,
                 const Array& y);

/// r = A x - w M x, with a w for each column, for matrices as above. Returns the length of each
/// column over that of M x, both with the weights. `room` is as above, and apart from r.
Reals pencil_residuals(const Context& ctx, const Operand& a, const Operand* m, const Array& x,
                       const Reals& w, const Array& weights, const Array& r, const Array& room);

/// For each column, the first row whose magnitude is at least `share` of the largest. With 2
/// `parts` x is a real form, and the rows are the complex ones.
std::vector<Offset> leading_rows(const Context& ctx, const Array& x, int parts, double share);

/// Multiplies each column by the number of magnitude 1 that makes it positive in its row.
void make_positive_at(const Context& ctx, const Array& x, int parts,
                      const std::vector<Offset>& rows);

/// y = |x|
void set_magnitudes(const Context& ctx, const Array& x, const Array& y);

}  // namespace spadix::detail
