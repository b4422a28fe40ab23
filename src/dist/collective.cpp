#include <exception>
#include <spadix/dist/collective.hpp>
#include <spadix/ops/solvers/linear_system.hpp>

namespace spadix::detail {

void Collective::run(const Context& ctx, const Arrays& in, const Array& out) const {
  Group& group = group_of(ctx, name());
  group.enter_collective();
  try {
    communicate(group, ctx, in, out);
  } catch (const SolveFailure&) {
    throw;
  } catch (...) {
    // Out of memory, with the others waiting for messages. Only the end of the job frees them.
    std::terminate();
  }
}

std::string Collective::describe(const Node& self, ScalarType type) const {
  const Signature s = signature(self);
  return join(name(),
              s.matrix > 0 ? join(" with matrix ", s.matrix, " and ", s.cols, " columns")
                           : join(" of ", s.rows, " x ", s.cols),
              " in ", name_of(type),
              s.options != 0 ? join(" (options ", s.options % 10'000, ")") : "");
}

}  // namespace spadix::detail
