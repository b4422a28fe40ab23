#pragma once

#include <memory>
#include <spadix/backends/runtime/context.hpp>
#include <spadix/backends/runtime/strided.hpp>
#include <string>

namespace spadix::detail {

/// A dense matrix with its scalar type, layout and memory space erased. A vector is one row, and
/// a stride of zero repeats an element. Copies share the elements.
struct Array {
  std::shared_ptr<const void> owner;
  void* data = nullptr;
  ScalarType type = ScalarType::float64;
  Access access;
  Offset rows = 0;
  Offset cols = 0;
  Offset row_stride = 0;
  Offset col_stride = 0;

  Offset size() const { return rows * cols; }
  Offset bytes() const { return size() * size_of(type); }
  bool is_null() const { return data == nullptr && size() > 0; }
  bool has_unit_col_stride() const { return cols <= 1 || col_stride == 1; }
  /// Row-major without gaps.
  bool is_contiguous() const { return has_unit_col_stride() && (rows <= 1 || row_stride == cols); }

  /// Whether each row is a whole number of aligned blocks of this many bytes.
  bool has_rows_of(Offset block_bytes) const;

  Array transposed() const;
  /// Repeats each axis of extent 1 to the given extent.
  Array broadcast(Offset to_rows, Offset to_cols) const;
  Array columns(Offset first, Offset count) const;
  /// The same elements in another shape. The array is contiguous.
  Array reshaped(Offset to_rows, Offset to_cols) const;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  template <class T>
  Strided<T> strided() const {
    return {as<T>(), row_stride, col_stride};
  }
};

/// An uninitialized contiguous array from the context's pool.
Array scratch_array(const Context& ctx, const char* label, ScalarType type, Offset rows,
                    Offset cols);

/// A scratch array that holds `value` once and repeats it.
Array constant_array(const Context& ctx, ScalarType type, Offset rows, Offset cols, double value);

void fill(const Context& ctx, const Array& target, double value);

/// target = alpha source + beta target, where beta == 0 does not read the target.
void axpby(const Context& ctx, double alpha, const Array& source, double beta, const Array& target);

/// target = beta target, where beta == 0 does not read the target.
void scale(const Context& ctx, double beta, const Array& target);

/// The two may differ in whether they hold float or double.
void copy(const Context& ctx, const Array& source, const Array& target);

/// A contiguous copy in double, in scratch memory.
Array in_double(const Context& ctx, const Array& source);

/// `source` itself if it is contiguous, or else a contiguous copy in scratch memory.
Array contiguous(const Context& ctx, const Array& source);

/// The single element of `array`. Fences.
double read_scalar(const Context& ctx, const Array& array);
/// The same for several, with one fence in all.
std::vector<double> read_scalars(const Context& ctx, const std::vector<Array>& arrays);

}  // namespace spadix::detail
