#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/formats/structure/array.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct Constant {
  Scalar value;
  KOKKOS_FUNCTION Scalar operator()(const Scalar& /*a*/, const Scalar& /*b*/) const {
    return value;
  }
};

template <class Scalar>
struct First {
  KOKKOS_FUNCTION Scalar operator()(const Scalar& a, const Scalar& /*b*/) const { return a; }
};

template <class Scalar>
struct Axpby {
  Scalar alpha;
  Scalar beta;
  KOKKOS_FUNCTION Scalar operator()(const Scalar& x, const Scalar& y) const {
    return beta == 0 ? alpha * x : alpha * x + beta * y;
  }
};

template <class From, class To>
struct Cast {
  Strided<const From> source;
  Strided<To> target;
  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const {
    target(i, j) = static_cast<To>(source(i, j));
  }
};

template <class From, class To>
void cast(const Context& ctx, const Array& source, const Array& target) {
  for_elements(ctx, "spadix::copy::cast", target.rows, target.cols,
               Cast<From, To>{source.strided<const From>(), target.strided<To>()});
}

template <class Scalar, class Function>
void update(const Context& ctx, const char* label, const Function& function, const Array& source,
            const Array& target) {
  map_elements(ctx, label, target.rows, target.cols, function, source.strided<const Scalar>(),
               target.strided<const Scalar>(), target.strided<Scalar>());
}

}  // namespace

bool Array::has_rows_of(Offset block_bytes) const {
  const Offset size = size_of(type);
  return has_unit_col_stride() && cols * size % block_bytes == 0 &&
         row_stride * size % block_bytes == 0 &&
         reinterpret_cast<std::intptr_t>(data) % block_bytes == 0;
}

Array Array::transposed() const {
  Array result = *this;
  std::swap(result.rows, result.cols);
  std::swap(result.row_stride, result.col_stride);
  return result;
}

Array Array::broadcast(Offset to_rows, Offset to_cols) const {
  Array result = *this;
  if (rows != to_rows) result.row_stride = 0;
  if (cols != to_cols) result.col_stride = 0;
  result.rows = to_rows;
  result.cols = to_cols;
  return result;
}

Array Array::columns(Offset first, Offset count) const {
  Array result = *this;
  result.cols = count;
  if (result.size() > 0) result.data = as<char>() + first * col_stride * size_of(type);
  return result;
}

Array Array::reshaped(Offset to_rows, Offset to_cols) const {
  return {owner, data, type, access, to_rows, to_cols, to_cols, 1};
}

Array scratch_array(const Context& ctx, const char* label, ScalarType type, Offset rows,
                    Offset cols) {
  if (static_cast<double>(rows) * static_cast<double>(cols) > 0x1p58) {
    throw Error(join(label, ": cannot allocate ", rows, " x ", cols, " elements"));
  }
  const Buffer<char> memory = ctx.scratch(label, rows * cols * size_of(type));
  return {memory, memory.get(), type, ctx.own_access(), rows, cols, cols, 1};
}

Array constant_array(const Context& ctx, ScalarType type, Offset rows, Offset cols, double value) {
  const Array element = scratch_array(ctx, "spadix::fill::constant", type, 1, 1);
  fill(ctx, element, value);
  return element.broadcast(rows, cols);
}

void fill(const Context& ctx, const Array& target, double value) {
  with_scalar(target.type, [&](auto zero) {
    using Scalar = decltype(zero);
    update<Scalar>(ctx, "spadix::fill::elements", Constant<Scalar>{static_cast<Scalar>(value)},
                   target, target);
  });
}

void axpby(const Context& ctx, double alpha, const Array& source, double beta,
           const Array& target) {
  with_scalar(target.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const Axpby<Scalar> function{static_cast<Scalar>(alpha), static_cast<Scalar>(beta)};
    update<Scalar>(ctx, "spadix::axpby::elements", function, source, target);
  });
}

void scale(const Context& ctx, double beta, const Array& target) {
  if (beta == 0) {
    fill(ctx, target, 0);
  } else if (beta != 1) {
    axpby(ctx, beta, target, 0, target);
  }
}

Array in_double(const Context& ctx, const Array& source) {
  Array wide =
      scratch_array(ctx, "spadix::copy::in_double", ScalarType::float64, source.rows, source.cols);
  copy(ctx, source, wide);
  return wide;
}

void copy(const Context& ctx, const Array& source, const Array& target) {
  if (source.type != target.type) {
    const bool widens = target.type == ScalarType::float64;
    return (widens ? cast<float, double> : cast<double, float>)(ctx, source, target);
  }
  with_scalar(target.type, [&](auto zero) {
    using Scalar = decltype(zero);
    update<Scalar>(ctx, "spadix::copy::elements", First<Scalar>{}, source, target);
  });
}

Array contiguous(const Context& ctx, const Array& source) {
  if (source.is_contiguous()) return source.reshaped(source.rows, source.cols);
  Array packed = scratch_array(ctx, "spadix::copy::packed", source.type, source.rows, source.cols);
  copy(ctx, source, packed);
  return packed;
}

double read_scalar(const Context& ctx, const Array& array) {
  return array.type == ScalarType::float32 ? ctx.read(array.as<const float>())
                                           : ctx.read(array.as<const double>());
}

std::vector<double> read_scalars(const Context& ctx, const std::vector<Array>& arrays) {
  const auto count = static_cast<Offset>(arrays.size());
  if (count == 0) return {};
  if (count == 1) return {read_scalar(ctx, arrays[0])};
  const Array all = scratch_array(ctx, "spadix::copy::numbers", ScalarType::float64, 1, count);
  for (Offset k = 0; k < count; ++k) copy(ctx, arrays[k], all.columns(k, 1));
  return ctx.read(all.as<const double>(), count);
}

}  // namespace spadix::detail
