#pragma once

#include <memory>
#include <optional>
#include <spadix/backends/runtime/context.hpp>
#include <spadix/backends/runtime/strided.hpp>
#include <string>

namespace spadix::detail {

/// A dense matrix with its scalar type, layout and memory space erased. A vector is one row, and
/// a stride of zero repeats an element. Copies share the elements. It may be a batch of matrices,
/// its members, which only kernels that say so take.
struct Array {
  std::shared_ptr<const void> owner;
  void* data = nullptr;
  ScalarType type = ScalarType::float64;
  Access access;
  Offset rows = 0;
  Offset cols = 0;
  Offset row_stride = 0;
  Offset col_stride = 0;
  Offset members = 1;
  Offset member_stride = 0;

  /// The elements in all.
  Offset size() const { return members * rows * cols; }
  Offset bytes() const { return size() * size_of(type); }
  bool is_null() const { return data == nullptr && size() > 0; }
  bool has_unit_col_stride() const { return cols <= 1 || col_stride == 1; }
  /// Row-major without gaps, one member after another.
  bool is_contiguous() const {
    return has_unit_col_stride() && (rows <= 1 || row_stride == cols) &&
           (members <= 1 || member_stride == rows * cols);
  }

  /// Whether each row is a whole number of aligned blocks of this many bytes.
  bool has_rows_of(Offset block_bytes) const;

  Array transposed() const;
  /// Repeats each axis of extent 1 to the given extent.
  Array broadcast(Offset to_rows, Offset to_cols) const;
  Array columns(Offset first, Offset count) const;
  /// The elements of each member in another shape. Each member is contiguous.
  Array reshaped(Offset to_rows, Offset to_cols) const;

  /// For a batch of one, that one, whatever `index` is.
  Array member(Offset index) const;
  /// A batch of one as a batch of `count`. Any other stays as it is.
  Array repeated(Offset count) const;
  /// Members and rows change places.
  Array exchanged() const;
  /// All the elements, in their order, in another shape, if strides can express that.
  std::optional<Array> regrouped(Offset to_members, Offset to_rows, Offset to_cols) const;

  /// Of complex numbers: the real parts, for 0, or the imaginary parts, for 1.
  Array part(int index) const;
  /// Of complex numbers with a unit column stride: both parts, as twice as many columns.
  Array as_reals() const;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  template <class T>
  Strided<T> strided() const {
    return {as<T>(), row_stride, col_stride};
  }
  template <class T>
  StridedBatch<T> strided_batch() const {
    return {strided<T>(), members > 1 ? member_stride : 0};
  }
};

/// An uninitialized contiguous array from the context's pool.
Array scratch_array(const Context& ctx, const char* label, ScalarType type, Offset rows,
                    Offset cols, Offset members = 1);

/// A scratch array that holds `value` once and repeats it.
Array constant_array(const Context& ctx, ScalarType type, Offset rows, Offset cols, double value);

// From here to `contiguous`, arrays may be complex, and batches. A source may have a single member,
// which serves for all.

void fill(const Context& ctx, const Array& target, double value);

/// target = alpha source + beta target, where beta == 0 does not read the target.
void axpby(const Context& ctx, double alpha, const Array& source, double beta, const Array& target);

/// target = beta target, where beta == 0 does not read the target.
void scale(const Context& ctx, double beta, const Array& target);

/// The two may differ in whether they hold float or double, and a real source suits a complex
/// target.
void copy(const Context& ctx, const Array& source, const Array& target);

/// A contiguous copy in double, in scratch memory.
Array in_double(const Context& ctx, const Array& source);

/// `source` itself if it is contiguous, or else a contiguous copy in scratch memory.
Array contiguous(const Context& ctx, const Array& source);

/// The single element of a real array. Fences.
double read_scalar(const Context& ctx, const Array& array);
/// The same for several, with one fence in all.
std::vector<double> read_scalars(const Context& ctx, const std::vector<Array>& arrays);

}  // namespace spadix::detail
