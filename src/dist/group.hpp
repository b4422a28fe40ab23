// The ranks of a communicator, and how they stay in step.
//
// They meet in one small all-reduce before and after each program, and before any other message.
// A rank that has failed goes to the next meeting and says so. If it fails within a program, it
// first takes its part in the remaining collectives, with NaN, so that nobody waits for it.
#pragma once

#include <mpi.h>

#include <array>
#include <spadix/dist/buffers.hpp>
#include <spadix/grad/ir/peers.hpp>

namespace spadix::detail {

/// Owns a communicator, and frees it unless MPI has been finalized.
class OwnedComm {
 public:
  OwnedComm() = default;
  ~OwnedComm();
  OwnedComm(const OwnedComm&) = delete;
  OwnedComm& operator=(const OwnedComm&) = delete;

  MPI_Comm handle = MPI_COMM_NULL;
};

class Group final : public Peers, public std::enable_shared_from_this<Group> {
 public:
  Group(MPI_Comm comm, bool staged);

  MPI_Comm comm() const { return comm_.handle; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  Ordered<Node> start(const Setting& setting, Ordered<Node> steps) override;
  void finish() override;
  [[noreturn]] void share_failure() override;
  bool communicates(const Term& x) const override;
  void check_replication(const Ordered<Node>& graph, const std::vector<bool>& active,
                         const Terms& results, const Terms& seeds) const override;
  double total(double own) override;
  double largest(double own) override;
  bool is_first() const override { return rank_ == 0; }

  /// Counts off one of the running program's collectives.
  void enter_collective() { ++entered_; }
  /// The number of the next matrix, which is the same on all ranks.
  Offset next_matrix() { return ++matrices_; }

  /// Calls transfer(send, receive) with memory that MPI can use, for the contiguous arrays. The two
  /// may be one.
  void with_buffers(const Context& ctx, const Array& send, const Array& receive,
                    const std::function<void(const void*, void*)>& transfer);

 private:
  enum class Occasion { start, finish };
  struct Agreement {
    bool on_collectives;
    bool on_order;
  };

  /// Throws on all ranks if one has a failure, or they have come for different occasions.
  Agreement meet(Occasion occasion, std::uint64_t collectives, std::uint64_t order,
                 const std::string* failure = nullptr);
  /// Replaces `items` with those of `root`.
  template <class Container>
  void broadcast(Container& items, int root) const;
  [[noreturn]] void report_difference(const Terms& collectives, ScalarType type);
  void complete_with_nan() noexcept;

  OwnedComm comm_;
  int rank_ = 0;
  int size_ = 1;
  bool staged_;
  std::array<std::vector<char>, 2> stages_;
  Offset matrices_ = 0;

  struct Running {
    Context ctx;
    ScalarType type;
    Terms collectives;
  };
  std::optional<Running> running_;
  std::size_t entered_ = 0;
};

/// `ctx`, with the ranks of `comm` as its peers. `backend` is the name of its execution space.
Context joined(const Context& ctx, MPI_Comm comm, dist::Buffers buffers, const char* backend);

/// Throws unless the context came from a communicator.
Group& group_of(const Context& ctx, const char* op);

inline MPI_Datatype mpi_type(ScalarType type) {
  return type == ScalarType::float32 ? MPI_FLOAT : MPI_DOUBLE;
}

}  // namespace spadix::detail
