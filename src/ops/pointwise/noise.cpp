#include <spadix/backends/primitives/loops.hpp>
#include <spadix/ops/pointwise/noise.hpp>
#include <spadix/ops/pointwise/split_mix.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct NoiseAtPositions {
  Strided<Scalar> out;
  Offset member_stride;
  Offset rows;
  Offset cols;
  std::uint64_t state;

  KOKKOS_FUNCTION void operator()(Offset at) const {
    const auto bits = static_cast<std::int64_t>(split_mix(state, at) >> 41);
    const Offset line = at / cols;
    out.row(line % rows).data[line / rows * member_stride + at % cols * out.col_stride] =
        static_cast<Scalar>((static_cast<double>(bits) + 0.5) * 0x1p-22 - 1);
  }
};

}  // namespace

void fill_with_noise(const Context& ctx, std::uint64_t stream, const Array& out) {
  with_scalar(out.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_each(ctx, "spadix::noise::fill", out.size(),
             NoiseAtPositions<Scalar>{out.strided<Scalar>(), out.member_stride, out.rows, out.cols,
                                      split_mix(stream, 0)});
  });
}

}  // namespace spadix::detail
