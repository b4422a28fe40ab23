#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/ops/products/complex_parts.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct BlendParts {
  struct Number {
    Scalar re;
    Scalar im;
  };

  StridedBatch<const Scalar> re;
  StridedBatch<const Scalar> im;
  StridedBatch<Scalar> out;  // the real parts
  Number alpha;
  Number beta;
  Scalar sign;
  Offset rows;

  /// A real factor has no 0 that would turn an infinity in one part into a NaN in the other.
  KOKKOS_FORCEINLINE_FUNCTION static Number times(Number factor, Number z) {
    if (factor.im == 0) return {factor.re * z.re, factor.re * z.im};
    return {factor.re * z.re - factor.im * z.im, factor.re * z.im + factor.im * z.re};
  }

  KOKKOS_FUNCTION void operator()(Offset b, Offset i, Offset j) const {
    Number z = times(alpha, {re(b, i, j), sign == 0 ? Scalar(0) : sign * im(b, i, j)});
    Scalar* target = &out(b, i, j);
    if (beta.re != 0 || beta.im != 0) {
      const Number old = times(beta, {target[0], target[1]});
      z = {z.re + old.re, z.im + old.im};
    }
    target[0] = z.re;
    target[1] = z.im;
  }
  KOKKOS_FUNCTION void operator()(Offset row, Offset j) const {
    (*this)(row / rows, row % rows, j);
  }

  /// With the strides known at compile time, the compiler vectorises the loop.
  template <int step>
  bool try_run(Offset b, Offset i, Offset begin, Offset end) const {
    if (re.first.col_stride != step || im.first.col_stride != step) return false;
    const Scalar* x = &re(b, i, 0);
    const Scalar* y = &im(b, i, 0);
    Scalar* z = &out(b, i, 0);
    const Scalar of_x = alpha.re;
    const Scalar of_y = alpha.re * sign;
    for (Offset j = begin; j < end; ++j) {
      z[2 * j] = of_x * x[j * step];
      z[2 * j + 1] = of_y * y[j * step];
    }
    return true;
  }

  void run(Offset row, Offset begin, Offset end) const {
    const Offset b = row < rows ? 0 : row / rows;
    const Offset i = row - b * rows;
    const bool is_plain =
        alpha.im == 0 && beta.re == 0 && beta.im == 0 && sign != 0 && out.first.col_stride == 2;
    if (is_plain && (try_run<1>(b, i, begin, end) || try_run<2>(b, i, begin, end))) return;
    const BlendParts local = *this;
    for (Offset j = begin; j < end; ++j) local(b, i, j);
  }
};

/// Puts the output's nearest elements along the rows, and makes those as long as strides allow.
void lengthen_rows(Array& re, Array& im, Array& out) {
  if (out.rows > 1 && (out.cols == 1 || out.row_stride < out.col_stride)) {
    for (Array* each : {&re, &im, &out}) *each = each->transposed();
  }
  for (const Offset members : {Offset{1}, out.members}) {
    const auto as_rows = [&](const Array& x) {
      return x.regrouped(members, 1, out.size() / members);
    };
    const auto x = as_rows(re);
    const auto y = as_rows(im);
    const auto z = as_rows(out);
    if (!x || !y || !z) continue;
    re = *x;
    im = *y;
    out = *z;
    return;
  }
}

bool lie_interleaved(const Array& re, const Array& im) {
  const Offset size = size_of(re.type);
  const auto is_paired = [](Offset extent, Offset stride, Offset other) {
    return extent == 1 || (stride == other && stride % 2 == 0);
  };
  const auto start = reinterpret_cast<std::intptr_t>(re.data);
  return reinterpret_cast<std::intptr_t>(im.data) == start + size && start % (2 * size) == 0 &&
         is_paired(re.rows, re.row_stride, im.row_stride) &&
         is_paired(re.cols, re.col_stride, im.col_stride);
}

}  // namespace

ComplexParts split_parts(const Array& z, bool conjugated) {
  if (!is_complex(z.type)) return {z, z, 0};
  return {z.part(0), z.part(1), conjugated ? -1.0 : 1.0};
}

void blend_parts(const Context& ctx, const Coefficient& alpha, const ComplexParts& z,
                 const Coefficient& beta, const Array& out) {
  if (out.size() == 0) return;
  Array re = z.re.repeated(out.members);
  Array im = z.im.repeated(out.members);
  Array to = out.part(0);
  lengthen_rows(re, im, to);
  with_scalar(to.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const char* label = "spadix::copy::interleaved";
    const BlendParts<Scalar> kernel{re.strided_batch<const Scalar>(),
                                    im.strided_batch<const Scalar>(),
                                    to.strided_batch<Scalar>(),
                                    {static_cast<Scalar>(alpha.re), static_cast<Scalar>(alpha.im)},
                                    {static_cast<Scalar>(beta.re), static_cast<Scalar>(beta.im)},
                                    static_cast<Scalar>(z.sign),
                                    to.rows};
    const Offset rows = to.members * to.rows;
    if (ctx.schedule() == Schedule::teams) {
      return for_each(ctx, label, rows * to.cols, FlatElement<BlendParts<Scalar>>{kernel, to.cols});
    }
    for_row_pieces(ctx, label, rows, to.cols, 4, runs_across(kernel.re.first, to.rows),
                   [&](Offset row, Offset begin, Offset end) { kernel.run(row, begin, end); });
  });
}

Array joined_parts(const Context& ctx, const Array& re, const Array& im) {
  const ScalarType type = complex_type(re.type);
  if (lie_interleaved(re, im)) {
    return {re.owner,          re.data,          type, re.access, re.rows, re.cols,
            re.row_stride / 2, re.col_stride / 2};
  }
  if (re.rows > 1 && re.row_stride == 0 && im.row_stride == 0) {
    const auto first_row = [](const Array& x) { return x.transposed().columns(0, 1).transposed(); };
    return joined_parts(ctx, first_row(re), first_row(im)).broadcast(re.rows, re.cols);
  }
  Array both = scratch_array(ctx, "spadix::copy::interleaved", type, re.rows, re.cols);
  blend_parts(ctx, 1, {re, im}, 0, both);
  return both;
}

}  // namespace spadix::detail
