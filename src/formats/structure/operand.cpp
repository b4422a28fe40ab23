#include <spadix/error.hpp>
#include <spadix/formats/structure/operand.hpp>
#include <spadix/formats/structure/overlap.hpp>

namespace spadix::detail {

std::string to_string(const Shape& shape) {
  if (shape.rank == 0) return "a scalar";
  if (shape.rank == 1) return join("a vector of ", shape.rows * shape.cols);
  if (shape.rank == 3) return join(shape.members, " x ", shape.rows, " x ", shape.cols);
  return join(shape.rows, " x ", shape.cols);
}

void check_operands(const Context& ctx, const char* op, std::initializer_list<NamedOperand> inputs,
                    std::initializer_list<NamedOperand> outputs) {
  const NamedOperand& first = inputs.size() > 0 ? *inputs.begin() : *outputs.begin();
  for (const NamedOperand& output : outputs) {
    if (overlaps_itself(output.operand.values)) {
      fail(op, "the strides of the output ", output.name,
           " put two of its elements at one address");
    }
  }
  for (const auto& list : {inputs, outputs}) {
    for (const NamedOperand& named : list) {
      const Operand& x = named.operand;
      if (x.values.is_null()) fail(op, named.name, " is a default-constructed or null view");
      if (!ctx.can_access(x.values.access) ||
          (x.support && !ctx.can_access(x.support.structure->access))) {
        fail(op, named.name, " is in a memory space that the execution space cannot reach");
      }
      if (real_type(x.values.type) != real_type(first.operand.values.type)) {
        fail(op, first.name, " holds ", name_of(first.operand.values.type), " but ", named.name,
             " holds ", name_of(x.values.type));
      }
      for (const NamedOperand& output : outputs) {
        if (&output != &named && may_overlap(output.operand.values, x.values)) {
          fail(op, "the output ", output.name, " shares memory with ", named.name);
        }
      }
    }
  }
}

void check_sparse_extents(const char* op, Offset rows, Offset cols) {
  if (rows >= 0 && cols >= 0 && rows <= max_extent && cols <= max_extent) return;
  fail(op, "the shape is ", rows, " x ", cols, ", but rows and columns must be from 0 to ",
       max_extent);
}

void check_shape(const char* op, const NamedOperand& operand, const Shape& expected,
                 const std::string& reason) {
  if (operand.operand.shape() == expected) return;
  fail(op, operand.name, " is ", to_string(operand.operand.shape()), " but must be ",
       to_string(expected), ", ", reason);
}

}  // namespace spadix::detail
