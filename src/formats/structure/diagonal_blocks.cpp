#include <spadix/backends/primitives/search.hpp>
#include <spadix/error.hpp>
#include <spadix/formats/structure/diagonal_blocks.hpp>

namespace spadix::detail {
namespace {

constexpr const char* diagonal_op = "block_diagonal";

/// Runs visit(block, round, begin, end) on the share that each block has of some items. A block's
/// items start at its member `first`, and the table ends with one that has their count.
template <class Block, class Visit>
struct VisitShares {
  const Block* table;
  Offset blocks;
  Offset count;  // of one round through the blocks: there is one for each member of a batch
  Visit visit;

  KOKKOS_FUNCTION void operator()(Offset begin, Offset end) const {
    const Block* all = table;
    Offset round = begin / count;
    Offset p = begin % count;
    Offset k = bisect(blocks, [&](Offset n) { return all[n + 1].first > p; });
    for (Offset left = end - begin; left > 0; ++k) {
      if (k == blocks) {
        ++round;
        k = p = 0;
      }
      const Block block = all[k];
      const Offset length = all[k + 1].first - p < left ? all[k + 1].first - p : left;
      visit(block, round, p - block.first, p - block.first + length);
      p += length;
      left -= length;
    }
  }
};

template <class Block, class Visit>
void for_shares(const Context& ctx, const char* label, const std::vector<Block>& table,
                Offset rounds, const Visit& visit) {
  const Offset count = table.back().first;
  if (count * rounds == 0) return;
  const auto size = static_cast<Offset>(table.size());
  const Buffer<char> memory = ctx.scratch(label, size * Offset{sizeof(Block)});
  ctx.upload(memory.get(), table.data(), size * Offset{sizeof(Block)});
  const auto* uploaded = reinterpret_cast<const Block*>(memory.get());
  for_pieces(ctx, label, count * rounds, 4, 4,
             VisitShares<Block, Visit>{uploaded, size - 1, count, visit});
}

struct PatternBlock {
  Offset first;
  const Offset* offsets;  // if it is compressed, in place of the positions' rows
  Positions at;
  Offset rows;  // as stored
  Index top;
  Index left;
  bool transposed;
};

struct PlaceEntries {
  Index* rows;  // null for a compressed result
  Index* columns;

  KOKKOS_FUNCTION void operator()(const PatternBlock& b, Offset /*round*/, Offset begin,
                                  Offset end) const {
    if (rows == nullptr) {
      for (Offset p = begin; p < end; ++p) columns[b.first + p] = b.left + b.at.columns[p];
      return;
    }
    Offset row = 0;
    for (Offset p = begin; p < end; ++p) {
      if (b.offsets == nullptr) {
        row = b.at.row(p);
      } else if (b.offsets[row + 1] <= p) {
        row += bisect(b.rows - row, [&](Offset k) { return b.offsets[row + k + 1] > p; });
      }
      const auto i = static_cast<Index>(row);
      const Index j = b.at.column(p);
      rows[b.first + p] = b.top + (b.transposed ? j : i);
      columns[b.first + p] = b.left + (b.transposed ? i : j);
    }
  }
};

struct OffsetBlock {
  Offset first;
  const Offset* offsets;
  Offset entries_before;
};

struct PlaceOffsets {
  Offset* offsets;

  KOKKOS_FUNCTION void operator()(const OffsetBlock& b, Offset /*round*/, Offset begin,
                                  Offset end) const {
    for (Offset i = begin; i < end; ++i) offsets[b.first + i] = b.entries_before + b.offsets[i];
  }
};

/// For blocks that are all compressed. The last gives the offset after its last row too.
Buffer<Offset> joined_offsets(const Context& ctx, const std::vector<PatternBlock>& blocks) {
  std::vector<OffsetBlock> table;
  table.reserve(blocks.size());
  for (const PatternBlock& block : blocks) table.push_back({block.top, block.offsets, block.first});
  auto offsets = ctx.allocate<Offset>("spadix::pattern::row_offsets", ++table.back().first);
  for_shares(ctx, "spadix::block_diagonal::offsets", table, 1, PlaceOffsets{offsets.get()});
  return offsets;
}

struct ValueBlock {
  Offset first;
  void* data;
  Offset stride;
  Offset member_stride;
};

template <class Scalar>
struct MoveShares {
  StridedBatch<Scalar> whole;
  bool joins;

  KOKKOS_FUNCTION void operator()(const ValueBlock& b, Offset member, Offset begin,
                                  Offset end) const {
    const StridedRow<Scalar> part{static_cast<Scalar*>(b.data) + member * b.member_stride,
                                  b.stride};
    const StridedRow<Scalar> all = whole.member(member).row(0);
    if (joins) {
      for (Offset p = begin; p < end; ++p) all[b.first + p] = part[p];
    } else {
      for (Offset p = begin; p < end; ++p) part[p] = all[b.first + p];
    }
  }
};

void move_shares(const Context& ctx, const char* label, const std::vector<Array>& parts,
                 const Array& whole, bool joins) {
  std::vector<ValueBlock> table;
  table.reserve(parts.size() + 1);
  Offset first = 0;
  for (const Array& part : parts) {
    if (part.cols == 0) continue;
    table.push_back({first, part.data, part.col_stride, part.members > 1 ? part.member_stride : 0});
    first += part.cols;
  }
  table.push_back({first, nullptr, 0, 0});
  with_scalar(whole.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_shares(ctx, label, table, whole.members,
               MoveShares<Scalar>{whole.strided_batch<Scalar>(), joins});
  });
}

}  // namespace

Shape diagonal_shape(const std::vector<Shape>& blocks) {
  Shape whole{2, 0, 0};
  for (const Shape& block : blocks) {
    check_sparse_extents(diagonal_op, block.rows, block.cols);
    whole.rows += block.rows;
    whole.cols += block.cols;
  }
  check_sparse_extents(diagonal_op, whole.rows, whole.cols);
  return whole;
}

StructurePtr diagonal_blocks(const Context& ctx, const std::vector<Support>& blocks) {
  std::vector<PatternBlock> table;
  table.reserve(blocks.size() + 1);
  PatternBlock next{};
  bool is_compressed = !blocks.empty();
  bool is_canonical = true;
  for (const Support& block : blocks) {
    const Structure& s = *block.structure;
    const bool has_offsets = s.kind == Structure::Kind::compressed;
    is_compressed = is_compressed && has_offsets && !block.transposed;
    is_canonical = is_canonical && s.order == Structure::Order::canonical && !block.transposed;
    const Positions at =
        has_offsets ? Positions{nullptr, s.columns.get(), 0} : positions_of(ctx, block.structure);
    table.push_back({next.first, has_offsets ? s.offsets.get() : nullptr, at, s.rows, next.top,
                     next.left, block.transposed});
    next.first += s.nnz;
    next.top += static_cast<Index>(block.rows());
    next.left += static_cast<Index>(block.cols());
  }
  table.push_back(next);

  const Offset nnz = next.first;
  const auto columns = ctx.allocate<Index>("spadix::pattern::columns", nnz);
  const auto rows =
      is_compressed ? nullptr : ctx.allocate<Index>("spadix::pattern::row_indices", nnz);
  for_shares(ctx, "spadix::block_diagonal::entries", table, 1,
             PlaceEntries{rows.get(), columns.get()});
  const auto order = is_canonical ? Structure::Order::canonical : Structure::Order::unknown;
  if (!is_compressed)
    return Structure::coordinates(ctx, next.top, next.left, nnz, rows, columns, order);
  return Structure::compressed(ctx, next.top, next.left, nnz, joined_offsets(ctx, table), columns,
                               order);
}

void join_values(const Context& ctx, const std::vector<Array>& parts, const Array& whole) {
  move_shares(ctx, "spadix::block_diagonal::join", parts, whole, true);
}

void split_values(const Context& ctx, const Array& whole, const std::vector<Array>& parts) {
  move_shares(ctx, "spadix::block_diagonal::split", parts, whole, false);
}

StructurePtr diagonal_of_operands(const Context& ctx, const std::vector<Operand>& blocks) {
  std::vector<Shape> shapes;
  std::vector<Support> supports;
  shapes.reserve(blocks.size());
  supports.reserve(blocks.size());
  for (const Operand& block : blocks) {
    check_operands(ctx, diagonal_op, {{"a block", block}});
    shapes.push_back(block.shape());
    supports.push_back(block.support);
  }
  diagonal_shape(shapes);
  return diagonal_blocks(ctx, supports);
}

void join_operands(const Context& ctx, const std::vector<Operand>& blocks, const Operand& whole) {
  const auto reals = [](const Array& x) { return is_complex(x.type) ? x.as_reals() : x; };
  std::vector<Array> parts;
  parts.reserve(blocks.size());
  for (const Operand& block : blocks) parts.push_back(reals(block.values));
  join_values(ctx, parts, reals(whole.values));
  ctx.fence();
}

}  // namespace spadix::detail
