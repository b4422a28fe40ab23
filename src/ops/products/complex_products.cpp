// Brings a product with complex operands to the form that a kernel takes.
#include <spadix/ops/products/complex_parts.hpp>
#include <spadix/ops/products/complex_products.hpp>
#include <spadix/ops/products/spmm_kernel.hpp>

namespace spadix::detail {
namespace {

Array scratch_like(const Context& ctx, ScalarType type, const Array& like) {
  return scratch_array(ctx, "spadix::spmm::parts", type, like.rows, like.cols);
}

/// out = alpha a b + beta out, given product(alpha, a, b, beta, out) on real arrays.
template <class Product>
void product_of_parts(const Context& ctx, const Coefficient& alpha, const ComplexParts& a,
                      const ComplexParts& b, const Coefficient& beta, const Array& out,
                      const Product& product) {
  const auto real_part = [&](double factor, double kept, const Array& target) {
    product(factor, a.re, b.re, kept, target);
    if (a.sign * b.sign != 0) product(-factor * a.sign * b.sign, a.im, b.im, 1, target);
  };
  if (!is_complex(out.type)) return real_part(alpha.re, beta.re, out);
  const Array re = scratch_like(ctx, a.re.type, out);
  real_part(1, 0, re);
  if (a.sign == 0 && b.sign == 0) return blend_parts(ctx, alpha, split_parts(re), beta, out);
  const Array im = scratch_like(ctx, a.re.type, out);
  if (b.sign != 0) product(b.sign, a.re, b.im, 0, im);
  if (a.sign != 0) product(a.sign, a.im, b.re, b.sign != 0 ? 1 : 0, im);
  blend_parts(ctx, alpha, {re, im}, beta, out);
}

/// Whether `as_reals` suits a kernel, which may move a number's parts together.
bool has_whole_numbers(const Array& z) { return z.has_rows_of(size_of(z.type)); }

/// A complex dense operand with contiguous rows, unless too few of them are read to repay a copy.
std::optional<Array> interleaved_rows(const Context& ctx, const Operand& x, Offset reads) {
  if (!is_complex(x.values.type) || (x.conjugated && reads < x.rows())) return std::nullopt;
  const Array rows =
      x.conjugated ? scratch_like(ctx, x.values.type, x.values) : packed_rows(ctx, x.values, reads);
  if (x.conjugated) blend_parts(ctx, 1, split_parts(x.values, true), 0, rows);
  return has_whole_numbers(rows) ? std::optional(rows.as_reals()) : std::nullopt;
}

}  // namespace

void complex_spmm(const Context& ctx, const Coefficient& alpha, const Operand& a, const Operand& x,
                  const Coefficient& beta, const Array& y) {
  if (y.size() == 0) return;
  const bool has_complex_values = is_complex(a.values.type);
  const bool has_kernel = !has_complex_values || (a.support && !a.support.is_whole_rows());
  const Offset reads = a.support ? a.support.nnz() : a.values.size();
  const auto rows =
      has_kernel && is_complex(y.type) ? interleaved_rows(ctx, x, reads) : std::nullopt;
  if (!rows) {
    return product_of_parts(
        ctx, alpha, split_parts(a.values, a.conjugated), split_parts(x.values, x.conjugated), beta,
        y, [&](double factor, const Array& left, const Array& right, double kept, const Array& to) {
          spmm(ctx, factor, {a.support, left}, right, kept, to);
        });
  }
  const auto product = !has_complex_values                     ? spmm
                       : should_scatter(ctx, a.support, *rows) ? spmm_scattered
                                                               : spmm_by_rows;
  if (alpha.im == 0 && beta.im == 0 && has_whole_numbers(y))
    return product(ctx, alpha.re, a, *rows, beta.re, y.as_reals());
  const Array plain = scratch_like(ctx, y.type, y);
  product(ctx, 1, a, *rows, 0, plain.as_reals());
  blend_parts(ctx, alpha, split_parts(plain), beta, y);
}

// Each part of a complex dot product is a real one of twice the length, with v's parts as they lie
// and u's turned to meet them.
void complex_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u, const Operand& v,
                   const Coefficient& beta, const Operand& s) {
  const Offset nnz = s.support.nnz();
  if (nnz == 0) return;
  if (s.conjugated) {
    return complex_sddmm(ctx, alpha.conjugate(), conjugate_of(u), conjugate_of(v), beta.conjugate(),
                         conjugate_of(s));
  }
  if (u.rows() > v.rows()) return complex_sddmm(ctx, alpha, v, u, beta, s.transposed());
  const auto dots = [&](double factor, const Array& left, const Array& right, double kept,
                        const Array& to) {
    sddmm(ctx, factor, left, right, kept, {s.support, to});
  };
  const ComplexParts a = split_parts(u.values, u.conjugated);
  const ComplexParts b = split_parts(v.values, v.conjugated);
  const auto right =
      a.sign != 0 && nnz >= u.rows() ? interleaved_rows(ctx, {{}, v.values}, nnz) : std::nullopt;
  if (!right) return product_of_parts(ctx, alpha, a, b, beta, s.values, dots);

  const Array turned =
      scratch_array(ctx, "spadix::sddmm::turned", u.values.type, u.rows(), u.cols());
  const bool is_turned = a.sign != b.sign && has_whole_numbers(u.values);
  if (!is_turned) blend_parts(ctx, 1, {a.re, a.im, -a.sign * b.sign}, 0, turned);
  const Array left = (is_turned ? u.values : turned).as_reals();
  if (!is_complex(s.values.type)) return dots(alpha.re, left, *right, beta.re, s.values);
  const ComplexParts parts{scratch_like(ctx, a.re.type, s.values),
                           scratch_like(ctx, a.re.type, s.values), a.sign};
  dots(1, left, *right, 0, parts.re);
  blend_parts(ctx, 1, {a.im, a.re, a.sign * b.sign}, 0, turned);
  dots(1, turned.as_reals(), *right, 0, parts.im);
  blend_parts(ctx, alpha, parts, beta, s.values);
}

}  // namespace spadix::detail
