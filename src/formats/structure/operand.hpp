// The one form in which compiled code sees a user's matrix, whatever its type.
#pragma once

#include <initializer_list>
#include <spadix/formats/structure/array.hpp>
#include <spadix/formats/structure/structure.hpp>
#include <string>
#include <type_traits>

namespace spadix::detail {

enum class Format { dense, csr, coo, hybrid };

/// NumPy's shape, padded in front with ones: a vector is one row.
struct Shape {
  int rank = 2;
  Offset rows = 1;
  Offset cols = 1;
  Offset members = 1;  // the leading extent of rank 3

  /// That of one member, if it is a batch.
  Shape member() const { return {rank < 3 ? rank : 2, rows, cols}; }
  /// This many of a matrix's.
  Shape batch_of(Offset count) const { return {3, rows, cols, count}; }

  bool operator==(const Shape& other) const {
    return rank == other.rank && rows == other.rows && cols == other.cols &&
           members == other.members;
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }
};

/// "a scalar", "a vector of 3", "3 x 4" or "2 x 3 x 4".
std::string to_string(const Shape& shape);

struct Operand {
  Support support;  // null if dense
  Array values;     // the whole matrix, or 1 x nnz stored values; perhaps a batch of either
  int rank = 2;
  bool conjugated = false;  // whether it stands for the conjugates of `values`

  Offset rows() const { return support ? support.rows() : values.rows; }
  Offset cols() const { return support ? support.cols() : values.cols; }
  Shape shape() const { return {rank, rows(), cols(), values.members}; }
  Operand transposed() const {
    return {support.flipped(), support ? values : values.transposed(), rank, conjugated};
  }
};

struct NamedOperand {
  const char* name;
  const Operand& operand;
};

/// Throws unless the instance reaches every operand, all have one precision, and no output
/// shares memory with itself or another operand. Some may be complex and others real.
void check_operands(const Context& ctx, const char* op, std::initializer_list<NamedOperand> inputs,
                    std::initializer_list<NamedOperand> outputs = {});

/// Throws unless `operand` has the expected shape, for the reason given.
void check_shape(const char* op, const NamedOperand& operand, const Shape& expected,
                 const std::string& reason);

/// Throws unless a sparse matrix, or a list of positions, can have this shape.
void check_sparse_extents(const char* op, Offset rows, Offset cols);

/// Specialised for each type that can be an operand, with
///   Scalar, MemorySpace, format, rank;
///   Owned: the type of a new object of the same kind, such as a gradient;
///   static Operand describe(const T&);
/// and, where T is an Owned type,
///   static T create(ctx, allocator, shape, structure), with uninitialized values.
template <class T, class = void>
struct Traits {};

template <class T, class = void>
inline constexpr bool is_operand = false;
template <class T>
inline constexpr bool is_operand<T, std::void_t<decltype(Traits<T>::format)>> = true;

template <class T, class = void>
inline constexpr bool is_sparse = false;
template <class T>
inline constexpr bool is_sparse<T, std::enable_if_t<Traits<T>::format != Format::dense>> = true;

template <class T>
Operand describe(const T& operand) {
  static_assert(is_operand<T>,
                "an operand is a Csr, a Coo, a Hybrid or a Kokkos::View, of float, double or "
                "Kokkos::complex of them");
  return Traits<T>::describe(operand);
}

template <class T>
Operand describe_output(const T& operand) {
  if constexpr (!is_sparse<T>) {
    static_assert(!std::is_const_v<typename T::value_type>, "an output cannot be a view of const");
  }
  return describe(operand);
}

}  // namespace spadix::detail
