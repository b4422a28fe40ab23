#include <spadix/error.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pullback.hpp>

namespace spadix::detail::term {
namespace {

struct Pullback final : TupleOp {
  Pullback() : TupleOp(Code::pullback) {}
  const char* name() const override { return "pullback"; }
  Attributes attributes() const override { return {}; }
  void run(const Context&, const Arrays&, const Arrays&) const override { unanswered(); }
  Term adjoint(const Term&, const Term&, std::size_t) const override { unanswered(); }

  [[noreturn]] void unanswered() const { fail(name(), "the graph has not been differentiated"); }
};

}  // namespace

Term mark(const Term& x) { return make_term<Identity>({x}, x->rows, x->cols, Code::mark); }

Request::Request(const Node& pullback) {
  const auto first = pullback.inputs.begin();
  const auto count =
      static_cast<std::ptrdiff_t>(pullback.inputs.size() - pullback.outputs.size()) / 2;
  results.assign(first, first + count);
  seeds.assign(first + count, first + 2 * count);
  variables.assign(first + 2 * count, pullback.inputs.end());
}

Terms pullback(const Terms& results, const Terms& seeds, const Terms& variables) {
  if (variables.empty()) return {};
  Terms inputs = results;
  inputs.insert(inputs.end(), seeds.begin(), seeds.end());
  inputs.insert(inputs.end(), variables.begin(), variables.end());
  const Term request =
      make_tuple_term(std::make_shared<Pullback>(), std::move(inputs), types_of(variables));
  Terms cotangents;
  for (std::size_t k = 0; k < variables.size(); ++k) cotangents.push_back(output_of(request, k));
  return cotangents;
}

}  // namespace spadix::detail::term
