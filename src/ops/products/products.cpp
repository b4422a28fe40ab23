// What SpMM and SDDMM share, and the argument checks of their public forms.
#include <spadix/backends/runtime/buffer_pool.hpp>
#include <spadix/backends/runtime/device.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/reformat.hpp>
#include <spadix/ops/products/products.hpp>
#include <thread>

namespace spadix::detail {
namespace {

/// A vector as one column.
Array as_columns(const Operand& x) { return x.rank == 1 ? x.values.transposed() : x.values; }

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
  Array columns(const Array& dense) const {
    return sparse_first && x.rank == 2 ? dense : dense.transposed();
  }
  void check_result(const char* op, const NamedOperand& y) const {
    const Shape shape = x.rank == 1    ? Shape{1, 1, matrix().rows()}
                        : sparse_first ? Shape{2, a.rows(), x.cols()}
                                       : Shape{2, x.rows(), a.cols()};
    if (y.operand.shape() == shape) return;
    check_shape(op, y, shape,
                join("since A is ", to_string(a.shape()), " and X is ", to_string(x.shape())));
  }

  bool sparse_first;
  const Operand& a;
  const Operand& x;
};

void check_factors(const char* op, const Operand& u, const Operand& v, const NamedOperand& s) {
  const Array left = as_columns(u);
  const Array right = as_columns(v);
  if (left.cols == right.cols && s.operand.shape() == Shape{2, left.rows, right.rows}) return;
  fail(op, "U is ", to_string(u.shape()), ", V is ", to_string(v.shape()), " and ", s.name, " is ",
       to_string(s.operand.shape()), ", but they must be m x k, n x k and m x n");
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

}  // namespace

Array packed_rows(const Context& ctx, const Array& x, Offset reads) {
  if (reads < x.rows || ctx.tuning().direct == 2) return x;
  // A vector that straddles two cache lines costs two loads.
  const Offset per_line = cache_line / size_of(x.type);
  const bool aligns = ctx.schedule() == Schedule::tiles && x.cols > 2 * per_line &&
                      x.row_stride != 0 && reads >= 32 * x.rows;
  if (!aligns) return x.has_unit_col_stride() ? x : contiguous(ctx, x);
  if (x.has_unit_col_stride() && x.row_stride % (per_line / 2) == 0) return x;
  const Offset padded = ceil_div(x.cols, per_line) * per_line;
  Array packed =
      scratch_array(ctx, "spadix::copy::aligned", x.type, x.rows, padded).columns(0, x.cols);
  copy(ctx, x, packed);
  return packed;
}

Operand placement_of(const Context& ctx, const Operand& a) {
  const StructurePtr placement = row_placement(ctx, a.support.structure);
  return {{placement}, constant_array(ctx, a.values.type, 1, placement->nnz, 1)};
}

Array block_of(const Context& ctx, const Operand& a) {
  const Structure& s = *a.support.structure;
  return contiguous(ctx, a.values).reshaped(s.row_list->nnz, s.cols);
}

void checked_spmm(const Context& ctx, double alpha, const Operand& left, const Operand& right,
                  double beta, const Operand& y) {
  const Region region("spadix::spmm::call");
  const Product product("spmm", left, right);
  product.check_result("spmm", {"Y", y});
  check_operands(ctx, "spmm", {{"A", product.a}, {"X", product.x}}, {{"Y", y}});
  spmm(with_scratch(ctx, product.a), alpha, product.matrix(), product.columns(product.x.values),
       beta, product.columns(y.values));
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

  const Context ctx = with_scratch(given, product.a);
  const Operand a = product.matrix();
  da.support.transposed = a.support.transposed;
  const Array g = packed_rows(ctx, product.columns(elements_of(ctx, dy)), a.support.nnz());
  const Array x = product.columns(product.x.values);
  if (da.support == a.support) {
    return spmm_and_sddmm(ctx, a.transposed(), g, product.columns(dx.values), x, da.values);
  }
  sddmm(ctx, 1, g, x, 0, da);
  spmm(ctx, 1, a.transposed(), g, 0, product.columns(dx.values));
}

void checked_sddmm(const Context& ctx, double alpha, const Operand& u, const Operand& v,
                   double beta, const Operand& s) {
  const Region region("spadix::sddmm::call");
  check_factors("sddmm", u, v, {"S", s});
  check_operands(ctx, "sddmm", {{"U", u}, {"V", v}}, {{"S", s}});
  sddmm(with_scratch(ctx, s), alpha, as_columns(u), as_columns(v), beta, s);
}

void checked_sddmm_adjoint(const Context& ctx, const Operand& u, const Operand& v,
                           const Operand& ds, const Operand& du, const Operand& dv) {
  const char* op = "sddmm_adjoint";
  const Region region("spadix::sddmm_adjoint::call");
  check_factors(op, u, v, {"dS", ds});
  check_shape(op, {"dU", du}, u.shape(), "like U");
  check_shape(op, {"dV", dv}, v.shape(), "like V");
  check_operands(ctx, op, {{"U", u}, {"V", v}, {"dS", ds}}, {{"dU", du}, {"dV", dv}});
  const Context pooled = with_scratch(ctx, ds);
  spmm(pooled, 1, ds, as_columns(v), 0, as_columns(du));
  spmm(pooled, 1, ds.transposed(), as_columns(u), 0, as_columns(dv));
}

}  // namespace spadix::detail
