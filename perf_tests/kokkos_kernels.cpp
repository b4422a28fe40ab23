// The only file that includes Kokkos Kernels' sparse product, which is slow to compile.
#include "kokkos_kernels.hpp"

#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

namespace perf {

Product kokkos_kernels_product(const spadix::Csr<float>& A, bool transposed) {
  using Device = Kokkos::DefaultExecutionSpace::device_type;
  using Matrix = KokkosSparse::CrsMatrix<float, int, Device, void, int>;
  const Matrix::row_map_type::non_const_type offsets("offsets", A.rows() + 1);
  const Matrix::index_type::non_const_type columns("columns", A.nnz());
  Kokkos::deep_copy(offsets, A.row_offsets());
  Kokkos::deep_copy(columns, A.columns());
  const Matrix matrix("A", static_cast<int>(A.rows()), static_cast<int>(A.cols()),
                      static_cast<int>(A.nnz()), A.values(), offsets, columns);
  return [matrix, transposed](const spadix::Dense<float>& x, const spadix::Dense<float>& y) {
    KokkosSparse::spmv(transposed ? "T" : "N", 1.0F, matrix, x, 0.0F, y);
  };
}

}  // namespace perf
