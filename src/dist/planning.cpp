#include <cstring>
#include <spadix/dist/planning.hpp>

namespace spadix::detail {
namespace {

template <class Signed>
Offset widened(const char* bytes, bool is_signed) {
  std::make_unsigned_t<Signed> value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return is_signed ? Offset{static_cast<Signed>(value)} : static_cast<Offset>(value);
}

}  // namespace

List list_of(const Context& ctx, const Offsets& items) {
  const auto jumps = [](Offset a, Offset b) { return b != a + 1; };
  const bool is_run =
      !items.empty() && std::adjacent_find(items.begin(), items.end(), jumps) == items.end();
  return {uploaded(ctx, items), count_of(items), is_run ? std::optional(items[0]) : std::nullopt};
}

Offsets downloaded(const Context& ctx, const char* op, const char* name, const Integers& integers) {
  if (integers.count == 0) return {};
  if (integers.data == nullptr) fail(op, name, " is a null view");
  const Offset step = integers.stride * integers.bytes;
  const std::vector<char> bytes = ctx.read(static_cast<const char*>(integers.data),
                                           (integers.count - 1) * step + integers.bytes);
  const auto widen = integers.bytes == 8   ? widened<std::int64_t>
                     : integers.bytes == 4 ? widened<std::int32_t>
                     : integers.bytes == 2 ? widened<std::int16_t>
                                           : widened<std::int8_t>;
  Offsets items(integers.count);
  for (Offset k = 0; k < integers.count; ++k)
    items[k] = widen(&bytes[k * step], integers.is_signed);
  return items;
}

Offsets starts_of(const Group& group, Offset own) {
  Offsets starts(group.size() + 1);
  MPI_Allgather(&own, 1, MPI_INT64_T, &starts[1], 1, MPI_INT64_T, group.comm());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

Links::Side side_of(const Offsets& counts) {
  Links::Side side;
  Offset first = 0;
  for (std::size_t r = 0; r < counts.size(); first += counts[r++]) {
    if (counts[r] > 0) side.push_back({static_cast<int>(r), first, counts[r]});
  }
  return side;
}

}  // namespace spadix::detail
