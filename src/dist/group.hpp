// The ranks of a communicator, and how they stay in step.
//
// They meet in one small all-reduce before and after each program, and before any other message.
// A rank that has failed goes to the next meeting and says so. If it fails within a program, it
// first takes its part in the remaining collectives, with NaN, so that nobody waits for it. A solve
// begins by asking whether a rank has failed, and if so none goes on with it. A collective may run
// programs of its own, which meet in the same way while the outer one is set aside.
#pragma once

#include <mpi.h>

#include <array>
#include <functional>
#include <spadix/dist/buffers.hpp>
#include <spadix/grad/ir/coordinator.hpp>
#include <string_view>

namespace spadix::detail {

/// Owns a communicator, and frees it unless MPI may not be called by then.
class OwnedComm {
 public:
  OwnedComm() = default;
  ~OwnedComm();
  OwnedComm(const OwnedComm&) = delete;
  OwnedComm& operator=(const OwnedComm&) = delete;

  MPI_Comm handle = MPI_COMM_NULL;
};

class Group final : public Coordinator, public std::enable_shared_from_this<Group> {
 public:
  /// `device` is the name of a GPU's execution space, and empty for a host.
  Group(MPI_Comm comm, dist::Buffers buffers, std::string_view device);

  /// Throws on this rank alone if MPI may not be called now, or from this thread.
  MPI_Comm comm() const;
  /// Another duplicate, on which a library's messages cannot meet ours. The first call is
  /// collective.
  MPI_Comm comm_for_libraries();
  int rank() const { return rank_; }
  int size() const { return size_; }

  Ordered<Node> start(const Setting& setting, Ordered<Node> steps) override;
  using Coordinator::finish;
  /// Throws on all ranks if their losses differ.
  void finish(std::optional<double> loss, ScalarType type) override;
  /// Throws the exception in hand, as an Error, on every rank.
  [[noreturn]] void rethrow() override;
  void check_derivative(const Ordered<Node>& graph, const std::vector<bool>& active,
                        const Terms& results, const Terms& seeds) const override;
  [[noreturn]] void refuse(const char* op) const override;
  void claim(const char* op, const std::string& path) override;
  double inner_product(double of_replicated, double of_others) override;
  void confirm(const char* op, Fact fact, double value, std::size_t index) override;

  /// Over all ranks. NaN counts as the largest, and comes back as infinity.
  double total(double own) const;
  double largest(double own) const;
  /// In place, of contiguous arrays in the instance's memory.
  void add_up(const Context& ctx, const Array& sums);
  /// Replaces `items` with those of `root`.
  template <class Container>
  void broadcast(Container& items, int root) const {
    auto count = static_cast<Offset>(items.size());
    MPI_Bcast(&count, 1, MPI_INT64_T, root, comm());
    items.resize(count);
    MPI_Bcast(items.data(), static_cast<int>(count * sizeof(items[0])), MPI_BYTE, root, comm());
  }

  /// Counts off one of the running program's collectives.
  void enter_collective() { ++entered_; }
  /// The number of the next matrix, and of the next solver's set-up. All ranks count alike.
  Offset next_matrix() { return ++matrices_; }
  Offset next_set_up() { return ++set_ups_; }

  /// Whether this rank is taking its part in the remaining collectives, after a failure.
  bool has_failed() const { return has_failed_; }
  /// For a collective in which NaN is not enough to take part, before it reads its inputs. Throws
  /// SolveFailure on all ranks if one has failed; else tells whether they all give one number.
  bool all_well_with(Offset number);
  /// Runs the application's code within a collective, where it may not use this group. Throws
  /// SolveFailure on all ranks if that throws on one.
  void call_out(const char* op, const std::function<void()>& body);
  /// Runs, within a collective, a call that may `start` or `restart` a program. Throws SolveFailure
  /// on all ranks if that throws on one.
  void call_within(const std::function<void()>& call);
  /// In place of `start`, and without a meeting, for steps that it has returned before.
  void restart(const Context& ctx, const Ordered<Node>& steps);

  /// Calls transfer(send, receive) with memory that MPI can use, for the contiguous arrays. The two
  /// may be one.
  void with_buffers(const Context& ctx, const Array& send, const Array& receive,
                    const std::function<void(const void*, void*)>& transfer);
  /// Those of the exchange in progress. The room for them is kept from one to the next.
  std::vector<MPI_Request>& requests() { return requests_; }

 private:
  enum class Occasion { start, finish, finish_with_loss, claim };
  struct Agreement {
    bool on_collectives;
    bool on_order;
  };

  /// Throws on all ranks if one has a failure, or they have come for different occasions.
  Agreement meet(Occasion occasion, std::uint64_t collectives, std::uint64_t order,
                 const std::string* failure = nullptr);
  /// Whether all ranks have one number, to a relative tolerance, or all have NaN.
  bool agree(double own, double tolerance) const;
  [[noreturn]] void report_difference(const Terms& collectives, ScalarType type);
  void complete_with_nan() noexcept;

  OwnedComm comm_;
  OwnedComm for_libraries_;
  int rank_ = 0;
  int size_ = 1;
  bool staged_ = false;
  std::array<std::vector<char>, 2> stages_;
  std::vector<MPI_Request> requests_;
  Offset matrices_ = 0;
  Offset set_ups_ = 0;

  struct Running {
    Context ctx;
    Terms collectives;
  };
  std::optional<Running> running_;
  std::size_t entered_ = 0;
  bool has_failed_ = false;
  bool is_calling_out_ = false;
};

/// `ctx`, with the ranks of `comm` as its coordinator. `backend` is the name of its execution
/// space.
Context joined(const Context& ctx, MPI_Comm comm, dist::Buffers buffers, const char* backend);

/// Throws unless the context came from a communicator.
Group& group_of(const Context& ctx, const char* op);

/// All ranks make their exchanges in one order, so a tag for each kind tells messages apart.
inline constexpr int halo_tag = 1;
inline constexpr int mail_tag = 2;

/// MPI counts in int, so a longer array goes in pieces.
inline constexpr Offset most_per_message = Offset{1} << 28;

inline MPI_Datatype mpi_type(ScalarType type) {
  return type == ScalarType::float32 ? MPI_FLOAT : MPI_DOUBLE;
}

}  // namespace spadix::detail
