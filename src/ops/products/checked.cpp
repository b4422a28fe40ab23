#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/backends/runtime/device.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/products/batched.hpp>
#include <spadix/ops/products/checked.hpp>
#include <spadix/ops/products/complex_batches.hpp>
#include <thread>

namespace spadix::detail {
namespace {

bool holds_complex(const Operand& x) { return is_complex(x.values.type); }

/// A vector as one column.
Operand as_columns(const Operand& x) { return x.rank == 1 ? x.transposed() : x; }

/// A x or x A, turned into the first form.
struct Product {
  Product(const char* op, const Operand& left, const Operand& right)
      : sparse_first(static_cast<bool>(left.support)),
        a(sparse_first ? left : right),
        x(sparse_first ? right : left) {
    const Offset inner = x.rank == 1 || !sparse_first ? x.cols() : x.rows();
    if (inner != matrix().cols()) {
      fail(op, "A is ", to_string(a.shape()), " and X is ", to_string(x.shape()), ", so ",
           sparse_first ? "A X" : "X A", " does not exist");
    }
  }

  Operand matrix() const { return sparse_first ? a : a.transposed(); }
  Operand columns(const Operand& dense) const {
    return sparse_first && x.rank > 1 ? dense : dense.transposed();
  }
  void check_result(const char* op, const NamedOperand& y) const {
    Shape shape = x.rank == 1    ? Shape{1, 1, matrix().rows()}
                  : sparse_first ? Shape{x.rank, a.rows(), x.cols(), x.values.members}
                                 : Shape{x.rank, x.rows(), a.cols(), x.values.members};
    if (x.rank > 1 && y.operand.rank == 3 && shape.members == 1)
      shape = shape.batch_of(y.operand.values.members);
    if (y.operand.shape() == shape) return;
    check_shape(op, y, shape,
                join("since A is ", to_string(a.shape()), " and X is ", to_string(x.shape())));
  }

  bool sparse_first;
  const Operand& a;
  const Operand& x;
};

void check_factors(const char* op, const Operand& u, const Operand& v, const NamedOperand& s) {
  const Array left = as_columns(u).values;
  const Array right = as_columns(v).values;
  if (left.members != right.members && left.members != 1 && right.members != 1) {
    fail(op, "U is ", to_string(u.shape()), " and V is ", to_string(v.shape()),
         ", whose batches do not broadcast: they must be equally long, or one must be 1");
  }
  if (left.cols == right.cols && s.operand.shape() == Shape{2, left.rows, right.rows}) return;
  fail(op, "U is ", to_string(u.shape()), ", V is ", to_string(v.shape()), " and ", s.name, " is ",
       to_string(s.operand.shape()), ", but they must be m x k, n x k and m x n");
}

void check_holds_result(const char* op, const Coefficient& alpha, const NamedOperand& left,
                        const NamedOperand& right, const Coefficient& beta,
                        const NamedOperand& output) {
  const char* cause = holds_complex(left.operand)    ? left.name
                      : holds_complex(right.operand) ? right.name
                      : alpha.is_complex             ? "alpha"
                      : beta.is_complex              ? "beta"
                                                     : nullptr;
  if (cause == nullptr || holds_complex(output.operand)) return;
  const ScalarType type = output.operand.values.type;
  fail(op, cause, " is complex, so ", output.name, " must hold ", name_of(complex_type(type)),
       ", but it holds ", name_of(type));
}

void check_cotangent(const char* op, const NamedOperand& cotangent, const NamedOperand& primal) {
  const ScalarType wanted = primal.operand.values.type;
  if (cotangent.operand.values.type == wanted) return;
  fail(op, cotangent.name, " holds ", name_of(cotangent.operand.values.type), " but must hold ",
       name_of(wanted), ", like ", primal.name);
}

/// To allocate or free a device's memory is to wait for it. So a product that has no pool uses one
/// that stays with the pattern, for its queue and its thread.
Context with_scratch(const Context& ctx, const Operand& a) {
  if (ctx.schedule() == Schedule::tiles || ctx.pool() != nullptr) return ctx;
  if (!a.support) return ctx.with_pool();
  const auto thread = static_cast<Offset>(std::hash<std::thread::id>()(std::this_thread::get_id()));
  const auto pool = *a.support.structure->cached(ctx, [] { return std::make_shared<BufferPool>(); },
                                                 nullptr, {queue_of(ctx), thread});
  pool->next_round();
  return ctx.with_pool(pool);
}

void multiply(const Context& ctx, const Coefficient& alpha, const Operand& a, const Operand& x,
              const Coefficient& beta, const Array& y) {
  if constexpr (has_complex) {
    if (any_complex(a.values, x.values, y)) return complex_batched_spmm(ctx, alpha, a, x, beta, y);
  }
  batched_spmm(ctx, alpha.re, a, x.values, beta.re, y);
}

void multiply_at(const Context& ctx, const Coefficient& alpha, const Operand& u, const Operand& v,
                 const Coefficient& beta, const Operand& s) {
  if constexpr (has_complex) {
    if (any_complex(u.values, v.values, s.values))
      return complex_batched_sddmm(ctx, alpha, u, v, beta, s);
  }
  batched_sddmm(ctx, alpha.re, u.values, v.values, beta.re, s);
}

}  // namespace

void checked_spmm(const Context& ctx, const Coefficient& alpha, const Operand& left,
                  const Operand& right, const Coefficient& beta, const Operand& y) {
  const char* op = "spmm";
  const Region region("spadix::spmm::call");
  const Product product(op, left, right);
  product.check_result(op, {"Y", y});
  check_operands(ctx, op, {{"A", product.a}, {"X", product.x}}, {{"Y", y}});
  check_holds_result(op, alpha, {"A", product.a}, {"X", product.x}, beta, {"Y", y});
  multiply(with_scratch(ctx, product.a), alpha, product.matrix(), product.columns(product.x), beta,
           product.columns(y).values);
}

void checked_spmm_adjoint(const Context& given, const Operand& left, const Operand& right,
                          const Operand& dy, const Operand& dleft, const Operand& dright) {
  const char* op = "spmm_adjoint";
  const Region region("spadix::spmm_adjoint::call");
  const Product product(op, left, right);
  const Operand& dx = product.sparse_first ? dright : dleft;
  Operand da = product.sparse_first ? dleft : dright;
  da.support.transposed = false;
  product.check_result(op, {"dY", dy});
  check_shape(op, {"dX", dx}, product.x.shape(), "like X");
  check_shape(op, {"dA", da}, Operand{{product.a.support.structure}, {}}.shape(), "like A");
  check_operands(given, op, {{"A", product.a}, {"X", product.x}, {"dY", dy}},
                 {{"dA", da}, {"dX", dx}});
  check_cotangent(op, {"dA", da}, {"A", product.a});
  check_cotangent(op, {"dX", dx}, {"X", product.x});

  const Context ctx = with_scratch(given, product.a);
  const Operand a = product.matrix();
  da.support.transposed = a.support.transposed;
  da.conjugated = a.conjugated;
  Operand g = product.columns({{}, elements_of(ctx, dy)});
  const Operand x = product.columns(product.x);
  const Array to = product.columns(dx).values;
  if (g.values.members == 1) g.values = packed_rows(ctx, g.values, a.support.nnz());
  if (da.support == a.support && !any_complex(a.values, x.values, g.values))
    return batched_spmm_and_sddmm(ctx, a.transposed(), g.values, to, x.values, da.values);
  multiply_at(ctx, 1, g, conjugate_of(x), 0, da);
  multiply(ctx, 1, conjugate_of(a.transposed()), g, 0, to);
}

void checked_sddmm(const Context& ctx, const Coefficient& alpha, const Operand& u, const Operand& v,
                   const Coefficient& beta, const Operand& s) {
  const char* op = "sddmm";
  const Region region("spadix::sddmm::call");
  check_factors(op, u, v, {"S", s});
  check_operands(ctx, op, {{"U", u}, {"V", v}}, {{"S", s}});
  check_holds_result(op, alpha, {"U", u}, {"V", v}, beta, {"S", s});
  multiply_at(with_scratch(ctx, s), alpha, as_columns(u), as_columns(v), beta, s);
}

void checked_sddmm_adjoint(const Context& ctx, const Operand& u, const Operand& v,
                           const Operand& ds, const Operand& du, const Operand& dv) {
  const char* op = "sddmm_adjoint";
  const Region region("spadix::sddmm_adjoint::call");
  check_factors(op, u, v, {"dS", ds});
  check_shape(op, {"dU", du}, u.shape(), "like U");
  check_shape(op, {"dV", dv}, v.shape(), "like V");
  check_operands(ctx, op, {{"U", u}, {"V", v}, {"dS", ds}}, {{"dU", du}, {"dV", dv}});
  check_cotangent(op, {"dU", du}, {"U", u});
  check_cotangent(op, {"dV", dv}, {"V", v});
  const Context pooled = with_scratch(ctx, ds);
  multiply(pooled, 1, ds, conjugate_of(as_columns(v)), 0, as_columns(du).values);
  multiply(pooled, 1, ds.transposed(), conjugate_of(as_columns(u)), 0, as_columns(dv).values);
}

}  // namespace spadix::detail
