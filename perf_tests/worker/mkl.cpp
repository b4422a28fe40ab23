#include <mkl_spblas.h>
#include <mkl_version.h>

#include <memory>
#include <stdexcept>

#include "peer.hpp"

namespace perf {
namespace {

void check(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) {
    throw std::runtime_error("MKL returned status " + std::to_string(status));
  }
}

template <class Scalar>
constexpr Scalar one{1};
template <>
constexpr MKL_Complex8 one<MKL_Complex8>{1, 0};

template <class Scalar, auto create, auto mv, auto mm>
Call prepare(const Product& p, bool hinted) {
  sparse_matrix_t handle = nullptr;
  check(create(&handle, SPARSE_INDEX_BASE_ZERO, p.rows, p.cols, p.offsets, p.offsets + 1, p.columns,
               static_cast<Scalar*>(p.values)));
  const std::shared_ptr<sparse_matrix> a(handle, mkl_sparse_destroy);
  const matrix_descr general{SPARSE_MATRIX_TYPE_GENERAL, {}, {}};
  const auto op = p.kernel != Kernel::transposed ? SPARSE_OPERATION_NON_TRANSPOSE
                  : p.is_complex                 ? SPARSE_OPERATION_CONJUGATE_TRANSPOSE
                                                 : SPARSE_OPERATION_TRANSPOSE;
  const auto layout = p.by_columns ? SPARSE_LAYOUT_COLUMN_MAJOR : SPARSE_LAYOUT_ROW_MAJOR;
  if (hinted) {
    constexpr int calls = 1'000'000;
    const sparse_status_t status =
        p.kernel == Kernel::spmv
            ? mkl_sparse_set_mv_hint(handle, op, general, calls)
            : mkl_sparse_set_mm_hint(handle, op, general, layout, p.width, calls);
    if (status == SPARSE_STATUS_NOT_SUPPORTED) return {};
    check(status);
    check(mkl_sparse_set_memory_hint(handle, SPARSE_MEMORY_AGGRESSIVE));
    check(mkl_sparse_optimize(handle));
  }
  const auto* x = static_cast<const Scalar*>(p.input());
  auto* y = static_cast<Scalar*>(p.out);
  if (p.kernel == Kernel::spmv)
    return [=] { check(mv(op, one<Scalar>, a.get(), general, x, {}, y)); };
  return [=] {
    check(mm(op, one<Scalar>, a.get(), general, layout, x, p.width,
             p.by_columns ? p.input_rows() : p.width, {}, y,
             p.by_columns ? p.output_rows() : p.width));
  };
}

std::vector<Route> routes(const Product& p) {
  if (p.kernel == Kernel::sddmm) return {};
  const auto form =
      p.is_complex
          ? prepare<MKL_Complex8, mkl_sparse_c_create_csr, mkl_sparse_c_mv, mkl_sparse_c_mm>
      : p.is_double ? prepare<double, mkl_sparse_d_create_csr, mkl_sparse_d_mv, mkl_sparse_d_mm>
                    : prepare<float, mkl_sparse_s_create_csr, mkl_sparse_s_mv, mkl_sparse_s_mm>;
  return {{"mkl/hinted", [=] { return form(p, true); }},
          {"mkl/plain", [=] { return form(p, false); }}};
}

const bool added =
    add_peer({"mkl", std::to_string(__INTEL_MKL__) + "." + std::to_string(__INTEL_MKL_UPDATE__),
              routes, true});

}  // namespace
}  // namespace perf
