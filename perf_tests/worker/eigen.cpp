#include <Eigen/SparseCore>

#include "peer.hpp"

namespace perf {
namespace {

template <class Scalar, int order, int width = Eigen::Dynamic>
void multiply(const Product& p) {
  using Dense = Eigen::Map<Eigen::Matrix<Scalar, Eigen::Dynamic, width, order>>;
  const Eigen::Map<const Eigen::SparseMatrix<Scalar, Eigen::RowMajor>> a(
      p.rows, p.cols, p.entries, p.offsets, p.columns, static_cast<Scalar*>(p.values));
  const Dense x(static_cast<Scalar*>(p.input()), p.input_rows(), p.width);
  Dense y(static_cast<Scalar*>(p.out), p.output_rows(), p.width);
  if (p.kernel == Kernel::transposed) {
    y.noalias() = a.transpose() * x;
  } else {
    y.noalias() = a * x;
  }
}

template <class Scalar>
void multiply_as(const Product& p) {
  if (p.kernel == Kernel::spmv) return multiply<Scalar, Eigen::ColMajor, 1>(p);
  p.by_columns ? multiply<Scalar, Eigen::ColMajor>(p) : multiply<Scalar, Eigen::RowMajor>(p);
}

std::vector<Route> routes(const Product& p) {
  if (p.kernel == Kernel::sddmm) return {};
  const Call call = [p] { p.is_double ? multiply_as<double>(p) : multiply_as<float>(p); };
  return {{"eigen/product", [call] { return Call(call); }}};
}

const bool added = add_peer(
    {"eigen", std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION),
     routes});

}  // namespace
}  // namespace perf
