#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/pairs.hpp>
#include <spadix/ops/solvers/real_form.hpp>

namespace spadix::detail::term {
namespace {

struct PairedRows final : KernelOp {
  const char* name() const override { return "pair_rows"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    for (const int k : {0, 1}) detail::copy(ctx, in[k], rows_of_part(out, k));
  }
  Term adjoint(const Term&, const Term& g, std::size_t input) const override {
    return unpaired_rows(g, static_cast<int>(input));
  }
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override {
    reach.placed(static_cast<Offset>(input) * self.cols, 2 * self.cols);
  }
};

struct UnpairedRows final : ViewOp {
  explicit UnpairedRows(int its_part) : part(its_part) {}
  const char* name() const override { return "unpair_rows"; }
  Attributes attributes() const override { return {static_cast<std::uint64_t>(part)}; }
  Array view(const Node&, const Arrays& in) const override { return rows_of_part(in[0], part); }
  Term adjoint(const Term&, const Term& g, std::size_t) const override {
    const Term zeros = filled_like(g, 0);
    return part == 0 ? paired_rows(g, zeros) : paired_rows(zeros, g);
  }
  void tell_reach(const Node& self, std::size_t, Reach& reach) const override {
    reach.picked(part * self.cols, 2 * self.cols);
  }

  int part;
};

}  // namespace

Term paired_rows(const Term& re, const Term& im) {
  return make_term<PairedRows>({re, im}, 2 * re->rows, re->cols);
}

Term unpaired_rows(const Term& pairs, int part) {
  return make_term<UnpairedRows>({pairs}, pairs->rows / 2, pairs->cols, part);
}

Term paired_values(const Term& re, const Term& im) {
  const std::optional<double> both = constant_value(unrepeated(re));
  if (both && both == constant_value(unrepeated(im)))
    return repeated(constant(*both, re->scalar, 1, 2 * re->cols), common_members({re, im}));
  return transpose(paired_rows(transpose(re), transpose(im)));
}

}  // namespace spadix::detail::term
