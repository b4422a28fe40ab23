#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/dist/products.hpp>
#include <spadix/ops/products/products.hpp>

namespace spadix::detail {
namespace {

enum class Move { gather, scatter, add };

template <class Scalar>
struct MoveRows {
  Move move;
  const Offset* list;
  Strided<Scalar> whole;
  Strided<Scalar> listed;

  KOKKOS_FUNCTION void operator()(Offset k, Offset j) const {
    Scalar& element = whole(list[k], j);
    if (move == Move::gather) {
      listed(k, j) = element;
    } else {
      element = move == Move::add ? element + listed(k, j) : listed(k, j);
    }
  }
};

/// Between row list[k] of `whole` and row k of `listed`. No row that is written is listed twice.
void move_rows(const Context& ctx, Move move, const Offset* list, const Array& whole,
               const Array& listed) {
  if (listed.size() == 0) return;
  with_scalar(whole.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_elements(ctx, "spadix::dist::move_rows", listed.rows, listed.cols,
                 MoveRows<Scalar>{move, list, whole.strided<Scalar>(), listed.strided<Scalar>()});
  });
}

Array rows_like(const Context& ctx, const Array& like, Offset rows) {
  return scratch_array(ctx, "spadix::dist::rows", like.type, rows, like.cols);
}

Array rows_of(const Array& x, Offset first, Offset count) {
  return x.transposed().columns(first, count).transposed();
}

Array gathered(const Context& ctx, const Array& x, const List& list) {
  Array listed = rows_like(ctx, x, list.count);
  move_rows(ctx, Move::gather, list.items.get(), x, listed);
  return listed;
}

/// Runs `meanwhile` while the contiguous rows of `send` are on their way.
void exchange(const Context& ctx, const Links& links, const Links::Side& from, const Array& send,
              const Links::Side& to, const Array& receive, const std::function<void()>& meanwhile) {
  if (send.cols == 0) return meanwhile();
  Group& group = *links.group;
  std::vector<MPI_Request>& requests = group.requests();
  // Open MPI takes a GPU's memory in sends and receives, but not in neighbourhood collectives.
  const auto post = [&](const auto& start, auto* data, const Links::Side& side) {
    for (const Links::Run& run : side) {
      const Offset end = (run.first + run.count) * send.cols;
      for (Offset k = run.first * send.cols; k < end; k += most_per_message) {
        start(data + k * size_of(send.type), static_cast<int>(std::min(most_per_message, end - k)),
              mpi_type(send.type), run.rank, halo_tag, group.comm(), &requests.emplace_back());
      }
    }
  };
  group.with_buffers(ctx, send, receive, [&](const void* outgoing, void* incoming) {
    requests.clear();
    post(MPI_Irecv, static_cast<char*>(incoming), to);
    post(MPI_Isend, static_cast<const char*>(outgoing), from);
    meanwhile();
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  });
}

void fetch_ghosts(const Context& ctx, const Links& links, const Array& x, const Array& ghosts,
                  const std::function<void()>& meanwhile) {
  exchange(ctx, links, links.owned, gathered(ctx, x, links.shared), links.ghost, ghosts, meanwhile);
}

/// Adds the neighbours' ghosts to `x`, which `meanwhile` sets. The order of the sums is fixed.
void return_ghosts(const Context& ctx, const Links& links, const Array& ghosts, const Array& x,
                   const std::function<void()>& meanwhile) {
  const Array returned = rows_like(ctx, x, links.shared.count);
  exchange(ctx, links, links.ghost, ghosts, links.owned, returned, meanwhile);
  for (const Links::Run& run : links.owned) {
    move_rows(ctx, Move::add, links.shared.items.get() + run.first, x,
              rows_of(returned, run.first, run.count));
  }
}

/// The rows of `x` for the edge's columns. `meanwhile` gets to work on the interior.
Array fetch_edge(const Context& ctx, const Halo& halo, const Overlap& overlap, const Array& x,
                 const std::function<void()>& meanwhile) {
  const List& own = overlap.columns;
  Array all = rows_like(ctx, x, own.count + halo.ghosts);
  fetch_ghosts(ctx, halo, x, rows_of(all, own.count, halo.ghosts), [&] {
    meanwhile();
    move_rows(ctx, Move::gather, own.items.get(), x, rows_of(all, 0, own.count));
  });
  return all;
}

Array values_in(const Context& ctx, const Array& values, const List& entries) {
  if (entries.first) return values.columns(*entries.first, entries.count);
  return gathered(ctx, values.transposed(), entries).transposed();
}

/// Calls product(x with its ghosts). A rank without ghosts need not wait for its neighbours.
void with_ghosts(const Context& ctx, const Halo& halo, const Array& x,
                 const std::function<void(const Array&)>& product) {
  if (halo.ghosts == 0)
    return fetch_ghosts(ctx, halo, x, rows_like(ctx, x, 0), [&] { product(x); });
  const Array all = rows_like(ctx, x, halo.pattern.cols());
  extend(ctx, halo, x, all);
  product(all);
}

}  // namespace

HaloValues::HaloValues(const Context& ctx, const Halo& halo, const Array& values) : all(values) {
  if (halo.overlap) edge = values_in(ctx, values, halo.overlap->entries);
}

void extend(const Context& ctx, const Links& links, const Array& x, const Array& all) {
  const Array ghosts = rows_like(ctx, x, links.ghosts);
  const Offset upper = links.ghosts - links.lower;
  fetch_ghosts(ctx, links, x, ghosts, [&] { copy(ctx, x, rows_of(all, links.lower, x.rows)); });
  copy(ctx, rows_of(ghosts, 0, links.lower), rows_of(all, 0, links.lower));
  copy(ctx, rows_of(ghosts, links.lower, upper), rows_of(all, links.lower + x.rows, upper));
}

void fold(const Context& ctx, const Links& links, const Array& all, const Array& x) {
  const Array ghosts = rows_like(ctx, x, links.ghosts);
  const Offset upper = links.ghosts - links.lower;
  copy(ctx, rows_of(all, 0, links.lower), rows_of(ghosts, 0, links.lower));
  copy(ctx, rows_of(all, links.lower + x.rows, upper), rows_of(ghosts, links.lower, upper));
  return_ghosts(ctx, links, ghosts, x, [&] { copy(ctx, rows_of(all, links.lower, x.rows), x); });
}

void halo_spmm(const Context& ctx, const Halo& halo, const HaloValues& values, const Array& x,
               const Array& y) {
  if (!halo.overlap) {
    return with_ghosts(ctx, halo, x, [&](const Array& all) {
      spmm(ctx, 1, {halo.pattern, values.all}, all, 0, y);
    });
  }
  const Overlap& overlap = *halo.overlap;
  const Array read = fetch_edge(ctx, halo, overlap, x, [&] {
    spmm(ctx, 1, {overlap.interior, values.all}, x, 0, y);
  });
  const Operand edge{overlap.edge, values.edge};
  if (const auto first = overlap.rows.first)
    return spmm(ctx, 1, edge, read, 0, rows_of(y, *first, overlap.rows.count));
  const Array rows = rows_like(ctx, y, overlap.rows.count);
  spmm(ctx, 1, edge, read, 0, rows);
  move_rows(ctx, Move::scatter, overlap.rows.items.get(), y, rows);
}

void halo_spmm_transposed(const Context& ctx, const Halo& halo, const HaloValues& values,
                          const Array& y, const Array& x) {
  const Operand transposed{halo.pattern.flipped(), values.all};
  if (halo.ghosts == 0) {
    return return_ghosts(ctx, halo, rows_like(ctx, x, 0), x,
                         [&] { spmm(ctx, 1, transposed, y, 0, x); });
  }
  if (!halo.overlap) {
    const Array all = rows_like(ctx, x, halo.pattern.cols());
    spmm(ctx, 1, transposed, y, 0, all);
    return fold(ctx, halo, all, x);
  }
  // The edge alone gives the ghosts' sums.
  const Overlap& overlap = *halo.overlap;
  const Array sums = rows_like(ctx, x, overlap.edge.cols());
  spmm(ctx, 1, {overlap.edge.flipped(), values.edge}, gathered(ctx, y, overlap.rows), 0, sums);
  return_ghosts(ctx, halo, rows_of(sums, overlap.columns.count, halo.ghosts), x, [&] {
    spmm(ctx, 1, {overlap.interior.flipped(), values.all}, y, 0, x);
    spmm(ctx, 1, {overlap.first_column, values_in(ctx, values.all, overlap.first_entries)}, y, 0,
         rows_of(x, 0, 1));
  });
}

void halo_sddmm(const Context& ctx, const Halo& halo, const Array& y, const Array& x,
                const Array& values) {
  if (!halo.overlap) {
    return with_ghosts(ctx, halo, x, [&](const Array& all) {
      sddmm(ctx, 1, y, all, 0, {halo.pattern, values});
    });
  }
  const Overlap& overlap = *halo.overlap;
  const Array read = fetch_edge(ctx, halo, overlap, x, [&] {
    sddmm(ctx, 1, y, x, 0, {overlap.interior, values});
  });
  const Array rows = gathered(ctx, y, overlap.rows);
  if (overlap.entries.first)
    return sddmm(ctx, 1, rows, read, 0, {overlap.edge, values_in(ctx, values, overlap.entries)});
  const Array edge = rows_like(ctx, values.transposed(), overlap.entries.count);
  sddmm(ctx, 1, rows, read, 0, {overlap.edge, edge.transposed()});
  move_rows(ctx, Move::scatter, overlap.entries.items.get(), values.transposed(), edge);
}

}  // namespace spadix::detail
