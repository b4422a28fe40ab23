// The threads that work on one row of a sweep: one alone, or a GPU's team for a long row. A kernel
// writes only within `once` and `each`, and all the threads see what those wrote.
#pragma once

#include <spadix/backends/primitives/spans.hpp>

namespace spadix::detail {

struct Alone {
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void once(const Body& body) const {
    body();
  }
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void each(Span span, const Body& body) const {
    for (Offset p = span.begin; p < span.end; ++p) body(p);
  }
  /// `start`, less term(p) for each position.
  template <class Total, class Term>
  KOKKOS_FORCEINLINE_FUNCTION Total subtract(Total start, Span span, const Term& term) const {
    for (Offset p = span.begin; p < span.end; ++p) start -= term(p);
    return start;
  }
};

template <class Team>
struct Crew {
  const Team& team;
  double* sums;  // one for each thread

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void once(const Body& body) const {
    team.each([&](int thread) {
      if (thread == 0) body();
    });
  }
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void each(Span span, const Body& body) const {
    team.each([&](int thread) {
      for (Offset p = span.begin + thread; p < span.end; p += team.threads) body(p);
    });
  }
  /// A kernel may call it once.
  template <class Total, class Term>
  KOKKOS_FORCEINLINE_FUNCTION Total subtract(Total start, Span span, const Term& term) const {
    team.each([&](int thread) {
      double sum = 0;
      for (Offset p = span.begin + thread; p < span.end; p += team.threads) sum += term(p);
      sums[thread] = sum;
    });
    fold_values(team, sums, team.threads, 1, [](double a, double b) { return a + b; });
    return static_cast<Total>(start - sums[0]);
  }
};

}  // namespace spadix::detail
