#include <spadix/backends/primitives/loops.hpp>
#include <spadix/dist/sweep.hpp>
#include <spadix/grad/passes/differentiate.hpp>
#include <spadix/grad/passes/rounds.hpp>
#include <spadix/grad/runtime/pipeline.hpp>
#include <spadix/ops/pointwise/kernels.hpp>

namespace spadix::detail {
namespace {

/// The largest of this many products with random factors is near a row's sum of magnitudes. With
/// fewer, some row of a large system falls so far short that a regular root in float seems
/// singular.
constexpr int magnitude_probes = 12;

/// y = x times factors of either sign, from 3/4 to 3/2, that do not depend on the partition.
template <class Scalar>
struct ScrambleElements {
  const Scalar* x;
  Offset first;
  Offset probe;
  Scalar* y;

  KOKKOS_FUNCTION void operator()(Offset i) const {
    auto bits = static_cast<std::uint64_t>((first + i) * magnitude_probes + probe + 1);
    for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 31U)) * 0xBF58476D1CE4E5B9U;
    const auto size = static_cast<Scalar>(0.75 + 0.75 * 0x1p-24 * static_cast<double>(bits >> 40U));
    y[i] = x[i] * (((bits >> 39U) & 1U) != 0 ? size : -size);
  }
};

}  // namespace

Sweep Sweep::of(const Body& body, const Term& output) {
  const Setting& setting = body.setting;
  const Terms graph = simplified(setting, without_scaffolding(differentiated(setting, {output})));
  const Closure linear = closure_of(graph, {{body.direction, body.direction}}, 0);
  Values wanted;
  for (const Term& x : linear.captured) wanted.push_back({x, {}});
  wanted.push_back({body.unknown, {}});  // so that there is one
  const auto as_it_is = [](std::size_t, const Value& value, const AsWritten&) { return value; };
  return {schedule(setting, compile(setting, {std::move(wanted), {}}, as_it_is)), linear.holes,
          body.compiled(linear.results[0])};
}

SweepOperator::SweepOperator(const RootCall& call, const Sweep& sweep, const Array& u, Offset first)
    : call_(call), sweep_(sweep), first_(first) {
  const Context& ctx = call.space.ctx;
  const Body& body = call.problem.body;
  GivenLeaves given{{body.unknown, u.reshaped(body.unknown->rows, body.unknown->cols)}};
  for (std::size_t k = 0; k < call.parameters.size(); ++k)
    given.emplace_back(body.parameters[k], call.parameters[k]);
  call.problem.around(ctx, sweep.at_point, [&](const Plan& plan) {
    const Arrays found = run(ctx, plan, {}, given);
    for (std::size_t k = 0; k < sweep.holes.size(); ++k)
      known_.emplace_back(sweep.holes[k], found[k]);
    // The matrix of a solve does not depend on the direction, so all products share its set-up.
    for (const Term& x : sweep.product.steps) {
      if (x->is(Code::set_up)) known_.emplace_back(x, op_as<term::SetUp>(x)->view(*x, {}));
    }
  });
}

void SweepOperator::apply(const Array& x, const Array& y) const {
  const Context& ctx = call_.space.ctx;
  const Term& direction = call_.problem.body.direction;
  GivenLeaves given = known_;
  given.emplace_back(direction, Array());
  for (Offset j = 0; j < x.cols; ++j) {
    given.back().second =
        contiguous(ctx, x.columns(j, 1)).reshaped(direction->rows, direction->cols);
    const Array column = y.columns(j, 1);
    const Array result = column.is_contiguous() ? column : call_.space.vector();
    call_.problem.around(ctx, sweep_.product, [&](const Plan& plan) {
      run(ctx, plan, {result.reshaped(direction->rows, direction->cols)}, given);
    });
    if (!column.is_contiguous()) copy(ctx, result, column);
  }
}

void SweepOperator::apply_magnitudes(const Array& x, const Array& y) const {
  const Context& ctx = call_.space.ctx;
  const Array probe = call_.space.vector();
  const Array image = call_.space.vector();
  fill(ctx, y, 0);
  for (Offset j = 0; j < x.cols; ++j) {
    const Array sizes = contiguous(ctx, x.columns(j, 1));
    for (int k = 0; k < magnitude_probes; ++k) {
      with_scalar(x.type, [&](auto zero) {
        using Scalar = decltype(zero);
        for_each(ctx, "spadix::find_root::scramble", x.rows,
                 ScrambleElements<Scalar>{sizes.as<Scalar>(), first_, k, probe.as<Scalar>()});
      });
      apply(probe, image);
      pointwise::abs.run(ctx, image, image, image);
      pointwise::maximum.run(ctx, image, y.columns(j, 1), y.columns(j, 1));
    }
  }
}

void SweepOperator::exact_residual(const Array& b, const Array& x, const Array& r) const {
  apply(x, r);
  axpby(call_.space.ctx, 1, b, -1, r);
}

Array SweepOperator::values() const {
  const VectorSpace& space = call_.space;
  Array sizes = space.vector();
  apply_magnitudes(constant_array(space.ctx, space.type, space.length, 1, 1), sizes);
  return sizes;
}

}  // namespace spadix::detail
