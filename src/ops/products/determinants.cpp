#include <spadix/error.hpp>
#include <spadix/ops/products/closed_forms.hpp>
#include <spadix/ops/products/elimination_kernel.hpp>
#include <spadix/ops/products/member_program.hpp>

namespace spadix::detail {
namespace {

/// A GPU's thread takes a member.
template <class T>
struct ClosedFormOfMember {
  SquareFunction function;
  int order;
  StridedBatch<const T> in;
  StridedBatch<T> out;
  Offset* singular;

  template <SquareFunction own, int n>
  KOKKOS_FORCEINLINE_FUNCTION bool try_form(Offset b) const {
    double a[n * n];
    double y[n * n];
    SPADIX_UNROLL
    for (int k = 0; k < n * n; ++k) a[k] = in(b, k / n, k % n);
    if (!closed_form<own, n, T>(a, y)) return false;
    SPADIX_UNROLL
    for (int k = 0; k < (own == SquareFunction::determinant ? 1 : n * n); ++k)
      out(b, k / n, k % n) = static_cast<T>(y[k]);
    return true;
  }
  template <int n>
  KOKKOS_FORCEINLINE_FUNCTION bool try_order(Offset b) const {
    if (function == SquareFunction::determinant) return try_form<SquareFunction::determinant, n>(b);
    if (function == SquareFunction::cofactors) return try_form<SquareFunction::cofactors, n>(b);
    return try_form<SquareFunction::inverse, n>(b);
  }

  KOKKOS_FUNCTION void operator()(Offset b) const {
    if (order == 1 ? try_order<1>(b) : order == 2 ? try_order<2>(b) : try_order<3>(b)) return;
    if (!eliminate_small(function, order, in.member(b), out.member(b)))
      Kokkos::atomic_fetch_min(singular, b);
  }
};

/// As `MemberProgram::cofactors_along`, with a thread for each element.
template <class T>
struct CofactorsAlong {
  StridedBatch<const T> a;
  StridedBatch<const T> g;
  StridedBatch<T> out;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const Offset b = k / 9;
    const int i = static_cast<int>(k % 9) / 3;
    const int j = static_cast<int>(k % 3);
    out(b, i, j) =
        minor_of(a.member(b), g.member(b), i, j) + minor_of(g.member(b), a.member(b), i, j);
  }
  KOKKOS_FUNCTION static T minor_of(const Strided<const T>& x, const Strided<const T>& y, int i,
                                    int j) {
    return x((i + 1) % 3, (j + 1) % 3) * y((i + 2) % 3, (j + 2) % 3) -
           x((i + 1) % 3, (j + 2) % 3) * y((i + 2) % 3, (j + 1) % 3);
  }
};

template <class T>
void square_function_by_members(const Context& ctx, const char* label, SquareFunction function,
                                const std::vector<Array>& in, const Array& out, bool is_closed) {
  const bool is_log = function == SquareFunction::log_determinant;
  const bool inverts = function == SquareFunction::inverse || is_log;
  const Buffer<char> flag = inverts ? ctx.scratch(label, sizeof(Offset)) : nullptr;
  auto* singular = reinterpret_cast<Offset*>(flag.get());
  if (inverts) set_numbers(ctx, label, singular, 1, out.members);
  if (is_closed && in.size() == 2) {
    for_each(ctx, label, 9 * out.members,
             CofactorsAlong<T>{in[0].strided_batch<const T>(), in[1].strided_batch<const T>(),
                               out.strided_batch<T>()},
             8);
  } else if (is_closed) {
    for_each(
        ctx, label, out.members,
        ClosedFormOfMember<T>{function, static_cast<int>(in[0].rows),
                              in[0].strided_batch<const T>(), out.strided_batch<T>(), singular},
        64);
  } else {
    eliminate_members<double, T>(ctx, label, function, in, out, singular);
  }
  if (!inverts) return;
  const Offset first = ctx.read<Offset>(singular);
  if (first < out.members) refuse_singular_member(first, out.members, is_log ? "logdet" : "inv");
}

}  // namespace

void refuse_singular_member(Offset member, Offset members, const char* op) {
  fail(op, members == 1 ? "the matrix" : join("member ", member, " of the batch of ", members),
       " is singular to working precision, or has an element that is not finite");
}

void square_function(const Context& ctx, SquareFunction function, const std::vector<Array>& in,
                     const Array& out) {
  const Array& a = in[0];
  if (out.size() == 0) return;
  if (a.rows == 0) {
    fill(ctx, out, 0);
    return fill(ctx, out.columns(0, 1), 1);
  }
  if constexpr (has_complex) {
    if (a.cols != a.rows) return complex_square_function(ctx, function, in, out);
  }
  const char* label =
      function == SquareFunction::inverse ? "spadix::inv::members" : "spadix::det::members";
  const bool is_closed =
      has_closed_form(a.rows, in.size()) && function != SquareFunction::log_determinant;
  if (is_closed && ctx.schedule() == Schedule::tiles) {
    MemberProgram program;
    const auto input = [&](const Array& x) {
      return program.input(x.rows, x.cols, x.members == 1);
    };
    const SlotMatrix matrix = input(a);
    program.output(in.size() == 2 ? program.cofactors_along(matrix, input(in[1]))
                                  : program.of_square(function, matrix));
    program.finish();
    return program.run(ctx, label, out.members, in, {out});
  }
  (out.type == ScalarType::float32
       ? square_function_by_members<float>
       : square_function_by_members<double>)(ctx, label, function, in, out, is_closed);
}

}  // namespace spadix::detail
