#include <array>
#include <cmath>
#include <spadix/backends/primitives/extended.hpp>
#include <spadix/backends/primitives/member_loops.hpp>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/ops/pointwise/reduce.hpp>
#include <spadix/ops/products/extended.hpp>

namespace spadix::detail {
namespace {

/// The arithmetic costs more than a choice of type for each element does.
struct AnyElements {
  AnyElements(const Array& array)
      : data(array.data),
        type(array.type),
        row_stride(array.row_stride),
        col_stride(array.col_stride),
        member_bytes(array.members > 1 ? array.member_stride * size_of(array.type) : 0) {}

  KOKKOS_FORCEINLINE_FUNCTION AnyElements member(Offset b) const {
    AnyElements own = *this;
    own.data = static_cast<char*>(data) + b * member_bytes;
    return own;
  }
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
  Offset member_bytes;
};

struct ExtendedArithmetic {
  Arithmetic arithmetic;
  AnyElements a;
  AnyElements b;
  AnyElements out;

  KOKKOS_FUNCTION ExtendedArithmetic member(Offset k) const {
    return {arithmetic, a.member(k), b.member(k), out.member(k)};
  }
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

/// A dense a may be cut into pieces of its columns. Then y has a's rows for each piece in turn.
struct ExtendedProduct : Adds<Extended> {
  struct Line : Span {
    Offset row;
  };

  RowEntries rows;  // without offsets if a is dense
  Offset height;
  Offset inner;
  Offset piece;
  AnyElements a;
  AnyElements x;
  AnyElements y;

  KOKKOS_FORCEINLINE_FUNCTION ExtendedProduct member(Offset b) const {
    return {{}, rows, height, inner, piece, a.member(b), x.member(b), y.member(b)};
  }
  KOKKOS_FORCEINLINE_FUNCTION Line line(Offset i) const {
    if (rows.offsets != nullptr) return {rows.row(i), i};
    if (piece == inner) return {{0, inner}, i};
    const Offset begin = i / height * piece;
    return {{begin, begin + piece < inner ? begin + piece : inner}, i % height};
  }
  KOKKOS_FORCEINLINE_FUNCTION Extended factor(const Line& line, Offset p) const {
    return rows.offsets == nullptr ? a(line.row, p) : a(0, rows.entry(p));
  }
  KOKKOS_FORCEINLINE_FUNCTION Offset row_of_x(Offset p) const {
    return rows.offsets == nullptr ? p : rows.columns[p];
  }
  template <class Number>
  KOKKOS_FORCEINLINE_FUNCTION static Number add_term(Number sum, Number of_a, Number of_x) {
    return sum + of_a * of_x;
  }
  KOKKOS_FORCEINLINE_FUNCTION Extended total(const Line& line, Offset j, Steps steps) const {
    Extended sum = 0;
    for (Offset p = steps.begin; p < steps.end; p += steps.step)
      sum = add_term(sum, factor(line, p), x(row_of_x(p), j));
    return sum;
  }
  KOKKOS_FORCEINLINE_FUNCTION void finish(Offset i, Offset j, Extended sum) const {
    y.set(i, j, sum);
  }
};

using InRange = TwoDoubles<false>;

InRange in_range(double high, double low = 0) {
  InRange x = high;
  x.low = low;
  return x;
}
InRange in_range(const Extended& x) { return in_range(x.high, x.low); }

/// A CPU's schedule for an x with contiguous rows: the lanes of a vector go across its columns.
template <class Element>
void sum_in_strips(const ExtendedProduct& kernel, Offset i, Offset begin, Offset end) {
  constexpr Offset strip = 32;
  const ExtendedProduct::Line line = kernel.line(i);
  for (Offset first = begin; first < end; first += strip) {
    const Offset width = std::min(strip, end - first);
    std::array<double, strip> high{};
    std::array<double, strip> low{};
    const auto strip_of_x = [&](Offset p) {
      return static_cast<const Element*>(kernel.x.data) + kernel.row_of_x(p) * kernel.x.row_stride +
             first;
    };
    for (Offset p = line.begin; p < line.end; ++p) {
      // This also keeps GCC from joining two rounds into a loop that it cannot vectorise.
      prefetch(strip_of_x(std::min(p + 4, line.end - 1)));
      const InRange factor = in_range(kernel.factor(line, p));
      const Element* row = strip_of_x(p);
      for (Offset j = 0; j < width; ++j) {
        const InRange sum =
            ExtendedProduct::add_term(in_range(high[j], low[j]), factor, in_range(row[j]));
        high[j] = sum.high;
        low[j] = sum.low;
      }
    }
    for (Offset j = 0; j < width; ++j) {
      kernel.finish(i, first + j,
                    std::isfinite(high[j])
                        ? Extended(high[j], low[j])
                        : kernel.total(line, first + j, {line.begin, line.end, 1}));
    }
  }
}

constexpr Offset work_per_operation = 16;

void product_in_pieces(const Context& ctx, const Operand& a, const Array& x, Offset piece,
                       const Array& y) {
  constexpr const char* label = "spadix::extended::product";
  constexpr Offset least_strip = 4;
  const RowEntries rows = a.support ? row_entries(ctx, a.support) : RowEntries{};
  const Offset work = work_per_operation / 4 * (a.support ? mean_length(a.support) : piece);
  const bool is_extended = x.type == ScalarType::extended;
  const bool in_strips =
      ctx.schedule() == Schedule::tiles && x.cols >= least_strip &&
      (is_extended ? x.has_unit_col_stride() : x.type == ScalarType::float64 && x.row_stride != 0);
  const Array packed = in_strips && !x.has_unit_col_stride() ? contiguous(ctx, x) : x;
  const ExtendedProduct kernel{{}, rows, a.values.rows, x.rows, piece, a.values, packed, y};
  if (!in_strips)
    return reduce_spans_of_members(ctx, label, y.members, y.rows, y.cols, work, kernel);
  for_row_pieces(ctx, label, y.members * y.rows, y.cols, 4 + work, false,
                 [&](Offset k, Offset begin, Offset end) {
                   const Offset b = k < y.rows ? 0 : k / y.rows;
                   const ExtendedProduct own = kernel.member(b);
                   is_extended ? sum_in_strips<Extended>(own, k - b * y.rows, begin, end)
                               : sum_in_strips<double>(own, k - b * y.rows, begin, end);
                 });
}

}  // namespace

void extended_arithmetic(const Context& ctx, Arithmetic arithmetic, const Array& a, const Array& b,
                         const Array& out) {
  for_elements_of_members(ctx, "spadix::extended::elements", out.members, out.rows, out.cols,
                          ExtendedArithmetic{arithmetic, a, b, out}, work_per_operation);
}

void extended_product(const Context& ctx, const Operand& a, const Array& x, const Array& y) {
  // A long dense sum is cut, so that threads can share a small result, and errors grow slowly.
  const Offset piece = std::max<Offset>(512, 8 * std::min(y.rows, y.cols));
  const Offset each = y.rows * y.cols;
  if (a.support || y.type != ScalarType::extended || !y.is_contiguous() || x.rows < 2 * piece ||
      each > 8 * x.rows) {
    return product_in_pieces(ctx, a, x, x.rows, y);
  }
  const Offset pieces = ceil_div(x.rows, piece);
  const Array sums =
      scratch_array(ctx, "spadix::extended::pieces", y.type, pieces * y.rows, y.cols, y.members);
  product_in_pieces(ctx, a, x, piece, sums);
  sum(ctx, sums.reshaped(pieces, each), y.reshaped(1, each));
}

void extended_residual(const Context& ctx, const Operand& a, const Array& b, const Array& x,
                       const Array& r) {
  const Array product =
      scratch_array(ctx, "spadix::extended::product", ScalarType::extended, b.rows, b.cols);
  extended_product(ctx, a, x, product);
  extended_arithmetic(ctx, Arithmetic::subtract, b, product, r);
}

}  // namespace spadix::detail
