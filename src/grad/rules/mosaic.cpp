#include <algorithm>
#include <spadix/grad/ir/reach.hpp>
#include <spadix/grad/rules/arithmetic.hpp>
#include <spadix/grad/rules/columns.hpp>
#include <spadix/grad/rules/entries.hpp>
#include <spadix/grad/rules/layout.hpp>
#include <spadix/grad/rules/mosaic.hpp>

namespace spadix::detail::term {
namespace {

struct Corner {
  Offset top;
  Offset left;
};

Array block_in(const Array& whole, Corner corner, const Array& like) {
  return whole.columns(corner.left, like.cols)
      .transposed()
      .columns(corner.top, like.rows)
      .transposed();
}

struct Mosaic final : KernelOp {
  explicit Mosaic(std::vector<Corner> its_corners) : corners(std::move(its_corners)) {}
  const char* name() const override { return "mosaic"; }
  bool takes_batch() const override { return true; }
  Attributes attributes() const override {
    if (corners.size() > 2) return {address_of(this)};
    const Corner a = corners.front();
    const Corner b = corners.back();
    return {std::uint64_t(a.top), std::uint64_t(a.left), std::uint64_t(b.top),
            std::uint64_t(b.left)};
  }

  /// How many of the first blocks cover `out` exactly, one after another, or else 0.
  std::size_t count_covering(const Arrays& in, const Array& out) const {
    const bool down = in[0].cols == out.cols;
    Offset next = 0;
    for (std::size_t k = 0; k < in.size(); ++k) {
      const bool spans = down ? in[k].cols == out.cols : in[k].rows == out.rows;
      if (!spans || (down ? corners[k].top : corners[k].left) != next) break;
      next += down ? in[k].rows : in[k].cols;
      if (next == (down ? out.rows : out.cols)) return k + 1;
    }
    return 0;
  }

  void run(const Context& ctx, const Arrays& in, const Array& out) const override {
    const std::size_t covering = count_covering(in, out);
    if (covering == 0) fill(ctx, out, 0);
    for (std::size_t k = 0; k < in.size(); ++k) {
      const Array place = block_in(out, corners[k], in[k]);
      k < covering || in.size() == 1 ? detail::copy(ctx, in[k], place)
                                     : axpby(ctx, 1, in[k], 1, place);
    }
  }

  Term adjoint(const Term& self, const Term& g, std::size_t input) const override {
    const Node& block = *self->inputs[input];
    const Term columns = slice(g, corners[input].left, block.cols);
    return block.rows == g->rows
               ? columns
               : transpose(slice(transpose(columns), corners[input].top, block.rows));
  }
  void tell_reach(const Node& self, std::size_t input, Reach& reach) const override {
    reach.placed(corners[input].top * self.cols + corners[input].left, self.cols);
  }

  std::vector<Corner> corners;
};

}  // namespace

Term mosaic(const std::vector<PlacedTerm>& blocks, Offset rows, Offset cols) {
  std::vector<PlacedTerm> sorted = blocks;
  std::stable_sort(sorted.begin(), sorted.end(), [&](const PlacedTerm& a, const PlacedTerm& b) {
    const auto key = [&](const PlacedTerm& x) {
      return std::tuple(x.term->rows != rows || x.term->cols != cols, x.top, x.left);
    };
    return key(a) < key(b);
  });
  Terms inputs;
  std::vector<Corner> corners;
  for (const PlacedTerm& block : sorted) {
    inputs.push_back(block.term);
    corners.push_back({block.top, block.left});
  }
  return make_term<Mosaic>(std::move(inputs), rows, cols, std::move(corners));
}

std::vector<PlacedTerm> blocks_of(const Term& x) {
  std::vector<PlacedTerm> blocks;
  const auto* op = op_as<Mosaic>(x);
  if (op == nullptr) return blocks;
  blocks.reserve(op->corners.size());
  for (const auto& [top, left] : op->corners)
    blocks.push_back({x->inputs[blocks.size()], top, left});
  return blocks;
}

std::optional<PlacedTerm> only_block_of(const Term& x) {
  const bool flips = x->is(Code::transpose);
  const Term& plain = flips ? x->inputs[0] : x;
  const auto* op = op_as<Mosaic>(plain);
  if (op == nullptr || op->corners.size() != 1) return std::nullopt;
  const auto [top, left] = op->corners[0];
  return flips ? PlacedTerm{transpose(plain->inputs[0]), left, top}
               : PlacedTerm{plain->inputs[0], top, left};
}

Term mosaic_at(const Term& x, const Support& support) {
  const auto* op = op_as<Mosaic>(x);
  if (op == nullptr) return nullptr;
  Term total;
  for (std::size_t k = 0; k < x->inputs.size(); ++k) {
    Term block = padded(x->inputs[k], op->corners[k].left, x->cols);
    if (block->rows < x->rows)
      block = transpose(padded(transpose(block), op->corners[k].top, x->rows));
    const Term values = restrict_to(block, support);
    total = total ? add(total, values) : values;
  }
  return total;
}

}  // namespace spadix::detail::term
