#include <spadix/backends/primitives/extended.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/products/extended.hpp>

namespace spadix::detail {
namespace {

/// The arithmetic costs more than a choice of type for each element does.
struct AnyElements {
  AnyElements(const Array& array)
      : data(array.data),
        type(array.type),
        row_stride(array.row_stride),
        col_stride(array.col_stride) {}

  KOKKOS_FORCEINLINE_FUNCTION Extended operator()(Offset i, Offset j) const {
    const Offset k = i * row_stride + j * col_stride;
    if (type == ScalarType::extended) return static_cast<const Extended*>(data)[k];
    return type == ScalarType::float64 ? static_cast<const double*>(data)[k]
                                       : static_cast<const float*>(data)[k];
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(Offset i, Offset j, Extended value) const {
    const Offset k = i * row_stride + j * col_stride;
    if (type == ScalarType::extended) static_cast<Extended*>(data)[k] = value;
    if (type == ScalarType::float64) static_cast<double*>(data)[k] = value.high;
    if (type == ScalarType::float32) static_cast<float*>(data)[k] = static_cast<float>(value.high);
  }

  void* data;
  ScalarType type;
  Offset row_stride;
  Offset col_stride;
};

struct ExtendedArithmetic {
  Arithmetic arithmetic;
  AnyElements a;
  AnyElements b;
  AnyElements out;

  KOKKOS_FUNCTION Extended result(Extended x, Extended y) const {
    if (arithmetic == Arithmetic::add) return x + y;
    if (arithmetic == Arithmetic::subtract) return x - y;
    if (arithmetic == Arithmetic::divide) return x / y;
    const bool is_zero = arithmetic == Arithmetic::multiply_if_both && (x.high == 0 || y.high == 0);
    return is_zero ? Extended(0) : x * y;
  }
  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const {
    out.set(i, j, result(a(i, j), b(i, j)));
  }
};

struct ExtendedProduct : Adds<Extended> {
  struct Line : Span {
    Offset row;
  };

  RowEntries rows;  // without offsets if a is dense
  Offset inner;
  AnyElements a;
  AnyElements x;
  AnyElements y;

  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset i) const {
    if (rows.offsets == nullptr) return {{0, inner}, i};
    return {rows.row(i), i};
  }
  KOKKOS_FORCEINLINE_FUNCTION Extended total(const Line& line, Offset j, Steps steps) const {
    const bool is_dense = rows.offsets == nullptr;
    Extended sum = 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      sum = sum + a(is_dense ? line.row : 0, is_dense ? p : rows.entry(p)) *
                      x(is_dense ? p : rows.columns[p], j);
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset j, Extended sum) const {
    y.set(i, j, sum);
  }
};

constexpr Offset work_per_operation = 16;

}  // namespace

void extended_arithmetic(const Context& ctx, Arithmetic arithmetic, const Array& a, const Array& b,
                         const Array& out) {
  for_elements(ctx, "spadix::extended::elements", out.rows, out.cols,
               ExtendedArithmetic{arithmetic, a, b, out}, work_per_operation);
}

void extended_product(const Context& ctx, const Operand& a, const Array& x, const Array& y) {
  const RowEntries rows = a.support ? row_entries(ctx, a.support) : RowEntries{};
  reduce_spans(ctx, "spadix::extended::product", y.rows, y.cols,
               work_per_operation / 4 * (a.support ? mean_length(a.support) : x.rows),
               ExtendedProduct{{}, rows, x.rows, a.values, x, y});
}

void extended_residual(const Context& ctx, const Operand& a, const Array& b, const Array& x,
                       const Array& r) {
  const Array product =
      scratch_array(ctx, "spadix::extended::product", ScalarType::extended, b.rows, b.cols);
  extended_product(ctx, a, x, product);
  extended_arithmetic(ctx, Arithmetic::subtract, b, product, r);
}

}  // namespace spadix::detail
