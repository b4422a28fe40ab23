#include <spadix/ops/products/elimination_kernel.hpp>

namespace spadix::detail {

void complex_square_function(const Context& ctx, SquareFunction function,
                             const std::vector<Array>& in, const Array& out) {
  using Number = Kokkos::complex<double>;
  (out.type == ScalarType::float32 ? eliminate_members<Number, float>
                                   : eliminate_members<Number, double>)(ctx, "spadix::det::complex",
                                                                        function, in, out, nullptr);
}

}  // namespace spadix::detail
