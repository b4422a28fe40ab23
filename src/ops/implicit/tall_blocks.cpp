#include <cmath>
#include <functional>
#include <spadix/backends/primitives/panels.hpp>
#include <spadix/backends/primitives/slices.hpp>
#include <spadix/ops/implicit/tall_chunks.hpp>
#include <spadix/ops/pointwise/kernels.hpp>
#include <spadix/ops/products/gemm.hpp>
#include <spadix/ops/products/products.hpp>
#include <spadix/ops/solvers/grid.hpp>

namespace spadix::detail {
namespace {

template <class T>
struct BlockRows {
  explicit BlockRows(const Array& a) : data(a.as<T>()), stride(a.row_stride) {}
  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Offset i, Offset j) const {
    return data[i * stride + j];
  }

  T* data;
  Offset stride;
};

struct RowWeights {
  explicit RowWeights(const Array& a) : data(a.as<const double>()) {}
  KOKKOS_FORCEINLINE_FUNCTION double operator()(Offset i) const {
    return data != nullptr ? data[i] : 1;
  }

  const double* data;
};

/// One thread takes `lanes` columns through a slice of the rows.
template <int count, int lanes, class Body>
struct DownColumns {
  Body body;
  Slices slices;
  Offset cols;
  Offset groups;
  double* partial;

  KOKKOS_FUNCTION void operator()(Offset item) const {
    const Offset slice = item / groups;
    const Offset left = item % groups * lanes;
    const Offset width = cols - left < lanes ? cols - left : lanes;
    const Offset end = slices.end(slice);
    double totals[count * lanes + lanes] = {};
    if (width == lanes) {
      for (Offset i = slices.begin(slice); i < end; i += slices.step) {
        SPADIX_INDEPENDENT
        for (int c = 0; c < lanes; ++c) body(i, left + c, Totals{totals + c, lanes});
      }
    } else {
      for (Offset i = slices.begin(slice); i < end; i += slices.step) {
        for (Offset c = 0; c < width; ++c) body(i, left + c, Totals{totals + c, lanes});
      }
    }
    for (int m = 0; m < count; ++m) {
      for (Offset c = 0; c < width; ++c)
        partial[(slice * count + m) * cols + left + c] = totals[Offset{m} * lanes + c];
    }
  }
};

/// Runs body(i, j, totals) on each element. Returns total m of column j at m cols + j. Unlike
/// `for_panel`, it takes any width and gaps between the rows. With `Schedule::tiles`, a thread
/// calls `prepare` with the first row and the length of each slice that it is about to take.
template <int count, class Body>
Reals down_columns(const Context& ctx, const char* label, Offset rows, Offset cols,
                   const Body& body, Reduction reduction = Reduction::sum,
                   const std::function<void(Offset, Offset)>& prepare = nullptr) {
  constexpr int lanes = 8;
  if (rows == 0 || cols == 0) return Reals(count * cols);
  const Slices slices(ctx, rows);
  const Array partial = tall_block(ctx, slices.count + 1, count * cols);
  double* parts = partial.as<double>();
  if (ctx.schedule() == Schedule::teams) {
    for_each(ctx, label, slices.count * cols,
             DownColumns<count, 1, Body>{body, slices, cols, cols, parts}, 4 * slices.length);
  } else {
    const Offset groups = ceil_div(cols, lanes);
    const DownColumns<count, lanes, Body> kernel{body, slices, cols, groups, parts};
    for_ranges(ctx, label, slices.count, cols * slices.length, [&](Offset begin, Offset end) {
      for (Offset slice = begin; slice < end; ++slice) {
        if (prepare) prepare(slices.begin(slice), slices.end(slice) - slices.begin(slice));
        vectorised(ctx, [&] {
          const auto own = kernel;
          for (Offset group = 0; group < groups; ++group) own(slice * groups + group);
        });
      }
    });
  }
  if (count == 0) return {};
  double* totals = parts + slices.count * partial.cols;
  join_parts(ctx, label, reduction, parts, slices.count, partial.cols, totals);
  return ctx.read<double>(totals, partial.cols);
}

Array uploaded_row(const Context& ctx, const Reals& numbers) {
  Array row = tall_block(ctx, 1, static_cast<Offset>(numbers.size()));
  if (!numbers.empty()) ctx.upload(row.data, numbers.data(), row.bytes());
  return row;
}

struct ScrambledBlock {
  BlockRows<double> x;
  RowWeights weights;
  Offset first;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals /*totals*/) const {
    x(i, j) = (scrambled(((first + j) << 32) + i) * 0x1p-31 - 1) *
              (weights.data != nullptr ? math::sqrt(weights(i)) : 1);
  }
};

struct WeightedProducts {
  BlockRows<const double> u;
  BlockRows<const double> v;
  RowWeights weights;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals totals) const {
    totals[0] += weights(i) * u(i, j) * v(i, j);
  }
};

struct MixedColumns {
  const double* a;
  BlockRows<const double> x;
  const double* b;
  BlockRows<double> y;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals /*totals*/) const {
    const double left = a[j] * x(i, j);
    const double right = b[j] * y(i, j);
    y(i, j) = (a[j] == 0 ? 0 : left) + (b[j] == 0 ? 0 : right);
  }
};

struct PairResiduals {
  const double* w;
  BlockRows<const double> mx;
  BlockRows<double> r;
  RowWeights weights;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals totals) const {
    const double mass = mx(i, j);
    const double rest = r(i, j) - w[j] * mass;
    r(i, j) = rest;
    totals[0] += weights(i) * rest * rest;
    totals[1] += weights(i) * mass * mass;
  }
};

/// Without bounds, the largest square. With them, how far from the end the first to reach one is.
struct LeadingRows {
  BlockRows<const double> x;
  int parts;
  Offset rows;
  const double* bounds;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals peaks) const {
    const double re = x(parts * i, j);
    const double im = parts > 1 ? x(2 * i + 1, j) : 0;
    const double square = re * re + im * im;
    raise_peak(peaks[0], bounds == nullptr     ? square
                         : square >= bounds[j] ? static_cast<double>(rows - i)
                                               : 0);
  }
};

struct TurnedColumns {
  BlockRows<double> x;
  const double* cosines;
  const double* sines;
  const double* rows;

  KOKKOS_FUNCTION void operator()(Offset i, Offset j, Totals /*totals*/) const {
    const double re = x(2 * i, j);
    const double im = x(2 * i + 1, j);
    x(2 * i, j) = cosines[j] * re + sines[j] * im;
    x(2 * i + 1, j) = static_cast<double>(i) == rows[j] ? 0 : cosines[j] * im - sines[j] * re;
  }
};

}  // namespace

Array tall_block(const Context& ctx, Offset rows, Offset cols) {
  return scratch_array(ctx, "spadix::eigsh::block", ScalarType::float64, rows, cols);
}

Array block_within(const Array& room, Offset cols, Offset skipped) {
  Array block = room;
  block.data = room.as<double>() + skipped * room.rows;
  block.cols = block.row_stride = cols;
  return block;
}

Array uploaded(const Context& ctx, const SmallMatrix& a) {
  return uploaded_row(ctx, a.elements).reshaped(a.rows, a.cols);
}

SmallMatrix downloaded(const Context& ctx, const Array& a) {
  SmallMatrix result(a.rows, a.cols);
  if (a.size() > 0) ctx.download(result.elements.data(), contiguous(ctx, a).data, a.bytes());
  return result;
}

void fill_scrambled(const Context& ctx, const Array& x, Offset first, const Array& weights) {
  down_columns<0>(ctx, "spadix::eigsh::start", x.rows, x.cols,
                  ScrambledBlock{BlockRows<double>(x), RowWeights(weights), first});
}

SmallMatrix inner_products(const Context& ctx, const Array& u, const Array& v) {
  const Array products = tall_block(ctx, u.cols, v.cols);
  gemm(ctx, 1, u.transposed(), v, 0, products);
  return downloaded(ctx, products);
}

Projection project_onto(const Context& ctx, const Operand& a, const Operand* m, const Array& x,
                        const Array& room) {
  if (ctx.schedule() == Schedule::tiles) return project_by_chunks(ctx, a, m, x);
  const Array image = block_within(room, x.cols);
  Projection result;
  spmm(ctx, 1, a, x, 0, image);
  result.a = inner_products(ctx, x, image).symmetric();
  if (m != nullptr) spmm(ctx, 1, *m, x, 0, image);
  result.m = inner_products(ctx, x, m != nullptr ? image : x).symmetric();
  return result;
}

void recombine(const Context& ctx, const Array& x, const SmallMatrix& c, Offset first,
               const Array& room) {
  if (ctx.schedule() == Schedule::tiles) return recombine_by_chunks(ctx, x, c, first);
  const Array result = block_within(room, c.cols);
  gemm(ctx, 1, x, uploaded(ctx, c), 0, result);
  copy(ctx, result, x.columns(first, c.cols));
}

Reals column_products(const Context& ctx, const Array& u, const Array& v, const Array& weights) {
  using Rows = BlockRows<const double>;
  return down_columns<1>(ctx, "spadix::eigsh::products", u.rows, u.cols,
                         WeightedProducts{Rows(u), Rows(v), RowWeights(weights)});
}

void mix_columns(const Context& ctx, const Reals& a, const Array& x, const Reals& b,
                 const Array& y) {
  Reals both = a;
  both.insert(both.end(), b.begin(), b.end());
  const Array factors = uploaded_row(ctx, both);
  down_columns<0>(ctx, "spadix::eigsh::mix", y.rows, y.cols,
                  MixedColumns{factors.as<const double>(), BlockRows<const double>(x),
                               factors.as<const double>() + a.size(), BlockRows<double>(y)});
}

Reals pencil_residuals(const Context& ctx, const Operand& a, const Operand* m, const Array& x,
                       const Reals& w, const Array& weights, const Array& r, const Array& room) {
  const Array mx = m != nullptr ? block_within(room, x.cols) : x;
  const Array values = uploaded_row(ctx, w);
  const PairResiduals kernel{values.as<const double>(), BlockRows<const double>(mx),
                             BlockRows<double>(r), RowWeights(weights)};
  const ChunkProduct times_a(ctx, a, x);
  const ChunkProduct times_m(ctx, m != nullptr ? *m : a, x);
  if (ctx.schedule() == Schedule::teams) {
    spmm(ctx, 1, a, x, 0, r);
    if (m != nullptr) spmm(ctx, 1, *m, x, 0, mx);
  }
  const auto multiply = [&](Offset first, Offset count) {
    const auto from_first = [&](const Array& y) {
      return Strided<double>{y.as<double>() + first * y.row_stride, y.row_stride, 1};
    };
    times_a(first, count, from_first(r));
    if (m != nullptr) times_m(first, count, from_first(mx));
  };
  Reals squares = down_columns<2>(ctx, "spadix::eigsh::residuals", x.rows, x.cols, kernel,
                                  Reduction::sum, multiply);
  for (Offset j = 0; j < x.cols; ++j) squares[j] = std::sqrt(squares[j] / squares[x.cols + j]);
  squares.resize(x.cols);
  return squares;
}

std::vector<Offset> leading_rows(const Context& ctx, const Array& x, int parts, double share) {
  const char* label = "spadix::eigsh::pivots";
  LeadingRows kernel{BlockRows<const double>(x), parts, x.rows / parts, nullptr};
  Reals found = down_columns<1>(ctx, label, kernel.rows, x.cols, kernel, Reduction::peak);
  for (double& square : found) square *= share * share;
  const Array bounds = uploaded_row(ctx, found);
  kernel.bounds = bounds.as<const double>();
  found = down_columns<1>(ctx, label, kernel.rows, x.cols, kernel, Reduction::peak);
  std::vector<Offset> rows(found.size());
  for (Offset j = 0; j < x.cols; ++j) rows[j] = kernel.rows - static_cast<Offset>(found[j]);
  return rows;
}

void make_positive_at(const Context& ctx, const Array& x, int parts,
                      const std::vector<Offset>& rows) {
  SmallMatrix turns(3, x.cols);
  for (Offset j = 0; j < x.cols; ++j) {
    const double* at = x.as<const double>() + parts * rows[j] * x.row_stride + j;
    const double re = ctx.read(at);
    const double im = parts > 1 ? ctx.read(at + x.row_stride) : 0;
    turns(0, j) = re / std::hypot(re, im);
    turns(1, j) = im / std::hypot(re, im);
    turns(2, j) = static_cast<double>(rows[j]);
  }
  if (parts == 1)
    return mix_columns(ctx, Reals(x.cols), x, turns.part(0, 0, 1, x.cols).elements, x);
  const Array numbers = uploaded(ctx, turns);
  const double* first = numbers.as<const double>();
  down_columns<0>(ctx, "spadix::eigsh::phases", x.rows / 2, x.cols,
                  TurnedColumns{BlockRows<double>(x), first, first + x.cols, first + 2 * x.cols});
}

void set_magnitudes(const Context& ctx, const Array& x, const Array& y) {
  pointwise::abs.run(ctx, x, x, y);
}

}  // namespace spadix::detail
