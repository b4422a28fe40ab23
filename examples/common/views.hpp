// Moving the examples' data between the host and the default memory space.
#pragma once

#include <algorithm>
#include <random>
#include <spadix/formats/dense.hpp>
#include <vector>

#include "program.hpp"

namespace example {

using Exec = Kokkos::DefaultExecutionSpace;
using Dense = spadix::Dense<float>;

template <class T>
Kokkos::View<T*> to_view(const std::vector<T>& items) {
  Kokkos::View<T*> view("example", items.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(items.data(), items.size()));
  return view;
}

template <class View>
auto on_host(const View& view) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
}

/// `checked` for each element of a contiguous view.
template <class View>
void check_elements(const std::string& name, const View& view) {
  const auto host = on_host(view);
  const std::string element = "an element of " + name;
  for (std::size_t k = 0; k < host.size(); ++k) checked(element, host.data()[k]);
}

template <class Distribution>
auto random_matrix(std::int64_t rows, std::int64_t cols, Distribution distribution,
                   std::mt19937_64& random) {
  spadix::Dense<typename Distribution::result_type> view("example", rows, cols);
  const auto host = Kokkos::create_mirror_view(view);
  std::generate_n(host.data(), host.size(), [&] { return distribution(random); });
  Kokkos::deep_copy(view, host);
  return view;
}

}  // namespace example
