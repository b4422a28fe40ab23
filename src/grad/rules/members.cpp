#include <spadix/grad/rules/batches.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/members.hpp>
#include <spadix/grad/rules/reshapes.hpp>

namespace spadix::detail::term {
namespace {

/// The inputs are the result and the operand, since no restriction can pass the reshapes between.
struct AlongMembers final : Identity {
  explicit AlongMembers(DownColumns its_function) : function(std::move(its_function)) {}
  Attributes attributes() const override { return {}; }
  bool has_derivative(std::size_t input) const override { return input == 0; }

  DownColumns function;
};

}  // namespace

Term along_members(const Term& x, const DownColumns& function) {
  const Term lines = function(member_rows(x));
  const Term y = regroup(lines, lines->rows, x->rows, x->cols);
  return make_batch_term<AlongMembers>({y, x}, static_cast<const TensorType&>(*y), function);
}

Term along_members_at(const Term& y, const Support& support) {
  const auto* op = op_as<AlongMembers>(y);
  return op != nullptr ? along_members(restrict_to(y->inputs[1], support), op->function) : nullptr;
}

}  // namespace spadix::detail::term
