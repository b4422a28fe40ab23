// Samples as spadix's containers on the default execution space, and back.
#pragma once

#include <limits>
#include <spadix/formats/coo.hpp>
#include <spadix/formats/csr.hpp>
#include <spadix/formats/hybrid.hpp>

#include "environment.hpp"
#include "sample.hpp"

namespace test {

using Exec = Kokkos::DefaultExecutionSpace;
using Memory = Exec::memory_space;
using spadix::Coo;
using spadix::Csr;
using spadix::Dense;
using spadix::Hybrid;
template <class Scalar>
using Left = Kokkos::View<Scalar**, Kokkos::LayoutLeft, Memory>;
template <class Scalar>
using Strided = Kokkos::View<Scalar**, Kokkos::LayoutStride, Memory>;
template <class Scalar>
using Vector = Kokkos::View<Scalar*, Memory>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Under CUDA, an instance on a stream that does not wait for the default one.
Exec other_instance();

/// The instance and the schedule that this run tests.
inline spadix::detail::Scheduled<Exec> exec() {
  using spadix::detail::Schedule;
  return {uses_stream() ? other_instance() : Exec(),
          uses_teams() ? Schedule::teams : Schedule::tiles};
}

/// Copies bytes between the host and the default memory space, after all pending work.
void upload(void* target, const void* host, std::size_t bytes);
void download(void* host, const void* source, std::size_t bytes);

template <class T, class From = T>
Vector<T> view_of(const std::vector<From>& items) {
  const std::vector<T> converted(items.begin(), items.end());
  Vector<T> view(Kokkos::view_alloc(Kokkos::WithoutInitializing, "test"), items.size());
  upload(view.data(), converted.data(), items.size() * sizeof(T));
  return view;
}

/// All the memory from a view's first element to its last.
template <class View>
auto span_of(const View& view) {
  std::size_t count = view.size() == 0 ? 0 : 1;
  for (int axis = 0; axis < static_cast<int>(View::rank) && count > 0; ++axis) {
    count += (view.extent(axis) - 1) * view.stride(axis);
  }
  std::vector<typename View::non_const_value_type> items(count);
  download(items.data(), view.data(), count * sizeof(items[0]));
  return items;
}

/// Calls visit(k, offset) for the k-th element by rows, which lies at `offset` in the span.
template <class View, class Visit>
void visit_offsets(const View& view, const Visit& visit) {
  const std::size_t cols = view.extent(1);
  for (std::size_t k = 0; k < view.size(); ++k) {
    visit(k, k / cols * view.stride(0) + (View::rank == 2 ? k % cols * view.stride(1) : 0));
  }
}

/// A view's elements by rows, or a sparse matrix's stored values.
template <class T>
std::vector<double> values_of(const T& x) {
  if constexpr (std::is_arithmetic_v<T>) {
    return {static_cast<double>(x)};
  } else if constexpr (spadix::detail::is_sparse<T>) {
    return values_of(x.values());
  } else {
    const auto span = span_of(x);
    std::vector<double> values(x.size());
    visit_offsets(x, [&](std::size_t k, std::size_t offset) { values[k] = span[offset]; });
    return values;
  }
}

template <class T>
void set_values(const T& x, const std::vector<double>& values) {
  if constexpr (spadix::detail::is_sparse<T>) {
    set_values(x.values(), values);
  } else {
    auto span = span_of(x);
    visit_offsets(x, [&](std::size_t k, std::size_t offset) { span[offset] = values.at(k); });
    upload(x.data(), span.data(), span.size() * sizeof(span[0]));
  }
}

template <class T>
void fill(const T& x, double value) {
  set_values(x, std::vector<double>(values_of(x).size(), value));
}

template <class T>
constexpr Form form_of() {
  using Scalar = typename T::value_type;
  return std::is_same_v<T, Csr<Scalar>>       ? Form::csr
         : std::is_same_v<T, Coo<Scalar>>     ? Form::coo
         : std::is_same_v<T, Hybrid<Scalar>>  ? Form::hybrid
         : std::is_same_v<T, Left<Scalar>>    ? Form::left
         : std::is_same_v<T, Strided<Scalar>> ? Form::strided
         : std::is_same_v<T, Vector<Scalar>>  ? Form::vector
                                              : Form::right;
}

/// Instantiated in containers.cpp for each form in float and double. A strided view has NaN in its
/// gaps.
template <class T>
T make(const Sample& sample);

template <class T>
T make(const Mat& matrix) {
  return make<T>(sample_of(form_of<T>(), matrix));
}

/// Read through the public accessors alone.
template <class T>
Sample sample_from(const T& x);

template <class T>
Mat elements_of(const T& x) {
  return sample_from(x).dense();
}

/// Calls `body` with the sample in the container of its form.
template <class Scalar, class Body>
void with_container(const Sample& sample, const Body& body) {
  switch (sample.form) {
    case Form::right:
      return body(make<Dense<Scalar>>(sample));
    case Form::left:
      return body(make<Left<Scalar>>(sample));
    case Form::strided:
      return body(make<Strided<Scalar>>(sample));
    case Form::vector:
      return body(make<Vector<Scalar>>(sample));
    case Form::number:
      return body(static_cast<Scalar>(sample.values[0]));
    case Form::csr:
      return body(make<Csr<Scalar>>(sample));
    case Form::coo:
      return body(make<Coo<Scalar>>(sample));
    case Form::hybrid:
      return body(make<Hybrid<Scalar>>(sample));
  }
}

using SparseTypes =
    testing::Types<Csr<float>, Csr<double>, Coo<float>, Coo<double>, Hybrid<float>, Hybrid<double>>;

}  // namespace test
