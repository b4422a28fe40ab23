#include <algorithm>
#include <spadix/backends/primitives/elementwise.hpp>
#include <spadix/formats/structure/colour_groups.hpp>

namespace spadix::detail {
namespace {

constexpr const char* seeds_label = "spadix::colouring::seeds";

template <class Scalar>
struct WriteSeeds {
  const Index* colour;
  Offset first;
  Strided<Scalar> seeds;

  KOKKOS_FUNCTION void operator()(Offset c, Offset j) const {
    seeds(c, j) = colour[j] == first + c ? 1 : 0;
  }
};

/// The structure keeps the side, so its address names it.
Offset key_of_side(const LineColours& side) {
  return static_cast<Offset>(reinterpret_cast<std::intptr_t>(&side));
}

ColourGroups in_groups(const Context& ctx, const LineColours& side, Offset width) {
  const Offset total = side.entries->sources;
  const Offset size = total / side.count * width;  // of a whole group's products
  std::vector<Offset> places = ctx.read(side.entries->source.get(), side.entries->targets);
  std::vector<std::vector<Offset>> of_group(ceil_div(side.count, width));
  for (const Offset place : places) {
    if (place >= 0) of_group[place / size].push_back(place % size);
  }

  ColourGroups groups;
  groups.parts.reserve(of_group.size());
  std::vector<Offset> next(of_group.size());
  Offset count = 0;
  for (std::size_t g = 0; g < of_group.size(); ++g) {
    const Offset products = std::min(size, total - static_cast<Offset>(g) * size);
    groups.parts.push_back(picking(ctx, products, of_group[g]));
    next[g] = count;
    count += groups.parts.back()->targets;
  }
  for (Offset& place : places) {
    if (place >= 0) place = next[place / size]++;
  }
  groups.entries = picking(ctx, count, places);
  return groups;
}

}  // namespace

void write_seeds(const Context& ctx, const LineColours& side, Offset first, const Array& seeds) {
  with_scalar(seeds.type, [&](auto zero) {
    using Scalar = decltype(zero);
    for_elements(ctx, seeds_label, seeds.rows, seeds.cols,
                 WriteSeeds<Scalar>{side.colour.get(), first, seeds.strided<Scalar>()});
  });
}

Array seeds_of(const Context& ctx, const StructurePtr& structure, const LineColours& side,
               ScalarType type) {
  const auto build = [&] {
    const Offset n = side.lines;
    const Buffer<char> memory = ctx.allocate<char>(seeds_label, side.count * n * size_of(type));
    Array seeds{memory, memory.get(), type, ctx.own_access(), side.count, n, n, 1};
    write_seeds(ctx, side, 0, seeds);
    return seeds;
  };
  return *structure->cached(ctx, build, nullptr, {key_of_side(side), static_cast<Offset>(type)});
}

std::shared_ptr<const ColourGroups> colour_groups(const Context& ctx, const StructurePtr& structure,
                                                  const LineColours& side, Offset width) {
  const auto build = [&] { return in_groups(ctx, side, width); };
  return structure->cached(ctx, build, nullptr, {key_of_side(side), width});
}

}  // namespace spadix::detail
