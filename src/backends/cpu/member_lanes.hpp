// A CPU's loops over a block of small matrices, with the lanes across the block. A slot holds one
// element of each matrix, and a matrix is a list of slots, by rows.
#pragma once

#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/runtime/strided.hpp>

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

/// A short row of a stays in registers while the columns of b pass.
template <class Width, int inner, class T>
[[gnu::always_inline]] inline void multiply_short_rows(const LaneProduct<T>& p) {
  constexpr int lanes = Width::template lanes<T>;
  constexpr int vectors = std::min(member_lanes / lanes, Width::bytes == 64 ? 4 : 2);
  for (int left = 0; left < member_lanes; left += vectors * lanes) {
    T* c = p.c + left;
    for (const int *a = p.a, *end = a + Offset{p.rows} * inner; a != end; a += inner) {
      Vector<T, lanes> row[inner][vectors];
      SPADIX_UNROLL
      for (int k = 0; k < inner; ++k) {
        const T* x = opaque(slot_at(p.slots + left, a[k]));
        SPADIX_UNROLL
        for (Offset v = 0; v < vectors; ++v) row[k][v] = load_vector<lanes>(x + v * lanes);
      }
      SPADIX_ROLLED
      for (int j = 0; j < p.cols; ++j, c += member_lanes) {
        Vector<T, lanes> sums[vectors] = {};
        SPADIX_UNROLL
        for (int k = 0; k < inner; ++k) {
          const T* y = opaque(slot_at(p.slots + left, p.b[k * p.cols + j]));
          SPADIX_UNROLL
          for (Offset v = 0; v < vectors; ++v)
            sums[v] += row[k][v] * load_vector<lanes>(y + v * lanes);
        }
        SPADIX_UNROLL
        for (Offset v = 0; v < vectors; ++v) store_vector<lanes>(c + v * lanes, sums[v]);
      }
    }
  }
}

template <class Width, class T>
[[gnu::always_inline]] inline void multiply_any_rows(const LaneProduct<T>& p) {
  constexpr int lanes = Width::template lanes<T>;
  constexpr int vectors = std::min(member_lanes / lanes, 8);
  for (int left = 0; left < member_lanes; left += vectors * lanes) {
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
}

template <class Width, class T>
void multiply_lanes(const LaneProduct<T>& shared) {
  Width::run([&shared] {
    const LaneProduct<T> p = shared;
    if (p.inner == 2) return multiply_short_rows<Width, 2>(p);
    if (p.inner == 3) return multiply_short_rows<Width, 3>(p);
    if (p.inner == 4) return multiply_short_rows<Width, 4>(p);
    multiply_any_rows<Width>(p);
  });
}

/// Calls move(lane, k, element) for the k-th element of each member. It goes along the lanes, which
/// is too far from the order of memory for the processor to fetch ahead. So if the members lie one
/// after another, each pass asks for its share of the next block.
template <class T, class Move>
[[gnu::always_inline]] inline void visit_lanes(StridedBatch<T> block, int members, int rows,
                                               int cols, const Move& move) {
  const Offset step = block.member_stride;
  const bool is_packed = step == Offset{rows} * cols && members == member_lanes;
  auto next = reinterpret_cast<std::uintptr_t>(block.first.data) + sizeof(T) * members * step;
  for (int i = 0, k = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j, ++k) {
      for (std::size_t line = 0; is_packed && line < member_lanes * sizeof(T) / cache_line;
           ++line) {
        prefetch(reinterpret_cast<const void*>(next));  // NOLINT(performance-no-int-to-ptr)
        next += cache_line;
      }
      T* element = &block.first(i, j);
      SPADIX_UNROLL
      for (int lane = 0; lane < members; ++lane) move(lane, k, element[lane * step]);
    }
  }
}

/// Into consecutive slots. The lanes past the last member repeat it.
template <class T>
[[gnu::noinline]] void load_lanes(StridedBatch<const T> block, int members, int rows, int cols,
                                  T* slots) {
  visit_lanes(block, members, rows, cols,
              [slots](int lane, int k, const T& x) { slot_at(slots, k)[lane] = x; });
  for (int k = 0; members < member_lanes && k < rows * cols; ++k) {
    T* slot = slot_at(slots, k);
    std::fill(slot + members, slot + member_lanes, slot[members - 1]);
  }
}

template <class T>
[[gnu::noinline]] void store_lanes(const T* slots, const int* a, int members, int rows, int cols,
                                   StridedBatch<T> block) {
  visit_lanes(block, members, rows, cols,
              [slots, a](int lane, int k, T& x) { x = slot_at(slots, a[k])[lane]; });
}

/// The rows of a table that a block's members list, one member after another. An index ~k stands
/// for row k of those that are set aside, of which row 0 is none at all.
struct ListedLanes {
  const Index* list;
  int members;
  int rows;  // of a member
  int cols;
};

/// Into consecutive slots. `seams` has the table's row for each that is set aside. With a `width`
/// other than 0, that is the count of columns.
template <int width, class T>
[[gnu::noinline]] void gather_lanes(ListedLanes listed, const Index* seams, Strided<const T> table,
                                    T* slots) {
  const Offset cols = width > 0 ? width : listed.cols;
  const Offset rows = listed.rows;
  for (int lane = 0; lane < member_lanes; ++lane) {
    const Index* list = listed.list + std::min(lane, listed.members - 1) * rows;
    T* to = slots + lane;
    for (Offset i = 0; i < rows; ++i, to += cols * member_lanes) {
      Index row = list[i];
      if (__builtin_expect(row < 0, 0)) row = seams[~row];
      if (__builtin_expect(row < 0, 0)) {
        for (Offset j = 0; j < cols; ++j) to[j * member_lanes] = 0;
      } else {
        for (Offset j = 0; j < cols; ++j) to[j * member_lanes] = table(row, j);
      }
    }
  }
}

/// Its adjoint, for a contiguous table: adds the matrix `a` to the rows, in the list's order.
template <int width, class T>
[[gnu::noinline]] void scatter_lanes(ListedLanes listed, const T* slots, const int* a, T* table,
                                     T* aside) {
  const Offset cols = width > 0 ? width : listed.cols;
  const Offset rows = listed.rows;
  for (int lane = 0; lane < listed.members; ++lane) {
    const Index* list = listed.list + lane * rows;
    const T* own = slots + lane;
    for (Offset i = 0; i < rows; ++i) {
      const Offset row = list[i];
      if (__builtin_expect(row >= 0, 1)) {
        for (Offset j = 0; j < cols; ++j) table[row * cols + j] += *slot_at(own, a[i * cols + j]);
      } else if (~row != 0) {
        for (Offset j = 0; j < cols; ++j) aside[~row * cols + j] = *slot_at(own, a[i * cols + j]);
      }
    }
  }
}

}  // namespace spadix::detail
