// Softmax over the stored entries of each row, as one node, and its adjoint as another.
#pragma once

#include <spadix/grad/ir/node.hpp>

namespace spadix::detail::term {

/// The input is the logits.
struct RowSoftmax final : SupportOp {
  using SupportOp::SupportOp;
  const char* name() const override { return "softmax"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override;
  Term adjoint(const Term& self, const Term& g, std::size_t input) const override;
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override;
};

/// The inputs are the cotangent and the probabilities.
struct RowSoftmaxAdjoint final : SupportOp {
  using SupportOp::SupportOp;
  const char* name() const override { return "softmax_adjoint"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {number_of(support())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override;
  Term adjoint(const Term& self, const Term& h, std::size_t input) const override;
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override;
};

inline Term row_softmax(const Support& rows, const Term& logits) {
  return make_term<RowSoftmax>({logits}, 1, rows.nnz(), rows);
}

}  // namespace spadix::detail::term
