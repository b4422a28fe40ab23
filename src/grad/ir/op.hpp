// What a node of the graph computes. An op knows how to run and how to give its adjoint. What a
// pass does with it stands in that pass, which tells it by its Code.
#pragma once

#include <cstring>
#include <spadix/formats/structure/array.hpp>
#include <spadix/formats/structure/structure.hpp>
#include <vector>

namespace spadix::detail {

struct Node;
class Reach;
/// A handle to a node.
using Term = std::shared_ptr<const Node>;
using Terms = std::vector<Term>;
using Arrays = std::vector<Array>;

/// The ops that some pass knows. A new op needs no code of its own.
enum class Code {
  other,
  number,
  pointwise,
  dropout,
  transpose,
  broadcast,
  slice,
  concat,
  stop_gradient,
  cast,
  rewritten,
  restriction,
  densify,
  sum,
  gemm,
  spmm,
  sddmm,
  sparse_product,
  gate,
  mark,
  pullback,
  surrogate,
  collective,
  set_up,
  peak,
  repeat,
  exchange,
  regroup,
  member_sum,
  batch  // no op's: a node that has members `contains` it
};

/// A set of codes.
using Codes = std::uint64_t;
template <class... Each>
constexpr Codes codes(Each... each) {
  return ((Codes{1} << static_cast<unsigned>(each)) | ...);
}
inline constexpr Codes all_codes = ~Codes{0};
/// Every other op works on each member of a batch alone.
inline constexpr Codes across_members = codes(Code::exchange, Code::regroup, Code::member_sum);

// The parts of an op's attributes. The op must keep alive whatever it names by address.
inline std::uint64_t address_of(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object);
}
inline std::uint64_t number_of(const Support& support) {
  return address_of(support.structure.get()) + (support.transposed ? 1 : 0);
}
inline std::uint64_t bits_of(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

class Op {
 public:
  /// How the result comes about: one for each class below.
  enum class Kind { kernel, view, tuple, output };

  Op(Kind its_kind, Code its_code) : kind(its_kind), code(its_code) {}
  virtual ~Op() = default;

  virtual const char* name() const = 0;
  /// The sparse matrix that the kernel walks, if any.
  virtual Support support() const { return {}; }
  /// Whether running it may call the user's code, so that it must not run on a guess.
  virtual bool calls_user() const { return false; }
  /// Whether `run` takes whole batches, in which an input may have one member for all. If not, it
  /// is called for each member.
  virtual bool takes_batch() const { return false; }
  /// Two ops of one class with equal attributes give the same result and the same adjoints, on the
  /// same inputs and for the same type of result. By default an op equals no other.
  using Attributes = std::array<std::uint64_t, 4>;
  virtual Attributes attributes() const { return {address_of(this)}; }

  /// Work that the adjoints of all the inputs share. They get its result in place of `g`.
  virtual Term prepared(const Term& /*self*/, const Term& g) const { return g; }
  /// The cotangent of one input, given the cotangent `g` of the result. If `g` is a densified
  /// sparse matrix, an op may work on its entries alone. Unless the op is `across_members`, it is
  /// written for one member: `g` may be the same for all, and `differentiate` sums over them for an
  /// input that they share.
  virtual Term adjoint(const Term& self, const Term& g, std::size_t input) const = 0;
  /// False if the result is piecewise constant in that input, and `adjoint` is never asked.
  virtual bool has_derivative(std::size_t /*input*/) const { return true; }
  /// Says which elements of one input each element of the result can depend on, for the pattern of
  /// a Jacobian. If it says nothing, that is all those of its member.
  virtual void tell_reach(const Node& /*self*/, std::size_t /*input*/, Reach& /*reach*/) const {}

  const Kind kind;
  const Code code;
};

class KernelOp : public Op {
 public:
  explicit KernelOp(Code its_code = Code::other) : Op(Kind::kernel, its_code) {}
  /// `out` is uninitialized, and contiguous by rows or, if it is no batch, by columns. For a
  /// pointwise op it may be exactly one of the inputs.
  virtual void run(const Context& ctx, const Arrays& inputs, const Array& out) const = 0;
};

/// It runs no kernel: its result is memory of its first input, or of the caller's.
class ViewOp : public Op {
 public:
  explicit ViewOp(Code its_code = Code::other) : Op(Kind::view, its_code) {}
  virtual Array view(const Node& self, const Arrays& inputs) const = 0;
};

/// A kernel with several results, which only OutputOps read. Its cotangent is a `tuple` of theirs.
class TupleOp : public Op {
 public:
  explicit TupleOp(Code its_code = Code::other) : Op(Kind::tuple, its_code) {}
  virtual void run(const Context& ctx, const Arrays& inputs, const Arrays& outs) const = 0;
};

/// One result of a TupleOp. The passes route its value and its cotangent themselves.
class OutputOp final : public Op {
 public:
  explicit OutputOp(std::size_t its_index) : Op(Kind::output, Code::other), index(its_index) {}
  const char* name() const override { return "output"; }
  Attributes attributes() const override { return {index}; }
  Term adjoint(const Term&, const Term& g, std::size_t) const override { return g; }

  const std::size_t index;
};

class SupportOp : public KernelOp {
 public:
  explicit SupportOp(Support support, Code its_code = Code::other)
      : KernelOp(its_code), support_(std::move(support)) {}
  Support support() const final { return support_; }

 private:
  Support support_;
};

/// A kernel whose result is constant, or piecewise so.
class ConstantOp : public KernelOp {
 public:
  using KernelOp::KernelOp;
  bool has_derivative(std::size_t /*input*/) const final { return false; }
  Term adjoint(const Term&, const Term&, std::size_t) const final { return nullptr; }
};

/// For an op that is linear in three roles, and computes the one numbered `target` from the two
/// that follow it cyclically: all three, in order.
template <class T>
std::array<T, 3> in_roles(std::size_t target, const T& own, const T& next, const T& last) {
  std::array<T, 3> all;
  all[target] = own;
  all[(target + 1) % 3] = next;
  all[(target + 2) % 3] = last;
  return all;
}

}  // namespace spadix::detail
