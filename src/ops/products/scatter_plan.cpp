#include <algorithm>
#include <mutex>
#include <numeric>
#include <spadix/backends/primitives/chains.hpp>
#include <spadix/ops/products/scatter_plan.hpp>

namespace spadix::detail {
namespace {

ScatterPlan build_scatter_plan(const Context& ctx, const EntryMap& map,
                               const std::vector<Offset>& bounds) {
  const char* label = "spadix::collect::plan";
  const Offset* source = map.source.get();
  const Offset* starts = map.starts.get();
  const auto sources_of = [&](Offset t) {
    if (starts != nullptr) return std::pair(source + starts[t], source + starts[t + 1]);
    return std::pair(source + t, source + t + (source[t] >= 0 ? 1 : 0));
  };
  // A long sum is set aside too, so that floats can be summed in double.
  const auto is_seam = [&](const Offset* first, const Offset* last) {
    if (last - first < 2) return false;
    const auto [least, most] = std::minmax_element(first, last);
    return last - first > longest_chain ||
           *most >= *std::upper_bound(bounds.begin(), bounds.end(), *least);
  };

  const int parts = count_parts(ctx, 4 * (map.sources + map.targets));
  std::vector<Offset> first_row(parts + 1, 1);
  ScatterPlan plan{bounds, ctx.allocate<Index>(label, map.sources), 0, nullptr};
  Index* places = plan.places.get();
  for_parts(ctx, label, parts, [&](int part) {
    std::fill(places + part_start(map.sources, parts, part),
              places + part_start(map.sources, parts, part + 1), ~Index{0});
    Offset rows = 0;
    const Offset end = part_start(map.targets, parts, part + 1);
    for (Offset t = part_start(map.targets, parts, part); t < end; ++t) {
      const auto [first, last] = sources_of(t);
      if (is_seam(first, last)) rows += last - first;
    }
    first_row[part + 1] = rows;
  });
  std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());
  plan.aside = first_row.back();
  plan.seams = ctx.allocate<Index>(label, plan.aside);
  Index* seams = plan.seams.get();
  for_parts(ctx, label, parts, [&](int part) {
    if (part == 0) seams[0] = -1;
    auto row = static_cast<Index>(first_row[part]);
    const Offset end = part_start(map.targets, parts, part + 1);
    for (Offset t = part_start(map.targets, parts, part); t < end; ++t) {
      const auto [first, last] = sources_of(t);
      const bool is_aside = is_seam(first, last);
      for (const Offset* own = first; own != last; ++own) {
        places[*own] = is_aside ? ~row : static_cast<Index>(t);
        if (is_aside) seams[row++] = static_cast<Index>(t);
      }
    }
  });
  return plan;
}

template <class Total, class T>
T sum_of_column(const T* first, Offset count, Offset stride) {
  Total sum = 0;
  for (Offset k = 0; k < count; ++k) sum += first[k * stride];
  return static_cast<T>(sum);
}

template <class T>
void sum_seams_of(const Context& ctx, const ScatterPlan& plan, const Array& aside,
                  const Array& targets) {
  const Index* seams = plan.seams.get();
  const Offset width = aside.cols;
  for_ranges(ctx, "spadix::collect::seams", plan.aside - 1, 4 * width,
             [&](Offset begin, Offset end) {
               for (Offset row = begin + 1; row <= end; ++row) {
                 if (seams[row] == seams[row - 1]) continue;
                 Offset count = 1;
                 while (row + count < plan.aside && seams[row + count] == seams[row]) ++count;
                 for (Offset j = 0; j < width; ++j) {
                   const T* first = aside.as<const T>() + row * width + j;
                   targets.as<T>()[seams[row] * width + j] =
                       count > longest_chain ? sum_of_column<double>(first, count, width)
                                             : sum_of_column<T>(first, count, width);
                 }
               }
             });
}

}  // namespace

bool can_scatter(const EntryMap& map) {
  return map.targets > 0 && map.width > 0 && std::max(map.sources, map.targets) < max_extent;
}

std::shared_ptr<const ScatterPlan> scatter_plan(const Context& ctx, const EntryMap& map,
                                                const std::vector<Offset>& bounds) {
  std::shared_ptr<const ScatterPlan> kept;
  {
    const std::lock_guard lock(map.inverse.mutex);
    kept = std::static_pointer_cast<const ScatterPlan>(map.inverse.plan);
  }
  if (kept && kept->bounds == bounds) return kept;
  auto plan = std::make_shared<const ScatterPlan>(build_scatter_plan(ctx, map, bounds));
  ctx.fence();
  const std::lock_guard lock(map.inverse.mutex);
  map.inverse.plan = plan;
  return plan;
}

void sum_seams(const Context& ctx, const ScatterPlan& plan, const Array& aside,
               const Array& targets) {
  (aside.type == ScalarType::float32 ? sum_seams_of<float> : sum_seams_of<double>)(ctx, plan, aside,
                                                                                   targets);
}

}  // namespace spadix::detail
