// Every algorithm that cuSPARSE has for CSR is a route, with its buffer and its preprocessing as
// set-up. It runs on the default stream, which the worker's fence waits for.
#include <cuda_runtime_api.h>
#include <cusparse.h>

#include <memory>
#include <stdexcept>

#include "peer.hpp"

namespace perf {
namespace {

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

class Session {
 public:
  Session(const Product& product, bool stores_transpose)
      : p(product), type(p.is_double ? CUDA_R_64F : CUDA_R_32F) {
    check(cusparseCreate(&handle));
    keep(handle, cusparseDestroy);
    if (stores_transpose) transpose();
    check(cusparseCreateCsr(&a, p.rows, p.cols, p.entries, p.offsets, p.columns,
                            p.kernel == Kernel::sddmm ? p.out : p.values, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type));
    keep(a, cusparseDestroySpMat);
  }
  ~Session() {
    while (!kept_.empty()) kept_.pop_back();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  cusparseDnVecDescr_t vector(void* data, int size) {
    cusparseDnVecDescr_t v = nullptr;
    check(cusparseCreateDnVec(&v, size, data, type));
    return keep(v, cusparseDestroyDnVec);
  }

  cusparseDnMatDescr_t matrix(void* data, int rows) {
    cusparseDnMatDescr_t m = nullptr;
    check(cusparseCreateDnMat(&m, rows, p.width, p.by_columns ? rows : p.width, data, type,
                              p.by_columns ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW));
    return keep(m, cusparseDestroyDnMat);
  }

  void* buffer(std::size_t bytes) {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes + 1);
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
    return keep(memory, cudaFree);
  }

  /// 0 or 1, in the case's scalar type.
  const void* number(int value) const {
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    return p.is_double ? static_cast<const void*>(doubles + value) : floats + value;
  }

  Product p;
  cudaDataType type;
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t a = nullptr;

 private:
  /// Turns the transposed product into a plain one, over a copy of the matrix with fixed values.
  void transpose() {
    auto* offsets = static_cast<int*>(buffer(sizeof(int) * (std::size_t{1} + p.cols)));
    auto* columns = static_cast<int*>(buffer(sizeof(int) * p.entries));
    void* values = buffer((p.is_double ? sizeof(double) : sizeof(float)) * p.entries);
    const auto stage = [&](auto function, auto last) {
      check(function(handle, p.rows, p.cols, p.entries, p.values, p.offsets, p.columns, values,
                     offsets, columns, type, CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO,
                     CUSPARSE_CSR2CSC_ALG1, last));
    };
    std::size_t bytes = 0;
    stage(cusparseCsr2cscEx2_bufferSize, &bytes);
    stage(cusparseCsr2cscEx2, buffer(bytes));
    p = {Kernel::spmm, p.is_double, p.by_columns, p.cols, p.rows, p.entries, p.width,
         offsets,      columns,     values,       p.g,    p.x,    p.out};
  }

  template <class Pointer, class Destroy>
  Pointer keep(Pointer pointer, Destroy destroy) {
    kept_.emplace_back(pointer, destroy);
    return pointer;
  }

  std::vector<std::shared_ptr<void>> kept_;
};

/// Each op has three functions, whose arguments differ only in the last.
template <class Size, class Preprocess, class Run, class... Arguments>
Call staged(const std::shared_ptr<Session>& s, Size size, Preprocess preprocess, Run run,
            Arguments... arguments) {
  std::size_t bytes = 0;
  cusparseStatus_t status = size(s->handle, arguments..., &bytes);
  if (status == CUSPARSE_STATUS_NOT_SUPPORTED) return {};
  check(status);
  void* buffer = s->buffer(bytes);
  status = preprocess(s->handle, arguments..., buffer);
  if (status != CUSPARSE_STATUS_NOT_SUPPORTED) check(status);

  return [=] { check(run(s->handle, arguments..., buffer)); };
}

constexpr auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr auto flipped = CUSPARSE_OPERATION_TRANSPOSE;

Call spmv(const Product& p, cusparseSpMVAlg_t algorithm) {
  const auto s = std::make_shared<Session>(p, false);
  return staged(s, cusparseSpMV_bufferSize, cusparseSpMV_preprocess, cusparseSpMV, plain,
                s->number(1), s->a, s->vector(p.x, p.cols), s->number(0), s->vector(p.out, p.rows),
                s->type, algorithm);
}

Call spmm(const Product& given, cusparseSpMMAlg_t algorithm, bool stores_transpose) {
  const auto s = std::make_shared<Session>(given, stores_transpose);
  const Product& p = s->p;
  return staged(s, cusparseSpMM_bufferSize, cusparseSpMM_preprocess, cusparseSpMM,
                p.kernel == Kernel::transposed ? flipped : plain, plain, s->number(1), s->a,
                s->matrix(p.input(), p.input_rows()), s->number(0),
                s->matrix(p.out, p.output_rows()), s->type, algorithm);
}

Call sddmm(const Product& p) {
  const auto s = std::make_shared<Session>(p, false);
  return staged(s, cusparseSDDMM_bufferSize, cusparseSDDMM_preprocess, cusparseSDDMM, plain,
                flipped, s->number(1), s->matrix(p.g, p.rows), s->matrix(p.x, p.cols), s->number(0),
                s->a, s->type, CUSPARSE_SDDMM_ALG_DEFAULT);
}

std::vector<Route> routes(const Product& p) {
  std::vector<Route> all;
  const auto add = [&](const std::string& name, auto form, auto... choices) {
    all.push_back({"cusparse/" + name, [=] { return form(p, choices...); }});
  };
  if (p.kernel == Kernel::sddmm) {
    add("default", sddmm);
  } else if (p.kernel == Kernel::spmv) {
    add("alg1", spmv, CUSPARSE_SPMV_CSR_ALG1);
    add("alg2", spmv, CUSPARSE_SPMV_CSR_ALG2);
  } else {
    const bool stored = p.kernel == Kernel::transposed;
    const std::string way = stored ? "stored_transpose_" : "";
    add(way + "default", spmm, CUSPARSE_SPMM_ALG_DEFAULT, stored);
    add(way + "alg1", spmm, CUSPARSE_SPMM_CSR_ALG1, stored);
    add(way + "alg2", spmm, CUSPARSE_SPMM_CSR_ALG2, stored);
    add(way + "alg3", spmm, CUSPARSE_SPMM_CSR_ALG3, stored);
    if (stored) add("default", spmm, CUSPARSE_SPMM_ALG_DEFAULT, false);
  }
  return all;
}

const bool added = add_peer({"cusparse", std::to_string(CUSPARSE_VERSION), routes});

}  // namespace
}  // namespace perf
