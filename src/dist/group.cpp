#include <cmath>
#include <filesystem>
#include <spadix/dist/collective.hpp>
#include <spadix/dist/environment.hpp>
#include <spadix/dist/group.hpp>
#include <spadix/dist/order.hpp>
#include <spadix/dist/replication.hpp>
#include <spadix/error.hpp>
#include <spadix/ops/solvers/linear_system.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// An error that every rank of a group is throwing already, or that they cannot be told of.
class SharedError : public Error {
 public:
  SharedError(const Group* its_group, const std::string& message)
      : Error(message), group(its_group) {}

  const Group* group;
};

/// One of those that began on one rank.
class RankError : public SharedError {
 public:
  RankError(const Group* its_group, const std::string& message, int its_rank)
      : SharedError(its_group, join(message, " [rank ", its_rank, " of ", its_group->size(), "]")),
        cause(message),
        rank(its_rank) {}

  Error cause;
  int rank;
};

/// Takes a rank to the next meeting, where the one that failed gives the cause.
class FailedElsewhere : public SolveFailure {
 public:
  explicit FailedElsewhere(const char* message = "spadix::dist: another rank has failed")
      : SolveFailure(message) {}
};

constexpr const char* reentered =
    "a kernel or a solver calls on the communicator that is running it";
constexpr const char* losses_differ =
    "the loss differs between the ranks: make it with dist::sum, from values that are replicated";

}  // namespace

OwnedComm::~OwnedComm() {
  if (handle != MPI_COMM_NULL && why_mpi_is_barred() == nullptr) MPI_Comm_free(&handle);
}

Group::Group(MPI_Comm comm, dist::Buffers buffers, std::string_view device) {
  const char* op = "dist::Communicator";
  if (const char* reason = why_mpi_is_barred()) fail(op, reason);
  if (comm == MPI_COMM_NULL) fail(op, "the communicator is MPI_COMM_NULL");
  int is_inter = 0;
  MPI_Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) fail(op, "the communicator is an intercommunicator: merge it first");
  if (MPI_Comm_dup(comm, &comm_.handle) != MPI_SUCCESS) {
    comm_.handle = MPI_COMM_NULL;
    fail(op, "MPI cannot duplicate the communicator");
  }
  // After an error in MPI itself the ranks cannot be told, so no call here returns one.
  MPI_Comm_set_errhandler(comm_.handle, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm_.handle, &rank_);
  MPI_Comm_size(comm_.handle, &size_);
  staged_ = buffers == dist::Buffers::automatic ? !device.empty() && !is_gpu_aware(device)
                                                : buffers == dist::Buffers::staged;
}

MPI_Comm Group::comm() const {
  if (const char* reason = why_mpi_is_barred())
    throw SharedError(this, join("spadix::dist: ", reason));
  return comm_.handle;
}

MPI_Comm Group::comm_for_libraries() {
  if (for_libraries_.handle == MPI_COMM_NULL) MPI_Comm_dup(comm(), &for_libraries_.handle);
  return for_libraries_.handle;
}

Group::Agreement Group::meet(Occasion occasion, std::uint64_t collectives, std::uint64_t order,
                             const std::string* failure) {
  if (is_calling_out_) fail("dist", reentered);
  // The earliest failure is the cause: its NaN may bring about later ones.
  constexpr Offset none = std::numeric_limits<Offset>::max();
  const Offset failed_at =
      failure != nullptr ? static_cast<Offset>(entered_) * size_ + rank_ : none;
  running_.reset();
  entered_ = 0;
  has_failed_ = false;

  // All ranks hold one number if its least is minus the least of its negatives.
  const auto a = static_cast<Offset>(occasion);
  const auto b = static_cast<Offset>(collectives >> 1U);
  const auto c = static_cast<Offset>(order >> 1U);
  std::array<Offset, 7> least{failed_at, a, -a, b, -b, c, -c};
  MPI_Allreduce(MPI_IN_PLACE, least.data(), least.size(), MPI_INT64_T, MPI_MIN, comm());
  if (least[0] != none) {
    const auto root = static_cast<int>(least[0] % size_);
    std::string message = failure != nullptr ? *failure : "";
    broadcast(message, root);
    throw RankError(this, message, root);
  }
  if (least[1] != -least[2]) {
    throw SharedError(this,
                      "spadix::dist: the ranks are in different calls, but each must make the same "
                      "calls on a communicator, in the same order");
  }
  return {least[3] == -least[4], least[5] == -least[6]};
}

Ordered<Node> Group::start(const Setting& setting, Ordered<Node> steps) {
  if (running_) fail("dist", reentered);
  Sequence own(steps, setting.type);
  const Agreement agreement = meet(Occasion::start, own.unordered_hash(), own.ordered_hash());
  if (!agreement.on_collectives) report_difference(own.collectives, setting.type);
  if (!agreement.on_order) {
    std::vector<std::uint64_t> wanted = own.keys;
    broadcast(wanted, 0);
    steps = own.reordered(steps, wanted);
    own = Sequence(steps, setting.type);
    if (!meet(Occasion::start, 0, own.ordered_hash()).on_order)
      report_difference(own.collectives, setting.type);
  }
  running_ = Running{setting.ctx.with_coordinator(nullptr), std::move(own.collectives)};
  return steps;
}

void Group::report_difference(const Terms& collectives, ScalarType type) {
  std::string own;
  for (const Term& step : collectives) own += collective_of(step)->describe(*step, type) + "\n";
  own += "none\n";
  std::string first = own;
  broadcast(first, 0);
  const char* rule = "each must apply the same distributed ops, to operands of the same width";
  if (own == first) {
    meet(Occasion::finish, 0, 0);
    throw SharedError(this, join("spadix::dist: the ranks' collectives differ, but ", rule));
  }
  const auto differing = std::mismatch(own.begin(), own.end(), first.begin(), first.end()).first;
  const std::size_t begin = std::string(own.begin(), differing).rfind('\n') + 1;
  const auto line = [&](const std::string& all) {
    return all.substr(begin, all.find('\n', begin) - begin);
  };
  fail("dist", "the ranks' collectives differ, but ", rule, ": after ",
       std::count(own.begin(), differing, '\n'), " alike, rank 0 has ", line(first), " and rank ",
       rank_, " has ", line(own));
}

void Group::finish(std::optional<double> loss, ScalarType type) {
  if (running_ && entered_ < running_->collectives.size()) fail("dist", reentered);
  meet(loss ? Occasion::finish_with_loss : Occasion::finish, 0, 0);
  // Ranks with different numbers of threads may round a replicated value differently.
  if (loss && !agree(*loss, 64 * epsilon_of(type)))
    throw SharedError(this, join("spadix::dist: ", losses_differ));
}

bool Group::agree(double own, double tolerance) const {
  const bool is_nan = std::isnan(own);
  std::array<double, 4> most{is_nan ? 1.0 : 0.0, is_nan ? 0.0 : 1.0, is_nan ? 0 : own,
                             is_nan ? 0 : -own};
  MPI_Allreduce(MPI_IN_PLACE, most.data(), most.size(), MPI_DOUBLE, MPI_MAX, comm());
  if (most[0] != 0) return most[1] == 0;
  const double spread = most[2] + most[3];
  return most[2] == -most[3] ||
         (std::isfinite(spread) && spread <= tolerance * std::max(most[2], most[3]));
}

void Group::claim(const char* op, const std::string& path) {
  std::uint64_t own = 0;
  std::vector<std::uint64_t> all;
  try {
    all.resize(size_);
    std::error_code unknown;  // the write itself will say what is wrong with such a path
    const auto file =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, unknown), unknown);
    for (const char letter : unknown ? path : file.string()) own = mixed(own, letter);
  } catch (...) {
    rethrow();
  }
  meet(Occasion::claim, 0, 0);
  MPI_Allgather(&own, 1, MPI_UINT64_T, all.data(), 1, MPI_UINT64_T, comm());
  const auto first = std::find(all.begin(), all.end(), own) - all.begin();
  const std::string failure =
      join("spadix::", op, ": ranks ", first, " and ", rank_, " would both write ", path,
           ", and one state would be lost: give each rank a path of its own");
  meet(Occasion::claim, 0, 0, first != rank_ ? &failure : nullptr);
}

bool Group::all_well_with(Offset number) {
  std::array<Offset, 3> most{has_failed_ ? 1 : 0, number, -number};
  MPI_Allreduce(MPI_IN_PLACE, most.data(), most.size(), MPI_INT64_T, MPI_MAX, comm());
  if (most[0] != 0) throw FailedElsewhere();
  return most[1] == -most[2];
}

void Group::call_out(const char* op, const std::function<void()>& body) {
  std::optional<std::string> failure;
  is_calling_out_ = true;
  try {
    body();
  } catch (const std::exception& error) {
    failure = error.what();
  } catch (...) {
    failure = "an exception that is no std::exception";
  }
  is_calling_out_ = false;
  if (largest(failure ? 1 : 0) == 0) return;
  if (!failure) throw FailedElsewhere();
  throw SolveFailure(join("spadix::", op, ": the application's solver failed: ", *failure));
}

void Group::call_within(const std::function<void()>& call) {
  std::optional<Running> outer = std::exchange(running_, std::nullopt);
  const std::size_t entered = std::exchange(entered_, 0);
  const auto resume = [&] {
    running_ = std::move(outer);
    entered_ = entered;
  };
  try {
    try {
      call();
      finish();
    } catch (...) {
      rethrow();
    }
  } catch (const RankError& error) {
    resume();
    if (error.rank != rank_) throw FailedElsewhere(error.cause.what());
    throw SolveFailure(error.cause.what());
  } catch (const SharedError& error) {
    resume();
    throw SolveFailure(error.what());
  }
  resume();
}

void Group::restart(const Context& ctx, const Ordered<Node>& steps) {
  running_ = Running{ctx.with_coordinator(nullptr), {}};
  for (const Term& step : steps) {
    if (collective_of(step) != nullptr) running_->collectives.push_back(step);
  }
}

void Group::complete_with_nan() noexcept {
  if (!running_) return;
  has_failed_ = true;
  const auto& [ctx, collectives] = *running_;
  for (std::size_t k = entered_; k < collectives.size(); ++k) {
    const Node& step = *collectives[k];
    Arrays in;
    for (const Term& x : step.inputs)
      in.push_back(constant_array(ctx, x->scalar, x->rows, x->cols, NAN));
    const Array out = scratch_array(ctx, "spadix::dist::unused", step.scalar, step.rows, step.cols);
    try {
      collective_of(collectives[k])->communicate(*this, ctx, in, out);
    } catch (const SolveFailure&) {  // the other ranks have it too, and go on in the same way
    }
  }
}

void Group::rethrow() {
  if (is_calling_out_) throw;
  std::string message;
  bool is_own = true;
  try {
    throw;
  } catch (const std::exception& error) {
    is_own = dynamic_cast<const FailedElsewhere*>(&error) == nullptr;
    const auto* shared = dynamic_cast<const SharedError*>(&error);
    if (shared != nullptr && shared->group == this) throw;
    message = error.what();
  } catch (...) {
    message = "spadix::dist: an exception that is no std::exception";
  }
  complete_with_nan();
  meet(Occasion::finish, 0, 0, is_own ? &message : nullptr);
  throw Error(message);  // not reached: a meeting with a failure throws
}

void Group::check_derivative(const Ordered<Node>& graph, const std::vector<bool>& active,
                             const Terms& results, const Terms& seeds) const {
  detail::check_replication(graph, active, results, seeds);
}

void Group::refuse(const char* op) const {
  fail(op, "it runs on one rank: give it an instance, not a communicator");
}

double Group::inner_product(double of_replicated, double of_others) {
  return total(of_others + (rank_ == 0 ? of_replicated : 0));
}

// Ranks that saw different numbers would take different branches, and wait for each other for ever.
void Group::confirm(const char* op, Fact fact, double value, std::size_t index) {
  constexpr double most_rounding = 1e-6;  // of a norm, between different numbers of threads
  if (fact == Fact::option && !agree(value, 0)) fail(op, "the options differ between the ranks");
  if (fact == Fact::loss && !agree(value, 0)) fail(op, losses_differ);
  if (fact == Fact::gradient_norm && std::isfinite(largest(value)) &&
      !agree(value, most_rounding)) {
    fail(op, "the gradient of the replicated parameter ", index,
         " differs between the ranks: pass the parameter through dist::replicate");
  }
}

double Group::total(double own) const {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, comm());
  return own;
}

double Group::largest(double own) const {
  if (std::isnan(own)) own = INFINITY;  // MPI_MAX could give the ranks different answers
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, comm());
  return own;
}

void Group::add_up(const Context& ctx, const Array& sums) {
  with_buffers(ctx, sums, sums, [&](const void* /*same*/, void* data) {
    for (Offset first = 0; first < sums.size(); first += most_per_message) {
      MPI_Allreduce(MPI_IN_PLACE, static_cast<char*>(data) + first * size_of(sums.type),
                    static_cast<int>(std::min(most_per_message, sums.size() - first)),
                    mpi_type(sums.type), MPI_SUM, comm());
    }
  });
}

void Group::with_buffers(const Context& ctx, const Array& send, const Array& receive,
                         const std::function<void(const void*, void*)>& transfer) {
  if (!staged_) {
    ctx.fence();
    return transfer(send.data, receive.data);
  }
  const auto stage = [&](std::size_t k, const Array& array) {
    stages_[k].resize(std::max<std::size_t>(stages_[k].size(), array.bytes() + 1));
    return stages_[k].data();
  };
  char* outgoing = stage(0, send);
  char* incoming = &send == &receive ? outgoing : stage(1, receive);
  ctx.download(outgoing, send.data, send.bytes());
  transfer(outgoing, incoming);
  ctx.upload(receive.data, incoming, receive.bytes());
}

Context joined(const Context& ctx, MPI_Comm comm, dist::Buffers buffers, const char* backend) {
  return ctx.with_coordinator(
      std::make_shared<Group>(comm, buffers, ctx.on_device() ? backend : ""));
}

Group& group_of(const Context& ctx, const char* op) {
  if (ctx.coordinator() == nullptr) {
    fail(op, "the call runs on one rank alone: give it the dist::Communicator in place of the ",
         "execution space instance");
  }
  return static_cast<Group&>(*ctx.coordinator());
}

}  // namespace spadix::detail
