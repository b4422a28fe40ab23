#include <spadix/grad/eager_indexing.hpp>
#include <spadix/grad/rules/reshapes.hpp>
#include <spadix/grad/runtime/call.hpp>
#include <spadix/ops/pointwise/argmax.hpp>

namespace spadix::detail {
namespace {

void check_places(const Context& ctx, const char* op, const IndexView& places, Offset length) {
  const Integers& out = places.integers;
  const Shape& shape = places.shape;
  if (out.data == nullptr && out.count > 0) fail(op, "the output is a null view");
  if ((out.stride == 0 && shape.cols > 1) ||
      (out.row_stride == 0 && shape.rows > 1 && shape.cols > 0))
    fail(op, "the stride of the output puts two of its elements at one address");
  if (!ctx.can_access(places.access))
    fail(op, "the output is in a memory space that the execution space cannot reach");
  // An unsigned type keeps its largest number for -1.
  if (out.bytes < 8 &&
      length > (Offset{1} << (8 * out.bytes - (out.is_signed ? 1 : 0))) - (out.is_signed ? 0 : 1)) {
    fail(op, "a line has ", length, " elements, too many for the output's integers of ",
         8 * out.bytes, " bits: use a wider type");
  }
}

/// For a batch, with a row of `places` for each member. One kernel serves dense members that
/// strides can join, if they can join those rows too.
void argmax_of_members(const Context& ctx, Operand x, bool among_stored, const Integers& places) {
  const Array all = x.values;
  const auto tall = x.support ? std::nullopt : all.regrouped(1, all.members * all.rows, all.cols);
  if (tall && places.row_stride == places.width * places.stride)
    return argmax_of_rows(ctx, {{}, *tall}, among_stored, places);
  Integers row = places;
  for (Offset b = 0; b < all.members; ++b) {
    x.values = all.member(b);
    row.data = static_cast<const char*>(places.data) + b * places.row_stride * places.bytes;
    argmax_of_rows(ctx, x, among_stored, row);
  }
}

}  // namespace

void write_argmax(const Context& ctx, const Expr& a, int axis, const IndexView& places,
                  bool among_stored) {
  const char* op = among_stored ? "stored::argmax" : "argmax";
  const Region region("spadix::argmax::call");
  check_real(op, {a});
  const Shape& shape = shape_of(a);
  const int own = matrix_axis(op, a, axis);
  const Offset lines = own == 0 ? shape.cols : shape.rows;
  const Shape expected = shape.rank < 3      ? Shape{1, 1, lines}
                         : own == batch_axis ? shape.member()
                                             : Shape{2, shape.members, lines};
  if (places.shape != expected) {
    fail(op, "the operand is ", to_string(shape), ", so along axis ", axis, " the output must be ",
         to_string(expected), ", not ", to_string(places.shape));
  }
  check_places(ctx, op, places, a.extent(axis));
  const Workspace workspace(ctx, {});
  const Workspace::Call call = workspace.compile(op, {a}, {Wanted{}}, nullptr);
  Operand x{call.values[0].support, std::any_cast<Array>(workspace.run(call)[0])};
  if (own == batch_axis) {
    if (x.support) fail(op, "the batch is sparse, so along axis 0 pass values(A), or to_dense(A)");
    x.values = x.values.exchanged();
  }
  if (own != 1) x = x.transposed();
  if (shape.rank == 3) return argmax_of_members(ctx, x, among_stored, places.integers);
  argmax_of_rows(ctx, x, among_stored, places.integers);
}

}  // namespace spadix::detail
