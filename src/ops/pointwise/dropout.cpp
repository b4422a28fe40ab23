#include <spadix/formats/structure/member_entries.hpp>
#include <spadix/ops/pointwise/dropout.hpp>
#include <spadix/ops/pointwise/split_mix.hpp>

namespace spadix::detail {
namespace {

template <class Scalar>
struct DropoutFactors {
  Strided<Scalar> out;
  Offset member_stride;
  std::uint64_t seed;
  std::uint64_t state;
  std::int64_t threshold;  // of 53 random bits
  Scalar kept;
  bool transposed;

  KOKKOS_FUNCTION DropoutFactors member(Offset b) const {
    DropoutFactors own = *this;
    own.out.data += b * member_stride;
    own.state = split_mix(seed, b);
    return own;
  }

  // Unsigned indices and a signed comparison are what a CPU's vectors do fastest.
  KOKKOS_FUNCTION Scalar factor(std::uint64_t i, std::uint64_t j) const {
    const auto bits = static_cast<std::int64_t>(split_mix(state, (i << 32) + j) >> 11);
    return bits >= threshold ? kept : Scalar(0);
  }
  KOKKOS_FUNCTION void operator()(Offset i, Offset j) const { out(i, j) = factor(i, j); }
  KOKKOS_FUNCTION void operator()(Offset entry, Offset i, Offset j) const {
    const auto row = static_cast<std::uint32_t>(i);
    const auto column = static_cast<std::uint32_t>(j);
    out(0, entry) = transposed ? factor(column, row) : factor(row, column);
  }
};

}  // namespace

void dropout_factors(const Context& ctx, double rate, std::uint64_t seed, const Operand& out) {
  const char* label = "spadix::dropout::factors";
  with_scalar(out.values.type, [&](auto zero) {
    using Scalar = decltype(zero);
    const DropoutFactors<Scalar> kernel{out.values.strided<Scalar>(),
                                        out.values.member_stride,
                                        seed,
                                        split_mix(seed, 0),
                                        static_cast<std::int64_t>(rate * 0x1p53),
                                        static_cast<Scalar>(rate < 1 ? 1 / (1 - rate) : 0),
                                        out.support.transposed};
    if (out.support) {
      for_entries_of_members(ctx, label, out.values.members, out.support.structure, kernel);
    } else {
      for_elements_of_members(ctx, label, out.values.members, out.values.rows, out.values.cols,
                              kernel);
    }
  });
}

}  // namespace spadix::detail
