// A matrix of blocks is their entries one after another, collected into the order of its rows.
#include <spadix/error.hpp>
#include <spadix/formats/structure/blocks.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/systems.hpp>

namespace spadix::detail {
namespace {

constexpr const char* block_op = "block_matrix";

struct BlockPlace {
  std::size_t row;
  std::size_t column;
  Shape shape;

  std::string text() const { return join("block (", row, ", ", column, ") is ", to_string(shape)); }
};

/// The blocks that are not 0.
std::vector<BlockPlace> places_of(const std::vector<Exprs>& blocks) {
  if (blocks.empty() || blocks[0].empty()) fail(block_op, "there are no blocks");
  std::vector<BlockPlace> places;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].size() != blocks[0].size()) {
      fail(block_op, "row 0 has ", blocks[0].size(), " blocks but row ", i, " has ",
           blocks[i].size(), ": write 0 for an empty block");
    }
    for (std::size_t j = 0; j < blocks[i].size(); ++j) {
      if (formula_of(blocks[i][j])->literal == 0.0) continue;
      const BlockPlace& place = places.emplace_back(BlockPlace{i, j, shape_of(blocks[i][j])});
      if (place.shape.rank >= 2) continue;
      fail(block_op, place.text(), ", but must be a matrix, or 0 for an empty block",
           place.shape.rank == 1 ? ": write as_column(v), or its transpose for a row" : "");
    }
  }
  return places;
}

/// Where each of the `count` rows or columns of blocks starts, and where the last ends.
std::vector<Offset> block_starts(const std::vector<BlockPlace>& places, std::size_t count,
                                 bool of_rows) {
  const char* line = of_rows ? "row" : "column";
  const auto extent = [&](const BlockPlace& x) { return of_rows ? x.shape.rows : x.shape.cols; };
  std::vector<const BlockPlace*> firsts(count);
  for (const BlockPlace& place : places) {
    check_sparse_extents(block_op, place.shape.rows, place.shape.cols);
    const BlockPlace*& first = firsts[of_rows ? place.row : place.column];
    if (first == nullptr) first = &place;
    if (extent(*first) == extent(place)) continue;
    fail(block_op, first->text(), " and ", place.text(), ", but the blocks of one ", line,
         " must have the same number of ", line, "s");
  }
  std::vector<Offset> starts{0};
  for (const BlockPlace* first : firsts) {
    if (first == nullptr) {
      fail(block_op, line, " ", starts.size() - 1, " of the blocks is all 0, so its size is ",
           "unknown: give one of them as a sparse matrix without entries");
    }
    starts.push_back(starts.back() + extent(*first));
  }
  return starts;
}

struct PlacedValues {
  Term values;
  PlacedSupport at;
};

/// Halving keeps the cost of n blocks at log n copies of each.
PlacedValues joined_range(const Context& ctx, const PlacedValues* parts, std::size_t count) {
  if (count == 1) return parts[0];
  const PlacedValues a = joined_range(ctx, parts, count / 2);
  const PlacedValues b = joined_range(ctx, parts + count / 2, count - count / 2);
  return {term::concat(a.values, b.values), joined(ctx, a.at, b.at)};
}

}  // namespace

Expr block_matrix_expr(const std::vector<Exprs>& blocks) {
  const std::vector<BlockPlace> places = places_of(blocks);
  const std::vector<Offset> tops = block_starts(places, blocks.size(), true);
  const std::vector<Offset> lefts = block_starts(places, blocks[0].size(), false);
  check_sparse_extents(block_op, tops.back(), lefts.back());
  Exprs matrices;
  matrices.reserve(places.size());
  for (const BlockPlace& place : places) matrices.push_back(blocks[place.row][place.column]);
  const auto lower = [=](const Setting& setting, const Values& in) {
    std::vector<PlacedValues> parts;
    parts.reserve(in.size());
    for (std::size_t k = 0; k < in.size(); ++k) {
      const Value x = all_stored(setting, block_op, in[k]);
      const PlacedSupport at{x.support, tops[places[k].row], lefts[places[k].column]};
      parts.push_back({x.term, at});
    }
    const PlacedValues all = joined_range(setting.ctx, parts.data(), parts.size());
    return scattered(setting.ctx, all.values, all.at.support);
  };
  return make_expr(block_op, batched(block_op, {2, tops.back(), lefts.back()}, matrices), matrices,
                   lower, Linearity::linear);
}

}  // namespace spadix::detail
