#include <algorithm>
#include <spadix/backends/cpu/narrow_gemm.hpp>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/backends/primitives/spans.hpp>
#include <spadix/ops/products/batched_gemm.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/ops/products/member_program.hpp>

namespace spadix::detail {
namespace {

/// The members one below the other, if strides can express that.
std::optional<Array> members_stacked(const Array& x) {
  return x.regrouped(1, x.members * x.rows, x.cols);
}

/// The sum over the members is one product, whose inner index runs through them all.
void gemm_summed(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                 const Array& c) {
  const Offset members = a.members == 1 ? b.members : a.members;
  const auto tall = [&](const Array& x) {
    const Array all = x.repeated(members);
    const std::optional<Array> view = members_stacked(all);
    return view ? *view : members_stacked(contiguous(ctx, all)).value();
  };
  const Array left = tall(a.transposed());
  gemm(ctx, alpha, left.transposed(), tall(b), beta, c);
}

/// If the members share `b`, they may be the rows of one product.
bool gemm_as_one(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                 const Array& c) {
  if (a.members == 1 || (b.members > 1 && b.member_stride != 0)) return false;
  const std::optional<Array> left = members_stacked(a);
  const std::optional<Array> result = members_stacked(c);
  if (!left || !result || result->rows > max_extent) return false;
  gemm(ctx, alpha, *left, b.member(0), beta, *result);
  return true;
}

void gemm_across_lanes(const Context& ctx, double alpha, const Array& a, const Array& b,
                       double beta, const Array& c) {
  MemberProgram program;
  const auto scaled = [&](const SlotMatrix& x, double factor) {
    if (factor == 1) return x;
    const int slot = program.constant(factor)(0, 0);
    return program.apply(pointwise::Opcode::multiply, x,
                         SlotMatrix::of(x.rows, x.cols, [&](Offset, Offset) { return slot; }));
  };
  const SlotMatrix left = program.input(a.rows, a.cols, a.members == 1);
  const SlotMatrix right = program.input(b.rows, b.cols, b.members == 1);
  SlotMatrix result = scaled(program.product(left, right), alpha);
  if (beta != 0) {
    const SlotMatrix before = scaled(program.input(c.rows, c.cols, false), beta);
    result = program.apply(pointwise::Opcode::add, result, before);
  }
  program.output(result);
  program.finish();
  program.run(ctx, "spadix::gemm::members", c.members, {a, b, c}, {c});
}

template <class Scalar>
void gemm_in_tiles(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                   const Array& c) {
  narrow_gemm<Scalar>(
      ctx,
      {c.rows, a.cols, c.cols, static_cast<Scalar>(alpha), a.strided<const Scalar>(),
       b.strided<const Scalar>(), static_cast<Scalar>(beta), c.strided<Scalar>()},
      {c.members, a.strided_batch<Scalar>().member_stride, b.strided_batch<Scalar>().member_stride,
       c.member_stride});
}

/// A line is a row of a member, and its span the inner extent.
template <class Scalar>
struct MemberDots : Adds<double> {
  struct Line : Span {
    StridedRow<const Scalar> left;
    Strided<const Scalar> right;
  };

  Offset rows;
  Offset inner;
  Scalar alpha;
  StridedBatch<const Scalar> a;
  StridedBatch<const Scalar> b;
  Scalar beta;
  StridedBatch<Scalar> c;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset k) const {
    return {{0, inner}, a.member(k / rows).row(k % rows), b.member(k / rows)};
  }
  KOKKOS_FORCEINLINE_FUNCTION double total(const Line& line, Offset j, Steps steps) const {
    double sum = 0;
    for (Offset p = steps.begin; p < steps.end;) {
      Scalar chain = 0;
      for (int count = 0; count < longest_chain && p < steps.end; ++count, p += steps.step)
        chain += line.left[p] * line.right(p, j);
      sum += chain;
    }
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset k, Offset j, double sum) const {
    blend(c(k / rows, k % rows, j), alpha, static_cast<Scalar>(sum), beta);
  }
};

template <class Scalar>
void gemm_by_dots(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                  const Array& c) {
  const MemberDots<Scalar> kernel{{},
                                  c.rows,
                                  a.cols,
                                  static_cast<Scalar>(alpha),
                                  a.strided_batch<const Scalar>(),
                                  b.strided_batch<const Scalar>(),
                                  static_cast<Scalar>(beta),
                                  c.strided_batch<Scalar>()};
  reduce_spans(ctx, "spadix::gemm::members", c.members * c.rows, c.cols, a.cols, kernel);
}

}  // namespace

void batched_gemm(const Context& ctx, double alpha, const Array& a, const Array& b, double beta,
                  const Array& c) {
  if (c.members == 1) return gemm_summed(ctx, alpha, a, b, beta, c);
  if (a.cols == 0) return scale(ctx, beta, c);

  const bool on_cpu = ctx.schedule() == Schedule::tiles;
  const Offset largest = std::max({a.rows * a.cols, b.rows * b.cols, c.rows * c.cols});
  const bool is_small = largest <= MemberProgram::most_elements && a.cols <= longest_chain;
  if (is_small && on_cpu) return gemm_across_lanes(ctx, alpha, a, b, beta, c);
  if (!is_small &&
      (gemm_as_one(ctx, alpha, a, b, beta, c) ||
       gemm_as_one(ctx, alpha, b.transposed(), a.transposed(), beta, c.transposed()))) {
    return;
  }

  const bool is_float = c.type == ScalarType::float32;
  if (on_cpu) {
    // A tile's lanes go along the rows of c.
    const auto multiply = is_float ? gemm_in_tiles<float> : gemm_in_tiles<double>;
    if (c.cols > 1 && (c.col_stride == 1 || c.row_stride != 1))
      return multiply(ctx, alpha, a, b, beta, c);
    return c.cols == 1 && a.col_stride == 1
               ? multiply(ctx, alpha, a, b, beta, c)
               : multiply(ctx, alpha, b.transposed(), a.transposed(), beta, c.transposed());
  }
  // Where one member keeps a GPU busy, the launches cost nothing beside what a BLAS's tiles save.
  constexpr Offset busy_side = 256;
  if (std::min({c.rows, a.cols, c.cols}) >= busy_side / 4 &&
      c.rows * c.cols >= busy_side * busy_side * busy_side / a.cols) {
    for (Offset k = 0; k < c.members; ++k)
      gemm(ctx, alpha, a.member(k), b.member(k), beta, c.member(k));
    return;
  }
  (is_float ? gemm_by_dots<float> : gemm_by_dots<double>)(ctx, alpha, a, b, beta, c);
}

}  // namespace spadix::detail
