// Views of rank 3 and of complex numbers, to and from lists in which the last index runs fastest.
#pragma once

#include <complex>

#include "containers.hpp"

namespace test {

template <class Scalar, class Layout = Kokkos::LayoutRight>
using Batch = Kokkos::View<Scalar***, Layout, Memory>;

using Complex = Kokkos::complex<double>;
using ComplexList = std::vector<std::complex<double>>;

/// Calls visit(k, offset) for the k-th element, which lies at `offset` in the view's span.
template <class View, class Visit>
void visit_elements(const View& view, const Visit& visit) {
  for (std::size_t k = 0; k < view.size(); ++k) {
    std::size_t offset = 0;
    std::size_t rest = k;
    for (int axis = static_cast<int>(View::rank); axis-- > 0; rest /= view.extent(axis))
      offset += rest % view.extent(axis) * view.stride(axis);
    visit(k, offset);
  }
}

/// The elements of a view, or the stored values of a sparse matrix: doubles or a ComplexList.
template <class T>
auto list_of(const T& x) {
  if constexpr (spadix::detail::is_sparse<T>) {
    return list_of(x.values());
  } else {
    constexpr bool is_complex = spadix::detail::is_complex_scalar<typename T::value_type>;
    const auto span = span_of(x);
    std::conditional_t<is_complex, ComplexList, std::vector<double>> list(x.size());
    visit_elements(x, [&](std::size_t k, std::size_t offset) {
      if constexpr (is_complex) {
        list[k] = {span[offset].real(), span[offset].imag()};
      } else {
        list[k] = span[offset];
      }
    });
    return list;
  }
}

/// Returns `view`, after giving it these elements.
template <class View>
View filled(const View& view, const ComplexList& list) {
  using Scalar = typename View::value_type;
  using Real = spadix::detail::RealOf<Scalar>;
  auto span = span_of(view);
  visit_elements(view, [&](std::size_t k, std::size_t offset) {
    if constexpr (spadix::detail::is_complex_scalar<Scalar>) {
      span[offset] =
          Scalar(static_cast<Real>(list.at(k).real()), static_cast<Real>(list[k].imag()));
    } else {
      span[offset] = static_cast<Real>(list.at(k).real());
    }
  });
  upload(view.data(), span.data(), span.size() * sizeof(Scalar));
  return view;
}

/// A new view of seeded numbers, whose parts lie in [-1, 1] and are exact in float.
template <class View, class... Extents>
View random_view(Generator& random, Extents... extents) {
  const View view("test", extents...);
  ComplexList list(view.size());
  for (auto& item : list) item = {random.value(), random.value()};
  return filled(view, list);
}

}  // namespace test
