#include <algorithm>
#include <cstdint>
#include <numeric>
#include <spadix/formats/structure/overlap.hpp>

namespace spadix::detail {
namespace {

std::intptr_t address(const Array& a) { return reinterpret_cast<std::intptr_t>(a.data); }

// How far an array's elements reach past its first one, counted modulo `period` elements. Axes
// whose stride is a multiple of the period add nothing. A period of zero counts plainly.
Offset reach_modulo(const Array& a, Offset period) {
  const auto along = [&](Offset extent, Offset stride) {
    return (extent - 1) * (period == 0 ? stride : stride % period);
  };
  return along(a.members, a.member_stride) + along(a.rows, a.row_stride) +
         along(a.cols, a.col_stride);
}

}  // namespace

bool may_overlap(const Array& a, const Array& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  if (is_complex(a.type)) return may_overlap(a.part(0), b) || may_overlap(a.part(1), b);
  if (is_complex(b.type) || address(a) > address(b)) return may_overlap(b, a);
  const Offset gap = (address(b) - address(a)) / size_of(a.type);
  if (gap > reach_modulo(a, 0)) return false;
  for (const Offset period :
       {a.row_stride, a.col_stride, a.member_stride, b.row_stride, b.col_stride, b.member_stride}) {
    if (period > 1 && gap % period > reach_modulo(a, period) &&
        gap % period + reach_modulo(b, period) < period) {
      return false;
    }
  }
  return true;
}

std::optional<std::pair<std::size_t, std::size_t>> find_overlap(
    const std::vector<const Array*>& arrays, std::size_t written) {
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t i, std::size_t k) {
    return address(*arrays[i]) < address(*arrays[k]);
  });
  for (auto i = order.begin(); i != order.end(); ++i) {
    const Array& a = *arrays[*i];
    const std::intptr_t last = address(a) + reach_modulo(a, 0) * size_of(a.type);
    for (auto k = i + 1; k != order.end() && address(*arrays[*k]) <= last; ++k) {
      if (std::min(*i, *k) < written && may_overlap(a, *arrays[*k])) return std::minmax(*i, *k);
    }
  }
  return std::nullopt;
}

bool overlaps_itself(const Array& a) {
  if (a.size() <= 1) return false;
  if (a.members > 1) {
    // Three axes count as apart only if one of them steps over all that the other two span.
    for (const Array& turned : {a, a.exchanged(), a.transposed().exchanged()}) {
      const Array first = turned.member(0);
      if (turned.members == 1 || turned.member_stride > reach_modulo(first, 0))
        return overlaps_itself(first);
    }
    return true;
  }
  // The nearest elements with one address are col_stride / step rows and row_stride / step columns
  // apart.
  const Offset step = std::gcd(a.row_stride, a.col_stride);
  return step == 0 || (a.col_stride / step < a.rows && a.row_stride / step < a.cols);
}

}  // namespace spadix::detail
