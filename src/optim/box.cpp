#include <cmath>
#include <functional>
#include <iomanip>
#include <limits>
#include <spadix/backends/primitives/loops.hpp>
#include <spadix/error.hpp>
#include <spadix/ops/pointwise/vectors.hpp>
#include <spadix/optim/box.hpp>
#include <spadix/optim/parameters.hpp>

namespace spadix::detail {
namespace {

constexpr double no_bound = std::numeric_limits<double>::infinity();

template <class Scalar>
struct MarkEmpty {
  const Scalar* lower;
  const Scalar* upper;
  Scalar* marks;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    marks[k] = upper[k] - lower[k] >= 0 ? 0 : 1;  // NaN also for two infinities of one sign
  }
};

template <class Scalar>
struct ProjectElement {
  const Scalar* lower;
  const Scalar* upper;
  Scalar* x;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const Scalar raised = x[k] < lower[k] ? lower[k] : x[k];
    const Scalar most = upper[k];
    x[k] = raised > most ? most : raised;
  }
};

template <class Scalar>
struct MarkFree {
  const Scalar* lower;
  const Scalar* upper;
  const Scalar* x;
  const Scalar* v;
  double sign;
  double reach;
  Scalar* marks;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const double push = sign * v[k];
    const double end = x[k] + (reach > 0 ? reach * push : 0);
    const bool is_held = (lower[k] == upper[k]) | ((push <= 0) & (end <= lower[k])) |
                         ((push >= 0) & (end >= upper[k]));
    marks[k] = is_held ? 0 : 1;
  }
};

template <class Scalar>
struct KeepFree {
  const Scalar* free;
  const Scalar* v;
  bool keeps_finite;
  Scalar* out;

  KOKKOS_FUNCTION void operator()(Offset k) const {
    const Scalar value = v[k];
    out[k] = ((free[k] != 0) | (keeps_finite & (value * 0 == 0))) ? value : 0;
  }
};

Array box_row(const Context& ctx, ScalarType type, Offset count) {
  return scratch_array(ctx, "spadix::lbfgs::vector", type, 1, count);
}

Array free_marks(const Context& ctx, const Box& box, const Array& x, const Array& v, double sign,
                 double reach) {
  Array marks = box_row(ctx, x.type, x.cols);
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::lbfgs::free", x.cols,
             MarkFree<Scalar>{box.lower.as<Scalar>(), box.upper.as<Scalar>(), x.as<Scalar>(),
                              v.as<Scalar>(), sign, reach, marks.as<Scalar>()});
  });
  return marks;
}

void select_free(const Context& ctx, const Array& free, const Array& v, bool keeps_finite,
                 const Array& out) {
  with_scalar(v.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::lbfgs::keep", v.cols,
             KeepFree<Scalar>{free.as<Scalar>(), v.as<Scalar>(), keeps_finite, out.as<Scalar>()});
  });
}

std::vector<double> row_on_host(const Context& ctx, const Array& row) {
  const Array wide = in_double(ctx, row);
  return ctx.read(wide.as<const double>(), wide.size());
}

/// The shape of a dense parameter, or that of a sparse one's values().
Shape shape_of_values(const Operand& parameter) {
  const Support& at = parameter.support;
  if (!at) return parameter.shape();
  if (parameter.rank == 3) return {2, parameter.values.members, at.nnz()};
  if (at.is_whole_rows()) return {2, at.structure->row_list->nnz, at.structure->cols};
  return {1, 1, at.nnz()};
}

/// The nearest float that is not below `value`, or for a `side` of -1 not above it.
double float_beside(double value, int side) {
  constexpr double most = std::numeric_limits<float>::max();
  if (!std::isfinite(value)) return value;
  if (std::abs(value) > most) return side * value > 0 ? side * no_bound : -side * most;
  const auto nearest = static_cast<float>(value);
  return side * (nearest - value) >= 0
             ? nearest
             : std::nextafter(nearest, static_cast<float>(side * no_bound));
}

void check_room(const Context& ctx, const char* op, const char* name, const Box& box) {
  const Array marks = box_row(ctx, box.lower.type, box.lower.cols);
  with_scalar(marks.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::lbfgs::check_bounds", marks.cols,
             MarkEmpty<Scalar>{box.lower.as<Scalar>(), box.upper.as<Scalar>(), marks.as<Scalar>()});
  });
  if (length_of(ctx, marks) == 0) return;
  const std::vector<double> lower = row_on_host(ctx, box.lower);
  const std::vector<double> upper = row_on_host(ctx, box.upper);
  std::size_t k = 0;
  while (k + 1 < lower.size() && upper[k] - lower[k] >= 0) ++k;
  fail(op, std::setprecision(marks.type == ScalarType::float32 ? 9 : 15), "value ", k, " of ", name,
       " has the lower bound ", lower[k], " and the upper bound ", upper[k], ", but no ",
       name_of(marks.type), " lies between them");
}

}  // namespace

Box Box::of(const Context& ctx, const char* op, const NamedOperand& parameter, const Bound& lower,
            const Bound& upper) {
  const Array& values = parameter.operand.values;
  if (is_complex(values.type)) {
    fail(op, parameter.name, " is complex, and complex numbers have no order: make its parts, or ",
         "its modulus and phase, two real parameters");
  }
  const double* low = std::get_if<double>(&lower);
  const double* high = std::get_if<double>(&upper);
  const bool is_fixed = low != nullptr && high != nullptr && *low == *high;
  const auto row_of = [&](const char* name, const Bound& bound, int inwards) {
    Array row = box_row(ctx, values.type, values.size());
    if (const double* number = std::get_if<double>(&bound)) {
      const bool rounds = values.type == ScalarType::float32 && !is_fixed;
      fill(ctx, row, rounds ? float_beside(*number, inwards) : *number);
      return row;
    }
    const auto& view = std::get<Operand>(bound);
    check_shape(op, {name, view}, shape_of_values(parameter.operand),
                join(parameter.operand.support ? "like the values of " : "like ", parameter.name));
    check_operands(ctx, op, {{name, view}, parameter});
    if (is_complex(view.values.type)) fail(op, name, " is complex, but must be real");
    copy(ctx, view.values, shaped_like(row, view.values));
    return row;
  };
  Box box{row_of("the lower bound", lower, 1), row_of("the upper bound", upper, -1)};
  check_room(ctx, op, parameter.name, box);
  return box;
}

Box Box::unbounded(const Context& ctx, ScalarType type, Offset count) {
  Box box{box_row(ctx, type, count), box_row(ctx, type, count)};
  fill(ctx, box.lower, -no_bound);
  fill(ctx, box.upper, no_bound);
  return box;
}

double Box::checksum(const Context& ctx) const {
  std::uint64_t sum = 0;
  for (const Array* side : {&lower, &upper}) {
    for (const double value : row_on_host(ctx, *side)) sum = 31 * sum + std::hash<double>()(value);
  }
  return static_cast<double>(sum);
}

void Box::project(const Context& ctx, const Array& x) const {
  with_scalar(x.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::lbfgs::project", x.cols,
             ProjectElement<Scalar>{lower.as<Scalar>(), upper.as<Scalar>(), x.as<Scalar>()});
  });
}

Array Box::free_along(const Context& ctx, const Array& x, const Array& v, double length) const {
  return free_marks(ctx, *this, x, v, std::copysign(1.0, length), std::abs(length));
}

Array Box::free_at(const Context& ctx, const Array& x, const Array& v, double sign) const {
  return free_marks(ctx, *this, x, v, sign, 0);
}

void keep_free(const Context& ctx, const Array& free, const Array& v, const Array& out) {
  select_free(ctx, free, v, false, out);
}

void clear_held_infinities(const Context& ctx, const Array& free, const Array& v) {
  select_free(ctx, free, v, true, v);
}

}  // namespace spadix::detail
