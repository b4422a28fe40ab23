#include "batch_ops.hpp"

#include <spadix/grad/systems.hpp>

#include "row_ops.hpp"

namespace test {
namespace {

using spadix::detail::IndexView;

Ints shared_picks(const Expr& a, int axis) {
  return axis == -2 ? picks(3, a.extent(-1), 0, a.extent(-2))
                    : picks(a.extent(-2), 3, 1, a.extent(-1));
}

/// Those of the table for the tall matrix, along its columns, or for the wide one, along its rows.
IndexView own_picks(const Expr& a, int axis) {
  const std::int64_t members = a.extent(0);
  if (axis == 0) {
    const Ints all = picks(3, a.extent(1) * a.extent(2), 0, members);
    return indices_in_shape(all.items, {all.rows, a.extent(1), a.extent(2)});
  }
  const Ints all = picks(members * a.extent(1), 3, 1, a.extent(2));
  return indices_in_shape(all.items, {members, a.extent(1), all.cols});
}

/// The same along the columns, for the transposed members.
IndexView own_picks_transposed(const Expr& a) {
  IndexView indices = own_picks(a, 2);
  std::swap(indices.shape.rows, indices.shape.cols);
  indices.integers.height = indices.shape.rows;
  indices.integers.width = indices.shape.cols;
  std::swap(indices.integers.stride, indices.integers.row_stride);
  return indices;
}

Expr moved_by(const Exprs& x, int axis, const IndexView& indices) {
  return scatter_add(x[0], axis, indices, gather(x[1], axis, indices));
}

Expr bags_of_batch(const Expr& table, Reduce reduce, const Expr& weights = 1.0) {
  const Ints indices = picks(6, table.extent(-2));
  return embedding_bag(table, indices, ints({0, indices.cols / 2, indices.cols / 2, indices.cols}),
                       reduce, weights);
}

Expr padded_bags_of_batch(const Expr& table, const Expr& by_row) {
  const Ints indices = picks(6, table.extent(-2));
  return embedding_bag(table, with_gaps(indices), ints({0, indices.cols / 3, indices.cols}),
                       Reduce::mean, take_rows(by_row, indices), IgnoredIndex(-7));
}

Expr batch_with_fixed_ends(const Expr& a, const Expr& b) {
  const Ints rows = picks(3, a.extent(-2));
  const auto [matrix, loads] = dirichlet(a, b, rows, 2 * take_rows(b, rows));
  return matrix * reshape(loads, {a.extent(0), 1, a.extent(2)});
}

/// `assemble` makes a batch only of several members that have entries.
Expr assembled_batch(const Expr& like, const Expr& v) {
  return v.extent(0) > 1 && v.extent(1) * v.extent(-1) > 0 ? assemble(like, v)
                                                           : with_values(like, v);
}

/// Those of the table for the tall matrix, as members x rows.
IndexView own_labels(const Expr& logits, bool has_gaps) {
  std::vector<int> labels(logits.extent(0) * logits.extent(1));
  for (std::size_t i = 0; i < labels.size(); ++i)
    labels[i] = static_cast<int>(i * 3 % logits.extent(2));
  return indices_in_shape(has_gaps ? with_gaps(ints(labels)).items : labels,
                          {logits.extent(0), logits.extent(1)});
}

struct Variation {
  const char* name;
  Seen seen;
  TensorFunction function = nullptr;  // null for that of the table
};

#define ON_BATCH(...) [](const Exprs& x) -> Expr { return __VA_ARGS__; }
// clang-format off
#define ALONG_EACH_AXIS(op)                              \
  {#op "(a, 0)", Seen::wide},                            \
  {#op "(a, 0)", Seen::each, ON_BATCH(op(x[0], 1))},     \
  {#op "(a, 1)", Seen::each, ON_BATCH(op(x[0], 2))}
// clang-format on

/// A row that is not here takes a batch as it stands, member by member.
std::vector<Variation> variations() {
  constexpr Seen each = Seen::each;
  constexpr Seen tall = Seen::tall;
  constexpr Seen wide = Seen::wide;
  // clang-format off
  return {
      {"sum(a)", tall}, {"mean(a)", tall}, {"norm(a)", tall}, {"dot(a, b)", tall}, {"mse(a, b)", tall},
      {"logsumexp(a)", tall}, {"stored::logsumexp(a)", tall},
      {"stored::max(a)", tall}, {"stored::min(a)", tall}, {"stored::mean(a)", tall},
      {"checkpoint(f)", tall},
      {"permute(a, axes)", each, ON_BATCH(permute(x[0], {0, 2, 1}))},
      {"reshape(to_dense(a), extents)", each, ON_BATCH(reshape(to_dense(x[0]), {x[0].extent(0), x[0].extent(2), x[0].extent(1)}))},
      ALONG_EACH_AXIS(sum), ALONG_EACH_AXIS(mean), ALONG_EACH_AXIS(norm),
      ALONG_EACH_AXIS(softmax), ALONG_EACH_AXIS(log_softmax),
      ALONG_EACH_AXIS(stored::softmax), ALONG_EACH_AXIS(stored::log_softmax),
      ALONG_EACH_AXIS(stored::max), ALONG_EACH_AXIS(stored::min), ALONG_EACH_AXIS(stored::mean),
      {"logsumexp(a, 0)", wide},
      {"logsumexp(a, 0)", each, ON_BATCH(softplus(logsumexp(x[0], 1)))},
      {"stored::logsumexp(a, 1)", each, ON_BATCH(softplus(stored::logsumexp(x[0], 2)))},
      {"cross_entropy(a, labels)", tall, ON_BATCH(cross_entropy(x[0], own_labels(x[0], false)))},
      {"cross_entropy(a, labels, ignored)", tall, ON_BATCH(cross_entropy(x[0], own_labels(x[0], true), IgnoredIndex(-7)))},
      {"cross_entropy(a, targets)", tall},

      {"gather(a, 0, indices)", each, ON_BATCH(gather(x[0], 1, shared_picks(x[0], -2)))},
      {"gather(a, 0, indices)", wide, ON_BATCH(gather(x[0], 0, own_picks(x[0], 0)))},
      {"gather(a, 1, indices)", each, ON_BATCH(gather(x[0], 2, shared_picks(x[0], -1)))},
      {"gather(a, 1, indices)", tall, ON_BATCH(gather(x[0], 2, own_picks(x[0], 2)))},
      {"gather(a, 1, indices)", tall, ON_BATCH(transpose(gather(transpose(x[0]), 1, own_picks_transposed(x[0]))))},
      {"scatter_add(a, 0, indices, b)", each, ON_BATCH(moved_by(x, -2, shared_picks(x[0], -2)))},
      {"scatter_add(a, 0, indices, b)", wide, ON_BATCH(moved_by(x, 0, own_picks(x[0], 0)))},
      {"scatter_add(a, 1, indices, b)", each, ON_BATCH(moved_by(x, -1, shared_picks(x[0], -1)))},
      {"scatter_add(a, 1, indices, b)", tall, ON_BATCH(moved_by(x, 2, own_picks(x[0], 2)))},
      {"scatter_add(a, 1, indices, b)", tall, ON_BATCH(transpose(moved_by({transpose(x[0]), transpose(x[1])}, 1, own_picks_transposed(x[0]))))},
      {"take_rows(a, indices)", each, ON_BATCH(take_rows(x[0], picks(6, x[0].extent(1))))},
      {"embedding_bag, sum", each, ON_BATCH(bags_of_batch(x[0], Reduce::sum))},
      {"embedding_bag, mean", each, ON_BATCH(bags_of_batch(x[0], Reduce::mean))},
      {"embedding_bag, max", each, ON_BATCH(bags_of_batch(x[0], Reduce::max))},
      {"embedding_bag, min", each, ON_BATCH(bags_of_batch(x[0], Reduce::min))},
      {"embedding_bag, weights", each, ON_BATCH(bags_of_batch(x[0], Reduce::sum, take_rows(x[1], picks(6, x[0].extent(1)))))},
      {"embedding_bag, mean, padding", each, ON_BATCH(padded_bags_of_batch(x[0], x[1]))},
      {"slice_rows(a, begin, end)", each, ON_BATCH(slice_rows(x[0], x[0].extent(1) / 4, x[0].extent(1) * 3 / 4))},
      {"slice_columns(a, begin, end)", each, ON_BATCH(slice_columns(x[0], x[0].extent(2) / 4, x[0].extent(2) * 3 / 4))},
      {"values(a, like)", each, ON_BATCH(values(x[0] + 0 * x[1], x[1]))},
      {"assemble(like, v)", each, ON_BATCH(assembled_batch(x[0], exp(values(x[0]))))},
      {"dirichlet(a, b, rows, values)", each, ON_BATCH(batch_with_fixed_ends(x[0], x[1]))},
  };
  // clang-format on
}

#undef ALONG_EACH_AXIS
#undef ON_BATCH

std::vector<BatchOp> all_batch_ops() {
  const std::vector<Variation> listed = variations();
  std::vector<BatchOp> ops;
  for (const TableOp& row : table_ops()) {
    if ((row.traits & no_batch) != 0) continue;
    const std::string name = row.name;
    const auto& on_exprs = row.function.on_exprs;
    const auto& on_oracle = row.function.on_oracle;
    const std::size_t before = ops.size();
    for (const Variation& own : listed) {
      if (own.name == name)
        ops.push_back({&row, own.seen, own.function ? own.function : on_exprs, on_oracle});
    }
    if (ops.size() == before && name != "dropout(a, rate, seed)")
      ops.push_back({&row, Seen::each, on_exprs, on_oracle});
    if (name == "stored::logsumexp(a, 1)") {
      ops.push_back(
          {&row, Seen::wide, [](const Exprs& x) { return softplus(stored::logsumexp(x[0], 0)); },
           [](const std::vector<Mat>& x) { return softplus(stored::logsumexp(x[0], 0)); }});
    }
  }
  return ops;
}

}  // namespace

const std::vector<BatchOp>& batch_ops() {
  static const std::vector<BatchOp> ops = all_batch_ops();
  return ops;
}

}  // namespace test
