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

/// target = function(source, target) in a batch, given a member's row and a column.
template <class From, class To, class Function>
struct UpdateMembers {
  Function function;
  StridedBatch<const From> source;
  StridedBatch<To> target;
  Offset rows;

  KOKKOS_FUNCTION void operator()(Offset b, Offset i, Offset j) const {
    To& own = target(b, i, j);
    own = function(static_cast<To>(source(b, i, j)), own);
  }
  KOKKOS_FUNCTION void operator()(Offset row, Offset j) const {
    (*this)(row / rows, row % rows, j);
  }
};

/// Puts the axes in the order of the target's memory, and makes both one matrix if strides allow.
void arrange(Array& source, Array& target) {
  if (target.members == 1) return;
  source = source.repeated(target.members);
  const auto apply_if = [&](bool wanted, Array (Array::*change)() const) {
    if (!wanted) return;
    source = (source.*change)();
    target = (target.*change)();
  };
  const auto is_before = [](Offset extent, Offset stride, Offset other, Offset other_stride) {
    return other > 1 && (extent == 1 || stride > other_stride);
  };
  for (int round = 0; round < 2; ++round) {
    const Array& t = target;
    apply_if(is_before(t.rows, t.row_stride, t.members, t.member_stride), &Array::exchanged);
    apply_if(is_before(t.cols, t.col_stride, t.rows, t.row_stride), &Array::transposed);
  }
  for (const Offset cols : {target.cols, target.rows * target.cols}) {
    const auto from = source.regrouped(1, target.size() / cols, cols);
    const auto to = target.regrouped(1, target.size() / cols, cols);
    if (!from || !to) continue;
    source = *from;
    target = *to;
    return;
  }
}

template <class From, class To, class Function>
void update_members(const Context& ctx, const char* label, const Function& function,
                    const Array& source, const Array& target) {
  const UpdateMembers<From, To, Function> update{function, source.strided_batch<const From>(),
                                                 target.strided_batch<To>(), target.rows};
  const Offset rows = target.rows;
  if (ctx.schedule() == Schedule::teams)
    return for_elements(ctx, label, target.members * rows, target.cols, update);
  for_rectangles(ctx, label, target.members * rows, target.cols, 2, false,
                 [&](const Rectangle& piece) {
                   const auto [top, bottom, left, right] = piece;
                   const auto own = update;
                   for (Offset b = top / rows, i = top % rows, row = top; row < bottom; ++row) {
                     for (Offset j = left; j < right; ++j) own(b, i, j);
                     if (++i == rows) ++b, i = 0;
                   }
                 });
}

template <class From, class To>
void cast(const Context& ctx, Array source, Array target) {
  const char* label = "spadix::copy::cast";
  if (target.size() == 0) return;
  arrange(source, target);
  if (target.members > 1) return update_members<From, To>(ctx, label, First<To>{}, source, target);
  for_elements(ctx, label, target.rows, target.cols,
               Cast<From, To>{source.strided<const From>(), target.strided<To>()});
}

/// Calls body(source, target) on real arrays that stand for two complex ones.
template <class Body>
void by_parts(Array source, Array target, const Body& body) {
  if (target.cols == 1 || (target.rows > 1 && target.row_stride == 1)) {
    source = source.transposed();
    target = target.transposed();
  }
  if (source.has_unit_col_stride() && target.has_unit_col_stride())
    return body(source.as_reals(), target.as_reals());
  for (const int k : {0, 1}) body(source.part(k), target.part(k));
}

template <class Scalar, class Function>
void update(const Context& ctx, const char* label, const Function& function, const Array& source,
            const Array& target) {
  if (target.members != 1) {
    if (target.size() == 0) return;
    Array from = source;
    Array to = target;
    arrange(from, to);
    return to.members == 1 ? update<Scalar>(ctx, label, function, from, to)
                           : update_members<Scalar, Scalar>(ctx, label, function, from, to);
  }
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
  return {owner, data, type, access, to_rows, to_cols, to_cols, 1, members, member_stride};
}

Array Array::member(Offset index) const {
  Array result = *this;
  if (members > 1 && size() > 0) result.data = as<char>() + index * member_stride * size_of(type);
  result.members = 1;
  result.member_stride = 0;
  return result;
}

Array Array::repeated(Offset count) const {
  Array result = *this;
  if (members != 1) return result;
  result.members = count;
  result.member_stride = 0;
  return result;
}

Array Array::exchanged() const {
  Array result = *this;
  std::swap(result.members, result.rows);
  std::swap(result.member_stride, result.row_stride);
  return result;
}

// From the last axis on, each new one is cut from a run of old ones that has a single stride.
std::optional<Array> Array::regrouped(Offset to_members, Offset to_rows, Offset to_cols) const {
  const Offset from[] = {cols, rows, members};
  const Offset steps[] = {col_stride, row_stride, member_stride};
  const Offset to[] = {to_cols, to_rows, to_members};
  Offset strides[] = {1, to_cols, to_rows * to_cols};
  Offset left = 1;  // of the run
  Offset stride = 1;
  for (int k = 0, next = 0; k < 3 && size() > 0; ++k) {
    for (; left % to[k] != 0; ++next) {
      if (from[next] == 1) continue;
      if (left == 1) stride = steps[next];
      if (steps[next] != stride * left) return std::nullopt;
      left *= from[next];
    }
    strides[k] = stride;
    stride *= to[k];
    left /= to[k];
  }
  return Array{owner,   data,       type,       access,     to_rows,
               to_cols, strides[1], strides[0], to_members, strides[2]};
}

Array Array::part(int index) const {
  Array result = *this;
  result.type = real_type(type);
  if (data != nullptr) result.data = as<char>() + index * size_of(result.type);
  result.row_stride *= 2;
  result.col_stride *= 2;
  result.member_stride *= 2;
  return result;
}

Array Array::as_reals() const {
  Array result = part(0);
  result.cols *= 2;
  result.col_stride = 1;
  return result;
}

Array scratch_array(const Context& ctx, const char* label, ScalarType type, Offset rows,
                    Offset cols, Offset members) {
  const double each = static_cast<double>(rows) * static_cast<double>(cols);
  if (each * static_cast<double>(std::max<Offset>(members, 1)) > 0x1p58) {
    throw Error(join(label, ": cannot allocate ", members == 1 ? "" : join(members, " x "), rows,
                     " x ", cols, " elements"));
  }
  const Buffer<char> memory = ctx.scratch(label, members * rows * cols * size_of(type));
  return {memory, memory.get(), type, ctx.own_access(), rows, cols, cols, 1, members, rows * cols};
}

Array constant_array(const Context& ctx, ScalarType type, Offset rows, Offset cols, double value) {
  const Array element = scratch_array(ctx, "spadix::fill::constant", type, 1, 1);
  fill(ctx, element, value);
  return element.broadcast(rows, cols);
}

void fill(const Context& ctx, const Array& target, double value) {
  if (is_complex(target.type)) {
    if (value == 0)
      return by_parts(target, target, [&](const Array&, const Array& to) { fill(ctx, to, 0); });
    fill(ctx, target.part(0), value);
    return fill(ctx, target.part(1), 0);
  }
  with_scalar(target.type, [&](auto zero) {
    using Scalar = decltype(zero);
    update<Scalar>(ctx, "spadix::fill::elements", Constant<Scalar>{static_cast<Scalar>(value)},
                   target, target);
  });
}

void axpby(const Context& ctx, double alpha, const Array& source, double beta,
           const Array& target) {
  if (is_complex(target.type)) {
    if (is_complex(source.type)) {
      return by_parts(source, target, [&](const Array& from, const Array& to) {
        axpby(ctx, alpha, from, beta, to);
      });
    }
    axpby(ctx, alpha, source, beta, target.part(0));
    return scale(ctx, beta, target.part(1));
  }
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
  const ScalarType type =
      is_complex(source.type) ? ScalarType::complex_double : ScalarType::float64;
  Array wide =
      scratch_array(ctx, "spadix::copy::in_double", type, source.rows, source.cols, source.members);
  copy(ctx, source, wide);
  return wide;
}

void copy(const Context& ctx, const Array& source, const Array& target) {
  if (is_complex(target.type)) {
    if (is_complex(source.type))
      return by_parts(source, target,
                      [&](const Array& from, const Array& to) { copy(ctx, from, to); });
    copy(ctx, source, target.part(0));
    return fill(ctx, target.part(1), 0);
  }
  if (source.type != target.type) {
    if (is_complex(source.type)) refuse_scalar(source.type);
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
  Array packed = scratch_array(ctx, "spadix::copy::packed", source.type, source.rows, source.cols,
                               source.members);
  copy(ctx, source, packed);
  return packed;
}

double read_scalar(const Context& ctx, const Array& array) {
  if (is_complex(array.type)) refuse_scalar(array.type);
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
