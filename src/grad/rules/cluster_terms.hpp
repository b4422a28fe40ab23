// The k x k terms in the derivatives of eigenpairs.
//
// A cluster's eigenvalues and vectors are not smooth, but a basis V of its space is, and so is the
// block B = V^H A V, in A V = M V B. B is diagonal where it is evaluated, but its derivative is
// full on each cluster. Adjoints are written in V and B, so they can be differentiated again. Only
// the caller's own function reads w and single columns, and its cotangent is tested for whether it
// too is a function of V and B alone.
#pragma once

#include <spadix/grad/rules/hermitian.hpp>
#include <spadix/ops/implicit/clusters.hpp>

namespace spadix::detail::term {

/// What one eigenproblem and all its derivatives share.
struct EigenForm {
  const char* op;
  Support a;
  Support m;  // null without a mass matrix
  Field field;
  Offset k;
  EigenOptions options;
  /// As in Clusters::Precision. Adjoints raise it, and it is final before any of them runs.
  mutable int divisions = 0;
};
using EigenFormPtr = std::shared_ptr<const EigenForm>;

/// Sets an array or a batch from the host's numbers, by rows. Fences.
void set_from_host(const Context& ctx, const std::vector<double>& numbers, const Array& out);

/// A second base for the ops through which an eigenproblem is differentiated.
struct OfEigenproblem {
  EigenFormPtr form;
};

/// The base of an op whose value is that of its first input, and whose derivative is its own.
struct GivenValue : KernelOp, OfEigenproblem {
  explicit GivenValue(EigenFormPtr its_form) : OfEigenproblem{std::move(its_form)} {}
  bool takes_batch() const override { return true; }
  Attributes attributes() const override { return {address_of(form.get())}; }
  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    detail::copy(ctx, in[0], out);
  }
};

/// The terms that follow from one matrix's clusters, or from each member's.
struct ClusterTerms {
  Term table(Clusters::Table which) const;
  /// `x` times a table, element by element.
  Term weighted(Clusters::Table which, const Term& x) const;

  /// The X with X B - B X = R between different clusters, and 0 elsewhere.
  Term sylvester(const Term& r, const Term& block, int divisions = 1) const;

  /// The cotangent of B that stands for one of w: the slopes on the diagonal. Its derivative is
  /// that of the matrix function of B that it is. `off_diagonal` is B - diag(w).
  Term lifted(const Term& slopes, const Term& off_diagonal) const;
  Term on_diagonal(const Term& row) const;

  /// The cotangents of w, B and V, of which the last two may be null. `turn` is that of a rotation
  /// of V, and null if they both are.
  struct Cotangents {
    Term of_values;
    Term of_block;
    Term of_vectors;
    Term turn;
  };
  /// `x`. To compute it, or any derivative of it, throws if the cotangents have no meaning.
  Term checked(const Term& x, const Term& vectors, const Cotangents& g) const;

  EigenFormPtr form;
  Term outline;  // see outline_of
};

}  // namespace spadix::detail::term
