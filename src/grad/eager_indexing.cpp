#include <spadix/grad/eager_indexing.hpp>
#include <spadix/grad/runtime/call.hpp>
#include <spadix/ops/pointwise/argmax.hpp>

namespace spadix::detail {

void write_argmax(const Context& ctx, const Expr& a, int axis, const IndexView& places,
                  bool among_stored) {
  const char* op = among_stored ? "stored::argmax" : "argmax";
  const Region region("spadix::argmax::call");
  const Shape& shape = shape_of(a);
  const bool down = matrix_axis(op, a, axis) == 0;
  const Offset lines = down ? shape.cols : shape.rows;
  const Offset length = down ? shape.rows : shape.cols;
  const Integers& out = places.integers;
  if (out.count != lines) {
    fail(op, "the operand is ", to_string(shape), ", so along axis ", axis,
         " the output must be a ", "vector of ", lines, ", not ", to_string(places.shape));
  }
  if (out.data == nullptr && lines > 0) fail(op, "the output is a null view");
  if (out.stride == 0 && lines > 1)
    fail(op, "the stride of the output puts two of its elements at one address");
  if (!ctx.can_access(places.access))
    fail(op, "the output is in a memory space that the execution space cannot reach");
  // An unsigned type keeps its largest number for -1.
  if (out.bytes < 8 &&
      length > (Offset{1} << (8 * out.bytes - (out.is_signed ? 1 : 0))) - (out.is_signed ? 0 : 1)) {
    fail(op, "a line has ", length, " elements, too many for the output's integers of ",
         8 * out.bytes, " bits: use a wider type");
  }
  const Workspace workspace(ctx, {});
  const Workspace::Call call = workspace.compile(op, {a}, {Wanted{}}, nullptr);
  const Operand x{call.values[0].support, std::any_cast<Array>(workspace.run(call)[0])};
  argmax_of_rows(ctx, down ? x.transposed() : x, among_stored, out);
}

}  // namespace spadix::detail
