// The functions, compiled for a host.
#include <spadix/backends/cpu/sines.hpp>
#include <spadix/ops/pointwise/block_functions.hpp>
#include <spadix/ops/pointwise/formulas.hpp>
#include <spadix/ops/pointwise/tiled_program.hpp>

namespace spadix::detail::pointwise {
namespace {

template <class Vectors, class T, Opcode code>
void block_function(const BlockOperands<T>& block) {
  constexpr bool is_adjoint = code == Opcode::sin_adjoint || code == Opcode::cos_adjoint;
  if constexpr (keeps_order_of_sums && (code == Opcode::sin || code == Opcode::cos || is_adjoint)) {
    constexpr int quarters = code == Opcode::sin ? 0 : code == Opcode::cos_adjoint ? 2 : 1;
    Vectors::run([&block] { map_sines<chunk, quarters, is_adjoint>(block, Function<code>{}); });
  } else {
    Vectors::run([&block] { map_block<chunk>(block, Function<code>{}); });
  }
}

template <class Vectors, class T, int... codes>
const BlockFunction<T>* table_for(std::integer_sequence<int, codes...> /*all*/) {
  static constexpr BlockFunction<T> table[] = {
      block_function<Vectors, T, static_cast<Opcode>(codes)>...};
  return table;
}

}  // namespace

template <class T>
const BlockFunction<T>* block_functions(const Context& ctx) {
  const BlockFunction<T>* table = nullptr;
  with_width(ctx, [&](auto width) {
    table = table_for<decltype(width), T>(
        std::make_integer_sequence<int, static_cast<int>(Opcode::input)>());
  });
  return table;
}
template const BlockFunction<float>* block_functions(const Context&);
template const BlockFunction<double>* block_functions(const Context&);

double Kernel::on_host(double a, double b) const {
  switch (code) {
#define SPADIX_POINTWISE(name, formula) \
  case Opcode::name:                    \
    return Function<Opcode::name>{}(a, b);
#include <spadix/ops/pointwise/function_list.hpp>
    default:
      return a;
  }
}

}  // namespace spadix::detail::pointwise
