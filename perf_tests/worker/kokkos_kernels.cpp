#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

#include "peer.hpp"

namespace perf {
namespace {

using Device = Kokkos::DefaultExecutionSpace::device_type;

template <class Scalar, class Layout, int rank = 2>
Call prepare(const Product& p) {
  using Matrix = KokkosSparse::CrsMatrix<Scalar, int, Device, void, int>;
  const Matrix matrix("A", p.rows, p.cols, p.entries,
                      typename Matrix::values_type(static_cast<Scalar*>(p.values), p.entries),
                      typename Matrix::row_map_type(p.offsets, p.rows + 1),
                      typename Matrix::index_type(p.columns, p.entries));
  const auto dense = [&](void* data, int rows) {
    auto* elements = static_cast<Scalar*>(data);
    return Kokkos::View<Scalar**, Layout, Device>(elements, rows, p.width);
  };
  const auto x = dense(p.input(), p.input_rows());
  const auto y = dense(p.out, p.output_rows());
  const char* mode = p.kernel == Kernel::transposed ? "T" : "N";
  if constexpr (rank == 1) {
    const Kokkos::View<Scalar*, Device> u(x.data(), x.size());
    const Kokkos::View<Scalar*, Device> v(y.data(), y.size());
    return [=] { KokkosSparse::spmv(mode, Scalar{1}, matrix, u, Scalar{0}, v); };
  } else {
    return [=] { KokkosSparse::spmv(mode, Scalar{1}, matrix, x, Scalar{0}, y); };
  }
}

// Each form takes long to compile, so only those that the benchmark's sets use are here.
std::vector<Route> routes(const Product& p) {
  Call (*form)(const Product&) = nullptr;
  if (p.kernel == Kernel::spmv) {
    if (p.is_double) form = prepare<double, Kokkos::LayoutRight, 1>;
  } else if (p.by_columns) {
    if (!p.is_double) form = prepare<float, Kokkos::LayoutLeft>;
  } else {
    form = p.is_double ? prepare<double, Kokkos::LayoutRight> : prepare<float, Kokkos::LayoutRight>;
  }
  if (form == nullptr || p.kernel == Kernel::sddmm) return {};
  return std::vector(1, Route{"kokkos_kernels/spmv", [=] { return form(p); }});
}

const bool added = add_peer({"kokkos_kernels", std::to_string(KOKKOS_VERSION), routes});

}  // namespace
}  // namespace perf
