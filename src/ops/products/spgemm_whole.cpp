#include <algorithm>
#include <spadix/formats/structure/entry_loops.hpp>
#include <spadix/formats/structure/product.hpp>
#include <spadix/ops/products/members.hpp>
#include <spadix/ops/products/spgemm_whole.hpp>
#include <utility>

namespace spadix::detail {
namespace {

/// How the threads share out the rows of c.
struct WholePlan {
  struct Part {
    Offset first_row;
    Offset end_row;
    Offset first_sum;   // where its window starts
    Offset width;       // of its widest row, from the first column to the last
    Span in_b;          // covers the positions that it meets
    Offset first_copy;  // where its sums for those start
  };

  std::vector<Part> parts;
  Offset window_sums = 0;
  Offset copy_sums = 0;
};

WholePlan plan_whole(const Context& ctx, const RowEntries& a, const RowEntries& b,
                     const RowEntries& c, Offset entries, int count) {
  constexpr Offset per_line = cache_line / sizeof(double);
  WholePlan plan;
  plan.parts.resize(count);
  const auto first_of = [&](int part) {
    const auto is_before = [&](const Offset& start) {
      return start + (&start - c.offsets) < part_start(entries + c.lines, count, part);
    };
    return std::partition_point(c.offsets, c.offsets + c.lines, is_before) - c.offsets;
  };
  for_parts(ctx, "spadix::pattern::product_parts", count, [&](int k) {
    WholePlan::Part part{first_of(k), first_of(k + 1), 0, 0, {0, 0}, 0};
    Offset least = b.lines;
    Offset most = -1;
    for (Offset i = part.first_row; i < part.end_row; ++i) {
      const Span own = c.line(i);
      if (own.size() == 0) continue;
      part.width = std::max<Offset>(part.width, c.columns[own.end - 1] - c.columns[own.begin] + 1);
      least = std::min<Offset>(least, a.columns[a.offsets[i]]);
      most = std::max<Offset>(most, a.columns[a.offsets[i + 1] - 1]);
    }
    if (most >= 0) part.in_b = {b.offsets[least], b.offsets[most + 1]};
    plan.parts[k] = part;
  });
  for (WholePlan::Part& part : plan.parts) {
    part.first_sum = std::exchange(plan.window_sums, plan.window_sums + part.width + per_line);
    part.first_copy = std::exchange(plan.copy_sums, plan.copy_sums + part.in_b.size() + per_line);
  }
  return plan;
}

/// The values of b are in the order of its rows. The adjoints' sums are in double.
template <class Scalar>
struct WholeTerms {
  RowEntries a_rows;
  RowEntries b_rows;
  RowEntries c_rows;
  Scalar* a;
  Scalar* b;
  Scalar* c;

  /// Calls visit(row of b, stored entry of a) for each entry in row i of a.
  template <class Visit>
  [[gnu::always_inline]] void for_met(Offset i, bool reads_b, const Visit& visit) const {
    const Offset last_ahead = a_rows.offsets[a_rows.lines] - 2 * rows_ahead;
    for (Offset p = a_rows.offsets[i], end = a_rows.offsets[i + 1]; p < end; ++p) {
      if (p < last_ahead) {
        const Offset later = prefetch_rows(b_rows, a_rows.columns + p);
        if (reads_b) prefetch(b + later);
      }
      visit(b_rows.line(a_rows.columns[p]), a_rows.entry(p));
    }
  }

  /// Calls visit(row, its positions in c, its first column) for each row, with the first column 0
  /// for an empty one.
  template <class Visit>
  [[gnu::always_inline]] void for_rows(const WholePlan::Part& part, const Visit& visit) const {
    for (Offset i = part.first_row; i < part.end_row; ++i) {
      const Span own = c_rows.line(i);
      visit(i, own, own.size() > 0 ? Offset{c_rows.columns[own.begin]} : 0);
    }
  }

  [[gnu::always_inline]] void spread(Span own, Offset first, double* window) const {
    for (Offset q = own.begin; q < own.end; ++q) window[c_rows.columns[q] - first] = c[q];
  }

  /// c = a b. A mask may read the same product through spgemm.cpp and must get the same bits, so
  /// this has that file's order of terms, type of sums and instructions.
  template <class Sum>
  [[gnu::noinline]] void multiply(const WholePlan::Part& part, Sum* window) const {
    std::fill_n(window, part.width, 0);
    const WholeTerms local = *this;
    const Index* columns = b_rows.columns;
    local.for_rows(part, [&](Offset i, Span own, Offset first) {
      Sum* sums = window - first;
      local.for_met(i, true, [&](Span met, Offset entry) {
        const Sum factor = local.a[entry];
        Offset q = met.begin;
        for (; q + 4 <= met.end; q += 4) {
          SPADIX_UNROLL
          for (int k = 0; k < 4; ++k) sums[columns[q + k]] += factor * local.b[q + k];
        }
        SPADIX_ROLLED
        for (; q < met.end; ++q) sums[columns[q]] += factor * local.b[q];
      });
      for (Offset q = own.begin; q < own.end; ++q)
        local.c[q] = static_cast<Scalar>(std::exchange(sums[local.c_rows.columns[q]], 0));
    });
  }

  /// a = c b^T.
  void pull_to_left(const WholePlan::Part& part, double* window) const {
    const Index* columns = b_rows.columns;
    for_rows(part, [&](Offset i, Span own, Offset first) {
      spread(own, first, window);
      const double* row = window - first;
      for_met(i, true, [&](Span met, Offset entry) {
        double sums[2] = {};
        Offset q = met.begin;
        SPADIX_ROLLED
        for (; q + 2 <= met.end; q += 2) {
          sums[0] += row[columns[q]] * b[q];
          sums[1] += row[columns[q + 1]] * b[q + 1];
        }
        if (q < met.end) sums[0] += row[columns[q]] * b[q];
        a[entry] = static_cast<Scalar>(sums[0] + sums[1]);
      });
    });
  }

  /// This part's terms of b = a^T c.
  void pull_to_right(const WholePlan::Part& part, double* window, double* copy) const {
    std::fill_n(copy, part.in_b.size(), 0);
    const Index* columns = b_rows.columns;
    for_rows(part, [&](Offset i, Span own, Offset first) {
      spread(own, first, window);
      const double* row = window - first;
      for_met(i, false, [&](Span met, Offset entry) {
        const double factor = a[entry];
        for (Offset q = met.begin; q < met.end; ++q)
          copy[q - part.in_b.begin] += factor * row[columns[q]];
      });
    });
  }
};

/// Adds up the parts' copies, in a fixed order. Each member has a set of them.
template <class Scalar>
void join_copies(const Context& ctx, const WholePlan& plan, const double* all,
                 const RowEntries& rows, const Array& b) {
  const auto join_run = [&](Offset member, Span run) {
    constexpr Offset block = 512;
    const double* copies = all + member * plan.copy_sums;
    Scalar* own = b.member(member).as<Scalar>();
    for (Offset first = run.begin; first < run.end; first += block) {
      const Offset stop = std::min(first + block, run.end);
      double totals[block] = {};
      for (const WholePlan::Part& part : plan.parts) {
        const Offset last = std::min(stop, part.in_b.end);
        for (Offset q = std::max(first, part.in_b.begin); q < last; ++q)
          totals[q - first] += copies[part.first_copy + q - part.in_b.begin];
      }
      for (Offset q = first; q < stop; ++q)
        own[rows.entry(q)] = static_cast<Scalar>(totals[q - first]);
    }
  };
  for_ranges(ctx, "spadix::spgemm::join_copies", b.size(), 4,
             [&](Offset begin, Offset end) { for_member_runs(begin, end, b.cols, join_run); });
}

/// The values of each member, in the order of the rows.
template <class Scalar>
Array in_order_of(const Context& ctx, const char* label, const RowEntries& rows, const Array& b) {
  Array ordered = scratch_array(ctx, label, b.type, 1, b.cols, b.members);
  const auto from = values_by_member<const Scalar>(b);
  const auto to = values_by_member<Scalar>(ordered);
  for_ranges(ctx, label, b.size(), 4, [&](Offset begin, Offset end) {
    for_member_runs(begin, end, b.cols, [&](Offset member, Span run) {
      for (Offset q = run.begin; q < run.end; ++q)
        to.row(member).data[q] = from.row(member).data[rows.order[q]];
    });
  });
  return ordered;
}

/// A thread takes its rows of one member after another.
template <class Scalar>
void run_whole(const Context& ctx, const WholePlan& plan, const std::array<RowEntries, 3>& rows,
               std::array<Array, 3> values, bool has_long_sums, std::size_t target) {
  const char* label = "spadix::spgemm::whole";
  const Offset members = values[target].members;
  if (target != 1 && rows[1].order != nullptr)
    values[1] = in_order_of<Scalar>(ctx, label, rows[1], values[1]);
  const Array memory =
      scratch_array(ctx, label, ScalarType::float64, 1,
                    plan.window_sums + (target == 1 ? members * plan.copy_sums : 0));
  double* copies = memory.as<double>() + plan.window_sums;
  const auto run_member = [&](const WholePlan::Part& part, Offset member) {
    const auto own = [&](const Array& all) {
      return values_by_member<Scalar>(all).row(member).data;
    };
    using Terms = WholeTerms<Scalar>;
    const Terms terms{rows[0], rows[1], rows[2], own(values[0]), own(values[1]), own(values[2])};
    double* window = memory.as<double>() + part.first_sum;
    if (target == 2 && has_long_sums) return terms.multiply(part, window);
    if (target == 2) return terms.multiply(part, reinterpret_cast<Scalar*>(window));
    // Each loop has a function of its own and a copy of the pointers, which so stay in registers.
    if (target == 0) return vectorised(ctx, [&] { Terms(terms).pull_to_left(part, window); });
    double* copy = copies + member * plan.copy_sums + part.first_copy;
    vectorised(ctx, [&] { Terms(terms).pull_to_right(part, window, copy); });
  };
  for_parts(ctx, label, static_cast<int>(plan.parts.size()), [&](int k) {
    for (Offset member = 0; member < members; ++member) run_member(plan.parts[k], member);
  });
  if (target == 1) join_copies<Scalar>(ctx, plan, copies, rows[1], values[1]);
}

}  // namespace

bool try_whole_spgemm(const Context& ctx, const std::array<Operand, 3>& matrices,
                      std::size_t target) {
  const Support& a = matrices[0].support;
  const Support& b = matrices[1].support;
  const Support& c = matrices[2].support;
  const Array& result = matrices[target].values;
  const Offset summed =
      summed_members(result, matrices[(target + 1) % 3].values, matrices[(target + 2) % 3].values);
  if (ctx.schedule() != Schedule::tiles || summed != 1 || !is_whole_product(ctx, a, b, c))
    return false;
  const RowEntries a_rows = row_entries(ctx, a);
  const RowEntries b_rows = row_entries(ctx, b);
  if (a_rows.listed != nullptr || b_rows.listed != nullptr) return false;
  const RowEntries c_rows = row_entries(ctx, c);
  const Offset terms = std::max(c.nnz(), a.nnz() * mean_length(b));
  const int most_parts = (target == 1 ? 1 : 4) * ctx.threads();
  const int parts = std::min(count_parts(ctx, 2 * result.members * (terms + a.nnz())), most_parts);
  // Too few rows cannot be shared out, and too few terms do not repay putting b in order.
  if (a.rows() < parts || (b_rows.order != nullptr && terms < b.nnz())) return false;
  const auto plan = c.structure->cached(
      ctx, [&] { return plan_whole(ctx, a_rows, b_rows, c_rows, c.nnz(), parts); }, nullptr,
      {parts});
  // The scratch memory must follow the entries.
  const Offset room = 2 * (a.nnz() + b.nnz() + c.nnz()) + 1024;
  if (plan->window_sums > room || (target == 1 && plan->copy_sums > room)) return false;

  std::array<Array, 3> values;
  for (std::size_t k = 0; k < 3; ++k)
    values[k] = k == target ? result : with_unit_columns(ctx, matrices[k].values);
  with_scalar(values[0].type, [&](auto zero) {
    using Scalar = decltype(zero);
    run_whole<Scalar>(ctx, *plan, {a_rows, b_rows, c_rows}, values,
                      target == 2 && has_long_rows(ctx, a), target);
  });
  return true;
}

}  // namespace spadix::detail
