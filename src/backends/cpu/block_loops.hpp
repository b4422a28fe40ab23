// A CPU's loops over a block of elements that stays in its nearest cache.
#pragma once

#include <spadix/backends/cpu/simd.hpp>
#include <spadix/backends/runtime/independent.hpp>
#include <spadix/backends/runtime/strided.hpp>

namespace spadix::detail {

/// A width whose vectors fit registers. An emulated one would compare a lane at a time.
template <class Vectors>
#ifdef SPADIX_EMULATE_AVX512
using InHardware = std::conditional_t<Vectors::bytes == 64, Width<16>, Vectors>;
#else
using InHardware = Vectors;
#endif

/// Returns `goes_on`, by a branch that the compiler merges with no other. From such a branch in
/// each case of an interpreter's switch, a processor predicts the next case. Without them, Zen 3
/// takes up to three times as long.
template <int which>
[[gnu::always_inline]] inline bool own_branch(bool goes_on) {
#if defined(__GNUC__) && !defined(__CUDA_ARCH__)
  if (__builtin_expect(static_cast<long>(goes_on), 1) != 0) return true;
  asm volatile("" : : "i"(which));
#endif
  return goes_on;
}

/// After each chunk of elements an operand moves on by its step. With a step of 0, one chunk of
/// copies stands for a number, so one loop serves all kinds of operand. `out` may be exactly one.
template <class T>
struct BlockOperands {
  const T* a;
  const T* b;
  T* out;
  int a_step;
  int b_step;
  int count;
};

template <int chunk, class T, class Function>
[[gnu::always_inline]] inline void map_block(const BlockOperands<T>& block, const Function& f) {
  const T* a = block.a;
  const T* b = block.b;
  T* out = block.out;
  const Offset a_step = block.a_step;
  const Offset b_step = block.b_step;
  const unsigned rest = static_cast<unsigned>(block.count) % chunk;
  for (T* const end = out + (block.count - rest); out != end; out += chunk) {
    SPADIX_INDEPENDENT
    for (int k = 0; k < chunk; ++k) out[k] = f(a[k], b[k]);
    a += a_step;
    b += b_step;
  }
  SPADIX_INDEPENDENT
  for (unsigned k = 0; k < rest; ++k) out[k] = f(a[k], b[k]);
}

/// y = f(x), and the slope that f's adjoint applies. `y` may be exactly `x`.
template <int count, class T, class Function, class Adjoint>
[[gnu::always_inline]] inline void map_pair(const T* x, T* y, T* slope, const Function& f,
                                            const Adjoint& adjoint) {
  SPADIX_INDEPENDENT
  for (int k = 0; k < count; ++k) {
    const T own = x[k];
    y[k] = f(own, own);
    slope[k] = adjoint(T(1), own);
  }
}

/// Between a strided matrix and a contiguous one, in the order of the first.
template <bool gathers, class T>
[[gnu::always_inline]] inline void copy_block(Strided<T> far, T* near, int rows, int cols) {
  const auto move = [](T& outer, T& inner) { gathers ? inner = outer : outer = inner; };
  if (far.col_stride == 1 && cols >= 8) {
    for (Offset i = 0; i < rows; ++i) {
      SPADIX_INDEPENDENT
      for (int j = 0; j < cols; ++j) move(far.data[i * far.row_stride + j], near[i * cols + j]);
    }
  } else if (rows >= 8 && (far.row_stride < far.col_stride || cols < 8)) {
    for (int j = 0; j < cols; ++j) {
      for (Offset i = 0; i < rows; ++i) move(far(i, j), near[i * cols + j]);
    }
  } else {
    for (Offset i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) move(far(i, j), near[i * cols + j]);
    }
  }
}

/// out(i, j) = column[i], in a contiguous block.
template <int lanes, class T>
[[gnu::always_inline]] inline void spread_block(const T* column, T* out, int rows, int cols) {
  const T* const end = out + Offset{rows} * cols;
  for (int i = 0; i < rows; ++i, out += cols) {
    const T x = column[i];
    const auto copies = make_vector<T, lanes>([x](int) { return x; });
    int j = 0;
    for (; j + 4 * lanes <= cols; j += 4 * lanes) {
      for (int k = 0; k < 4; ++k) store_vector<lanes>(out + j + k * lanes, copies);
    }
    // The next row overwrites what is stored past the end of this one.
    for (; j < cols && end - (out + j) >= lanes; j += lanes) store_vector<lanes>(out + j, copies);
    for (; j < cols; ++j) out[j] = x;
  }
}

/// The sum of each row of a contiguous block, in 32 chains where the rows are that long.
template <int lanes, class T>
[[gnu::always_inline]] inline void sum_block_rows(const T* in, T* sums, int rows, int cols) {
  constexpr int vectors = 32 / lanes;
  for (int i = 0; i < rows; ++i, in += cols) {
    int j = 0;
    T total = 0;
    if (cols >= lanes) {
      Vector<T, lanes> chains[vectors] = {};
      for (; j + 32 <= cols; j += 32) {
        SPADIX_UNROLL
        for (int k = 0; k < vectors; ++k) chains[k] += load_vector<lanes>(in + j + k * lanes);
      }
      Vector<T, lanes> all = chains[0];
      SPADIX_UNROLL
      for (int k = 1; k < vectors; ++k) all += chains[k];
      for (; j + lanes <= cols; j += lanes) all += load_vector<lanes>(in + j);
      total = sum_lanes<T, lanes>(all);
    }
    for (int k = 0; k < lanes - 1 && j + k < cols; ++k) total += in[j + k];
    sums[i] = total;
  }
}

}  // namespace spadix::detail
