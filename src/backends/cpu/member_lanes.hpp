// A CPU's loops over a block of small matrices, with the lanes across the block. A slot holds one
// element of each matrix, and a matrix is a list of slots, by rows.
#pragma once

#include <spadix/backends/cpu/simd.hpp>

namespace spadix::detail {

inline constexpr int member_lanes = 32;

template <class T>
[[gnu::always_inline]] inline T* slot_at(T* slots, int slot) {
  return slots + Offset{slot} * member_lanes;
}

/// c = a b, into consecutive slots. No extent is zero.
template <class T>
struct LaneProduct {
  const T* slots;
  const int* a;
  const int* b;
  T* c;
  int rows;
  int inner;
  int cols;
};

template <class Width, class T>
void multiply_lanes(const LaneProduct<T>& shared) {
  Width::run([&shared] {
    constexpr int lanes = Width::template lanes<T>;
    constexpr int vectors = std::min(member_lanes / lanes, 8);
    constexpr int width = vectors * lanes;
    const LaneProduct<T> p = shared;
    for (int left = 0; left < member_lanes; left += width) {
      T* c = p.c + left;
      for (const int *a = p.a, *end = a + Offset{p.rows} * p.inner; a != end; a += p.inner) {
        for (int j = 0; j < p.cols; ++j, c += member_lanes) {
          Vector<T, lanes> sums[vectors] = {};
          SPADIX_ROLLED
          for (int k = 0; k < p.inner; ++k) {
            const T* x = opaque(slot_at(p.slots + left, a[k]));
            const T* y = opaque(slot_at(p.slots + left, p.b[k * p.cols + j]));
            SPADIX_UNROLL
            for (Offset v = 0; v < vectors; ++v)
              sums[v] += load_vector<lanes>(x + v * lanes) * load_vector<lanes>(y + v * lanes);
          }
          SPADIX_UNROLL
          for (Offset v = 0; v < vectors; ++v) store_vector<lanes>(c + v * lanes, sums[v]);
        }
      }
    }
  });
}

}  // namespace spadix::detail
