// The base of the ops that communicate. `simplify` has no rule for them, so it neither
// splits, repeats nor looks through them.
#pragma once

#include <spadix/dist/group.hpp>

namespace spadix::detail {

/// Mixes a number into a hash.
inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t number) {
  hash = (hash ^ number) * 0x9E3779B97F4A7C15U + 1;
  hash = (hash ^ (hash >> 29U)) * 0xBF58476D1CE4E5B9U;
  return hash ^ (hash >> 32U);
}

/// Which of the user's ops a node comes from, and by which adjoints. The ranks can compare this,
/// whatever else their graphs hold.
struct Lineage {
  std::int64_t origin = next_tick();
  std::uint64_t path = 0;

  Lineage of_adjoint(const Node& self, std::size_t input) const {
    return {origin, mixed(path, 2 * input + (self.is_recomputed ? 1 : 0))};
  }
};

/// A second base of each op that leads from one rank to others, or whose adjoint does.
class Crossing {
 public:
  explicit Crossing(const Lineage& its_lineage) : lineage(its_lineage) {}
  virtual ~Crossing() = default;

  /// A copy of the op, which `copy_with` makes.
  virtual std::shared_ptr<const Op> with_lineage(const Lineage& other) const = 0;

  Lineage lineage;
};

template <class OpType>
std::shared_ptr<const Op> copy_with(const OpType& op, const Lineage& lineage) {
  auto copy = std::make_shared<OpType>(op);
  copy->lineage = lineage;
  return copy;
}

/// How the ranks hold a value.
enum class Holding { partitioned, replicated, either };

class Collective : public KernelOp, public Crossing {
 public:
  /// What must be the same on all ranks, beside the op and the scalar type.
  struct Signature {
    Offset matrix;  // its number, or 0 for none
    Offset rows;    // if there is no matrix
    Offset cols;
    std::uint64_t options = 0;
  };

  explicit Collective(const Lineage& its_lineage)
      : KernelOp(Code::collective), Crossing(its_lineage) {}

  virtual Signature signature(const Node& self) const = 0;
  virtual bool gives_replicated() const { return false; }
  /// What each input must be, if the wanted ones get derivatives.
  virtual std::vector<Holding> holdings(const std::vector<bool>& wanted) const {
    return std::vector(wanted.size(), Holding::partitioned);
  }
  /// It may throw SolveFailure, if all ranks do.
  virtual void communicate(Group& group, const Context& ctx, const Arrays& in,
                           const Array& out) const = 0;

  void run(const Context& ctx, const Arrays& in, const Array& out) const final;
  std::string describe(const Node& self, ScalarType type) const;
};

/// Null for a local op.
inline const Collective* collective_of(const Term& term) {
  return term->is(Code::collective) ? static_cast<const Collective*>(term->op.get()) : nullptr;
}

}  // namespace spadix::detail
