// What this release's programs share: each public header by its path, and a way to check values.
#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <spadix/error.hpp>
#include <spadix/formats/convert.hpp>
#include <spadix/formats/coo.hpp>
#include <spadix/formats/csr.hpp>
#include <spadix/formats/dense.hpp>
#include <spadix/formats/hybrid.hpp>
#include <spadix/formats/kokkos_kernels.hpp>
#include <spadix/formats/pattern.hpp>
#include <spadix/formats/transposed.hpp>
#include <spadix/grad/check_gradients.hpp>
#include <spadix/grad/checkpoint.hpp>
#include <spadix/grad/custom_op.hpp>
#include <spadix/grad/eager.hpp>
#include <spadix/grad/expr.hpp>
#include <spadix/grad/expr_ops.hpp>
#include <spadix/grad/options.hpp>
#include <spadix/grad/solve.hpp>
#include <spadix/grad/transforms.hpp>
#include <spadix/io/matrix_market.hpp>
#include <spadix/ops/sddmm.hpp>
#include <spadix/ops/solve_options.hpp>
#include <spadix/ops/spmm.hpp>
#include <spadix/optim/lbfgs.hpp>
#include <spadix/optim/optimizers.hpp>
#include <spadix/spadix.hpp>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace released {

using Exec = Kokkos::DefaultExecutionSpace;
using spadix::Expr;
using Numbers = std::vector<double>;
using Scalar = Kokkos::View<double>;
using Vector = Kokkos::View<double*>;
using Dense = spadix::Dense<double>;
using Csr = spadix::Csr<double>;
using Coo = spadix::Coo<double>;
using Hybrid = spadix::Hybrid<double>;

/// Sets a contiguous view's elements, in the order of its memory, to the first of `numbers`.
template <class View>
View filled(const View& view, const Numbers& numbers) {
  const auto host = Kokkos::create_mirror_view(view);
  for (std::size_t k = 0; k < host.size(); ++k)
    host.data()[k] = static_cast<typename View::value_type>(numbers.at(k));
  Kokkos::deep_copy(view, host);
  return view;
}

template <class T = double>
Kokkos::View<T*> vector_with(const Numbers& numbers) {
  return released::filled(Kokkos::View<T*>("vector", numbers.size()), numbers);
}

template <class T = double>
spadix::Dense<T> matrix_with(std::size_t rows, const Numbers& numbers) {
  return released::filled(spadix::Dense<T>("matrix", rows, numbers.size() / rows), numbers);
}

/// [1 2; 0 3], or other values at those three entries.
template <class T = double>
spadix::Csr<T> upper_csr(const Numbers& numbers = {1, 2, 3}) {
  return {Exec(),
          2,
          2,
          vector_with<int>({0, 2, 3}),
          vector_with<int>({0, 1, 1}),
          vector_with<T>(numbers)};
}

/// Appends a number, a view's elements, a sparse matrix's stored values, or an Expr's by rows.
template <class T>
void append_numbers(Numbers& all, const T& x) {
  if constexpr (std::is_arithmetic_v<T>) {
    all.push_back(static_cast<double>(x));
  } else if constexpr (std::is_same_v<T, Expr>) {
    released::append_numbers(all, spadix::evaluate<Dense>(Exec(), x));
  } else if constexpr (Kokkos::is_view<T>::value) {
    Kokkos::fence();
    const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), x);
    for (std::size_t k = 0; k < host.size(); ++k) released::append_numbers(all, host.data()[k]);
  } else {
    released::append_numbers(all, x.values());
  }
}

template <class... Parts>
Numbers numbers_in(const Parts&... parts) {
  Numbers all;
  (released::append_numbers(all, parts), ...);
  return all;
}

template <class Tuple>
Numbers numbers_in_tuple(const Tuple& tuple) {
  return std::apply([](const auto&... parts) { return released::numbers_in(parts...); }, tuple);
}

/// An optimizer's options, read by name, in the order of their declaration.
inline Numbers fields_in(const spadix::SgdOptions& o) {
  return numbers_in(o.learning_rate, o.momentum, o.weight_decay, o.lazy);
}
inline Numbers fields_in(const spadix::AdagradOptions& o) {
  return numbers_in(o.learning_rate, o.epsilon, o.weight_decay, o.lazy);
}
inline Numbers fields_in(const spadix::RmspropOptions& o) {
  return numbers_in(o.learning_rate, o.alpha, o.epsilon, o.weight_decay, o.lazy);
}
inline Numbers fields_in(const spadix::AdadeltaOptions& o) {
  return numbers_in(o.learning_rate, o.rho, o.epsilon, o.weight_decay, o.lazy);
}
inline Numbers fields_in(const spadix::AdamOptions& o) {
  return numbers_in(o.learning_rate, o.beta1, o.beta2, o.epsilon, o.weight_decay, o.lazy);
}
inline Numbers fields_in(const spadix::AdamWOptions& o) {
  return numbers_in(o.learning_rate, o.beta1, o.beta2, o.epsilon, o.weight_decay, o.lazy);
}

inline int failures = 0;

inline void expect_true(bool holds, const char* what, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s fails\n", line, what);
  ++failures;
}

/// The tolerance is relative to the larger of 1 and the expected number.
inline void expect_near(const Numbers& found, const Numbers& expected, const char* what, int line,
                        double tolerance = 1e-8) {
  bool same = found.size() == expected.size();
  for (std::size_t k = 0; same && k < found.size(); ++k)
    same = std::abs(found[k] - expected[k]) <= tolerance * std::max(1.0, std::abs(expected[k]));
  expect_true(same, what, line);
  if (same) return;
  for (const double x : found) std::fprintf(stderr, "  found %.17g\n", x);
  for (const double x : expected) std::fprintf(stderr, "  expected %.17g\n", x);
}

template <class Body>
bool throws_error(const Body& body) {
  try {
    body();
  } catch (const spadix::Error&) {
    return true;
  }
  return false;
}

/// Runs each part with Kokkos initialized, and returns the exit status.
inline int run_parts(std::initializer_list<void (*)()> parts) {
  Kokkos::initialize();
  for (const auto part : parts) {
    try {
      part();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ++failures;
    }
  }
  Kokkos::finalize();
  return failures == 0 ? 0 : 1;
}

}  // namespace released

#define EXPECT(...) released::expect_true((__VA_ARGS__), #__VA_ARGS__, __LINE__)
// NOLINTBEGIN(bugprone-macro-parentheses): an argument is a list
/// `found` lists, in parentheses, what `numbers_in` takes. The expected numbers follow.
#define EXPECT_NUMBERS(found, ...) \
  released::expect_near(released::numbers_in found, {__VA_ARGS__}, #found, __LINE__)
// NOLINTEND(bugprone-macro-parentheses)
#define EXPECT_TUPLE(found, ...) \
  released::expect_near(released::numbers_in_tuple(found), {__VA_ARGS__}, #found, __LINE__)
